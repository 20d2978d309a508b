//! The hash and the estimator, which both give what Redis's give.
//!
//! The hash is Austin Appleby's MurmurHash64A. The estimator is algorithm 6 of
//! Otmar Ertl, "New cardinality estimation algorithms for HyperLogLog sketches".

use super::{RANK_MAX, REGISTERS};

/// The weight of rank 0. Each higher rank has half that of the one before, and the top rank none.
pub const FULL_WEIGHT: u64 = 1 << (RANK_MAX - 1);

/// All that the estimate needs of the registers.
#[derive(Default)]
pub struct Census {
    /// How many are not zero.
    pub raised: u64,
    /// How many of those are at the top rank.
    pub saturated: u64,
    /// The sum of their weights.
    pub weight: u64,
}

impl Census {
    #[inline]
    pub fn with_raised(self, rank: u8) -> Self {
        Self {
            raised: self.raised + 1,
            saturated: self.saturated + u64::from(rank == RANK_MAX),
            weight: self.weight + (FULL_WEIGHT >> rank),
        }
    }
}

#[inline]
pub fn murmur64a(bytes: &[u8]) -> u64 {
    const SEED: u64 = 0xadc8_3b19;
    const MULTIPLIER: u64 = 0xc6a4_a793_5bd1_e995;
    let fold = |value: u64| value ^ value >> 47;
    let (words, tail) = bytes.as_chunks();
    let mut hash = SEED ^ (bytes.len() as u64).wrapping_mul(MULTIPLIER);
    for &word in words {
        let mixed = fold(u64::from_le_bytes(word).wrapping_mul(MULTIPLIER));
        hash = (hash ^ mixed.wrapping_mul(MULTIPLIER)).wrapping_mul(MULTIPLIER);
    }
    if !tail.is_empty() {
        let word = tail.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        hash = (hash ^ word).wrapping_mul(MULTIPLIER);
    }
    fold(fold(hash).wrapping_mul(MULTIPLIER))
}

pub fn estimate(census: &Census) -> u64 {
    let m = REGISTERS as f64;
    let saturated = m * tau((m - census.saturated as f64) / m);
    let z = (saturated + census.weight as f64) / FULL_WEIGHT as f64;
    let z = z + m * sigma((m - census.raised as f64) / m);
    (0.5 / std::f64::consts::LN_2 * m * m / z).round() as u64
}

/// Corrects for the registers that are still zero.
fn sigma(mut x: f64) -> f64 {
    if x == 1.0 {
        return f64::INFINITY;
    }
    let (mut weight, mut sum) = (1.0, x);
    loop {
        x *= x;
        let next = sum + x * weight;
        if next == sum {
            return sum;
        }
        (sum, weight) = (next, weight * 2.0);
    }
}

/// Corrects for the registers that can rise no further.
fn tau(mut x: f64) -> f64 {
    if x == 0.0 || x == 1.0 {
        return 0.0;
    }
    let (mut weight, mut sum) = (0.5, 1.0 - x);
    loop {
        x = x.sqrt();
        let next = sum - (1.0 - x).powi(2) * weight;
        if next == sum {
            return sum / 3.0;
        }
        (sum, weight) = (next, weight * 0.5);
    }
}
