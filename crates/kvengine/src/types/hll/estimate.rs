//! The hash and the estimator, which both give what Redis's give.
//!
//! The hash is Austin Appleby's MurmurHash64A. The estimator is algorithm 6 of
//! Otmar Ertl, "New cardinality estimation algorithms for HyperLogLog sketches".

use super::{RANK_MAX, REGISTERS};

/// How many registers hold each rank.
pub type Histogram = [u32; 64];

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

pub fn estimate(histogram: &Histogram) -> u64 {
    let (m, top) = (REGISTERS as f64, usize::from(RANK_MAX));
    let saturated = m * tau((m - f64::from(histogram[top])) / m);
    let ranks = histogram[1..top].iter().rev().skip_while(|&&n| n == 0 && saturated == 0.0);
    let z = ranks.fold(saturated, |z, &n| (z + f64::from(n)) * 0.5);
    let z = z + m * sigma(f64::from(histogram[0]) / m);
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
