//! The data types against plain models, on both sides of each change of encoding.
//!
//! Proptest chooses a seed and a size, and the seed drives the operations: runs
//! long enough to split and merge buckets are too slow to generate one by one.

mod bitmap;
mod hll;
mod maps;
mod scanning;
mod zset;

use fastrand::Rng;
use kvengine::types::{Bitmap, Hash, Hll, Set, Table, ZSet};
use proptest::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

fn cases(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, failure_persistence: None, max_shrink_iters: 20, ..Default::default() }
}

/// How many distinct keys a run draws from.
fn universe() -> impl Strategy<Value = usize> {
    prop_oneof![1..20usize, 100..300usize, 500..1500usize, 6000..9000usize]
}

/// The steps of a run that grows, churns, drains and grows again. Each names a
/// key, and tells whether to add or remove it.
fn steps(seed: u64, universe: usize) -> impl Iterator<Item = (usize, bool)> {
    let mut rng = Rng::with_seed(!seed);
    let phases = [0.95, 0.5, 0.0, 0.0, 0.0, 0.8].into_iter();
    (phases.flat_map(move |share| std::iter::repeat_n(share, universe * 2)))
        .map(move |share| (rng.usize(..universe), rng.f64() < share))
}

/// A distinct key for each number. Odd styles mix in long and unusual keys.
fn key(number: usize, style: u64) -> Vec<u8> {
    let wide = (number as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    match (style % 6, number % 8) {
        (0, _) | (1, 0) => number.to_string().into(),
        (2, _) => (wide as i64 >> (number % 5 * 8)).to_string().into(),
        (4, _) => format!("article:{number}").into(),
        (_, 1) if number == 1 => Vec::new(),
        (_, 1) => format!("0{number}").into(),
        (_, 2) => format!("-{number}").into(),
        (_, 3) => wide.to_string().into(),
        (_, 4) => [&[0xff][..], &number.to_le_bytes()].concat(),
        (5, 5) => format!("{number:x>width$}", width = 235 + number % 31).into(),
        _ => format!("{number:_>width$}", width = 6 + number % 19).into(),
    }
}

#[test]
fn handles_are_two_words_and_cross_threads() {
    fn size<T: Send + Sync>() -> usize {
        size_of::<T>()
    }
    let sizes = [size::<Hash>(), size::<Set>(), size::<ZSet>(), size::<Bitmap>(), size::<Hll>()];
    assert_eq!(sizes, [2 * size_of::<usize>(); 5]);
}

#[test]
fn every_type_survives_text_and_binary_serde() {
    fn check<T: Serialize + DeserializeOwned + PartialEq + std::fmt::Debug>(value: T) {
        let json = serde_json::to_string(&value).unwrap();
        assert_eq!(serde_json::from_str::<T>(&json).unwrap(), value);
        let config = bincode::config::standard();
        let bytes = bincode::serde::encode_to_vec(&value, config).unwrap();
        assert_eq!(bincode::serde::decode_from_slice::<T, _>(&bytes, config).unwrap().0, value);
    }
    for len in [0, 9, 2000] {
        let keys = || (0..len).map(|number| key(number, 5));
        check(keys().zip(0u32..).collect::<Table<_>>());
        check(keys().zip(keys().rev()).collect::<Hash>());
        check(keys().collect::<Set>());
        check(keys().zip((0..).map(f64::from)).collect::<ZSet>());
        check((0..len as u64).map(|n| n * n * n).collect::<Bitmap>());
        check(keys().collect::<Hll>());
    }
    assert_eq!(serde_json::to_string(&Hash::from_iter([("a", "1")])).unwrap(), r#"[["a","1"]]"#);
}
