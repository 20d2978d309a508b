//! The changes that a transaction hands over, which are also what the files hold.
//!
//! Invariant: an effect is absolute and idempotent. It gives a resulting value, never a delta or a
//! reference to another key, so replaying a stretch of the log over data that already shows some
//! of it gives the same result. The order of the variants is part of the file format.

use bincode::{BorrowDecode, Encode};

use super::StoreError;

/// One change. Adding to a key that is missing, or of another type, starts from an empty value; a
/// hash, set, sorted set or bitmap that loses its last element is removed.
#[derive(Clone, Copy, Debug, PartialEq, Encode, BorrowDecode)]
pub enum Effect<'a> {
    /// Directs the rest of the transaction at another of the partition's databases than 0.
    UseDatabase { index: u8 },
    /// Removes every key.
    Clear,
    /// Removes a key and its expiry.
    Delete { key: &'a [u8] },
    /// Sets or lifts a key's expiry, in Unix milliseconds.
    Expire { key: &'a [u8], at_ms: Option<i64> },
    /// Replaces the value with a string.
    PutString { key: &'a [u8], bytes: &'a [u8] },
    /// Overwrites part of a string, padding it with zeros up to `offset`.
    WriteRange { key: &'a [u8], offset: u32, bytes: &'a [u8] },
    /// Replaces the value with a [`Document`](super::Document).
    PutDocument { key: &'a [u8], bytes: &'a [u8] },
    /// Sets a field of a hash.
    HashPut { key: &'a [u8], field: &'a [u8], value: &'a [u8] },
    /// Removes a field of a hash.
    HashRemove { key: &'a [u8], field: &'a [u8] },
    /// Adds a member to a set.
    SetAdd { key: &'a [u8], member: &'a [u8] },
    /// Removes a member of a set.
    SetRemove { key: &'a [u8], member: &'a [u8] },
    /// Sets the score of a member of a sorted set.
    ZsetPut { key: &'a [u8], member: &'a [u8], score: f64 },
    /// Removes a member of a sorted set.
    ZsetRemove { key: &'a [u8], member: &'a [u8] },
    /// Sets a bit of a bitmap.
    BitSet { key: &'a [u8], offset: u64 },
    /// Clears a bit of a bitmap.
    BitClear { key: &'a [u8], offset: u64 },
    /// Sets the bits of a block from [`Bitmap::encode_block`](crate::types::Bitmap::encode_block).
    BitBlock { key: &'a [u8], block: &'a [u8] },
    /// Raises a register of a HyperLogLog to at least `rank`.
    HllRaise { key: &'a [u8], index: u16, rank: u8 },
    /// Replaces the value with a HyperLogLog, given in Redis's format.
    PutHll { key: &'a [u8], bytes: &'a [u8] },
    /// Sets or clears a bit of a [`BitString`](crate::keyspace::BitString), which grows to hold it.
    StringBit { key: &'a [u8], offset: u32, on: bool },
    /// Sets the bits of a block, if not empty, in a bit string that grows to `len_bytes`.
    StringBlock { key: &'a [u8], len_bytes: u32, block: &'a [u8] },
}

impl<'a> Effect<'a> {
    /// The key that it changes, if it names one.
    pub fn key(self) -> Option<&'a [u8]> {
        match self {
            Self::UseDatabase { .. } | Self::Clear => None,
            Self::Delete { key }
            | Self::Expire { key, .. }
            | Self::PutString { key, .. }
            | Self::WriteRange { key, .. }
            | Self::PutDocument { key, .. }
            | Self::HashPut { key, .. }
            | Self::HashRemove { key, .. }
            | Self::SetAdd { key, .. }
            | Self::SetRemove { key, .. }
            | Self::ZsetPut { key, .. }
            | Self::ZsetRemove { key, .. }
            | Self::BitSet { key, .. }
            | Self::BitClear { key, .. }
            | Self::BitBlock { key, .. }
            | Self::HllRaise { key, .. }
            | Self::PutHll { key, .. }
            | Self::StringBit { key, .. }
            | Self::StringBlock { key, .. } => Some(key),
        }
    }
}

/// The effects in a run of encoded bytes, in order.
#[derive(Clone, Debug)]
pub struct Effects<'a>(&'a [u8]);

impl<'a> Effects<'a> {
    /// Reads the bytes of a [`Writes`](super::Writes).
    pub fn new(encoded: &'a [u8]) -> Self {
        Self(encoded)
    }
}

impl<'a> Iterator for Effects<'a> {
    type Item = Result<Effect<'a>, StoreError>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let encoded = std::mem::take(&mut self.0);
        if encoded.is_empty() {
            return None;
        }
        // Every field borrows, so a damaged length allocates nothing.
        let decoded = bincode::borrow_decode_from_slice(encoded, bincode::config::standard());
        Some(decoded.map_err(StoreError::damaged::<Effect>).map(|(effect, len)| {
            self.0 = &encoded[len..];
            effect
        }))
    }
}
