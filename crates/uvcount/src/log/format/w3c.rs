//! The W3C extended format of IIS and CloudFront. A `#Fields:` header names the
//! columns of the lines after it, and times are in UTC.

use std::borrow::Cow;

use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::Offset;
use memchr::{memchr, memchr2, memmem};
use percent_encoding::percent_decode;

use super::{BAD_TIME, Entry, Reason, Stamp, UNCLOSED_QUOTE, status};

const HEADER: &[u8] = b"#Fields:";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Column {
    Date,
    Time,
    Peer,
    Method,
    Stem,
    Query,
    Status,
    Agent,
    Forwarded,
    Other,
}

/// What a `#Fields:` header says.
#[derive(Clone, Debug)]
pub(in crate::log) struct Columns {
    columns: Vec<Column>,
    /// CloudFront escapes with `%`, even what was escaped; IIS writes a space as `+`.
    is_cloudfront: bool,
}

impl Columns {
    /// The last header among some whole lines.
    pub fn last_in(text: &[u8]) -> Option<Self> {
        // Before a header there may only be blanks and a byte order mark.
        let starts_line = |&at: &usize| {
            let mut before = text[..at].iter().rev().take_while(|byte| !b"\r\n".contains(byte));
            before.all(|byte| b" \t\xEF\xBB\xBF".contains(byte))
        };
        let names =
            &text[memmem::find_iter(text, HEADER).filter(starts_line).last()? + HEADER.len()..];
        let names =
            names[..memchr2(b'\r', b'\n', names).unwrap_or(names.len())].to_ascii_lowercase();
        let columns =
            names.split(u8::is_ascii_whitespace).filter(|name| !name.is_empty()).map(|name| {
                match name {
                    b"date" => Column::Date,
                    b"time" => Column::Time,
                    b"c-ip" => Column::Peer,
                    b"cs-method" => Column::Method,
                    b"cs-uri-stem" | b"cs-uri" => Column::Stem,
                    b"cs-uri-query" => Column::Query,
                    b"sc-status" => Column::Status,
                    b"cs(user-agent)" => Column::Agent,
                    b"x-forwarded-for" | b"cs(x-forwarded-for)" | b"originalip" => {
                        Column::Forwarded
                    }
                    _ => Column::Other,
                }
            });
        Some(Self {
            columns: columns.collect(),
            is_cloudfront: memmem::find(&names, b"x-edge-").is_some(),
        })
    }

    pub(super) fn parse<'a>(&self, line: &'a [u8]) -> Result<Entry<'a>, Reason> {
        let separator = if memchr(b'\t', line).is_some() { b'\t' } else { b' ' };
        let mut values = [None; Column::Other as usize + 1];
        let mut rest = Some(line);
        for &column in &self.columns {
            let text = rest.ok_or("has fewer fields than its #Fields header")?;
            let quoted = text.strip_prefix(b"\"");
            let quoted_len =
                quoted.map(|inside| memchr(b'"', inside).ok_or(UNCLOSED_QUOTE)).transpose()?;
            let from = quoted_len.unwrap_or(0);
            let end = memchr(separator, &text[from..]).map_or(text.len(), |at| from + at);
            values[column as usize] = Some(quoted_len.map_or(&text[..end], |len| &text[1..=len]));
            rest = text.get(end + 1..);
        }
        let value = |column: Column| values[column as usize];
        let needed = |column| {
            value(column).ok_or("has a #Fields header without date, time, c-ip or cs-uri-stem")
        };

        let parser = DateTimeParser::new();
        let date = parser.parse_date(needed(Column::Date)?).map_err(|_| BAD_TIME)?;
        let time = parser.parse_time(needed(Column::Time)?).map_err(|_| BAD_TIME)?;
        let mut target = Cow::from(needed(Column::Stem)?);
        if let Some(query) = value(Column::Query).filter(|query| *query != b"-") {
            target = [&target, &b"?"[..], query].concat().into();
        }
        if self.is_cloudfront && memmem::find(&target, b"%25").is_some() {
            target = percent_decode(&target).collect();
        }
        Ok(Entry {
            peer: needed(Column::Peer)?.into(),
            forwarded: self.decode(value(Column::Forwarded).unwrap_or_default()),
            stamp: Stamp::at(date.to_datetime(time), Offset::UTC).ok_or(BAD_TIME)?,
            is_get: value(Column::Method).is_none_or(|method| method == b"GET"),
            target,
            status: value(Column::Status).map_or(Ok(200), status)?,
            agent: self.decode(value(Column::Agent).unwrap_or_default()),
            ..Entry::default()
        })
    }

    fn decode<'a>(&self, header: &'a [u8]) -> Cow<'a, [u8]> {
        if self.is_cloudfront {
            percent_decode(&Cow::from(percent_decode(header))).collect()
        } else {
            header.iter().map(|&byte| if byte == b'+' { b' ' } else { byte }).collect()
        }
    }
}
