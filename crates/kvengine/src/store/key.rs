//! Keys, fields and members built from parts, on the stack.

use std::ops::Deref;

use smallvec::SmallVec;

/// Bytes that start with a tag and go on with numbers and text.
///
/// ```
/// # use kvengine::Key;
/// assert_eq!(*Key::new(b'v').number(300).bytes(b"ann"), *b"v\xac\x02ann");
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Key(SmallVec<[u8; 56]>);

impl Key {
    /// A key whose first byte says what it holds. `Key::default()` has no tag.
    #[inline(always)]
    pub fn new(tag: u8) -> Self {
        Self::default().byte(tag)
    }

    /// Appends one byte.
    #[inline(always)]
    pub fn byte(mut self, byte: u8) -> Self {
        self.0.push(byte);
        self
    }

    /// Appends a number in as few bytes as it needs (LEB128). This does not keep order.
    #[inline(always)]
    pub fn number(mut self, mut number: u64) -> Self {
        while number >= 0x80 {
            self.0.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.byte(number as u8)
    }

    /// Appends bytes as they are, so only a key's last part may vary in length this way.
    #[inline(always)]
    pub fn bytes(mut self, bytes: impl AsRef<[u8]>) -> Self {
        self.0.extend_from_slice(bytes.as_ref());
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

impl Deref for Key {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl AsRef<[u8]> for Key {
    fn as_ref(&self) -> &[u8] {
        self
    }
}
