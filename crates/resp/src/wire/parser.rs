//! Splits a stream into requests, whose arguments borrow from it.
//!
//! Invariants: a declared length allocates nothing, and however a request is cut into pieces, the
//! work to parse it is linear in its size.

use super::{inline, number::parse_integer};

/// The longest inline request.
const LINE_BYTES_MAX: usize = 64 << 10;
/// A sign, 19 digits and the line's end.
const LENGTH_BYTES_MAX: usize = 22;

/// The largest request to accept.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    /// How many arguments, the command's name among them.
    pub arguments: usize,
    /// How long each may be.
    pub argument_bytes: usize,
}

/// Why a stream cannot be read any further.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProtocolError {
    #[error("invalid multibulk length")]
    ArgumentCount,
    #[error("invalid bulk length")]
    ArgumentLength,
    #[error("expected '$', got '{}'", char::from(*.0))]
    NotAnArgument(u8),
    #[error("an argument is longer than its stated length")]
    Unterminated,
    #[error("too big inline request")]
    InlineTooLong,
    #[error("unbalanced quotes in request")]
    UnbalancedQuotes,
    #[error("this port speaks the Redis protocol, not HTTP")]
    Http,
}

/// What the front of a stream holds.
#[derive(Debug, PartialEq, Eq)]
pub enum Parsed {
    /// Only part of a request.
    Incomplete,
    /// A request of `len` bytes, whose arguments have been appended. It may have none.
    Request { len: usize },
    /// An inline request with quotes, whose arguments are not in the stream as they stand.
    Quoted { len: usize, arguments: Vec<Vec<u8>> },
}

/// Remembers how much of an incomplete request has been checked.
///
/// ```
/// use resp::parser::{Bounds, Parsed, Parser};
///
/// let bounds = Bounds { arguments: 10, argument_bytes: 100 };
/// let (mut parser, mut arguments) = (Parser::default(), Vec::new());
/// let stream = b"*2\r\n$3\r\nGET\r\n$1\r\nk\r\n";
/// assert_eq!(parser.parse(&stream[..9], bounds, &mut arguments), Ok(Parsed::Incomplete));
/// assert_eq!(parser.parse(stream, bounds, &mut arguments), Ok(Parsed::Request { len: 20 }));
/// assert_eq!(arguments, [&b"GET"[..], b"k"]);
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Parser {
    checked: usize,
    arguments_left: usize,
}

impl Parser {
    /// Parses the request at the front of `stream`. After [`Parsed::Incomplete`], pass the same
    /// bytes again with more behind them.
    #[inline]
    pub fn parse<'a>(
        &mut self,
        stream: &'a [u8],
        bounds: Bounds,
        arguments: &mut Vec<&'a [u8]>,
    ) -> Result<Parsed, ProtocolError> {
        match stream.first() {
            None => return Ok(Parsed::Incomplete),
            Some(b'*') => {}
            Some(_) => return self.parse_line(stream, arguments),
        }
        if self.checked > 0 && self.advance(stream, bounds, |_| ())?.is_none() {
            return Ok(Parsed::Incomplete);
        }
        let Some((count, checked)) = length(stream, 1, ProtocolError::ArgumentCount)? else {
            return Ok(Parsed::Incomplete);
        };
        // Redis passes over a negative count.
        let arguments_left = usize::try_from(count).unwrap_or(0);
        if arguments_left > bounds.arguments {
            return Err(ProtocolError::ArgumentCount);
        }
        *self = Self { checked, arguments_left };
        let before = arguments.len();
        match self.advance(stream, bounds, |argument| arguments.push(argument)) {
            Ok(Some(len)) => Ok(Parsed::Request { len }),
            unfinished => {
                arguments.truncate(before);
                unfinished.map(|_| Parsed::Incomplete)
            }
        }
    }

    /// Goes on through the arguments, and gives the request's length if they are all there.
    #[inline(always)]
    fn advance<'a>(
        &mut self,
        stream: &'a [u8],
        bounds: Bounds,
        mut found: impl FnMut(&'a [u8]),
    ) -> Result<Option<usize>, ProtocolError> {
        while self.arguments_left > 0 {
            match stream.get(self.checked) {
                None => return Ok(None),
                Some(b'$') => {}
                Some(&other) => return Err(ProtocolError::NotAnArgument(other)),
            }
            let invalid = ProtocolError::ArgumentLength;
            let Some((len, start)) = length(stream, self.checked + 1, invalid)? else {
                return Ok(None);
            };
            let len = usize::try_from(len).ok().filter(|len| *len <= bounds.argument_bytes);
            let end = start + len.ok_or(invalid)?;
            match stream.get(end..end + 2) {
                None => return Ok(None),
                Some(b"\r\n") => found(&stream[start..end]),
                Some(_) => return Err(ProtocolError::Unterminated),
            }
            *self = Self { checked: end + 2, arguments_left: self.arguments_left - 1 };
        }
        Ok(Some(std::mem::take(&mut self.checked)))
    }

    fn parse_line<'a>(
        &mut self,
        stream: &'a [u8],
        arguments: &mut Vec<&'a [u8]>,
    ) -> Result<Parsed, ProtocolError> {
        let window = &stream[..stream.len().min(LINE_BYTES_MAX + 1)];
        let from = std::mem::take(&mut self.checked).min(window.len());
        let Some(end) = memchr::memchr(b'\n', &window[from..]).map(|at| from + at) else {
            self.checked = window.len();
            let fits = window.len() <= LINE_BYTES_MAX;
            return fits.then_some(Parsed::Incomplete).ok_or(ProtocolError::InlineTooLong);
        };
        let (line, len) = (&stream[..end], end + 1);
        if inline::is_http(line) {
            return Err(ProtocolError::Http);
        }
        if memchr::memchr2(b'"', b'\'', line).is_some() {
            let arguments = inline::unquote(line).ok_or(ProtocolError::UnbalancedQuotes)?;
            return Ok(Parsed::Quoted { len, arguments });
        }
        arguments.extend(inline::words(line));
        Ok(Parsed::Request { len })
    }
}

/// The number on the line from `start`, and where the next line starts.
#[inline(always)]
fn length(
    stream: &[u8],
    start: usize,
    invalid: ProtocolError,
) -> Result<Option<(i64, usize)>, ProtocolError> {
    let digit = |byte: u8| i64::from(byte - b'0');
    match stream[start..] {
        [ones @ b'0'..=b'9', b'\r', b'\n', ..] => Ok(Some((digit(ones), start + 3))),
        [tens @ b'1'..=b'9', ones @ b'0'..=b'9', b'\r', b'\n', ..] => {
            Ok(Some((digit(tens) * 10 + digit(ones), start + 4)))
        }
        ref rest => match rest.iter().take(LENGTH_BYTES_MAX).position(|byte| *byte == b'\n') {
            Some(end) => {
                let number = rest[..end].strip_suffix(b"\r").and_then(parse_integer);
                Ok(Some((number.ok_or(invalid)?, start + end + 1)))
            }
            None if rest.len() < LENGTH_BYTES_MAX => Ok(None),
            None => Err(invalid),
        },
    }
}
