//! What every `Store` must do. It runs on the embedded engine, and under `cargo xtask stores` on
//! each kind of remote store.

use std::{collections::BTreeSet, thread};

use fastrand::Rng;
use kvengine::{
    Bitmap, Db, Direction, Document, Hll, Partition, Pending, Read, Start, StoreError, Writes,
    keyspace::Keyspace, store::Effect,
};
use xtask::test_db;

const KEYS: [&[u8]; 5] = [b"", b"a", b"END", b"{x}\xff\0", b"head"];
const ELEMENTS: [&[u8]; 8] = [b"", b"7", b"007", b"-1", b"a", b"B", b"a\0", b"\xff\xfe"];
const SCORES: [f64; 9] =
    [f64::NEG_INFINITY, -1.5, -0.0, 0.0, 5e-324, 0.1 + 0.2, 1.0, f64::MAX, f64::INFINITY];
const OFFSETS: [u64; 8] = [0, 1, 4095, 4096, 65_536, 4_000_000_000, 1 << 40, u64::MAX];

fn partition(text: &str) -> Partition {
    Partition::parse(text).unwrap()
}

fn submit<T: Send + 'static>(
    db: &Db,
    name: &str,
    run: impl Fn(&dyn Read, &mut Writes) -> T + Send + 'static,
) -> Pending<T, StoreError> {
    db.transact(&partition(name), move |read, writes| Ok(run(read, writes)))
}

fn run<T: Send + 'static>(
    db: &Db,
    run: impl Fn(&dyn Read, &mut Writes) -> T + Send + 'static,
) -> T {
    submit(db, "test/a", run).wait().unwrap()
}

fn increment(read: &dyn Read, writes: &mut Writes) -> u64 {
    let count = read.number(b"counts", b"n").unwrap_or(0) + 1;
    writes.put_number(b"counts", b"n", count);
    count
}

fn pick<T: Copy>(rng: &mut Rng, all: &[T]) -> T {
    all[rng.usize(..all.len())]
}

fn write_at_random(rng: &mut Rng, writes: &mut Writes) {
    let (key, element, value) = (pick(rng, &KEYS), pick(rng, &ELEMENTS), pick(rng, &ELEMENTS));
    // A key mostly keeps to one type, so that values grow before another type replaces them.
    let own_type = KEYS.iter().position(|its| *its == key).unwrap();
    let is_removal = rng.u8(..4) == 0;
    match (if rng.u8(..8) == 0 { rng.usize(..9) } else { own_type }, is_removal) {
        (0, false) => writes.hash_put(key, element, value),
        (0, true) => writes.hash_remove(key, element),
        (1, false) => writes.set_add(key, element),
        (1, true) => writes.set_remove(key, element),
        (2, false) => writes.zset_put(key, element, pick(rng, &SCORES)),
        (2, true) => writes.zset_remove(key, element),
        (3, false) => writes.bit_set(key, pick(rng, &OFFSETS)),
        (3, true) => writes.bit_clear(key, pick(rng, &OFFSETS)),
        (4, false) => writes.push(Effect::WriteRange { key, offset: rng.u32(..9), bytes: value }),
        (4, true) => writes.put_string(key, value),
        (5, _) => writes.put_document(key, value),
        (6, false) => writes.hll_raise(key, Hll::register_of(element)),
        (6, true) => {
            let mut sketch = Hll::new();
            let (index, rank) = Hll::register_of(element);
            sketch.raise(index, rank);
            writes.push(Effect::PutHll { key, bytes: &sketch.to_bytes() });
        }
        (7, _) => {
            let mut block = Vec::new();
            Bitmap::from_iter(4090..4090 + rng.u64(1..20)).encode_block(0, &mut block);
            writes.push(Effect::BitBlock { key, block: &block });
        }
        (_, false) => writes.delete(key),
        (_, true) => writes.clear_partition(),
    }
}

