//! Knows a file by its content, in one pass and without its name or length.
//!
//! Each line has a *chain*: a hash of it and of every line before it, from the
//! file's first request on. Imported lines are stored in *stretches*, each under
//! the chain of its first line, so that all of a site's files form a tree. An
//! import follows the tree as far as it agrees, and adds what is left as a new
//! stretch. Stretches never change, so imports that run at once just follow each
//! other's, and each line goes to whichever reaches it first.
//!
//! To find the line at which two files part, a stretch keeps some bits of each
//! line's chain. Files part early if at all, so early lines keep more. A copy,
//! whether shorter or grown, is always followed exactly. Where files part, the
//! first line that differs is taken for known with a chance of 2^-bits.

use kvengine::{Key, Read, Writes};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::block::{Block, Line, LineHasher};
use crate::keys;

/// How many bits of its chain are kept for the line that has `before` lines before it.
fn kept_bits(before: u64) -> u32 {
    match before {
        ..1024 => 32,
        1024..65_536 => 16,
        65_536..262_144 => 8,
        _ => 1,
    }
}

/// How far an import has come.
#[derive(Clone, Default)]
pub(super) struct Trail {
    chain: u64,
    lines: u64,
    /// The stored stretch that the file has agreed with so far.
    ahead: Stretch,
}

/// The kept bits of consecutive lines, and a position among them.
#[derive(Clone, Default)]
struct Stretch {
    bytes: Vec<u8>,
    len_bits: u64,
    at_bit: u64,
}

impl Stretch {
    fn decode(stored: &[u8]) -> Option<Self> {
        let (len_bits, bytes) = Key::split_number(stored)?;
        (len_bits.div_ceil(8) == bytes.len() as u64).then(|| Self {
            bytes: bytes.to_vec(),
            len_bits,
            at_bit: 0,
        })
    }

    fn encode(&self) -> Key {
        Key::default().number(self.len_bits).bytes(&self.bytes)
    }

    fn push(&mut self, chain: u64, bits: u32) {
        for bit in 0..bits {
            if self.len_bits.is_multiple_of(8) {
                self.bytes.push(0);
            }
            self.bytes[self.len_bits as usize / 8] |=
                ((chain >> bit) as u8 & 1) << (self.len_bits % 8);
            self.len_bits += 1;
        }
    }

    fn is_over(&self) -> bool {
        self.at_bit >= self.len_bits
    }

    /// Moves past the next line if it agrees with `chain`.
    fn follow(&mut self, chain: u64, bits: u32) -> bool {
        let places = self.at_bit..self.at_bit + u64::from(bits);
        let agrees = |(bit, at): (u32, u64)| {
            u64::from(self.bytes[at as usize / 8] >> (at % 8)) & 1 == chain >> bit & 1
        };
        let follows = places.end <= self.len_bits && (0..).zip(places.clone()).all(agrees);
        if follows {
            self.at_bit = places.end;
        }
        follows
    }
}

/// How a block's lines divide.
pub(super) struct Division {
    /// So many, from the start, were imported before.
    pub known: usize,
    /// Whether the last one is a cut through a known line, and must wait.
    pub is_cut: bool,
}

impl Trail {
    fn next_chain(&self, line: &Line) -> u64 {
        xxh3_64_with_seed(&line.hash.to_le_bytes(), self.chain)
    }

    /// Moves over `lines` of `block`, and stores those that are new. With
    /// `is_open`, the last of them has no line end.
    pub fn advance(
        &mut self,
        (read, writes): (&dyn Read, &mut Writes),
        hasher: LineHasher,
        (block, lines): (&Block, &[Line]),
        is_open: bool,
    ) -> Division {
        let known = lines.iter().take_while(|line| self.follow(read, line)).count();
        let new = &lines[known..];
        let (Some(first), Some(last)) = (new.first(), new.last()) else {
            return Division { known, is_cut: false };
        };

        // A line that looked whole without its line end may since have grown.
        let text = block.text_of(first);
        let has_grown = read
            .string(&keys::open_line(self.chain))
            .and_then(Key::split_number)
            .is_some_and(|(len, hash)| {
                text.get(..len as usize)
                    .is_some_and(|start| hasher.hash(start).to_le_bytes() == hash)
            });
        // Likewise a shorter copy may end within a line, at a point where it looks whole.
        let may_be_cut = is_open && new.len() == 1 && !matches!(text.last(), Some(b'"' | b'}'));
        if may_be_cut && !has_grown && !self.ahead.is_over() {
            return Division { known, is_cut: true };
        }

        let (key, mut stretch) = (keys::stretch(self.next_chain(first)), Stretch::default());
        let mut before_last = self.chain;
        for line in new {
            (before_last, self.chain) = (self.chain, self.next_chain(line));
            stretch.push(self.chain, kept_bits(self.lines));
            self.lines += 1;
        }
        writes.put_string(&key, &stretch.encode());
        self.ahead = Stretch::default();
        if is_open {
            let len = block.text_of(last).len() as u64;
            writes.put_string(
                &keys::open_line(before_last),
                &Key::default().number(len).bytes(last.hash.to_le_bytes()),
            );
        }
        Division { known: known + usize::from(has_grown), is_cut: false }
    }

    /// Moves over one line if it is known.
    fn follow(&mut self, read: &dyn Read, line: &Line) -> bool {
        let (chain, bits) = (self.next_chain(line), kept_bits(self.lines));
        if !self.ahead.follow(chain, bits) {
            let Some(branch) = read.string(&keys::stretch(chain)).and_then(Stretch::decode) else {
                return false;
            };
            self.ahead = Stretch { at_bit: bits.into(), ..branch };
        }
        (self.chain, self.lines) = (chain, self.lines + 1);
        true
    }
}
