//! Days in a site's time zone, and the weeks and months that they make up.

use std::fmt;
use std::str::FromStr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use jiff::civil::{Date, date};
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};
use kvengine::{Invalid, Time};
use serde::{Deserialize, Serialize};

const EPOCH: Date = date(1970, 1, 1);
const SECONDS_PER_DAY: i64 = 86_400;

/// A day of the calendar, written `2015-05-17`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(value_type = String, format = Date))]
pub struct Day(i32);

impl Day {
    /// Earlier than any visit.
    pub(crate) const MIN: Self = Self(-2);

    /// The day so many days later, or earlier if `days` is negative.
    pub fn plus(self, days: i32) -> Self {
        Self(self.0.saturating_add(days))
    }

    /// How many days this one is after `earlier`.
    pub fn since(self, earlier: Self) -> i32 {
        self.0.saturating_sub(earlier.0)
    }

    /// The day as keys and rows hold it. 23 bits and a sign reach past the year 9999.
    #[inline]
    pub(crate) fn to_bytes(self) -> [u8; 3] {
        let [bytes @ .., _] = self.0.to_le_bytes();
        bytes
    }

    #[inline]
    pub(crate) fn from_bytes([low, middle, high]: [u8; 3]) -> Self {
        Self(i32::from_le_bytes([0, low, middle, high]) >> 8)
    }

    fn date(self) -> Date {
        EPOCH.saturating_add(SignedDuration::from_hours(24 * i64::from(self.0)))
    }
}

impl From<Date> for Day {
    fn from(date: Date) -> Self {
        Self((date.duration_since(EPOCH).as_secs() / SECONDS_PER_DAY) as i32)
    }
}

impl FromStr for Day {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let date = text.parse::<Date>().ok().filter(|date| date.year() > 0 && text.len() == 10);
        date.map(Self::from).ok_or_else(|| Invalid::value("is not a day; give one like 2015-05-17"))
    }
}

impl fmt::Display for Day {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.date(), f)
    }
}

/// The length of one point of a series, or of one cohort.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub enum Period {
    #[default]
    Day,
    /// An ISO week, from Monday.
    Week,
    Month,
}

impl Period {
    /// The first day of the period that holds `day`.
    pub(crate) fn start(self, day: Day) -> Day {
        match self {
            Self::Day => day,
            Self::Week => day.plus(-i32::from(day.date().weekday().to_monday_zero_offset())),
            Self::Month => day.date().first_of_month().into(),
        }
    }

    /// The first day of the period after the one that begins at `start`.
    pub(crate) fn after(self, start: Day) -> Day {
        start.plus(match self {
            Self::Day => 1,
            Self::Week => 7,
            Self::Month => start.date().days_in_month().into(),
        })
    }
}

/// An IANA time zone such as `Asia/Shanghai`, or a fixed offset such as `+08:00`.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(value_type = String))]
pub struct Timezone(TimeZone);

impl Timezone {
    pub(crate) fn fixed(offset_seconds: i32) -> Option<Self> {
        Offset::from_seconds(offset_seconds).ok().map(|offset| Self(TimeZone::fixed(offset)))
    }
}

impl Default for Timezone {
    fn default() -> Self {
        Self(TimeZone::UTC)
    }
}

impl PartialEq for Timezone {
    fn eq(&self, other: &Self) -> bool {
        (self.0.iana_name(), self.0.to_fixed_offset().ok())
            == (other.0.iana_name(), other.0.to_fixed_offset().ok())
    }
}

impl FromStr for Timezone {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        // POSIX rules are left out: by them `UTC+8` is eight hours west.
        let zone = match text.trim() {
            offset if offset.starts_with(['+', '-']) => {
                DateTimeParser::new().parse_time_zone(offset)
            }
            name => TimeZone::get(name),
        };
        zone.ok().filter(|zone| !zone.is_unknown()).map(Self).ok_or_else(|| {
            Invalid::value(format!(
                "{text:?} is not a time zone; give a name like Asia/Shanghai or an offset like +08:00"
            ))
        })
    }
}

impl fmt::Display for Timezone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.iana_name() {
            Some(name) => f.write_str(name),
            None => Timestamp::UNIX_EPOCH.to_zoned_datetime(self.0.clone()).strftime("%:z").fmt(f),
        }
    }
}

/// Gives serde and `Debug` the text that a type parses from and displays as.
macro_rules! as_text {
    ($($type:ty),*) => {$(
        impl TryFrom<String> for $type {
            type Error = Invalid;
            fn try_from(text: String) -> Result<Self, Invalid> {
                text.parse()
            }
        }

        impl From<$type> for String {
            fn from(value: $type) -> Self {
                value.to_string()
            }
        }

        impl fmt::Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }
    )*};
}
as_text!(Day, Timezone);

/// Finds the day of an instant, looking in the zone's rules at most once a minute of input.
pub(crate) struct Calendar {
    zone: TimeZone,
    /// The last Unix minute asked about, above its day in 32 bits.
    last: AtomicU64,
}

impl Calendar {
    pub fn new(timezone: &Timezone) -> Self {
        Self { zone: timezone.0.clone(), last: AtomicU64::new(u64::MAX) }
    }

    #[inline]
    pub fn day(&self, time: Time) -> Day {
        let (minute, last) = (time.seconds() as u64 / 60, self.last.load(Relaxed));
        if last >> 32 == minute {
            return Day(last as i32);
        }
        let offset = i64::from(self.zone.to_offset(time.timestamp()).seconds());
        let day = Day((time.seconds() + offset).div_euclid(SECONDS_PER_DAY) as i32);
        // Otherwise midnight falls within a minute.
        if offset % 60 == 0 {
            self.last.store(minute << 32 | u64::from(day.0 as u32), Relaxed);
        }
        day
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_day_follows_the_zone_through_a_change_of_clocks() {
        let calendar = Calendar::new(&"america/detroit".parse().unwrap());
        for (time, day) in [
            ("2015-11-01T03:59:59Z", "2015-10-31"),
            ("2015-11-01T04:00:00Z", "2015-11-01"),
            ("2015-11-02T04:59:59Z", "2015-11-01"),
            ("2015-11-02T05:00:00Z", "2015-11-02"),
            ("1970-01-01T00:00:00Z", "1969-12-31"),
            ("1970-01-01T00:00:01Z", "1969-12-31"),
        ] {
            assert_eq!(calendar.day(time.parse().unwrap()).to_string(), day);
        }
    }

    #[test]
    fn a_zone_is_a_name_or_an_offset_and_never_a_posix_rule() {
        for (text, shown) in
            [("utc", "UTC"), ("+00:00", "UTC"), ("-0330", "-03:30"), ("Asia/Tokyo", "Asia/Tokyo")]
        {
            assert_eq!(text.parse::<Timezone>().unwrap().to_string(), shown);
        }
        assert!("UTC+8".parse::<Timezone>().is_err());
    }

    #[test]
    fn weeks_start_on_monday_and_months_know_leap_years() {
        let day = |text: &str| text.parse::<Day>().unwrap();
        assert_eq!(Period::Week.start(day("2021-01-03")), day("2020-12-28"));
        assert_eq!(Period::Month.after(Period::Month.start(day("2024-02-29"))), day("2024-03-01"));
        assert!("2023-02-29".parse::<Day>().is_err());
    }
}
