//! All 16,384 registers at six bits each, laid out for vectors.
//!
//! Four registers take three bytes, one in each row of a block. Three of them are the top six bits
//! of a byte, so the higher byte has the higher register. The fourth is in the low bits of all three.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::estimate::{Census, FULL_WEIGHT, estimate};
use super::{RANK_MAX, REGISTERS};
use crate::types::storage::{prefetch_lines, vectorized};

const COLUMNS: usize = 32;
const BLOCKS: usize = REGISTERS / 4 / COLUMNS;
/// As many sketches as the processor's registers can keep track of.
const AT_ONCE: usize = 6;
const UNCOUNTED: u64 = u64::MAX;

type Block = [[u8; COLUMNS]; 3];

pub struct Dense {
    /// Boxed apart, to fill a size class exactly.
    blocks: Box<[Block; BLOCKS]>,
    count: AtomicU64,
}

#[inline(always)]
fn column(block: &Block, at: usize) -> [u8; 3] {
    [block[0][at], block[1][at], block[2][at]]
}

#[inline(always)]
fn fourth([a, b, c]: [u8; 3]) -> u8 {
    a & 3 | (b & 3) << 2 | (c & 3) << 4
}

#[inline(always)]
fn unpack(bytes @ [a, b, c]: [u8; 3]) -> [u8; 4] {
    [a >> 2, b >> 2, c >> 2, fourth(bytes)]
}

#[inline(always)]
fn store(block: &mut Block, at: usize, [a, b, c, d]: [u8; 4]) {
    [block[0][at], block[1][at], block[2][at]] =
        [a << 2 | d & 3, b << 2 | d >> 2 & 3, c << 2 | d >> 4];
}

#[inline(always)]
fn raise_all<const N: usize>(ours: &mut [Block; BLOCKS], theirs: [&[Block; BLOCKS]; N]) {
    for (number, block) in ours.iter_mut().enumerate() {
        let mut raised = *block;
        for at in 0..COLUMNS {
            let [mut a, mut b, mut c] = column(block, at);
            let mut d = fourth([a, b, c]);
            for blocks in theirs {
                let bytes = column(&blocks[number], at);
                [a, b, c] = [a.max(bytes[0]), b.max(bytes[1]), c.max(bytes[2])];
                d = d.max(fourth(bytes));
            }
            store(&mut raised, at, [a >> 2, b >> 2, c >> 2, d]);
        }
        *block = raised;
    }
}

#[inline(always)]
fn census_of(blocks: &[Block; BLOCKS]) -> Census {
    let mut all = [[[0; COLUMNS]; 4]; BLOCKS];
    for ([a, b, c, d], block) in all.iter_mut().zip(blocks) {
        for at in 0..COLUMNS {
            [a[at], b[at], c[at], d[at]] = unpack(column(block, at));
        }
    }
    let ranks = all.as_flattened().as_flattened();
    let count = |rank| u64::from(ranks.iter().map(|&it| u16::from(it == rank)).sum::<u16>());
    let weight = ranks.iter().map(|&rank| FULL_WEIGHT.wrapping_shr(rank.into()));
    // Only the zeros' weight can make the sum wrap.
    let (zeros, weight) = (count(0), weight.fold(0, u64::wrapping_add));
    let weight = weight.wrapping_sub(FULL_WEIGHT.wrapping_mul(zeros));
    Census { raised: REGISTERS as u64 - zeros, saturated: count(RANK_MAX), weight }
}

impl Dense {
    pub fn new() -> Self {
        let blocks = vec![Block::default(); BLOCKS].try_into().expect("the length is right");
        Self { blocks, count: UNCOUNTED.into() }
    }

    /// From the first registers, four at a time.
    #[inline]
    pub fn from_fours(fours: impl Iterator<Item = [u8; 4]>) -> Self {
        let mut dense = Self::new();
        for (at, four) in (0..REGISTERS / 4).zip(fours) {
            store(&mut dense.blocks[at / COLUMNS], at % COLUMNS, four);
        }
        dense
    }

    /// The registers, four at a time.
    #[inline]
    pub fn fours(&self) -> impl Iterator<Item = [u8; 4]> {
        (0..REGISTERS / 4).map(|at| self.four(at))
    }

    #[inline(always)]
    fn four(&self, at: usize) -> [u8; 4] {
        unpack(column(&self.blocks[at / COLUMNS], at % COLUMNS))
    }

    #[inline]
    pub fn get(&self, index: usize) -> u8 {
        (u32::from_le_bytes(self.four(index / 4)) >> (index % 4 * 8)) as u8
    }

    #[inline]
    pub fn prefetch(&self, index: usize) {
        if let Some(block) = self.blocks.get(index / 4 / COLUMNS) {
            prefetch_lines::<2>(&block.as_flattened()[index / 4 % COLUMNS..]);
        }
    }

    #[inline]
    pub fn raise(&mut self, index: usize, rank: u8) -> bool {
        let is_higher = rank > self.get(index);
        if is_higher {
            let (at, mut ranks) = (index / 4, self.four(index / 4));
            ranks[index % 4] = rank;
            store(&mut self.blocks[at / COLUMNS], at % COLUMNS, ranks);
            *self.count.get_mut() = UNCOUNTED;
        }
        is_higher
    }

    pub fn union_with(&mut self, others: &[&Self]) {
        let ours = &mut *self.blocks;
        for some in others.chunks(AT_ONCE) {
            // Taking one twice does no harm.
            let blocks = |at: usize| &*some[at % some.len()].blocks;
            match some {
                [_] | [_, _] => vectorized!(raise_all::<2>(ours, std::array::from_fn(blocks))),
                _ => vectorized!(raise_all::<AT_ONCE>(ours, std::array::from_fn(blocks))),
            }
        }
        *self.count.get_mut() = UNCOUNTED;
    }

    #[inline]
    pub fn count(&self) -> u64 {
        match self.count.load(Relaxed) {
            UNCOUNTED => self.recount(),
            count => count,
        }
    }

    #[inline(never)]
    fn recount(&self) -> u64 {
        let count = estimate(&vectorized!(census_of(&self.blocks)));
        self.count.store(count, Relaxed);
        count
    }
}

impl Clone for Dense {
    fn clone(&self) -> Self {
        Self { blocks: self.blocks.clone(), count: self.count.load(Relaxed).into() }
    }
}
