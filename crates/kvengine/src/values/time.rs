//! Instants.

use std::{fmt, str::FromStr, time::Duration};

use jiff::{Timestamp, fmt::temporal::Pieces, tz::Offset};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::Invalid;

const MICROS_PER_SECOND: i64 = 1_000_000;

/// An instant from 1970 to the year 9999, to the microsecond.
///
/// It parses from RFC 3339 with an offset or from Unix seconds, and prints as RFC 3339 in UTC.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(pub(super) i64);

impl Time {
    /// The last instant: 9999-12-29, which leaves room for any offset.
    pub const MAX: Self = Self(253_402_041_600 * MICROS_PER_SECOND);
    /// How far ahead of our clock a caller's may be.
    const SKEW_MAX: Duration = Duration::from_secs(3600);

    /// The instant so many seconds after 1970 began.
    pub fn from_seconds(seconds: i64) -> Result<Self, Invalid> {
        Self::from_micros(seconds.saturating_mul(MICROS_PER_SECOND))
    }

    /// The instant so many microseconds after 1970 began.
    pub fn from_micros(micros: i64) -> Result<Self, Invalid> {
        match micros {
            ..0 => Err(Invalid::value("is before 1970; give a time from 1970 on")),
            _ if micros > Self::MAX.0 => Err(Invalid::value(
                "is too far in the future; if it is in milliseconds, give Unix seconds instead",
            )),
            _ => Ok(Self(micros)),
        }
    }

    /// Whole Unix seconds.
    #[inline]
    pub fn seconds(self) -> i64 {
        self.0 / MICROS_PER_SECOND
    }

    /// Whole Unix milliseconds.
    #[inline]
    pub fn millis(self) -> i64 {
        self.0 / 1000
    }

    /// Unix microseconds.
    #[inline]
    pub fn micros(self) -> i64 {
        self.0
    }

    /// This instant without its fraction of a second.
    #[inline]
    pub fn whole_second(self) -> Self {
        Self(self.seconds() * MICROS_PER_SECOND)
    }

    /// The instant `duration` later, or [`Time::MAX`].
    #[inline]
    pub fn saturating_add(self, duration: Duration) -> Self {
        let micros = i64::try_from(duration.as_micros()).unwrap_or(i64::MAX);
        Self(self.0.saturating_add(micros).min(Self::MAX.0))
    }

    /// The same instant for calendar work.
    pub fn timestamp(self) -> Timestamp {
        Timestamp::from_microsecond(self.0).expect("a Time is within Timestamp's range")
    }

    /// When an event happened: the time `given` in `field`, or `now` when it was left out.
    #[inline]
    pub fn of_event(given: Option<Self>, now: Self, field: &str) -> Result<Self, Invalid> {
        match given {
            Some(at) if at > now.saturating_add(Self::SKEW_MAX) => Err(Invalid::new(
                field,
                format!("{at} is over an hour in the future; check the clock and the offset"),
            )),
            _ => Ok(given.unwrap_or(now)),
        }
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.timestamp().fmt(f)
    }
}

impl fmt::Debug for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Time {
    type Err = Invalid;
    fn from_str(text: &str) -> Result<Self, Invalid> {
        Ok(text.parse::<OffsetTime>()?.time)
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        if to.is_human_readable() {
            return to.collect_str(self);
        }
        // Two numbers, so that a whole second is stored in six bytes.
        (self.seconds() as u64, (self.0 % MICROS_PER_SECOND) as u32).serialize(to)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        if from.is_human_readable() {
            return Ok(OffsetTime::deserialize(from)?.time);
        }
        let (seconds, fraction) = <(u64, u32)>::deserialize(from)?;
        let micros = seconds.saturating_mul(1_000_000).saturating_add(fraction.into());
        Self::from_micros(micros.try_into().unwrap_or(i64::MAX)).map_err(de::Error::custom)
    }
}

/// An instant with the offset in which it was written. It prints in UTC, like a [`Time`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(into = "Time")]
pub struct OffsetTime {
    /// The instant.
    pub time: Time,
    /// UTC for Unix seconds.
    pub offset: Offset,
}

impl From<Time> for OffsetTime {
    fn from(time: Time) -> Self {
        Self { time, offset: Offset::UTC }
    }
}

impl From<OffsetTime> for Time {
    fn from(written: OffsetTime) -> Self {
        written.time
    }
}

