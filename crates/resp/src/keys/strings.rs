//! Strings, which are held as bytes, as the offsets of their ones, or as a HyperLogLog.
//!
//! Invariant: the representation changes no reply.

use std::{borrow::Cow, ops::Range};

use kvengine::{
    Bitmap, Hll,
    keyspace::{BitString, Value},
    store::Effect,
};

use super::{Editor, Keys};
use crate::error::{Error, Result};

/// A bit set past twice the length of some bytes, and this much more, turns them into a sparse
/// string. The doubling pays for the conversion, however commands alternate.
const PADDING_BYTES_MAX: usize = 64;

/// A string to read.
pub enum Str<'a> {
    Bytes(Cow<'a, [u8]>),
    Bits(&'a BitString),
}

impl<'a> Str<'a> {
    pub const EMPTY: Self = Self::Bytes(Cow::Borrowed(&[]));

    #[inline]
    pub fn of(value: &'a Value) -> Option<Self> {
        match value {
            Value::String(bytes) => Some(Self::Bytes(bytes.into())),
            Value::BitString(bits) => Some(Self::Bits(bits)),
            Value::Hll(sketch) => Some(Self::Bytes(sketch.to_bytes().into())),
            _ => None,
        }
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Bytes(bytes) => bytes.len(),
            Self::Bits(bits) => bits.len_bytes as usize,
        }
    }

    /// The bytes in a range that lies within the string.
    #[inline]
    pub fn slice(&self, range: Range<usize>) -> Cow<'_, [u8]> {
        match self {
            Self::Bytes(bytes) => bytes[range].into(),
            Self::Bits(bits) => {
                let mut bytes = vec![0; range.len()];
                bits.ones.read_bytes(range.start as u64, &mut bytes);
                bytes.into()
            }
        }
    }

    #[inline]
    pub fn bytes(&self) -> Cow<'_, [u8]> {
        self.slice(0..self.len())
    }

    /// A bit; those past the end are clear.
    #[inline]
    pub fn bit(&self, offset: u64) -> bool {
        match self {
            Self::Bytes(bytes) => {
                bytes.get((offset / 8) as usize).is_some_and(|byte| byte & mask(offset) != 0)
            }
            Self::Bits(bits) => bits.ones.contains(offset),
        }
    }

    pub fn ones(&self) -> Cow<'a, Bitmap> {
        match self {
            Self::Bytes(bytes) => Cow::Owned(Bitmap::from_bytes(bytes)),
            Self::Bits(bits) => Cow::Borrowed(&bits.ones),
        }
    }
}

fn mask(offset: u64) -> u8 {
    0x80 >> (offset % 8)
}