/// All that a scan finds, given the way to visit one page of it.
fn scanned(mut page: impl FnMut(u64, &mut BTreeSet<Vec<u8>>) -> u64) -> BTreeSet<Vec<u8>> {
    let (mut found, mut cursor) = (BTreeSet::new(), 0);
    loop {
        cursor = page(cursor, &mut found);
        if cursor == 0 {
            return found;
        }
    }
}

fn fields(read: &dyn Read, key: &[u8]) -> BTreeSet<Vec<u8>> {
    scanned(|cursor, found| {
        read.hash_scan(key, cursor, 500, &mut |field, value| {
            found.insert([field, value].join(&b'='));
        })
    })
}

fn members(read: &dyn Read, key: &[u8]) -> BTreeSet<Vec<u8>> {
    scanned(|cursor, found| {
        read.set_scan(key, cursor, 500, &mut |member| _ = found.insert(member.to_vec()))
    })
}

fn read_at_random(rng: &mut Rng, read: &dyn Read) -> String {
    let (key, element, score) = (pick(rng, &KEYS), pick(rng, &ELEMENTS), pick(rng, &SCORES));
    let (offset, rank, limit) = (pick(rng, &OFFSETS), rng.u64(..4), pick(rng, &[0, 2, usize::MAX]));
    let direction = pick(rng, &[Direction::Ascending, Direction::Descending]);
    let range = |start| {
        let mut found = Vec::new();
        // Adding zero makes the two zeros one, as they are in the order.
        let visit = &mut |member: &[u8], score| found.push((member.to_vec(), score + 0.0));
        read.zset_range(key, direction, start, limit, visit);
        format!("{start:?} {direction:?} {found:?}")
    };
    let which = rng.u8(..12);
    let seen = match which {
        0 => format!("{:?} {:?}", read.string(key), read.document(key).map(Document::bytes)),
        1 => format!("{:?} {}", read.hash_get(key, element), read.set_contains(key, element)),
        2 => format!("{} {} {}", read.hash_len(key), read.set_len(key), read.zset_len(key)),
        3 => format!("{:?}", fields(read, key)),
        4 => format!("{:?}", members(read, key)),
        5 => format!("{:?}", read.zset_score(key, element).map(|score| score + 0.0)),
        6 => format!("{}", read.zset_count(key, score)),
        7 => range(Start::Rank(rank)),
        8 => range(Start::After { score, member: element }),
        9 => format!("{}", read.bit(key, offset)),
        10 => format!("{:?}", read.bitmap(key).map(|ones| Vec::from_iter(ones.iter()))),
        _ => format!("{:?}", read.hll(key).map(|sketch| Vec::from_iter(sketch.registers()))),
    };
    format!("read {which} of {key:?}: {seen}")
}

fn act_at_random(seed: u64, read: &dyn Read, writes: &mut Writes) -> Vec<String> {
    let rng = &mut Rng::with_seed(seed);
    let seen = (0..rng.u8(..4)).map(|_| read_at_random(rng, read)).collect();
    (0..rng.u8(..4)).for_each(|_| write_at_random(rng, writes));
    seen
}

#[test]
fn operations_submitted_together_see_what_they_would_one_by_one_on_a_keyspace() {
    let (db, mut model, mut seeds) = (test_db(), Keyspace::default(), 0..);
    for round in 0..200 {
        let submitted: Vec<_> = (seeds.by_ref().take(1 + round % 60))
            .map(|seed| {
                (seed, submit(&db, "test/a", move |read, writes| act_at_random(seed, read, writes)))
            })
            .collect();
        for (seed, pending) in submitted {
            let mut writes = Writes::default();
            let expected = act_at_random(seed, &model, &mut writes);
            writes.effects().for_each(|effect| model.apply(effect.unwrap()).unwrap());
            assert_eq!(pending.wait().unwrap(), expected, "operation {seed}");
        }
    }
}

#[test]
fn increments_from_many_threads_each_count_once() {
    let db = test_db();
    let count = || (0..100).map(|_| run(&db, increment)).collect::<Vec<_>>();
    let mut counts: Vec<_> = thread::scope(|scope| {
        [(); 8].map(|()| scope.spawn(count)).into_iter().flat_map(|it| it.join().unwrap()).collect()
    });
    counts.sort_unstable();
    assert_eq!(counts, Vec::from_iter(1..=800));
}

