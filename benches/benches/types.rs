//! Each data type beside the best Rust library for its job.
//!
//! Names are `type/operation/contender/size`. Point operations are timed in
//! batches of random keys; one `churn` is a removal and an insertion.
//! A batch is copied before the clock starts, so that its keys are in the
//! cache, as those of a request are.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::hint::black_box;
use std::io::Write;
use std::rc::Rc;
use std::time::Duration;

use cardinality_estimator::CardinalityEstimator;
use criterion::{BatchSize, Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use fastrand::Rng;
use kvengine::types::{Bitmap, Hash, Hll, Set, Table, ZSet};
use roaring::RoaringBitmap;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const SIZES: [usize; 3] = [10, 10_000, 10_000_000];
const BATCH: usize = 256;

type Map<K, V> = hashbrown::HashMap<K, V, ahash::RandomState>;
type ByteMap<V> = Map<Vec<u8>, V>;
type Key = [u8; 12];
type Operation<'a, T, K> = (&'a str, fn(&mut T, &K, usize) -> usize);

fn key(number: usize) -> Key {
    let mut key = [0; 12];
    write!(&mut key[..], "user{number:08}").expect("the number has eight digits");
    key
}

/// An id among ten times as many.
fn id(number: usize) -> u32 {
    (number * 10 + number * 7 % 10) as u32
}

/// Times operations on a collection that `insert` fills with `len` keys.
fn points<T: Default, K: Clone>(
    criterion: &mut Criterion,
    (kind, contender): (&str, &str),
    key: fn(usize) -> K,
    insert: fn(&mut T, &K, usize) -> usize,
    operations: &[Operation<T, K>],
) {
    for len in SIZES {
        let mut rng = Rng::with_seed(1);
        let mut fixture = LazyCell::new(|| {
            let mut collection = T::default();
            (0..len).for_each(|number| _ = insert(&mut collection, &key(number), scramble(number)));
            let probes = (0..len.clamp(1 << 16, 1 << 21)).map(|_| key(rng.usize(..len)));
            (collection, probes.collect::<Vec<_>>())
        });
        for (name, operation) in [("update", insert)].iter().chain(operations) {
            let mut group = criterion.benchmark_group(format!("{kind}/{name}"));
            group.throughput(Throughput::Elements(BATCH as u64)).sampling_mode(SamplingMode::Flat);
            let (mut start, mut step) = (0, 0);
            group.bench_function(format!("{contender}/{len}"), |bencher| {
                let (collection, probes) = &mut *fixture;
                let copy_batch = || {
                    start = (start + BATCH) % probes.len();
                    probes[start..][..BATCH].to_vec()
                };
                let run = |keys: &mut Vec<K>| {
                    for key in keys {
                        step += 1;
                        black_box(operation(collection, key, scramble(step)));
                    }
                };
                bencher.iter_batched_ref(copy_batch, run, BatchSize::PerIteration);
            });
        }
    }
}

/// Times filling a collection with `len` keys and dropping it, and a pass over a full one.
fn passes<T: Default, K>(
    criterion: &mut Criterion,
    (kind, contender): (&str, &str),
    key: fn(usize) -> K,
    insert: fn(&mut T, &K, usize) -> usize,
    iterate: fn(&T) -> usize,
) {
    for len in SIZES {
        let keys = LazyCell::new(|| {
            let mut keys: Vec<_> = (0..len).map(key).collect();
            Rng::with_seed(3).shuffle(&mut keys);
            keys
        });
        let fill = || {
            let mut collection = T::default();
            (0..).zip(&*keys).for_each(|(at, key)| _ = insert(&mut collection, key, scramble(at)));
            collection
        };
        // Ten samples of the longest would take minutes, and `churn` has its insertions.
        if len < SIZES[2] {
            criterion.bench_function(&format!("{kind}/fill/{contender}/{len}"), |it| it.iter(fill));
        }
        let full = LazyCell::new(fill);
        criterion.bench_function(&format!("{kind}/iterate/{contender}/{len}"), |bencher| {
            let full = &*full;
            bencher.iter(|| iterate(black_box(full)));
        });
    }
}

/// A value or score below a million.
fn scramble(number: usize) -> usize {
    (number as u32).wrapping_mul(0x9e37_79b9) as usize >> 12
}

