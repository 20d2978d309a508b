//! `ZSet`.

use std::collections::BTreeMap;

use super::*;

type Model = BTreeMap<Vec<u8>, f64>;

fn score(rng: &mut Rng, style: u8) -> f64 {
    match (style, rng.u8(..8)) {
        (0, _) => 0.0,
        (1, _) => rng.i32(-3..4).into(),
        (2, _) => (rng.u32(..) >> rng.u8(..32)).into(),
        (_, 0) => [f64::INFINITY, f64::NEG_INFINITY, f64::MIN_POSITIVE, 5e-324][rng.usize(..4)],
        _ => rng.f64() - 0.5,
    }
}

fn assert_same(zset: &ZSet, model: &Model, rng: &mut Rng) {
    let mut sorted: Vec<_> = model.iter().map(|(member, &score)| (&member[..], score)).collect();
    sorted.sort_by(|a, b| a.1.total_cmp(&b.1));
    assert_eq!(zset.iter().collect::<Vec<_>>(), sorted);
    assert!(zset.iter().rev().eq(sorted.iter().rev().copied()));
    for _ in 0..sorted.len().min(100) {
        let rank = rng.usize(..sorted.len());
        let (member, score) = sorted[rank];
        assert_eq!((zset.rank(member), zset.score(member)), (Some(rank), Some(score)));
        assert_eq!(zset.partition_point(|s, m| (s, m) < (score, member)), rank);
        assert_eq!(
            zset.partition_point(|s, _| s <= score),
            sorted.partition_point(|e| e.1 <= score)
        );
        let end = rank + rng.usize(..150);
        let mut expected = sorted[rank..end.min(sorted.len())].iter().copied();
        let mut range = zset.range(rank..end);
        while expected.len() > 0 {
            match rng.usize(..8) {
                0..3 => assert_eq!(range.next_back(), expected.next_back()),
                3..7 => assert_eq!(range.next(), expected.next()),
                _ => assert_eq!(range.nth(3), expected.nth(3)),
            }
        }
        assert_eq!((range.next(), range.next_back()), (None, None));
    }
}

proptest! {
    #![proptest_config(cases(32))]

    #[test]
    fn a_sorted_set_behaves_like_a_sorted_map(seed: u64, universe in universe(), style in 0..4u8) {
        let (mut zset, mut model, mut rng) = (ZSet::new(), Model::new(), Rng::with_seed(seed));
        for (step, (number, adds)) in steps(seed, universe).enumerate() {
            let (member, score) = (key(number, seed), score(&mut rng, style));
            if adds {
                assert_eq!(zset.insert(&member, score), model.insert(member, score));
            } else {
                assert_eq!(zset.remove(&member), model.remove(&member));
            }
            assert_eq!(zset.len(), model.len());
            if step % universe == 0 {
                assert_same(&zset, &model, &mut rng);
            }
            if step == 3 * universe && seed % 5 < 2 {
                zset = model.iter().map(|(member, &score)| (member, score)).collect();
            }
        }
    }

    #[test]
    fn algebra_combines_the_scores_of_shared_members(seed: u64, universe in universe()) {
        let mut rng = Rng::with_seed(seed);
        let [a, b] = [(); 2].map(|()| -> Vec<_> {
            let len = rng.usize(..=universe);
            (0..len).map(|_| (key(rng.usize(..universe), seed), score(&mut rng, 2))).collect()
        });
        let (x, y) = (ZSet::from_iter(a.clone()), ZSet::from_iter(b.clone()));
        let (a, b) = (Model::from_iter(a), Model::from_iter(b));
        let both: Model = a.iter().filter_map(|(m, s)| Some((m.clone(), s - b.get(m)?))).collect();
        let only = a.clone().into_iter().filter(|(member, _)| !b.contains_key(member)).collect();
        assert_same(&x.intersection(&y, |a, b| a - b), &both, &mut rng);
        assert_same(&x.difference(&y), &only, &mut rng);
        let either = a.into_iter().chain(b).chain(both).collect();
        assert_same(&x.union(&y, |a, b| a - b), &either, &mut rng);
    }
}

#[test]
fn a_deep_tree_stays_in_order_as_its_members_leapfrog_and_leave() {
    const LEN: usize = 160_000;
    let (mut zset, mut model, mut rng) = (ZSet::new(), Model::new(), Rng::with_seed(1));
    for step in 0..LEN * 3 / 2 {
        zset.insert(&key(step % LEN, 0), step as f64);
        model.insert(key(step % LEN, 0), step as f64);
    }
    assert_same(&zset, &model, &mut rng);
    for number in (0..LEN).rev().filter(|number| number % 1000 != 0) {
        assert_eq!(zset.remove(&key(number, 0)), model.remove(&key(number, 0)));
    }
    assert_same(&zset, &model, &mut rng);
}

#[test]
fn the_newest_members_can_leave_or_fall_back_at_any_length() {
    let (mut zset, mut model, mut rng) = (ZSet::new(), Model::new(), Rng::with_seed(1));
    for step in 0..12_000 {
        let (member, top) = (key(step, 0), step as f64);
        let changes = [Some(top), None, Some(top), Some(top * rng.f64()), Some(top)];
        for score in changes.into_iter().take(rng.usize(1..=changes.len())) {
            match score {
                Some(score) => {
                    assert_eq!(zset.insert(&member, score), model.insert(member.clone(), score))
                }
                None => assert_eq!(zset.remove(&member), model.remove(&member)),
            }
        }
    }
    assert_same(&zset, &model, &mut rng);
}

#[test]
fn negative_zero_is_zero_and_nan_is_ignored() {
    let mut zset = ZSet::from_iter([("b", -0.0), ("a", 0.0), ("c", f64::NAN)]);
    assert_eq!(zset.insert(b"a", f64::NAN), Some(0.0));
    let bits: Vec<_> = zset.iter().map(|(member, score)| (member, score.to_bits())).collect();
    assert_eq!(bits, [(&b"a"[..], 0), (&b"b"[..], 0)]);
}
