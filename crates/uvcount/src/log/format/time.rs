//! The ways in which logs write a time.

use jiff::civil::DateTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;

use super::number;

/// The length of `10/Oct/2000:13:55:36 -0700`.
pub(super) const COMMON_LEN: usize = 26;

const MONTHS: [&[u8]; 12] = [
    b"Jan", b"Feb", b"Mar", b"Apr", b"May", b"Jun", b"Jul", b"Aug", b"Sep", b"Oct", b"Nov", b"Dec",
];

/// A moment, and the offset from UTC in which the log wrote it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(in crate::log) struct Stamp {
    pub unix_seconds: i64,
    pub offset_seconds: i32,
}

impl Stamp {
    pub(super) fn at(local: DateTime, offset: Offset) -> Option<Self> {
        let unix_seconds = offset.to_timestamp(local).ok()?.as_second();
        Some(Self { unix_seconds, offset_seconds: offset.seconds() })
    }

    /// Unix time, in whichever of seconds, milliseconds and so on makes it a date of our era.
    pub(super) fn from_unix(mut time: f64) -> Option<Self> {
        while time.is_finite() && time > 1e11 {
            time /= 1000.0;
        }
        time.is_finite().then_some(Self { unix_seconds: time as i64, offset_seconds: 0 })
    }
}

/// Reads times, remembering the last day, which the next line nearly always shares.
#[derive(Default)]
pub(super) struct StampReader {
    /// The text of a date and offset, and that day's midnight.
    last_day: Option<([u8; 11], [u8; 5], Stamp)>,
}

impl StampReader {
    /// Reads the common log format's time, RFC 3339, or Unix time.
    #[inline]
    pub fn read(&mut self, text: &[u8]) -> Option<Stamp> {
        if let Ok(text) = <&[u8; COMMON_LEN]>::try_from(text)
            && text[2] == b'/'
        {
            return self.read_common(text);
        }
        if text.get(4) == Some(&b'-') {
            let pieces = Pieces::parse(text).ok()?;
            return Stamp::at(
                pieces.date().to_datetime(pieces.time()?),
                pieces.to_numeric_offset()?,
            );
        }
        // Fewer digits are some other number, such as a process id.
        Stamp::from_unix(str::from_utf8(text).ok()?.parse().ok().filter(|&time| time >= 1e8)?)
    }

    fn read_common(&mut self, text: &[u8; COMMON_LEN]) -> Option<Stamp> {
        let (date, offset) = (*text.first_chunk()?, *text.last_chunk()?);
        let midnight = match self.last_day {
            Some((last_date, last_offset, midnight))
                if (last_date, last_offset) == (date, offset) =>
            {
                midnight
            }
            _ => self.last_day.insert((date, offset, midnight(&date, &offset)?)).2,
        };
        let part =
            |at: usize, limit| number(&text[at..at + 2]).filter(|&n| n < limit).map(i64::from);
        // A leap second belongs to the day that it ends.
        let seconds = part(12, 24)? * 3600 + part(15, 60)? * 60 + part(18, 61)?.min(59);
        Some(Stamp { unix_seconds: midnight.unix_seconds + seconds, ..midnight })
    }
}

fn midnight(date: &[u8; 11], offset: &[u8; 5]) -> Option<Stamp> {
    let month = MONTHS.iter().position(|name| name.eq_ignore_ascii_case(&date[3..6]))? + 1;
    let date =
        jiff::civil::Date::new(number(&date[7..])? as i16, month as i8, number(&date[..2])? as i8);
    let seconds = i32::from(number(&offset[1..3])?) * 3600 + i32::from(number(&offset[3..])?) * 60;
    let seconds = match offset[0] {
        b'+' => seconds,
        b'-' => -seconds,
        _ => return None,
    };
    Stamp::at(date.ok()?.into(), Offset::from_seconds(seconds).ok()?)
}
