//! A bitmap as Redis's string, in which bit 0 is the high bit of byte 0.

use super::chunk::Chunk;
use super::view::{View, WORDS, zeroed_words};
use super::{Bitmap, Encoding};
use crate::types::storage::vectorized;

const CHUNK_BYTES: usize = WORDS * 8;

impl Bitmap {
    /// How many ones a Redis string has, without making a bitmap of it.
    ///
    /// ```
    /// let bytes = Vec::from_iter(0..=200);
    /// assert_eq!(kvengine::types::Bitmap::count_in_bytes(&bytes), 735);
    /// ```
    pub fn count_in_bytes(bytes: &[u8]) -> u64 {
        // Memory serves several runs at once faster than one.
        let (words, run) = (bytes.as_chunks().0, bytes.len() / 32);
        let [a, b, c, d] = [0, 1, 2, 3].map(|at| &words[at * run..][..run]);
        let ones = |word: [u8; 8]| u64::from(u64::from_ne_bytes(word).count_ones());
        let in_runs: u64 = vectorized!(
            (0..run).map(|at| ones(a[at]) + ones(b[at]) + ones(c[at]) + ones(d[at])).sum()
        );
        in_runs + bytes[32 * run..].iter().map(|byte| u64::from(byte.count_ones())).sum::<u64>()
    }

    /// The ones of a Redis string.
    ///
    /// ```
    /// let bitmap = kvengine::types::Bitmap::from_bytes(b"\x80\x01");
    /// assert!(bitmap.iter().eq([0, 15]));
    /// ```
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let mut bitmap = Self::new();
        bitmap.write_bytes(0, bytes);
        bitmap
    }

    /// Overwrites the string from byte `start`, as `SETRANGE` does. Bytes past
    /// the last offset are ignored.
    pub fn write_bytes(&mut self, start: u64, bytes: &[u8]) {
        let bytes = &bytes[..addressable(start, bytes.len())];
        // A few bits are not worth rebuilding a chunk for.
        if bytes.len() <= 32 {
            for bit in 0..bytes.len() * 8 {
                let (offset, is_set) =
                    (start * 8 + bit as u64, bytes[bit / 8] << (bit % 8) >= 0x80);
                _ = if is_set { self.insert(offset) } else { self.remove(offset) };
            }
            return;
        }
        let chunks = self.chunks_mut();
        for (key, within, part) in pieces(start, bytes.len()) {
            chunks.update(key, |chunk| {
                let mut string = [0; CHUNK_BYTES];
                spell(chunk.view(), 0, &mut string);
                string[within..within + part.len()].copy_from_slice(&bytes[part]);
                let mut words = zeroed_words();
                vectorized!(for (word, bytes) in words.iter_mut().zip(string.as_chunks().0) {
                    *word = u64::from_be_bytes(*bytes).reverse_bits();
                });
                *chunk = Chunk::from_words(words);
            });
        }
        self.settle();
    }

    /// Fills `out` with the string from byte `start`, as `GETRANGE` does.
    pub fn read_bytes(&self, start: u64, out: &mut [u8]) {
        out.fill(0);
        let len = addressable(start, out.len());
        if let Encoding::Large(chunks) = &self.0 {
            for (key, within, part) in pieces(start, len) {
                if let Some(chunk) = chunks.get(key) {
                    spell(chunk.view(), within, &mut out[part]);
                }
            }
        } else if len > 0 {
            spell_ones(self.iter_from(start * 8), start, out);
        }
    }
}

/// How many of `len` bytes from `start` have offsets that fit a `u64`.
fn addressable(start: u64, len: usize) -> usize {
    (1u64 << 61).saturating_sub(start).min(len as u64) as usize
}

/// Cuts a run of bytes at the edges of chunks. Gives each piece's key, its
/// start within the chunk, and its place within the run.
fn pieces(start: u64, len: usize) -> impl Iterator<Item = (u64, usize, std::ops::Range<usize>)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let at = start + done as u64;
        let within = (at % CHUNK_BYTES as u64) as usize;
        let part = done..len.min(done + CHUNK_BYTES - within);
        done = part.end;
        (!part.is_empty()).then_some((at / CHUNK_BYTES as u64, within, part))
    })
}

/// Writes a chunk's bytes from `start` into `out`, which is all zeros.
fn spell(view: View, start: usize, out: &mut [u8]) {
    let View::Bits(words) = view else {
        let ones = view.iter_from((start * 8) as u16).map(u64::from);
        return spell_ones(ones, start as u64, out);
    };
    if out.len() == CHUNK_BYTES {
        vectorized!(for (bytes, word) in out.as_chunks_mut().0.iter_mut().zip(words) {
            *bytes = word.reverse_bits().to_be_bytes();
        });
    } else {
        for (at, byte) in (start..).zip(out) {
            *byte = words[at / 8].to_le_bytes()[at % 8].reverse_bits();
        }
    }
}

fn spell_ones(ones: impl Iterator<Item = u64>, start: u64, out: &mut [u8]) {
    let len = out.len() as u64;
    for offset in ones.take_while(|offset| offset / 8 - start < len) {
        out[(offset / 8 - start) as usize] |= 0x80 >> (offset % 8);
    }
}
