//! Keys, fields and members built from parts.

use std::{
    hash::{Hash, Hasher},
    ops::Deref,
};

use super::short::{SHORT_LEN_MAX, little_endian};

/// Bytes that start with a tag and go on with numbers and text.
///
/// ```
/// # use kvengine::Key;
/// assert_eq!(*Key::new(b'v').number(300).bytes(b"ann"), *b"v\xac\x02ann");
/// ```
#[derive(Clone, Debug, Default)]
pub struct Key {
    /// A short key is built by shifts, in registers. Moving bytes that have just been stored one by
    /// one would stall the processor.
    short: [u8; SHORT_LEN_MAX],
    len: usize,
    /// All of a longer one.
    long: Vec<u8>,
}

impl Key {
    /// A key whose first byte says what it holds. `Key::default()` has no tag.
    #[inline(always)]
    pub fn new(tag: u8) -> Self {
        Self::default().byte(tag)
    }

    /// Appends one byte.
    #[inline(always)]
    pub fn byte(self, byte: u8) -> Self {
        self.bytes([byte])
    }

    /// Appends a number in as few bytes as it needs (LEB128). This does not keep order.
    #[inline(always)]
    pub fn number(mut self, mut number: u64) -> Self {
        while number >= 0x80 {
            self = self.byte(number as u8 | 0x80);
            number >>= 7;
        }
        self.byte(number as u8)
    }

    /// Appends bytes as they are, so only a key's last part may vary in length this way.
    #[inline(always)]
    pub fn bytes(mut self, bytes: impl AsRef<[u8]>) -> Self {
        let bytes = bytes.as_ref();
        if self.len + bytes.len() <= SHORT_LEN_MAX {
            let shifted = little_endian(bytes).wrapping_shl(8 * self.len as u32);
            self.short = (u128::from_le_bytes(self.short) | shifted).to_le_bytes();
        } else {
            self.long = joined(self.short, self.len, self.long, bytes);
        }
        self.len += bytes.len();
        self
    }

    /// Appends bytes after their length, so that other parts can follow.
    #[inline]
    pub fn counted(self, bytes: impl AsRef<[u8]>) -> Self {
        self.number(bytes.as_ref().len() as u64).bytes(bytes)
    }

    /// The [`number`](Self::number) that `bytes` start with, and the rest.
    #[inline]
    pub fn split_number(bytes: &[u8]) -> Option<(u64, &[u8])> {
        let len = bytes.iter().take(10).position(|byte| *byte < 0x80)? + 1;
        let number =
            bytes[..len].iter().rev().fold(0, |high, low| high << 7 | u64::from(low & 0x7f));
        Some((number, &bytes[len..]))
    }
}

#[inline(never)]
fn joined(short: [u8; SHORT_LEN_MAX], len: usize, mut long: Vec<u8>, bytes: &[u8]) -> Vec<u8> {
    if len <= SHORT_LEN_MAX {
        long = Vec::with_capacity(2 * SHORT_LEN_MAX + bytes.len());
        long.extend_from_slice(&short);
        long.truncate(len);
    }
    long.extend_from_slice(bytes);
    long
}

impl Deref for Key {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        self.short.get(..self.len).unwrap_or(&self.long)
    }
}

impl AsRef<[u8]> for Key {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for Key {}

impl Hash for Key {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (**self).hash(hasher);
    }
}

#[cfg(test)]
proptest::proptest! {
    #[test]
    fn a_key_is_its_parts_end_to_end(parts in proptest::collection::vec("[a-z]{0,18}", 0..4)) {
        let key = parts.iter().fold(Key::default(), Key::bytes);
        assert_eq!(*key, *parts.concat().as_bytes());
        assert_eq!(key, Key::default().bytes(parts.concat()));
    }
}