/// Times one operation on a fixture of each size.
fn whole<T, R>(criterion: &mut Criterion, name: &str, make: fn(usize) -> T, run: fn(&T) -> R) {
    for len in SIZES {
        let fixture = LazyCell::new(|| make(len));
        criterion.bench_function(&format!("{name}/{len}"), |bencher| {
            let fixture = &*fixture;
            bencher.iter(|| run(black_box(fixture)));
        });
    }
}

/// Times `update`, `get`, `churn`, `fill` and `iterate`, given how a contender spells them.
macro_rules! collection {
    ($criterion:ident, $name:expr, $type:ty, $make_key:expr, |$it:ident, $key:ident, $value:pat_param|
        $insert:expr, $get:expr, $remove:expr, $iterate:expr $(, $other:literal => $run:expr)*) => {
        points::<$type, _>($criterion, $name, $make_key, |$it, $key, $value| $insert.into(), &[
            ("get", |$it, $key, _| $get.into()),
            ("churn", |$it, $key, $value| usize::from($remove) + usize::from($insert)),
            $(($other, |$it, $key, _| $run),)*
        ]);
        passes::<$type, _>($criterion, $name, $make_key, |$it, $key, $value| $insert.into(), |$it| $iterate)
    };
}

/// Reads a byte of each key.
fn read_each(keys: impl Iterator<Item: AsRef<[u8]>>) -> usize {
    keys.map(|key| usize::from(key.as_ref()[11])).sum()
}

fn byte_keys(c: &mut Criterion) {
    collection!(
        c,
        ("table", "tally"),
        Table<usize>,
        key,
        |it, key, value| it.insert(key, value).is_some(),
        it.get(key).is_some(),
        it.remove(key).is_some(),
        read_each(it.iter().map(|(key, _)| key))
    );
    collection!(
        c,
        ("table", "hashbrown"),
        ByteMap<usize>,
        key,
        |it, key, value| std::mem::replace(it.entry_ref(&key[..]).or_default(), value) > 0,
        it.contains_key(&key[..]),
        it.remove(&key[..]).is_some(),
        read_each(it.keys())
    );
    collection!(
        c,
        ("hash", "tally"),
        Hash,
        key,
        |it, key, value| it.insert(key, &value.to_le_bytes()),
        it.get(key).is_some_and(|v| v[0] > 0),
        it.remove(key),
        read_each(it.iter().map(|(key, _)| key))
    );
    collection!(
        c,
        ("hash", "hashbrown"),
        ByteMap<Vec<u8>>,
        key,
        |it, key, value| {
            value.to_le_bytes()[..].clone_into(it.entry_ref(&key[..]).or_default());
            true
        },
        it.get(&key[..]).is_some_and(|v| v[0] > 0),
        it.remove(&key[..]).is_some(),
        read_each(it.keys())
    );
    collection!(
        c,
        ("set", "tally"),
        Set,
        key,
        |it, key, _| it.insert(key),
        it.contains(key),
        it.remove(key),
        read_each(it.iter())
    );
    collection!(
        c,
        ("set", "hashbrown"),
        ByteMap<()>,
        key,
        |it, key, _| it.entry_ref(&key[..]).insert(()).key().is_empty(),
        it.contains_key(&key[..]),
        it.remove(&key[..]).is_some(),
        read_each(it.keys())
    );
}

/// The usual sorted set in Rust. Its scores are integers, which have an order.
#[derive(Default)]
struct TreeAndMap {
    order: BTreeSet<(usize, Rc<[u8]>)>,
    scores: Map<Rc<[u8]>, usize>,
}

impl TreeAndMap {
    fn insert(&mut self, member: &[u8], score: usize) -> bool {
        let Some((member, old)) = self.scores.get_key_value_mut(member) else {
            let member = Rc::<[u8]>::from(member);
            self.scores.insert(member.clone(), score);
            return self.order.insert((score, member));
        };
        self.order.remove(&(std::mem::replace(old, score), member.clone()));
        self.order.insert((score, member.clone()))
    }

    fn remove(&mut self, member: &[u8]) -> bool {
        self.scores.remove_entry(member).is_some_and(|(m, score)| self.order.remove(&(score, m)))
    }

    /// It has no counts, so this walks.
    fn rank(&self, member: &[u8]) -> Option<usize> {
        let (member, &score) = self.scores.get_key_value(member)?;
        Some(self.order.range(..(score, member.clone())).count())
    }

