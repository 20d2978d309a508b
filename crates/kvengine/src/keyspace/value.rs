//! What a key can hold.

use super::dispose;
use crate::{
    store::Document,
    types::{Bitmap, Hash, Hll, Set, ZSet},
};

/// Values of up to this many elements are freed faster than they are handed to another thread.
const FREED_IN_PLACE_MAX: usize = 512;

/// The value of a key.
#[derive(Clone, Debug)]
pub enum Value {
    String(Vec<u8>),
    Document(Box<Document>),
    Hash(Hash),
    Set(Set),
    ZSet(ZSet),
    Bitmap(Bitmap),
    BitString(Box<BitString>),
    Hll(Hll),
}

/// A string of mostly zero bits, held as the offsets of its ones. Unlike a bare bitmap it has a
/// length, and it stays when its last one is cleared.
#[derive(Clone, Debug, Default)]
pub struct BitString {
    /// All below `8 * len_bytes`.
    pub ones: Bitmap,
    /// The string's length.
    pub len_bytes: u32,
}

impl BitString {
    /// Sets or clears a bit, growing to hold it, and gives its old value.
    #[inline]
    pub fn set(&mut self, offset: u32, on: bool) -> bool {
        self.len_bytes = self.len_bytes.max(offset / 8 + 1);
        if on { !self.ones.insert(offset.into()) } else { self.ones.remove(offset.into()) }
    }
}

impl Value {
    /// Roughly how much work it is to free or to write out, in elements.
    pub fn weight(&self) -> usize {
        const BYTES_PER_ELEMENT: usize = 64;
        match self {
            Self::String(bytes) => bytes.len() / BYTES_PER_ELEMENT,
            Self::Document(document) => document.bytes().len() / BYTES_PER_ELEMENT,
            Self::Hash(hash) => hash.len(),
            Self::Set(set) => set.len(),
            Self::ZSet(zset) => zset.len(),
            Self::Bitmap(ones) => ones.len() as usize,
            Self::BitString(bits) => bits.ones.len() as usize,
            Self::Hll(_) => 128,
        }
    }

    /// Frees the value, in the background if it is large.
    pub fn dispose(self) {
        if self.weight() > FREED_IN_PLACE_MAX {
            dispose(self);
        }
    }
}