impl Keys<'_> {
    #[inline]
    pub fn string(&self, key: &[u8]) -> Result<Option<Str<'_>>> {
        self.get(key).map(|value| Str::of(value).ok_or(Error::WRONG_TYPE)).transpose()
    }

    /// The key's string, which is empty if the key is missing.
    #[inline]
    pub fn string_or_empty(&self, key: &[u8]) -> Result<Str<'_>> {
        Ok(self.string(key)?.unwrap_or(Str::EMPTY))
    }

    /// Replaces whatever the key holds, keeping its expiry.
    #[inline]
    pub fn update_string(&mut self, key: &[u8], bytes: &[u8]) {
        self.purge(key);
        let (space, writes) = self.parts();
        writes.put_string(key, bytes);
        space.put(key, Value::String(bytes.into()));
    }

    /// Replaces whatever the key holds, and lifts its expiry.
    #[inline]
    pub fn set_string(&mut self, key: &[u8], bytes: &[u8]) {
        self.set_expiry(key, None);
        self.update_string(key, bytes);
    }

    /// Overwrites part of a string, which is padded with zeros up to `offset`.
    pub fn write_range(&mut self, key: &[u8], offset: usize, bytes: &[u8]) -> Result<()> {
        if offset + bytes.len() > self.string_bytes_max {
            return Err(Error::new("ERR string exceeds maximum allowed size (proto-max-bulk-len)"));
        }
        if !matches!(self.get(key), Some(Value::String(_))) {
            let whole = self.string_or_empty(key)?.bytes().into_owned();
            self.convert(key, Value::String(whole));
        }
        let (space, writes) = self.parts();
        let effect = Effect::WriteRange { key, offset: offset as u32, bytes };
        writes.push(effect);
        Ok(space.apply(effect)?)
    }

    /// Changes the representation of a string, or makes a missing one.
    fn convert(&mut self, key: &[u8], value: Value) {
        self.replace(key, value, self.expiry(key));
    }

    /// Changes bits of a string, which first grows to hold the bit `last`.
    #[inline]
    pub fn edit_bits<R>(
        &mut self,
        key: &[u8],
        last: u32,
        change: impl FnOnce(&mut BitEditor) -> R,
    ) -> Result<R> {
        let len = last as usize / 8 + 1;
        self.purge(key);
        loop {
            let (space, writes) = self.parts();
            match space.values.get_mut(key) {
                Some(Value::BitString(value)) => {
                    let mut editor = BitEditor::Bits(Editor { key, value, writes });
                    if editor.string().len() < len {
                        editor.write(last, false);
                    }
                    return Ok(change(&mut editor));
                }
                Some(Value::String(value)) if value.len() >= len => {
                    return Ok(change(&mut BitEditor::Bytes(Editor { key, value, writes })));
                }
                Some(Value::String(bytes)) if bytes.len() * 2 + PADDING_BYTES_MAX >= len => {
                    self.write_range(key, len - 1, &[0])?;
                }
                _ => {
                    let string = self.string_or_empty(key)?;
                    let (ones, len_bytes) = (string.ones().into_owned(), string.len() as u32);
                    self.convert(key, Value::BitString(Box::new(BitString { ones, len_bytes })));
                }
            }
        }
    }

    pub fn sketch(&self, key: &[u8]) -> Result<Option<Cow<'_, Hll>>> {
        if let Some(Value::Hll(sketch)) = self.get(key) {
            return Ok(Some(Cow::Borrowed(sketch)));
        }
        let decode = |string: Str| Ok(Cow::Owned(Hll::from_bytes(&string.bytes())?));
        self.string(key)?.map(decode).transpose()
    }

    /// Raises registers of a HyperLogLog, and says whether that changed or made it.
    #[inline]
    pub fn raise(
        &mut self,
        key: &[u8],
        registers: impl Iterator<Item = (u16, u8)>,
    ) -> Result<bool> {
        let mut changed = false;
        self.purge(key);
        loop {
            let (space, writes) = self.parts();
            if let Some(Value::Hll(sketch)) = space.values.get_mut(key) {
                for register in registers.filter(|&(index, rank)| sketch.raise(index, rank)) {
                    writes.hll_raise(key, register);
                    changed = true;
                }
                return Ok(changed);
            }
            let sketch = self.sketch(key)?.map(Cow::into_owned);
            changed = sketch.is_none();
            self.convert(key, Value::Hll(sketch.unwrap_or_default()));
        }
    }
}

/// A string whose bits can be changed.
pub enum BitEditor<'a> {
    Bytes(Editor<'a, Vec<u8>>),
    Bits(Editor<'a, Box<BitString>>),
}

impl BitEditor<'_> {
    #[inline]
    pub fn string(&self) -> Str<'_> {
        match self {
            Self::Bytes(bytes) => Str::Bytes(bytes.as_slice().into()),
            Self::Bits(bits) => Str::Bits(bits),
        }
    }

    /// Sets or clears a bit, and gives its old value.
    #[inline]
    pub fn write(&mut self, offset: u32, on: bool) -> bool {
        match self {
            Self::Bytes(Editor { key, value, writes }) => {
                let (byte, mask) = (&mut value[offset as usize / 8], mask(offset.into()));
                let old = *byte & mask != 0;
                if old != on {
                    *byte ^= mask;
                    writes.push(Effect::WriteRange { key, offset: offset / 8, bytes: &[*byte] });
                }
                old
            }
            Self::Bits(Editor { key, value, writes }) => {
                let (len_bytes, old) = (value.len_bytes, value.set(offset, on));
                if old != on || len_bytes != value.len_bytes {
                    writes.push(Effect::StringBit { key, offset, on });
                }
                old
            }
        }
    }
}
