//! Encodes replies straight into a connection's output, in the protocol that it asked for.

use std::io::Write;

use kvengine::Time;
use smallvec::SmallVec;

use super::number::format_double;
use crate::error::Error;

/// A few arguments can ask for any amount, as `MGET` of one large key many times does.
const BUFFERED_BYTES_MAX: usize = 2 << 30;

/// What a handler returns, so that one which forgets to answer does not compile.
pub struct Written;

#[derive(Default)]
pub struct Reply {
    pub bytes: Vec<u8>,
    pub resp3: bool,
    /// Something was left out for want of room.
    is_cut_short: bool,
}

impl Reply {
    /// Fails if what has been written since the last check is incomplete.
    #[inline]
    pub fn check_size(&mut self) -> Result<(), Error> {
        if std::mem::take(&mut self.is_cut_short) {
            return Err(Error::new("ERR the reply would be over 2 GiB; ask for less at once"));
        }
        Ok(())
    }

    /// Writes an item that is already encoded.
    #[inline]
    pub fn encoded(&mut self, item: &[u8]) -> &mut Self {
        self.raw(item);
        self
    }

    #[inline]
    fn raw(&mut self, bytes: &[u8]) -> Written {
        self.bytes.extend_from_slice(bytes);
        Written
    }

    #[inline]
    fn line(&mut self, kind: u8, text: &[u8]) -> Written {
        self.bytes.push(kind);
        self.raw(text);
        self.raw(b"\r\n")
    }

    #[inline(always)]
    fn header(&mut self, kind: u8, number: i64) -> Written {
        let digit = |value: i64| b'0' + value as u8;
        match number {
            0..10 => self.raw(&[kind, digit(number), b'\r', b'\n']),
            10..100 => self.raw(&[kind, digit(number / 10), digit(number % 10), b'\r', b'\n']),
            _ => self.line(kind, itoa::Buffer::new().format(number).as_bytes()),
        }
    }

    #[inline]
    pub fn ok(&mut self) -> Written {
        self.raw(b"+OK\r\n")
    }

    pub fn status(&mut self, text: &str) -> Written {
        self.line(b'+', text.as_bytes())
    }

    /// An error may quote the client, whose line ends must not end the reply.
    pub fn error(&mut self, error: &Error) -> Written {
        self.line(b'-', error.text().replace(['\r', '\n'], " ").as_bytes())
    }

    #[inline]
    pub fn integer(&mut self, number: impl Into<i64>) -> Written {
        self.header(b':', number.into())
    }

    #[inline]
    pub fn count(&mut self, count: impl TryInto<i64>) -> Written {
        self.integer(count.try_into().unwrap_or(i64::MAX))
    }

    #[inline]
    pub fn bulk(&mut self, bytes: impl AsRef<[u8]>) -> Written {
        let bytes = bytes.as_ref();
        if self.bytes.len() + bytes.len() > BUFFERED_BYTES_MAX {
            self.is_cut_short = true;
            return Written;
        }
        self.bytes.reserve(bytes.len() + 16);
        self.header(b'$', bytes.len() as i64);
        self.raw(bytes);
        self.raw(b"\r\n")
    }

    /// In RFC 3339.
    pub fn time(&mut self, time: Time) -> Written {
        let mut text = SmallVec::<[u8; 32]>::new();
        let _ = write!(text, "{time}");
        self.bulk(text)
    }

    /// Text for people, which `redis-cli` shows without quotes.
    pub fn verbatim(&mut self, text: &str) -> Written {
        if !self.resp3 {
            return self.bulk(text);
        }
        self.header(b'=', text.len() as i64 + 4);
        self.raw(b"txt:");
        self.raw(text.as_bytes());
        self.raw(b"\r\n")
    }

    #[inline]
    pub fn double(&mut self, number: f64) -> Written {
        let text = format_double(number);
        if self.resp3 { self.line(b',', &text) } else { self.bulk(text) }
    }

    #[inline]
    pub fn null(&mut self) -> Written {
        self.raw(if self.resp3 { b"_\r\n" } else { b"$-1\r\n" })
    }

    pub fn null_array(&mut self) -> Written {
        self.raw(if self.resp3 { b"_\r\n" } else { b"*-1\r\n" })
    }

    /// The value as `write` gives it, or null.
    #[inline]
    pub fn optional<T>(
        &mut self,
        value: Option<T>,
        write: impl FnOnce(&mut Self, T) -> Written,
    ) -> Written {
        match value {
            Some(value) => write(self, value),
            None => self.null(),
        }
    }

    /// Opens an array, whose `len` items must follow.
    #[inline]
    pub fn array(&mut self, len: usize) -> Written {
        self.header(b'*', len as i64)
    }

    /// Opens a set, whose `len` members must follow.
    pub fn set(&mut self, len: usize) -> Written {
        self.header(if self.resp3 { b'~' } else { b'*' }, len as i64)
    }

    /// Opens a map, whose `len` keys must follow, each with its value.
    #[inline]
    pub fn map(&mut self, len: usize) -> Written {
        if self.resp3 { self.header(b'%', len as i64) } else { self.array(len * 2) }
    }

    /// An array of `len` elements, with their values if there is a way to write them. RESP3 then
    /// has a pair for each, and RESP2 one flat list.
    #[inline]
    pub fn entries<E: AsRef<[u8]>, V>(
        &mut self,
        len: usize,
        entries: impl IntoIterator<Item = (E, V)>,
        write_value: Option<impl Fn(&mut Self, V) -> Written>,
    ) -> Written {
        self.array(if write_value.is_some() && !self.resp3 { len * 2 } else { len });
        self.each(entries, |out, (element, value)| {
            let Some(write_value) = &write_value else { return out.bulk(element) };
            if out.resp3 {
                out.array(2);
            }
            write_value(out.field(element), value)
        })
    }

    /// Writes a key of a map, whose value must follow.
    #[inline]
    pub fn field(&mut self, name: impl AsRef<[u8]>) -> &mut Self {
        self.bulk(name);
        self
    }

    /// Writes the items of something that has been opened.
    #[inline]
    pub fn each<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut write: impl FnMut(&mut Self, T) -> Written,
    ) -> Written {
        items.into_iter().for_each(|item| _ = write(self, item));
        Written
    }

    /// A whole array.
    #[inline]
    pub fn list<T>(
        &mut self,
        items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
        write: impl FnMut(&mut Self, T) -> Written,
    ) -> Written {
        let items = items.into_iter();
        self.array(items.len());
        self.each(items, write)
    }

    /// Opens an array, or whatever `open` does, in front of the items written since `start`.
    pub fn open_at(&mut self, start: usize, open: impl FnOnce(&mut Self) -> Written) -> Written {
        let end = self.bytes.len();
        open(self);
        let header_len = self.bytes.len() - end;
        self.bytes[start..].rotate_right(header_len);
        Written
    }
}
