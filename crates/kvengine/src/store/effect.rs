//! The changes that a transaction hands over, which are also what the files hold.
//!
//! Invariant: an effect is absolute and idempotent. It gives a resulting value, never a delta or a
//! reference to another key, so replaying a stretch of the log over data that already shows some
//! of it gives the same result.

use super::{StoreError, field::Field};

/// Declares [`Effect`], each variant with the number that stands before its fields in the files.
macro_rules! effects {
    ($($(#[$doc:meta])* $number:literal => $name:ident $({ $($field:ident: $type:ty),* })?,)*) => {
        /// One change. Adding to a key that is missing, or of another type, starts from an empty
        /// value; a hash, set, sorted set or bitmap that loses its last element is removed.
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Effect<'a> {
            $($(#[$doc])* $name $({ $($field: $type),* })?,)*
        }

        impl<'a> Effect<'a> {
            #[inline(always)]
            pub(super) fn append_to(self, out: &mut Vec<u8>) {
                match self {
                    $(Self::$name $({ $($field),* })? => {
                        out.push($number);
                        $($($field.put(out);)*)?
                    })*
                }
            }

            #[inline(always)]
            fn take(bytes: &mut &'a [u8]) -> Option<Self> {
                Some(match bytes.split_off_first()? {
                    $($number => Self::$name $({ $($field: Field::take(bytes)?),* })?,)*
                    _ => return None,
                })
            }
        }
    };
}

effects! {
    /// Directs the rest of the transaction at another of the partition's databases than 0.
    0 => UseDatabase { index: u8 },
    /// Removes every key.
    1 => Clear,
    /// Removes a key and its expiry.
    2 => Delete { key: &'a [u8] },
    /// Sets or lifts a key's expiry, in Unix milliseconds.
    3 => Expire { key: &'a [u8], at_ms: Option<i64> },
    /// Replaces the value with a string.
    4 => PutString { key: &'a [u8], bytes: &'a [u8] },
    /// Overwrites part of a string, padding it with zeros up to `offset`.
    5 => WriteRange { key: &'a [u8], offset: u32, bytes: &'a [u8] },
    /// Replaces the value with a [`Document`](super::Document).
    6 => PutDocument { key: &'a [u8], bytes: &'a [u8] },
    /// Sets a field of a hash.
    7 => HashPut { key: &'a [u8], field: &'a [u8], value: &'a [u8] },
    /// Removes a field of a hash.
    8 => HashRemove { key: &'a [u8], field: &'a [u8] },
    /// Adds a member to a set.
    9 => SetAdd { key: &'a [u8], member: &'a [u8] },
    /// Removes a member of a set.
    10 => SetRemove { key: &'a [u8], member: &'a [u8] },
    /// Sets the score of a member of a sorted set.
    11 => ZsetPut { key: &'a [u8], member: &'a [u8], score: f64 },
    /// Removes a member of a sorted set.
    12 => ZsetRemove { key: &'a [u8], member: &'a [u8] },
    /// Sets a bit of a bitmap.
    13 => BitSet { key: &'a [u8], offset: u64 },
    /// Clears a bit of a bitmap.
    14 => BitClear { key: &'a [u8], offset: u64 },
    /// Sets the bits of a block from [`Bitmap::encode_block`](crate::types::Bitmap::encode_block).
    15 => BitBlock { key: &'a [u8], block: &'a [u8] },
    /// Raises a register of a HyperLogLog to at least `rank`.
    16 => HllRaise { key: &'a [u8], index: u16, rank: u8 },
    /// Replaces the value with a HyperLogLog, given in Redis's format.
    17 => PutHll { key: &'a [u8], bytes: &'a [u8] },
    /// Sets or clears a bit of a [`BitString`](crate::keyspace::BitString), which grows to hold it.
    18 => StringBit { key: &'a [u8], offset: u32, on: bool },
    /// Sets the bits of a block, if not empty, in a bit string that grows to `len_bytes`.
    19 => StringBlock { key: &'a [u8], len_bytes: u32, block: &'a [u8] },
    /// Changes nothing. It says how many elements a hash or set is about to get, and the seed of the
    /// hash that they come in the order of, which makes loading them quicker.
    20 => Arrange { key: &'a [u8], len: u64, seed: u64 },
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
            | Self::StringBlock { key, .. }
            | Self::Arrange { key, .. } => Some(key),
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

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        if self.0.is_empty() {
            return None;
        }
        Some(Effect::take(&mut self.0).ok_or_else(|| {
            self.0 = &[];
            StoreError::damaged::<Effect>("it is cut short, or of no known kind")
        }))
    }
}
