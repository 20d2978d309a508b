//! All 16,384 registers at six bits each, lowest bits first, as Redis packs them.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::estimate::{Census, FULL_WEIGHT, estimate};
use super::union::raise_all;
use super::{RANK_MAX, REGISTERS};
use crate::types::storage::{prefetch, vectorized};

pub const DENSE_LEN: usize = REGISTERS * 6 / 8;
/// As many sketches as the processor's registers can keep track of.
const AT_ONCE: usize = 6;
const UNCOUNTED: u64 = u64::MAX;

pub struct Dense {
    /// Four registers to three bytes. Boxed apart, to fill a size class exactly.
    groups: Box<[[u8; 3]; REGISTERS / 4]>,
    count: AtomicU64,
}

#[inline(always)]
fn unpack([a, b, c]: [u8; 3]) -> [u8; 4] {
    [a & 63, (a >> 6 | b << 2) & 63, (b >> 4 | c << 4) & 63, c >> 2]
}

#[inline(always)]
fn pack([a, b, c, d]: [u8; 4]) -> [u8; 3] {
    [a | b << 6, b >> 2 | c << 4, c >> 4 | d << 2]
}

/// Each word has eight registers in its low 48 bits.
#[inline(always)]
fn census_of(words: &[u64; REGISTERS / 8]) -> Census {
    const LOW_BITS: u64 = 0x0410_4104_1041;
    // Adding 31 carries into a register's top bit if any of the others is set.
    let nonzero = |word: u64| {
        let tops = ((word & (31 * LOW_BITS)) + 31 * LOW_BITS) | word;
        u64::from((tops & (32 * LOW_BITS)).count_ones())
    };
    let (mut raised, mut unsaturated, mut weight) = (0, 0, 0_u64);
    for &word in words {
        raised += nonzero(word);
        unsaturated += nonzero(word ^ (u64::from(RANK_MAX) * LOW_BITS));
        for register in 0..8 {
            weight = weight.wrapping_add(FULL_WEIGHT >> (word >> (6 * register) & 63));
        }
    }
    // Only the zeros' weight can have made the sum wrap.
    let weight = weight.wrapping_sub(FULL_WEIGHT.wrapping_mul(REGISTERS as u64 - raised));
    Census { raised, saturated: REGISTERS as u64 - unsaturated, weight }
}

impl Dense {
    pub fn from_bytes(bytes: &[u8; DENSE_LEN]) -> Self {
        let groups = bytes.as_chunks().0.to_vec().try_into().expect("the length is right");
        Self { groups, count: UNCOUNTED.into() }
    }

    pub fn as_bytes(&self) -> &[u8] {
        self.groups.as_flattened()
    }

    #[inline]
    pub fn get(&self, index: usize) -> u8 {
        let [a, b, c] = self.groups[index / 4];
        (u32::from_le_bytes([a, b, c, 0]) >> (index % 4 * 6)) as u8 & 63
    }

    #[inline]
    pub fn prefetch(&self, index: usize) {
        self.groups.get(index / 4).map(prefetch);
    }

    #[inline]
    pub fn raise(&mut self, index: usize, rank: u8) -> bool {
        let is_higher = rank > self.get(index);
        if is_higher {
            let mut ranks = unpack(self.groups[index / 4]);
            ranks[index % 4] = rank;
            self.groups[index / 4] = pack(ranks);
            *self.count.get_mut() = UNCOUNTED;
        }
        is_higher
    }

    pub fn union_with(&mut self, others: &[&Self]) {
        let ours = self.groups.as_flattened_mut();
        for some in others.chunks(AT_ONCE) {
            // Taking one twice does no harm.
            let bytes = |at: usize| some[at % some.len()].as_bytes();
            match some {
                [_] | [_, _] => vectorized!(raise_all::<2>(ours, std::array::from_fn(bytes))),
                _ => vectorized!(raise_all::<AT_ONCE>(ours, std::array::from_fn(bytes))),
            }
        }
        *self.count.get_mut() = UNCOUNTED;
    }

    pub fn highest_rank(&self) -> u8 {
        let highest = |[a, b, c, d]: [u8; 4]| a.max(b).max(c.max(d));
        vectorized!(self.groups.iter().fold(0, |all, &group| highest(unpack(group)).max(all)))
    }

    fn census(&self) -> Census {
        // Eight registers to a word, so that the loop below is one of whole vectors.
        let (bytes, mut words) = (self.as_bytes(), [0; REGISTERS / 8]);
        let word_at = |at| u64::from_le_bytes(*bytes[at..].first_chunk().expect("it is within"));
        let [most @ .., last] = &mut words;
        most.iter_mut().enumerate().for_each(|(at, word)| *word = word_at(6 * at));
        *last = word_at(DENSE_LEN - 8) >> 16;
        vectorized!(census_of(&words))
    }

    pub fn count(&self) -> u64 {
        if self.count.load(Relaxed) == UNCOUNTED {
            self.count.store(estimate(&self.census()), Relaxed);
        }
        self.count.load(Relaxed)
    }
}

impl Clone for Dense {
    fn clone(&self) -> Self {
        Self { groups: self.groups.clone(), count: self.count.load(Relaxed).into() }
    }
}