impl OffsetTime {
    const FORMS: &str = "RFC 3339 with an offset, like 2015-12-11T10:00:00+08:00, or Unix seconds";

    fn from_fractional_seconds(seconds: f64) -> Result<Self, Invalid> {
        Ok(Time::from_micros((seconds * 1e6).round() as i64)?.into())
    }
}

impl FromStr for OffsetTime {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        if let Ok(seconds) = text.parse() {
            return Ok(Time::from_seconds(seconds)?.into());
        }
        if let Some(seconds) = text.parse().ok().filter(|seconds: &f64| seconds.is_finite()) {
            return Self::from_fractional_seconds(seconds);
        }
        let hint = if text.contains(' ') { " (in a URL, write + as %2B)" } else { "" };
        let unreadable = || Invalid::value(format!("is not a time; give {}{hint}", Self::FORMS));
        let pieces = Pieces::parse(text).map_err(|_| unreadable())?;
        let (clock, offset) =
            pieces.time().zip(pieces.to_numeric_offset()).ok_or_else(unreadable)?;
        let instant = offset.to_timestamp(pieces.date().to_datetime(clock));
        let time = Time::from_micros(instant.map_err(|_| unreadable())?.as_microsecond())?;
        Ok(Self { time, offset })
    }
}

impl<'de> Deserialize<'de> for OffsetTime {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(TimeVisitor)
    }
}

struct TimeVisitor;

impl<'de> de::Visitor<'de> for TimeVisitor {
    type Value = OffsetTime;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(OffsetTime::FORMS)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<OffsetTime, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_i64<E: de::Error>(self, seconds: i64) -> Result<OffsetTime, E> {
        Time::from_seconds(seconds).map(Into::into).map_err(E::custom)
    }

    fn visit_u64<E: de::Error>(self, seconds: u64) -> Result<OffsetTime, E> {
        self.visit_i64(seconds.try_into().unwrap_or(i64::MAX))
    }

    fn visit_f64<E: de::Error>(self, seconds: f64) -> Result<OffsetTime, E> {
        self.visit_str(&seconds.to_string())
    }

    /// TOML hands over a date-time as a map of one entry that holds its text.
    fn visit_map<M: de::MapAccess<'de>>(self, mut map: M) -> Result<OffsetTime, M::Error> {
        match map.next_key::<String>()? {
            Some(key) if key.starts_with("$__toml") => self.visit_str(&map.next_value::<String>()?),
            _ => Err(de::Error::invalid_type(de::Unexpected::Map, &self)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn json(text: &str) -> Result<Time, String> {
        serde_json::from_str(text).map_err(|error| error.to_string())
    }

    #[test]
    fn every_form_of_one_instant_prints_alike() {
        for form in
            ["1449799200", "1449799200.0", "\"1449799200\"", "\"2015-12-11T10:00:00+08:00\""]
        {
            assert_eq!(json(form).unwrap().to_string(), "2015-12-11T02:00:00Z");
        }
    }

    #[test]
    fn a_toml_date_time_keeps_its_offset() {
        let table: std::collections::BTreeMap<String, OffsetTime> =
            toml::from_str("at = 2015-12-11T10:00:00+08:00").unwrap();
        assert_eq!((table["at"].time.seconds(), table["at"].offset.seconds()), (1449799200, 28800));
    }

    #[test]
    fn ambiguous_and_impossible_times_are_refused_by_cause() {
        assert!(json("1449799200000").unwrap_err().contains("milliseconds"));
        assert!(json("\"2015-12-11T10:00:00\"").unwrap_err().contains("offset"));
        assert!(json("-1").unwrap_err().contains("1970"));
        assert!(json("\"NaN\"").unwrap_err().contains("not a time"));
    }

    #[test]
    fn an_event_may_be_an_hour_ahead_and_no_more() {
        let at = |seconds| Time::from_seconds(seconds).unwrap();
        assert_eq!(Time::of_event(Some(at(3600)), at(0), "at"), Ok(at(3600)));
        assert_eq!(Time::of_event(Some(at(3601)), at(0), "at").unwrap_err().field, "at");
    }

    #[test]
    fn the_last_instant_prints() {
        assert_eq!(Time::MAX.to_string(), "9999-12-29T00:00:00Z");
    }
}
