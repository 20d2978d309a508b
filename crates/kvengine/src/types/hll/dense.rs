//! All 16,384 registers at six bits each, lowest bits first, as Redis packs them.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::REGISTERS;
use super::estimate::{Histogram, estimate};
use crate::types::storage::{prefetch, vectorized};

pub const DENSE_LEN: usize = REGISTERS * 6 / 8;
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

    pub fn union_with(&mut self, other: &Self) {
        let (ours, theirs) = (&mut *self.groups, &*other.groups);
        vectorized!(raise_all(ours, theirs));
        *self.count.get_mut() = UNCOUNTED;
    }

    pub fn histogram(&self) -> Histogram {
        // One tally for each of the four, so that equal ranks do not wait on each other.
        let mut tallies = [[0u32; 64]; 4];
        for &group in self.groups.iter() {
            for (tally, rank) in tallies.iter_mut().zip(unpack(group)) {
                tally[usize::from(rank)] += 1;
            }
        }
        std::array::from_fn(|rank| tallies.iter().map(|tally| tally[rank]).sum())
    }

    pub fn count(&self) -> u64 {
        if self.count.load(Relaxed) == UNCOUNTED {
            self.count.store(estimate(&self.histogram()), Relaxed);
        }
        self.count.load(Relaxed)
    }
}

#[inline(always)]
fn raise_all(ours: &mut [[u8; 3]; REGISTERS / 4], theirs: &[[u8; 3]; REGISTERS / 4]) {
    for (ours, &theirs) in ours.iter_mut().zip(theirs) {
        let (a, b) = (unpack(*ours), unpack(theirs));
        *ours = pack([a[0].max(b[0]), a[1].max(b[1]), a[2].max(b[2]), a[3].max(b[3])]);
    }
}

impl Clone for Dense {
    fn clone(&self) -> Self {
        Self { groups: self.groups.clone(), count: self.count.load(Relaxed).into() }
    }
}
