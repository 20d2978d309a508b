//! `Hll`, and its agreement with Redis.

use kvengine::types::InvalidHll;

use super::*;

fn visitors(numbers: std::ops::Range<u32>) -> Hll {
    numbers.map(|number| format!("visitor:{number}")).collect()
}

#[test]
fn counts_and_bytes_are_those_of_redis() {
    // From Redis 8.8: `PFADD` of the visitors, then the CRC-32 of `GET`, then `PFCOUNT`.
    for (len, checksum, count) in [
        (1, 0x5223_cae2, 1),
        (3, 0xa1b9_6fa1, 3),
        (100, 0x85c0_107f, 100),
        (1000, 0x7da4_c782, 990),
        (1500, 0x5f68_aa3f, 1496),
        (5000, 0xa5ae_13d2, 5016),
        (100_000, 0x43af_2586, 100_479),
        (1_000_000, 0xcb27_3564, 986_721),
    ] {
        let hll = visitors(0..len);
        assert_eq!((crc32fast::hash(&hll.to_bytes()), hll.count()), (checksum, count), "{len}");
        assert_eq!(Hll::from_bytes(&hll.to_bytes()), Ok(hll));
    }
}

#[test]
fn the_error_stays_within_three_standard_errors_from_one_to_a_hundred_million() {
    let (mut hll, mut added) = (Hll::new(), 0u64);
    assert_eq!(hll.count(), 0);
    for len in (0..=8).map(|power| 10u64.pow(power)) {
        while added < len {
            hll.insert(&added.to_le_bytes());
            added += 1;
        }
        let error = hll.count().abs_diff(len) as f64 / len as f64;
        assert!(error <= 3.0 * 0.0081, "{len} counted as {}", hll.count());
    }
}

#[test]
fn other_strings_are_told_from_corrupt_sketches() {
    let (sparse, dense) = (visitors(0..3).to_bytes(), visitors(0..5000).to_bytes());
    let with = |bytes: &[u8], at: usize, byte| [&bytes[..at], &[byte], &bytes[at + 1..]].concat();
    for bytes in [b"HYLL", &dense[..12_000], &with(&sparse, 0, b'h'), &with(&sparse, 4, 2)[..]] {
        assert_eq!(Hll::from_bytes(bytes), Err(InvalidHll::NotHll));
    }
    let overlong = [&sparse[..], b"hello"].concat();
    for bytes in [&overlong, &sparse[..16], &sparse[..26], &with(&dense, 16, 0xff)[..]] {
        assert_eq!(Hll::from_bytes(bytes), Err(InvalidHll::Corrupt));
    }
}

proptest! {
    #![proptest_config(cases(32))]

    #[test]
    fn registers_keep_their_highest_rank(seed: u64, universe in universe(), top in 1..60u8) {
        let (mut hll, mut model, mut rng) = (Hll::new(), [0; 16_384], Rng::with_seed(seed));
        for _ in 0..universe {
            let (index, rank) = (rng.u16(..17_000) >> (seed % 8), rng.u8(..=top));
            let raised = model.get_mut(usize::from(index)).filter(|old| **old < rank && rank <= 51);
            assert_eq!(hll.raise(index, rank), raised.map(|old| *old = rank).is_some());
            assert_eq!(hll.register(index), model.get(usize::from(index)).copied().unwrap_or(0));
        }
        assert!(hll.registers().eq((0..).zip(model).filter(|&(_, rank)| rank > 0)));
        let copy = Hll::from_bytes(&hll.to_bytes()).unwrap();
        assert_eq!((copy.count(), &copy), (hll.count(), &hll));
    }

    #[test]
    fn a_union_has_the_highest_rank_of_each_register(seed: u64, count in 1..11usize) {
        let mut rng = Rng::with_seed(seed);
        let mut sketches = vec![Hll::new(); count];
        for sketch in &mut sketches {
            (0..16_384).for_each(|index| _ = sketch.raise(index, rng.u8(..=51)));
        }
        let union = Hll::union_of(&sketches);
        for index in 0..16_384 {
            let highest = sketches.iter().map(|sketch| sketch.register(index)).max();
            assert_eq!(Some(union.register(index)), highest);
        }
    }

    #[test]
    fn a_union_is_the_sketch_of_all_the_elements(a in universe(), b in universe()) {
        let (a, b) = (a as u32, b as u32);
        let (mut first, second) = (visitors(0..a), visitors(a / 2..a + b));
        let all = visitors(0..a + b);
        assert!(first.count() <= all.count());
        assert_eq!(Hll::union_of([&first, &Hll::new(), &second]), all);
        first.union_with(&second);
        assert_eq!((first.count(), &first), (all.count(), &all));
    }
}
