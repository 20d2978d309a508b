//! All 16,384 registers at six bits each, lowest bits first, as Redis packs them.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::REGISTERS;
use super::estimate::{Histogram, estimate};
use super::union::raise_all;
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

    pub fn histogram(&self) -> Histogram {
        // Counting pairs of registers halves the stores, and they wait on each other less.
        let mut pairs = [[0u16; 64]; 64];
        for &[a, b, c] in self.groups.iter() {
            let bits = u32::from_le_bytes([a, b, c, 0]) as usize;
            pairs.as_flattened_mut()[bits % 4096] += 1;
            pairs.as_flattened_mut()[bits / 4096] += 1;
        }
        let mut counts = pairs.each_ref().map(|row| row.iter().sum::<u16>());
        for row in &pairs {
            counts.iter_mut().zip(row).for_each(|(count, pair)| *count += pair);
        }
        counts.map(u32::from)
    }

    pub fn count(&self) -> u64 {
        if self.count.load(Relaxed) == UNCOUNTED {
            self.count.store(estimate(&self.histogram()), Relaxed);
        }
        self.count.load(Relaxed)
    }
}

impl Clone for Dense {
    fn clone(&self) -> Self {
        Self { groups: self.groups.clone(), count: self.count.load(Relaxed).into() }
    }
}
