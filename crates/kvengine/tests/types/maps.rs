//! `Table`, `Hash` and `Set`.

use std::collections::{BTreeMap, BTreeSet};

use super::*;

fn members(set: &Set) -> Vec<String> {
    set.iter().map(|member| String::from_utf8(member.to_vec()).unwrap()).collect()
}

fn sorted<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut items: Vec<_> = items.collect();
    items.sort();
    items
}

proptest! {
    #![proptest_config(cases(24))]

    #[test]
    fn a_table_behaves_like_a_map(seed: u64, universe in universe()) {
        let (mut table, mut model) = (Table::new(), BTreeMap::new());
        for (step, (number, adds)) in steps(seed, universe).enumerate() {
            let key = key(number, seed);
            assert_eq!(table.get(&key), model.get(&key));
            match (adds, step % 2) {
                (true, 0) => assert_eq!(table.insert(&key, step), model.insert(key, step)),
                (true, _) => {
                    assert_eq!(table.get_or_insert_with(&key, || 7), model.entry(key).or_insert(7));
                }
                _ => assert_eq!(table.remove(&key), model.remove(&key)),
            }
            assert_eq!(table.len(), model.len());
            assert_eq!(table.random().map(|(k, v)| model[k] == *v), model.keys().next().map(|_| true));
            if step % universe == 0 {
                assert_eq!(sorted(table.iter()), sorted(model.iter().map(|(k, v)| (&k[..], v))));
            }
        }
    }

    #[test]
    fn a_hash_behaves_like_a_map(seed: u64, universe in universe(), has_long_values: bool) {
        let (mut hash, mut model) = (Hash::new(), BTreeMap::<_, Vec<u8>>::new());
        let mut rng = Rng::with_seed(seed);
        for (step, (number, adds)) in steps(seed, universe).enumerate() {
            let field = key(number, seed);
            assert_eq!(hash.get(&field), model.get(&field).map(Vec::as_slice));
            if adds {
                let lens = [0, 1, 1, 2, 30, rng.usize(230..260), 1000];
                let value = vec![rng.u8(..); lens[rng.usize(..if has_long_values { 7 } else { 5 })]];
                assert_eq!(hash.insert(&field, &value), model.insert(field, value).is_none());
            } else {
                assert_eq!(hash.update(&field, |_| Err::<[u8; 0], _>("no")), Err("no"));
                assert_eq!(hash.remove(&field), model.remove(&field).is_some());
            }
            assert_eq!(hash.len(), model.len());
            assert_eq!(hash.random().map(|(k, v)| model[k] == v), model.keys().next().map(|_| true));
            if step % universe == 0 {
                hash = hash.clone();
                let (fields, mut found) = (Vec::from_iter((0..universe).map(|n| key(n, seed))), Vec::new());
                hash.get_each(fields.iter().map(Vec::as_slice), |value| found.push(value));
                assert!(found.into_iter().eq(fields.iter().map(|it| model.get(it).map(Vec::as_slice))));
                assert_eq!(sorted(hash.iter()), sorted(model.iter().map(|(k, v)| (&k[..], &v[..]))));
            }
        }
    }

    #[test]
    fn a_set_behaves_like_a_set(seed: u64, universe in universe()) {
        let (mut set, mut model) = (Set::new(), BTreeSet::new());
        for (step, (number, adds)) in steps(seed, universe).enumerate() {
            let member = key(number, seed);
            assert_eq!(set.contains(&member), model.contains(&member));
            if adds {
                assert_eq!(set.insert(&member), model.insert(member));
            } else {
                assert_eq!(set.remove(&member), model.remove(&member));
            }
            assert_eq!(set.len(), model.len());
            assert_eq!(set.random().map(|m| model.contains(&*m)), model.first().map(|_| true));
            if step % universe == 0 {
                assert!(sorted(set.iter().map(|member| member.to_vec())).iter().eq(&model));
            }
        }
    }

    #[test]
    fn set_algebra_matches_the_standard_library(seed: u64, universe in universe()) {
        let mut rng = Rng::with_seed(seed);
        let [a, b] = [1, 3].map(|share| -> BTreeSet<_> {
            (0..universe / share).map(|_| key(rng.usize(..universe), seed)).collect()
        });
        let (x, y) = (Set::from_iter(&a), Set::from_iter(&b));
        assert_eq!(&x | &y, Set::from_iter(&a | &b));
        assert_eq!(&x & &y, Set::from_iter(&a & &b));
        assert_eq!(&x - &y, Set::from_iter(&a - &b));
        assert_eq!(&x ^ &y, Set::from_iter(&a ^ &b));
        assert_eq!(x.union(&y).count(), a.union(&b).count());
        assert_eq!((x == y, y.is_subset(&x)), (a == b, b.is_subset(&a)));
    }
}

#[test]
fn a_small_hash_keeps_the_order_of_insertion() {
    let fields: Vec<_> = (0..128).rev().map(|number| key(number, 4)).collect();
    let mut hash: Hash = fields.iter().map(|field| (field, "1")).collect();
    hash.insert(&fields[5], b"a longer value");
    assert!(hash.is_compact());
    assert!(hash.iter().map(|(field, _)| field).eq(&fields));
    hash.insert(b"one too many", b"");
    assert!(!hash.is_compact());
}

#[test]
fn a_small_set_of_integers_is_in_numeric_order() {
    let ordered = ["-9223372036854775808", "-5", "0", "9", "10", "9223372036854775807"];
    assert_eq!(members(&ordered.iter().rev().collect()), ordered);
}

#[test]
fn numbers_that_are_not_canonical_keep_their_spelling() {
    let odd = "7 007 +7 7.0 -0 0 00 - 4294967295 4294967296 9223372036854775808 \
               -9223372036854775809 18446744073709551623 1234567: 12/45678 123456789a";
    let set: Set = odd.split(' ').collect();
    assert_eq!(sorted(members(&set).into_iter()), sorted(odd.split(' ')));
}

#[test]
fn random_choices_are_spread_over_every_element() {
    let keys = || (0..700).map(|number| key(number, 1));
    let (set, hash): (Set, Hash) = (keys().collect(), keys().zip(keys()).collect());
    let (table, zset): (Table<_>, ZSet) =
        (keys().zip(0..).collect(), keys().map(|key| (key, 0.0)).collect());
    let draws: [&dyn Fn() -> Vec<u8>; 4] = [
        &|| set.random().unwrap().to_vec(),
        &|| hash.random().unwrap().0.to_vec(),
        &|| table.random().unwrap().0.to_vec(),
        &|| zset.random().unwrap().0.to_vec(),
    ];
    for draw in draws {
        let mut tally = BTreeMap::new();
        (0..700 * 150).for_each(|_| *tally.entry(draw()).or_insert(0) += 1);
        assert_eq!(tally.len(), 700);
        assert!(tally.values().all(|times| (65..260).contains(times)), "{:?}", tally.values());
    }
}
