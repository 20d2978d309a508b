//! Reads one line of an access log into an [`Entry`]. Knows no site and no rule.

mod caddy;
mod common;
mod template;
mod time;
mod w3c;

use std::borrow::Cow;
use std::str::FromStr;

use fearless_simd::{Level, dispatch, prelude::*, u8x32};

use self::template::Template;
pub(super) use self::time::Stamp;
use self::time::StampReader;
pub(super) use self::w3c::Columns;
use crate::Error;
use crate::page::hex_byte;

/// How a log's lines are laid out. Parse one from `auto` (the default, which tells
/// the others apart line by line), `common`, `combined`, `caddy`, `w3c`, `iis`,
/// `cloudfront`, or an nginx `log_format` string.
#[derive(Clone, Debug, Default)]
pub struct LogFormat(Layout);

#[derive(Clone, Debug, Default)]
enum Layout {
    #[default]
    Auto,
    Common,
    Caddy,
    W3c,
    Template(Template),
}

impl FromStr for LogFormat {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Ok(Self(match &*text.trim().to_ascii_lowercase() {
            "auto" => Layout::Auto,
            "common" | "combined" | "apache" | "nginx" => Layout::Common,
            "caddy" | "json" => Layout::Caddy,
            "w3c" | "iis" | "cloudfront" => Layout::W3c,
            _ => Layout::Template(
                Template::compile(text).map_err(|why| Error::invalid("format", why))?,
            ),
        }))
    }
}

/// Why a line is malformed; it follows the words "line 12".
pub(super) type Reason = &'static str;

const UNCLOSED_QUOTE: Reason = "has an unclosed quote";
const BAD_TIME: Reason = "has no readable time";
const BAD_STATUS: Reason = "has no status of three digits";

/// One request. Fields that the format lacks are empty.
#[derive(Debug, Default)]
pub(super) struct Entry<'a> {
    pub peer: Cow<'a, [u8]>,
    pub forwarded: Cow<'a, [u8]>,
    /// Further fields, whose meaning is unknown.
    pub rest: &'a [u8],
    pub stamp: Stamp,
    pub is_get: bool,
    pub target: Cow<'a, [u8]>,
    pub status: u16,
    pub agent: Cow<'a, [u8]>,
    /// How many optional fields it has: fewer than on other lines shows a cut.
    pub extent: u8,
}

impl<'a> Entry<'a> {
    /// Takes method and target from `GET /path HTTP/1.1`. Junk leaves no target.
    #[inline(always)]
    fn set_request(&mut self, field: Field<'a>) {
        let (request, unescape) = (field.text, |text| Field { text, ..field }.unescape());
        if let [
            b'G',
            b'E',
            b'T',
            b' ',
            target @ ..,
            b' ',
            b'H',
            b'T',
            b'T',
            b'P',
            b'/',
            _,
            b'.',
            _,
        ] = request
        {
            (self.is_get, self.target) = (true, unescape(target));
            return;
        }
        let Some(space) = request.iter().position(|byte| !byte.is_ascii_uppercase()) else {
            return;
        };
        if space > 0
            && let Some(rest) = request[space..].strip_prefix(b" ")
        {
            self.is_get = &request[..space] == b"GET";
            let protocol = rest.iter().rposition(|&byte| byte == b' ');
            let protocol = protocol.filter(|&at| rest[at..].starts_with(b" HTTP/"));
            self.target = unescape(&rest[..protocol.unwrap_or(rest.len())]);
        }
    }
}

/// Reads the lines of one log, in order.
pub(super) struct Parser<'f> {
    layout: &'f Layout,
    stamps: StampReader,
    columns: Option<Columns>,
}

impl<'f> Parser<'f> {
    /// `columns` are those of the last W3C header before the first line to be read.
    pub fn new(format: &'f LogFormat, columns: Option<Columns>) -> Self {
        Self { layout: &format.0, stamps: StampReader::default(), columns }
    }

