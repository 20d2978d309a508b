//! Reads one line of an access log into an [`Entry`]. Knows no site and no rule.

mod caddy;
mod common;
mod template;
mod time;
mod w3c;

use std::borrow::Cow;
use std::str::FromStr;

use memchr::memchr;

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
    #[inline]
    fn set_request(&mut self, request: &'a [u8]) {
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
    #[inline]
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

/// Where the first quote is that no backslash escapes.
#[inline]
fn closing_quote(text: &[u8]) -> Option<usize> {
    let mut from = 0;
    loop {
        let at = from + memchr(b'"', &text[from..])?;
        if text[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 0 {
            return Some(at);
        }
        from = at + 1;
    }
}

/// Undoes the backslash escapes of Apache and nginx.
#[inline(always)]
fn unescape(text: &[u8]) -> Cow<'_, [u8]> {
    if memchr(b'\\', text).is_none() { text.into() } else { unescaped(text).into() }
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
