//! The portable form of a bitmap: blocks that each stand alone.
//!
//! A block is a kind byte, a base offset (`u64`), and a body of at most 8,192
//! bytes that runs to the block's end. Numbers are little-endian.
//!
//! | Kind | Base | Body |
//! | --- | --- | --- |
//! | 0, gaps | the first one | each further one's distance from the last, at least 1, in LEB128 |
//! | 1, array | a multiple of 65,536 | ascending `u16`s, to be added to the base |
//! | 2, bits | a multiple of 65,536 | 8,192 bytes; bit `i % 8` (0 is lowest) of byte `i / 8` is offset base + `i` |
//!
//! Files hold this form, so a kind never changes its meaning.

use super::chunk::{ARRAY_LEN_MAX, Chunk, ChunkRef};
use super::view::{View, WORDS, zeroed_words};
use super::{Bitmap, Encoding, join, split};

const GAPS: u8 = 0;
const ARRAY: u8 = 1;
const BITS: u8 = 2;
const BODY_LEN_MAX: usize = WORDS * 8;
const GAP_LEN_MAX: usize = 10;
/// A chunk with this many ones gets a block of its own, which is faster to read.
const OWN_BLOCK_LEN_MIN: usize = 256;

/// Bytes that [`Bitmap::encode_block`] cannot have written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a bitmap block is damaged or of an unknown kind; restore it from a backup")]
pub struct InvalidBlock;

impl Bitmap {
    /// The most bytes in a block.
    pub const BLOCK_LEN_MAX: usize = 9 + BODY_LEN_MAX;

    /// Appends one block with the next ones at or after `from`, and returns the
    /// offset to continue from. With no such ones, it appends nothing and
    /// returns `None`. So that there is always an offset to continue from, a
    /// block that holds `u64::MAX` returns that, and `from == u64::MAX` is the end.
    ///
    /// ```
    /// use kvengine::types::Bitmap;
    ///
    /// let bitmap: Bitmap = (0..200_000).step_by(3).collect();
    /// let (mut copy, mut block, mut from) = (Bitmap::new(), Vec::new(), 0);
    /// while let Some(next) = bitmap.encode_block(from, &mut block) {
    ///     copy.union_block(&block)?;
    ///     block.clear();
    ///     from = next;
    /// }
    /// assert_eq!(copy, bitmap);
    /// # Ok::<(), kvengine::types::InvalidBlock>(())
    /// ```
    pub fn encode_block(&self, from: u64, out: &mut Vec<u8>) -> Option<u64> {
        let first = self.first_set(from).filter(|_| from < u64::MAX)?;
        let (key, low) = split(first);
        let last = match self.crowded_chunk(key) {
            Some(chunk) => {
                encode_chunk(key, chunk, low, out);
                join(key, u16::MAX)
            }
            None => self.encode_gaps(first, out),
        };
        Some(last.saturating_add(1))
    }

    fn crowded_chunk(&self, key: u64) -> Option<ChunkRef<'_>> {
        let Encoding::Large(chunks) = &self.0 else { return None };
        chunks.get(key).filter(|chunk| chunk.len() >= OWN_BLOCK_LEN_MIN)
    }

    /// Returns the last one that the block holds.
    fn encode_gaps(&self, first: u64, out: &mut Vec<u8>) -> u64 {
        out.push(GAPS);
        out.extend(first.to_le_bytes());
        // The margin of a second gap is for `u64::MAX`, which no block can begin from.
        let (full, mut last) = (out.len() + BODY_LEN_MAX - 2 * GAP_LEN_MAX, first);
        for offset in self.iter_from(first).skip(1) {
            let key = offset >> 16;
            if (out.len() > full && offset < u64::MAX)
                || (key != last >> 16 && self.crowded_chunk(key).is_some())
            {
                break;
            }
            let mut gap = offset - last;
            while gap >= 0x80 {
                out.push(gap as u8 | 0x80);
                gap >>= 7;
            }
            out.push(gap as u8);
            last = offset;
        }
        last
    }

    /// Adds the ones of exactly one block. An error leaves the bitmap as it was.
    pub fn union_block(&mut self, block: &[u8]) -> Result<(), InvalidBlock> {
        let (&kind, rest) = block.split_first().ok_or(InvalidBlock)?;
        let (base, body) = rest.split_first_chunk().ok_or(InvalidBlock)?;
        let base = u64::from_le_bytes(*base);
        let chunk = match (kind, split(base).1) {
            _ if body.len() > BODY_LEN_MAX => return Err(InvalidBlock),
            (GAPS, _) => {
                self.union_sorted(&decode_gaps(base, body).ok_or(InvalidBlock)?);
                return Ok(());
            }
            (ARRAY, 0) if let (pairs, []) = body.as_chunks() => {
                let lows: Vec<_> = pairs.iter().copied().map(u16::from_le_bytes).collect();
                // A fold, unlike `all`, is vectorized.
                if !lows.array_windows().fold(true, |ascends, [a, b]| ascends & (a < b)) {
                    return Err(InvalidBlock);
                }
                Chunk::from_sorted(&lows)
            }
            (BITS, 0) if body.len() == BODY_LEN_MAX => {
                let mut words = zeroed_words();
                for (word, bytes) in words.iter_mut().zip(body.as_chunks().0) {
                    *word = u64::from_le_bytes(*bytes);
                }
                Chunk::from_words(words)
            }
            _ => return Err(InvalidBlock),
        };
        self.chunks_mut().update(split(base).0, |ours| match ours.len() {
            0 => *ours = chunk,
            _ => ours.union_with(chunk.view()),
        });
        self.settle();
        Ok(())
    }
}

/// Encodes the ones of a chunk from `low` on.
fn encode_chunk(key: u64, chunk: ChunkRef, low: u16, out: &mut Vec<u8>) {
    let view = chunk.view();
    let is_dense = chunk.len() - view.rank(low) > ARRAY_LEN_MAX;
    out.push(if is_dense { BITS } else { ARRAY });
    out.extend(join(key, 0).to_le_bytes());
    match view {
        View::Bits(words) if is_dense => {
            let (body, skipped) = (out.len(), usize::from(low) / 8);
            out.extend(words.iter().flat_map(|word| word.to_le_bytes()));
            out[body..body + skipped].fill(0);
            out[body + skipped] &= 0xff << (low % 8);
        }
        _ => out.extend(view.iter_from(low).flat_map(u16::to_le_bytes)),
    }
}

fn decode_gaps(first: u64, body: &[u8]) -> Option<Vec<u64>> {
    let mut offsets = Vec::with_capacity(1 + body.len());
    offsets.push(first);
    let (mut last, mut gap, mut shift) = (first, 0u64, 0);
    for &byte in body {
        let bits = u64::from(byte & 0x7f);
        gap |= bits.checked_shl(shift).filter(|shifted| shifted >> shift == bits)?;
        shift += 7;
        if byte < 0x80 {
            last = last.checked_add(gap).filter(|_| gap > 0)?;
            offsets.push(last);
            (gap, shift) = (0, 0);
        }
    }
    (shift == 0).then_some(offsets)
}
