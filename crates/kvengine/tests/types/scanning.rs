//! The guarantee that all four `scan` methods give.

use std::collections::BTreeSet;

use super::*;

trait Scanned: Default {
    const MAY_REPEAT: bool = false;
    fn set(&mut self, key: &[u8], salt: u8);
    fn unset(&mut self, key: &[u8]);
    fn step(&self, cursor: u64, count: usize, seen: &mut Vec<Vec<u8>>) -> u64;
}

macro_rules! scanned {
    ($type:ty, $salt:pat => ($($value:expr)?), ($($ignored:pat)?) $(, $repeats:item)?) => {
        impl Scanned for $type {
            $($repeats)?
            fn set(&mut self, key: &[u8], $salt: u8) {
                self.insert(key $(, $value)?);
            }
            fn unset(&mut self, key: &[u8]) {
                self.remove(key);
            }
            fn step(&self, cursor: u64, count: usize, seen: &mut Vec<Vec<u8>>) -> u64 {
                self.scan(cursor, count, |key $(, $ignored)?| seen.push(key.to_vec()))
            }
        }
    };
}

scanned!(Table<u8>, salt => (salt), (_), const MAY_REPEAT: bool = true;);
scanned!(Hash, salt => (&[salt; 3][..usize::from(salt % 4)]), (_));
scanned!(Set, _ => (), ());
scanned!(ZSet, salt => (salt.into()), (_));

/// Scans while a crowd of other keys comes and goes.
fn check<T: Scanned>(seed: u64, lasting: usize) {
    let (mut collection, mut rng) = (T::default(), Rng::with_seed(seed));
    let crowd: Vec<_> = (lasting..lasting + 3000).map(|number| key(number, seed)).collect();
    let lasting: BTreeSet<_> = (0..lasting).map(|number| key(number, seed)).collect();
    let mut present = rng.usize(..crowd.len());
    crowd[..present].iter().chain(&lasting).for_each(|key| collection.set(key, 0));
    let (mut cursor, mut seen) = (0, Vec::new());
    loop {
        let (before, count) = (seen.len(), rng.usize(..200));
        cursor = collection.step(cursor, count, &mut seen);
        assert!(seen.len() - before <= count + 512);
        if cursor == 0 {
            break;
        }
        let next = if rng.u8(..4) == 0 { 0 } else { rng.usize(..crowd.len()) };
        crowd[next.min(present)..present].iter().for_each(|key| collection.unset(key));
        crowd[next.min(present)..next].iter().for_each(|key| collection.set(key, rng.u8(..)));
        lasting.iter().step_by(50).for_each(|key| collection.set(key, rng.u8(..)));
        present = next;
    }
    seen.retain(|key| lasting.contains(key));
    assert!(T::MAY_REPEAT || seen.len() == lasting.len());
    assert_eq!(BTreeSet::from_iter(seen), lasting);
    for cursor in [rng.u64(..), u64::MAX, 1 << 32, 1 << 63] {
        collection.step(cursor, 10, &mut Vec::new());
    }
}

proptest! {
    #![proptest_config(cases(16))]

    #[test]
    fn a_scan_sees_whatever_stays_through_growth_and_shrinking(seed: u64, lasting in universe()) {
        check::<Table<u8>>(seed, lasting);
        check::<Hash>(seed, lasting);
        check::<Set>(seed, lasting);
        check::<ZSet>(seed, lasting);
    }
}

#[test]
fn a_small_collection_comes_whole_in_one_step() {
    fn check<T: Scanned>() {
        let (mut collection, mut seen) = (T::default(), Vec::new());
        (0..16).for_each(|number| collection.set(&key(number, 1), 1));
        assert_eq!((collection.step(0, 1, &mut seen), seen.len()), (0, 16));
    }
    check::<Table<u8>>();
    check::<Hash>();
    check::<Set>();
    check::<ZSet>();
}