#[test]
fn a_refused_or_panicking_operation_changes_nothing_and_spares_its_neighbours() {
    let db = test_db();
    let before = submit(&db, "test/a", increment);
    let refused = db.transact(&partition("test/a"), |read, writes| {
        increment(read, writes);
        Err::<(), _>(StoreError::MemoryFull)
    });
    let panicked = submit(&db, "test/a", |read, writes| assert_eq!(increment(read, writes), 0));
    let after = submit(&db, "test/a", increment);
    assert_eq!(refused.wait(), Err(StoreError::MemoryFull));
    assert_eq!(panicked.wait(), Err(StoreError::Panicked));
    assert_eq!((before.wait(), after.wait()), (Ok(1), Ok(2)));
}

#[test]
fn an_operation_does_not_see_its_own_writes_and_runs_though_no_one_waits() {
    let db = test_db();
    drop(submit(&db, "test/a", increment));
    assert_eq!(run(&db, |read, writes| [increment(read, writes), increment(read, writes)]), [2, 2]);
}

#[test]
fn partitions_are_apart_and_listed_by_kind_while_they_hold_anything() {
    let db = test_db();
    let listed = || Vec::from_iter(db.partitions("test").unwrap().iter().map(ToString::to_string));
    for name in ["test/c", "test/a", "other/a", "test/b"] {
        assert_eq!(submit(&db, name, increment).wait(), Ok(1));
    }
    assert_eq!(submit(&db, "test/unwritten", |read, _| read.hash_len(b"counts")).wait(), Ok(0));
    assert_eq!(listed(), ["a", "b", "c"]);

    run(&db, |_, writes| writes.clear_partition());
    submit(&db, "test/b", |_, writes| writes.hash_remove(b"counts", b"n")).wait().unwrap();
    assert_eq!(listed(), ["c"]);
    assert_eq!(run(&db, increment), 1);
    assert_eq!(listed(), ["a", "c"]);
    assert_eq!(submit(&db, "other/a", increment).wait(), Ok(2));
}

#[test]
fn a_document_is_decoded_anew_once_it_is_replaced() {
    let db = test_db();
    let decoded_len = |read: &dyn Read, _: &mut Writes| {
        read.document(b"d").map(|it| it.decoded(|bytes| Ok(bytes.len())).copied())
    };
    for bytes in [&b"one"[..], b"three"] {
        run(&db, move |_, writes| writes.put_document(b"d", bytes));
        assert_eq!(run(&db, decoded_len), Some(Ok(bytes.len())));
    }
}

#[test]
fn large_values_are_written_in_one_transaction_and_read_whole() {
    const LEN: u64 = 20_000;
    let db = test_db();
    run(&db, |_, writes| {
        for number in 0..LEN {
            let element = number.to_be_bytes();
            writes.hash_put(b"h", &element, b"v");
            writes.set_add(b"s", &element);
            writes.zset_put(b"z", &element, 1.0);
            writes.bit_set(b"b", number * 10_007);
        }
    });
    let lens = run(&db, |read, _| [fields(read, b"h").len(), members(read, b"s").len()]);
    assert_eq!(lens, [LEN as usize; 2]);
    let ones = run(&db, |read, _| read.bitmap(b"b").map(|ones| Vec::from_iter(ones.iter())));
    assert_eq!(ones, Some((0..LEN).map(|number| number * 10_007).collect()));
    let among_equals = run(&db, |read, _| {
        let (mut found, member) = (Vec::new(), &12_345u64.to_be_bytes());
        let visit = &mut |member: &[u8], _| found.push(member.to_vec());
        read.zset_range(b"z", Direction::Descending, Start::After { score: 1.0, member }, 2, visit);
        found
    });
    assert_eq!(among_equals, [12_344u64, 12_343].map(u64::to_be_bytes));
}