    /// Reads a trimmed line. A header or comment is no entry.
    #[inline(always)]
    pub fn parse<'a>(&mut self, line: &'a [u8]) -> Result<Option<Entry<'a>>, Reason> {
        if line.starts_with(b"#") {
            self.columns = Columns::last_in(line).or(self.columns.take());
            return Ok(None);
        }
        let stamps = &mut self.stamps;
        match (self.layout, &self.columns) {
            (Layout::Template(template), _) => template.parse(line, stamps),
            (Layout::Caddy, _) => caddy::parse(line, stamps),
            (Layout::Auto, _) if line.starts_with(b"{") => caddy::parse(line, stamps),
            (Layout::W3c, Some(columns)) => columns.parse(line),
            (Layout::W3c, None) => Err("comes before any #Fields header"),
            (Layout::Auto, Some(columns)) => {
                columns.parse(line).or_else(|why| common::parse(line, stamps).map_err(|_| why))
            }
            (Layout::Auto | Layout::Common, _) => common::parse(line, stamps),
        }
        .map(Some)
    }
}

/// `memchr2` for the short fields of a line, where its calls would cost more than the search.
#[inline(always)]
fn find([a, b]: [u8; 2], text: &[u8]) -> Option<usize> {
    let Some(last) = text.len().checked_sub(32) else {
        return text.iter().position(|byte| [a, b].contains(byte));
    };
    let mut at = 0;
    loop {
        let found = dispatch!(Level::baseline(), simd => {
            let bytes = u8x32::from_slice(simd, &text[at..at + 32]);
            (bytes.simd_eq(a) | bytes.simd_eq(b)).to_bitmask()
        });
        if found != 0 || at == last {
            return (found != 0).then(|| at + found.trailing_zeros() as usize);
        }
        at = last.min(at + 32);
    }
}

/// The text of a field as it was written.
#[derive(Clone, Copy)]
struct Field<'a> {
    text: &'a [u8],
    may_have_escapes: bool,
}

impl<'a> Field<'a> {
    #[inline(always)]
    fn new(text: &'a [u8]) -> Self {
        Self { text, may_have_escapes: true }
    }

    /// What precedes the first quote that no backslash escapes.
    #[inline(always)]
    fn until_quote(text: &'a [u8]) -> Option<Self> {
        let mut from = 0;
        loop {
            let at = from + find([b'"', b'\\'], text.get(from..)?)?;
            if text[at] == b'"' {
                return Some(Self { text: &text[..at], may_have_escapes: from > 0 });
            }
            from = at + 2;
        }
    }

    /// Undoes the backslash escapes of Apache and nginx.
    #[inline(always)]
    fn unescape(self) -> Cow<'a, [u8]> {
        let has_escapes = self.may_have_escapes && self.text.contains(&b'\\');
        if has_escapes { unescaped(self.text).into() } else { self.text.into() }
    }
}

#[cold]
fn unescaped(text: &[u8]) -> Vec<u8> {
    let mut plain = Vec::with_capacity(text.len());
    let mut rest = text;
    loop {
        let (byte, len) = match rest {
            [] => return plain,
            [b'\\', b'x', digits @ ..] => hex_byte(digits).map_or((b'\\', 1), |byte| (byte, 4)),
            [b'\\', byte @ (b'"' | b'\\' | b'/'), ..] => (*byte, 2),
            [byte, ..] => (*byte, 1),
        };
        plain.push(byte);
        rest = &rest[len..];
    }
}

/// Splits off the text before the first blank, and drops the blanks after it.
#[inline]
fn word(text: &[u8]) -> (&[u8], &[u8]) {
    let (word, rest) =
        text.split_at(text.iter().position(u8::is_ascii_whitespace).unwrap_or(text.len()));
    (word, rest.trim_ascii_start())
}

/// The value of a few decimal digits.
fn number(digits: &[u8]) -> Option<u16> {
    digits.iter().try_fold(0u16, |value, digit| {
        value.checked_mul(10)?.checked_add(char::from(*digit).to_digit(10)? as u16)
    })
}

/// Servers write `-` or zero for a request that was never answered.
fn status(text: &[u8]) -> Result<u16, Reason> {
    match text {
        b"-" | b"0" => Ok(0),
        [_, _, _] => number(text).ok_or(BAD_STATUS),
        _ => Err(BAD_STATUS),
    }
}

#[cfg(test)]
mod tests;
