//! Vector operations on a bucket's (tag, length) pairs.
//!
//! They work on a fixed window of rows, whatever the bucket holds: a loop that
//! ran for as long as needed would cost more in its mispredicted exit. They use
//! the vectors that every processor of the target has, so that they inline.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x16, u16x8};

/// The bits of a tag that a search compares. The other is the caller's.
pub const TAG_MASK: u8 = 0x7f;
pub const ROW_PAIRS: usize = 16;
pub const WINDOW_PAIRS: usize = 4 * ROW_PAIRS;

const _: () = assert!(cfg!(target_endian = "little"), "pairs are loaded as `u16`s");

pub type Row = [u8; 2 * ROW_PAIRS];

/// The halves of a row; of the last, if `row` is past it.
#[inline(always)]
fn load<S: Simd>(simd: S, rows: &[Row], row: usize) -> [u16x8<S>; 2] {
    let (low, high) = rows[row.min(rows.len() - 1)].split_at(ROW_PAIRS);
    [u8x16::from_slice(simd, low).bitcast(), u8x16::from_slice(simd, high).bitcast()]
}

#[inline(always)]
fn matching_in_row<S: Simd>(simd: S, rows: &[Row], row: usize, tag: u8) -> u64 {
    let ([low, high], mask) = (load(simd, rows, row), u16::from(TAG_MASK));
    let tags = simd.relaxed_narrow_u16x8(low & mask, high & mask);
    tags.simd_eq(tag & TAG_MASK).to_bitmask() << (row * ROW_PAIRS)
}

/// A bit for each of the first `len` pairs that has this tag; `len` is from 1
/// to a window's.
#[inline(always)]
pub fn matching(rows: &[Row], len: usize, tag: u8) -> u64 {
    dispatch!(Level::baseline(), simd => {
        let mut found = matching_in_row(simd, rows, 0, tag);
        if rows.len() > 1 {
            for row in 1..4 {
                found |= matching_in_row(simd, rows, row, tag);
            }
        }
        found & u64::MAX >> (WINDOW_PAIRS - len)
    })
}

/// The sum of the lengths in the first `len` pairs, which a window can hold.
#[inline(always)]
pub fn total_length(rows: &[Row], len: usize) -> usize {
    /// A window of masks that keep a pair's length, then one of masks that do not.
    static KEEP: [u16; 2 * WINDOW_PAIRS] = {
        let mut keep = [0; 2 * WINDOW_PAIRS];
        let mut at = 0;
        while at < WINDOW_PAIRS {
            keep[at] = 0xff;
            at += 1;
        }
        keep
    };
    let keep = &KEEP[WINDOW_PAIRS - len..][..WINDOW_PAIRS];
    dispatch!(Level::baseline(), simd => {
        let mut sums = add_row(u16x8::splat(simd, 0), rows, keep, 0);
        if rows.len() > 1 {
            for row in 1..4 {
                sums = add_row(sums, rows, keep, row);
            }
        }
        usize::from(sums.reduce_sum())
    })
}

#[inline(always)]
fn add_row<S: Simd>(sums: u16x8<S>, rows: &[Row], keep: &[u16], row: usize) -> u16x8<S> {
    let [low, high] = load(sums.simd, rows, row);
    let (keep_low, keep_high) = keep[row * ROW_PAIRS..][..ROW_PAIRS].split_at(ROW_PAIRS / 2);
    sums + ((low >> 8) & u16x8::from_slice(sums.simd, keep_low))
        + ((high >> 8) & u16x8::from_slice(sums.simd, keep_high))
}
