//! Moving an embedded store's partitions.

use std::panic::{AssertUnwindSafe, catch_unwind};

use kvengine::{Db, Document, Engine, Hll, Read, Writes};
use kvremote::{Error, migrate};

use crate::{
    PATIENT, assert_unavailable, count, increment, keys, partition, remote, submit, valkey,
};

/// Partitions `a` and `b`, each with every type and too large for one piece.
fn source() -> (Engine, Db) {
    let engine = Engine::in_memory();
    let db = Db::new(engine.clone());
    for name in ["a", "b"] {
        increment(&db, name).unwrap();
        let filled = submit(&db, name, move |_, writes| {
            writes.put_document(b"d", name.as_bytes());
            writes.put_string(b"t", &name.as_bytes().repeat(100_000));
            // Long enough for its dump to have a hint, which the store has no use for.
            (0..20_000u64)
                .for_each(|number| writes.put_number(b"h", &number.to_le_bytes(), number));
            for number in 0..5000u64 {
                let element = &number.to_le_bytes();
                writes.set_add(b"s", element);
                writes.zset_put(b"z", element, number as f64 / 3.0);
                writes.bit_set(b"b", number * number);
                writes.hll_raise(b"l", Hll::register_of(element));
            }
        });
        filled.wait().unwrap();
    }
    (engine, db)
}

fn contents(read: &dyn Read, _: &mut Writes) -> impl PartialEq + Send + use<> {
    let texts = [read.string(b"t"), read.document(b"d").map(Document::bytes)];
    let lens = [read.hash_len(b"h"), read.set_len(b"s"), read.zset_count(b"z", 1000.0)];
    let wholes = (read.bitmap(b"b").cloned(), read.hll(b"l").cloned());
    (texts.map(|text| text.map(<[u8]>::to_vec)), lens, wholes)
}

#[test]
#[ignore = "needs Valkey"]
fn a_migration_that_was_cut_short_serves_no_half_and_is_finished_by_the_next() {
    let (server, (engine, embedded)) = (valkey(), source());
    let remote = remote(&server.url(), PATIENT);
    let crash = &mut |at: &_, _| assert_ne!(*at, partition("b"), "the migration is cut short");
    catch_unwind(AssertUnwindSafe(|| migrate(&engine, &remote, crash))).unwrap_err();
    let db = Db::new(remote.clone());
    assert_eq!((increment(&db, "a"), db.partitions("test").unwrap().len()), (Ok(2), 1));
    assert_unavailable(count(&db, "b"), "being moved");

    let migrated = migrate(&engine, &remote, &mut |_, _| {}).unwrap();
    assert_eq!((migrated.partitions, migrated.already_moved), (1, 1));
    assert_eq!((count(&db, "a"), count(&db, "b")), (Ok(2), Ok(1)));
    for name in ["a", "b"] {
        let [here, there] = [&embedded, &db].map(|db| submit(db, name, contents).wait().unwrap());
        assert!(here == there, "{name} differs");
    }
}

#[test]
#[ignore = "needs Valkey"]
fn a_copy_that_differs_is_not_served_until_it_is_made_again() {
    let (server, (engine, _)) = (valkey(), source());
    let remote = remote(&server.url(), PATIENT);
    let lose = &mut |_: &_, _| server.call::<()>(&["DEL", "tally:{test/a}:0:zz"]).unwrap();
    assert_eq!(migrate(&engine, &remote, lose), Err(Error::Differs { partition: partition("a") }));
    let db = Db::new(remote.clone());
    assert_unavailable(count(&db, "a"), "being moved");
    assert_eq!(migrate(&engine, &remote, &mut |_, _| {}).unwrap().partitions, 2);
    assert_eq!(submit(&db, "a", |read, _| read.zset_len(b"z")).wait(), Ok(5000));
}

#[test]
#[ignore = "needs Valkey"]
fn nothing_is_written_if_any_partition_is_taken() {
    let (server, (engine, _)) = (valkey(), source());
    let remote = remote(&server.url(), PATIENT);
    increment(&Db::new(remote.clone()), "b").unwrap();
    let before = keys(&server);
    let refused = migrate(&engine, &remote, &mut |_, _| {});
    assert_eq!(
        (refused, keys(&server)),
        (Err(Error::Occupied { partition: partition("b") }), before)
    );
}
