//! When people in Shanghai are online.

use std::ops::Range;

use fastrand::Rng;

pub const HOUR: i64 = 3600;
pub const DAY: i64 = 24 * HOUR;
const OFFSET: i64 = 8 * HOUR;

/// In percent of the busiest hour, from midnight.
const BY_HOUR: [u32; 24] =
    [42, 22, 11, 6, 5, 7, 15, 30, 46, 60, 74, 76, 82, 72, 64, 62, 62, 60, 66, 80, 94, 100, 90, 66];
/// In percent of the busiest day, from Thursday, on which Unix time begins.
const BY_WEEKDAY: [u32; 7] = [74, 82, 100, 96, 68, 66, 70];

/// The start of the local day that holds the Unix second `at`.
pub fn midnight(at: i64) -> i64 {
    at - (at + OFFSET) % DAY
}

/// `count` Unix seconds within `span`, in order, and thicker in the evenings and at weekends.
pub fn moments(random: &mut Rng, span: Range<i64>, count: usize) -> Vec<i64> {
    let draws = std::iter::repeat_with(|| (random.i64(span.clone()), random.u32(..100 * 100)));
    let kept = draws.filter(|(at, draw)| {
        let local = at + OFFSET;
        *draw < BY_HOUR[(local / HOUR % 24) as usize] * BY_WEEKDAY[(local / DAY % 7) as usize]
    });
    let mut moments: Vec<_> = kept.map(|(at, _)| at).take(count).collect();
    moments.sort_unstable();
    moments
}
