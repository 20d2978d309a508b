//! Vector operations on a bucket's (tag, length) pairs.
//!
//! They read a window of fixed size, whatever the bucket holds: a loop that ran
//! for as long as needed would cost more in its mispredicted exit. They use the
//! vectors that every processor of the target has, so that they inline.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x16, u16x8};

const _: () = assert!(cfg!(target_endian = "little"), "pairs are loaded as `u16`s");

/// The bits of a tag that a search compares. The other is the caller's.
pub const TAG_MASK: u8 = 0x7f;
/// The pairs in the narrow window, which serves the smallest buckets.
const NARROW: usize = 16;
/// The pairs in a window.
pub const WIDE: usize = 64;

/// How many bytes must be readable for `count` pairs.
#[inline]
pub fn padded_len(count: usize) -> usize {
    2 * if count <= NARROW { NARROW } else { count.next_multiple_of(WIDE) }
}

/// Pairs from the start of a window, and whatever follows them in the block.
#[derive(Clone, Copy)]
pub enum Window<'a> {
    Narrow(&'a [u8; 2 * NARROW]),
    Wide(&'a [u8; 2 * WIDE]),
}

impl<'a> Window<'a> {
    /// The window at the start of `bytes`, in a bucket of `count` records.
    #[inline(always)]
    pub fn new(bytes: &'a [u8], count: usize) -> Self {
        match bytes.first_chunk() {
            // Sooner than need be, so that the buckets of a large table all take the same branch.
            Some(wide) if count > NARROW * 2 / 3 => Self::Wide(wide),
            _ => Self::Narrow(bytes.first_chunk().expect("the pairs are padded")),
        }
    }

    /// A bit for each of the first `count` pairs, at least one, that has this tag.
    #[inline(always)]
    pub fn matching(self, count: usize, tag: u8) -> u64 {
        let found = dispatch!(Level::baseline(), simd => match self {
            Self::Narrow(bytes) => matching(simd, bytes, tag),
            Self::Wide(bytes) => matching(simd, bytes, tag),
        });
        found & u64::MAX >> WIDE.saturating_sub(count)
    }

    /// The sum of the lengths in the first `count` pairs.
    #[inline(always)]
    pub fn total_length(self, count: usize) -> usize {
        dispatch!(Level::baseline(), simd => match self {
            Self::Narrow(bytes) => total_length(simd, bytes, count),
            Self::Wide(bytes) => total_length(simd, bytes, count),
        })
    }
}

#[inline(always)]
fn load<S: Simd>(simd: S, bytes: &[u8], vector: usize) -> u16x8<S> {
    u8x16::from_slice(simd, &bytes[16 * vector..][..16]).bitcast()
}

#[inline(always)]
fn matching<S: Simd, const BYTES: usize>(simd: S, bytes: &[u8; BYTES], tag: u8) -> u64 {
    let (mut found, mask) = (0, u16::from(TAG_MASK));
    for row in 0..BYTES / 32 {
        let (low, high) = (load(simd, bytes, 2 * row), load(simd, bytes, 2 * row + 1));
        let tags = simd.relaxed_narrow_u16x8(low & mask, high & mask);
        found |= tags.simd_eq(tag & TAG_MASK).to_bitmask() << (16 * row);
    }
    found
}

#[inline(always)]
fn total_length<S: Simd, const BYTES: usize>(simd: S, bytes: &[u8; BYTES], count: usize) -> usize {
    /// Sliding over the edge between these gives a mask for any count.
    static MASKS: [[u16; WIDE]; 2] = [[u16::MAX; WIDE], [0; WIDE]];
    let masks = &MASKS.as_flattened()[WIDE.saturating_sub(count)..][..WIDE];
    let mut sums = u16x8::splat(simd, 0);
    for vector in 0..BYTES / 16 {
        sums +=
            (load(simd, bytes, vector) >> 8) & u16x8::from_slice(simd, &masks[8 * vector..][..8]);
    }
    sums.reduce_sum().into()
}