    fn page_from(&self, member: &[u8]) -> usize {
        let (member, &score) = self.scores.get_key_value(member).expect("probes are members");
        read_each(self.order.range((score, member.clone())..).take(25).map(|(_, member)| member))
    }
}

fn ranked(len: usize) -> impl Iterator<Item = (Key, usize)> {
    (0..len).map(|number| (key(number), scramble(number)))
}

fn sorted_sets(c: &mut Criterion) {
    collection!(c, ("zset", "tally"), ZSet, key, |it, key, score|
    it.insert(key, score as f64).is_some(), it.contains(key), it.remove(key).is_some(),
    read_each(it.iter().map(|(member, _)| member)),
    "page" => {
        let rank = it.rank(key).expect("probes are members");
        read_each(it.range(rank..rank + 25).map(|(member, _)| member))
    });
    collection!(c, ("zset", "btreeset"), TreeAndMap, key, |it, key, score|
        it.insert(key, score), it.scores.contains_key(&key[..]), it.remove(key),
        read_each(it.order.iter().map(|(_, member)| member)),
        "page" => it.page_from(key));
    whole(
        c,
        "zset/rank/tally",
        |len| ZSet::from_iter(ranked(len).map(|(key, score)| (key, score as f64))),
        |it| it.rank(b"user00000001"),
    );
    let tree = |len| {
        let mut tree = TreeAndMap::default();
        ranked(len).for_each(|(key, score)| _ = tree.insert(&key, score));
        tree
    };
    whole(c, "zset/rank/btreeset", tree, |it| it.rank(b"user00000001"));
}

/// Seven days, each with `len` visits from ten times as many visitors.
fn week<T: FromIterator<N>, N: From<u32>>(len: usize) -> [T; 7] {
    let mut rng = Rng::with_seed(2);
    std::array::from_fn(|_| {
        let mut ids: Vec<_> = (0..len).map(|_| rng.u32(..10 * len as u32)).collect();
        ids.sort_unstable();
        ids.into_iter().map(N::from).collect()
    })
}

macro_rules! bitmap {
    ($c:ident, $contender:literal, $type:ty, $offset:ty) => {
        collection!(
            $c,
            ("bitmap", $contender),
            $type,
            |n| <$offset>::from(id(n)),
            |it, id, _| it.insert(*id),
            it.contains(*id),
            it.remove(*id),
            it.iter().map(|id| id as usize).sum()
        );
        let make = week::<$type, $offset>;
        whole($c, concat!("bitmap/union/", $contender), make, |days| {
            days.iter().fold(<$type>::new(), |mut union, day| {
                union |= day;
                union
            })
        });
        whole($c, concat!("bitmap/common/", $contender), make, |d| d[0].intersection_len(&d[1]));
    };
}

fn bitmaps(c: &mut Criterion) {
    bitmap!(c, "tally", Bitmap, u64);
    bitmap!(c, "roaring", RoaringBitmap, u32);
}

type Estimator = CardinalityEstimator<[u8], ahash::AHasher, 14, 6>;

/// Thirty sketches that share `len` elements between them, and at least ten each.
fn month<T: Default, R>(len: usize, insert: fn(&mut T, &[u8]) -> R) -> [T; 30] {
    let mut days: [T; 30] = std::array::from_fn(|_| T::default());
    (0..len.max(300)).for_each(|number| _ = insert(&mut days[number % 30], &number.to_le_bytes()));
    days
}

fn sketches(c: &mut Criterion) {
    let count: Operation<Hll, Key> = ("count", |it, _, _| it.count() as usize);
    points(c, ("hll", "tally"), key, |it: &mut Hll, key, _| it.insert(key).into(), &[count]);
    let insert = |it: &mut Estimator, key: &Key, _| {
        it.insert(key);
        0
    };
    points(c, ("hll", "estimator"), key, insert, &[("count", |it, _, _| it.estimate())]);
    whole(c, "hll/union/tally", |len| month(len, Hll::insert), |days| Hll::union_of(days).count());
    whole(
        c,
        "hll/union/estimator",
        |len| month(len, Estimator::insert),
        |days| {
            let mut union = Estimator::new();
            days.iter().for_each(|day| union.merge(day));
            union.estimate()
        },
    );
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .sample_size(10)
        .nresamples(2000)
        .warm_up_time(Duration::from_millis(80))
        .measurement_time(Duration::from_millis(200));
    targets = byte_keys, sorted_sets, bitmaps, sketches
}
criterion_main!(benches);
