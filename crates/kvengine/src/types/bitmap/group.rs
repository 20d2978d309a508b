//! Up to 64 neighbouring chunks, of which one is found by counting bits in a mask.
//!
//! Invariant: no chunk is empty, and `len` is exact.

use super::chunk::{Chunk, ChunkRef};
use super::packed::Packed;
use super::view::View;
use crate::types::storage::edit;

/// Up to here, a chunk's handle would take nearly as much room as its ones. Past here, an insertion
/// would move too many of the others.
const PACKED_LEN_MAX: usize = 2048;

/// A chunk is named by its `bit` in the mask.
#[derive(Clone)]
pub struct Group {
    pub number: u16,
    count: u8,
    len: u32,
    mask: u64,
    body: Body,
}

#[derive(Clone)]
enum Body {
    Packed(Packed),
    Apart(Box<[Chunk]>),
}

impl Group {
    pub fn new(number: u16) -> Self {
        Self { number, count: 0, len: 0, mask: 0, body: Body::Packed(Packed::default()) }
    }

    /// The number of ones.
    #[inline]
    pub fn len(&self) -> u64 {
        self.len.into()
    }

    #[inline]
    fn position(&self, bit: u64) -> usize {
        let before = self.mask & (bit - 1);
        // Ids tend to fill every chunk, and not every processor has an instruction that counts bits.
        (if before == bit - 1 { bit.trailing_zeros() } else { before.count_ones() }) as usize
    }

    #[inline]
    fn at(&self, at: usize) -> ChunkRef<'_> {
        match &self.body {
            Body::Packed(packed) => packed.lows(self.count.into(), at).into(),
            Body::Apart(chunks) => (&chunks[at]).into(),
        }
    }

    #[inline]
    pub fn get(&self, bit: u64) -> Option<ChunkRef<'_>> {
        (self.mask & bit != 0).then(|| self.at(self.position(bit)))
    }

    #[inline]
    pub fn prefetch(&self, bit: u64, low: u16) {
        match &self.body {
            Body::Packed(packed) => packed.prefetch(self.count.into(), self.position(bit)),
            Body::Apart(_) => _ = self.get(bit).map(|chunk| chunk.view().prefetch(low)),
        }
    }

    /// The chunks from the one at `bit`, given the key of the group's first.
    pub fn iter_from(&self, base: u64, bit: u64) -> impl Iterator<Item = (u64, ChunkRef<'_>)> {
        let mut mask = self.mask & !(bit - 1);
        (self.position(bit)..self.count.into()).map(move |at| {
            let key = base + u64::from(mask.trailing_zeros());
            mask &= mask - 1;
            (key, self.at(at))
        })
    }

    #[inline]
    pub fn insert(&mut self, bit: u64, low: u16) -> bool {
        if self.len as usize >= PACKED_LEN_MAX {
            self.unpack();
        }
        let at = self.open(bit);
        let is_new = match &mut self.body {
            Body::Packed(packed) => packed.insert(self.count.into(), at, low),
            Body::Apart(chunks) => chunks[at].insert(low),
        };
        self.len += u32::from(is_new);
        is_new
    }

    /// Changes a chunk, which is empty if it was absent and may be left empty.
    #[inline]
    pub fn update<T>(&mut self, bit: u64, change: impl FnOnce(&mut Chunk) -> T) -> T {
        let at = self.open(bit);
        let mut chunk = match &mut self.body {
            Body::Packed(packed) => Chunk::from_sorted(packed.lows(self.count.into(), at)),
            Body::Apart(chunks) => std::mem::take(&mut chunks[at]),
        };
        let (before, result, after) = (chunk.len(), change(&mut chunk), chunk.len());
        self.len = self.len - before as u32 + after as u32;
        match (&mut self.body, chunk.view()) {
            (Body::Packed(packed), View::Array(lows)) if self.len as usize <= PACKED_LEN_MAX => {
                packed.set(self.count.into(), at, lows);
            }
            _ => self.unpack()[at] = chunk,
        }
        if after == 0 {
            (self.mask, self.count) = (self.mask ^ bit, self.count - 1);
            match &mut self.body {
                Body::Packed(packed) => packed.close(at),
                Body::Apart(chunks) => edit(chunks, |chunks| _ = chunks.remove(at)),
            }
        }
        result
    }

    /// The position of a chunk, which is added empty if it was absent.
    #[inline]
    fn open(&mut self, bit: u64) -> usize {
        let at = self.position(bit);
        if self.mask & bit == 0 {
            (self.mask, self.count) = (self.mask | bit, self.count + 1);
            match &mut self.body {
                Body::Packed(packed) => packed.open(at),
                Body::Apart(chunks) => edit(chunks, |chunks| {
                    chunks.reserve_exact(1);
                    chunks.insert(at, Chunk::default());
                }),
            }
        }
        at
    }

    /// The chunks, after setting them apart if need be.
    #[inline]
    fn unpack(&mut self) -> &mut [Chunk] {
        if let Body::Packed(packed) = &self.body {
            self.body = Body::Apart(chunks_of(packed, self.count.into()));
        }
        let Body::Apart(chunks) = &mut self.body else { unreachable!("they were just set apart") };
        chunks
    }
}

#[cold]
fn chunks_of(packed: &Packed, count: usize) -> Box<[Chunk]> {
    (0..count).map(|at| Chunk::from_sorted(packed.lows(count, at))).collect()
}
