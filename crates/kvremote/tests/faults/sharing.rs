//! A store that has other users: more clients of ours, and other programs.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
};

use kvengine::{Db, Read, Writes};
use kvremote::{Options, Remote};
use xtask::wait_until;

use crate::{PATIENT, connect, count, increment, keys, submit, valkey};

#[test]
#[ignore = "needs Valkey"]
fn no_client_reads_or_acts_on_settings_that_another_has_replaced() {
    let server = valkey();
    let (setter, user) = (connect(&server.url(), PATIENT), connect(&server.url(), PATIENT));
    let setting = |read: &dyn Read| *read.document(b"d").unwrap().decoded(|it| Ok(it[0])).unwrap();
    let look = move |read: &dyn Read, _: &mut Writes| read.document(b"d").map(|_| setting(read));
    for value in 0..20 {
        submit(&setter, "a", move |_, writes| writes.put_document(b"d", &[value])).wait().unwrap();
        let seen = submit(&user, "a", move |read, writes| {
            if value % 2 == 0 {
                writes.set_add(b"acted", &[value]);
            }
            look(read, writes)
        });
        assert_eq!(seen.wait(), Ok(Some(value)));
        // Enough calls in peace for the client to trust its cache again.
        (0..10).for_each(|_| assert_eq!(submit(&user, "a", look).wait(), Ok(Some(value))));
    }
}

#[test]
#[ignore = "needs Valkey"]
fn clients_that_never_pause_lose_no_update_and_starve_no_long_operation() {
    const LINKS: u8 = 30;
    let (server, stop) = (valkey(), AtomicBool::new(false));
    let patient = connect(&server.url(), PATIENT);
    let chain = submit(&patient, "a", |_, writes| {
        (0..LINKS).for_each(|link| writes.hash_put(b"chain", &[link], &[link + 1]));
    });
    chain.wait().unwrap();
    let hammer = || {
        let db = connect(&server.url(), PATIENT);
        let going = std::iter::repeat(()).take_while(|()| !stop.load(Relaxed));
        going.map(|()| increment(&db, "a").unwrap()).collect::<Vec<_>>()
    };
    let (ends, counts) = thread::scope(|scope| {
        let hammers = [(); 4].map(|()| scope.spawn(hammer));
        let started = wait_until("they are at it", || count(&patient, "a").unwrap_or(0) > 500);
        // Each link costs a round trip, and any other client's commit would void them all.
        let follow = |read: &dyn Read, writes: &mut Writes| {
            let next = |link: &u8| Some(read.hash_get(b"chain", &[*link])?[0]);
            writes.set_add(b"followed", b"");
            std::iter::successors(Some(0), next).last()
        };
        let ends = [(); 5].map(|()| submit(&patient, "a", follow).wait());
        stop.store(true, Relaxed);
        started.unwrap();
        (ends, hammers.map(|hammer| hammer.join().unwrap()))
    });
    assert_eq!(ends, [const { Ok(Some(LINKS)) }; 5]);
    assert!(counts.iter().all(|own| !own.is_empty()));
    let mut counts = counts.concat();
    counts.sort_unstable();
    assert_eq!(counts, Vec::from_iter(1..=count(&patient, "a").unwrap()));
}

#[test]
#[ignore = "needs Valkey"]
fn a_client_keeps_its_place_behind_two_others_and_gives_it_up_when_no_call_comes() {
    const QUEUE: &str = "tally:{test/a}:queue";
    let server = valkey();
    let [db, other] = [(); 2].map(|()| connect(&server.url(), PATIENT));
    assert_eq!([increment(&db, "a"), increment(&other, "a")], [Ok(1), Ok(2)]);
    // It loses to the other's commit, and so asks for a turn. While it has that, two more queue up.
    let meddler = parking_lot::Mutex::new(server.connect().unwrap());
    let committed = submit(&db, "a", move |_, writes| {
        redis::cmd("RPUSHX").arg((QUEUE, "x", "y")).exec(&mut *meddler.lock()).unwrap();
        writes.set_add(b"set", b"member");
    });
    committed.wait().unwrap();
    let calls: String = server.call(&["INFO", "commandstats"]).unwrap();
    assert!(calls.contains("cmdstat_lmove"), "it did not keep its place");
    let queue = || server.call::<Vec<String>>(&["LRANGE", QUEUE, "0", "-1"]).unwrap();
    wait_until("only the others wait", || queue() == ["x", "y"]).unwrap();
}

#[test]
#[ignore = "needs Valkey"]
fn other_data_is_left_alone_and_a_cleared_partition_leaves_nothing_that_lasts() {
    let server = valkey();
    let foreign = ["counts", "tally", "tally:count", "tally:{test/a}", "test/a"];
    foreign.iter().for_each(|key| server.call::<()>(&["SET", key, "theirs"]).unwrap());
    let options = Options { prefix: "next-door".parse().unwrap(), ..Options::default() };
    let neighbour = Db::new(Remote::connect(&server.url(), options).unwrap());
    assert_eq!(increment(&neighbour, "a"), Ok(1));

    let (db, before) = (connect(&server.url(), PATIENT), keys(&server));
    assert_eq!((db.partitions("test"), increment(&db, "a")), (Ok(vec![]), Ok(1)));
    let fill = |_: &dyn Read, writes: &mut Writes| {
        (0..2000u16).for_each(|key| writes.set_add(&key.to_le_bytes(), b""));
    };
    submit(&db, "a", fill).wait().unwrap();
    let ours = || keys(&server).into_iter().filter(|key| !before.contains(key));
    assert!(ours().count() > 2000);
    assert!(ours().all(|key| key.starts_with(b"tally:{test/a}:") || key == b"tally:{partitions}"));

    submit(&db, "a", |_, writes| writes.clear_partition()).wait().unwrap();
    drop(db);
    for key in ours().map(|key| String::from_utf8(key).unwrap()) {
        assert_ne!(server.call::<i64>(&["PTTL", &key]).unwrap(), -1, "{key} never expires");
    }
    assert_eq!(count(&neighbour, "a"), Ok(1));
    foreign
        .iter()
        .for_each(|key| assert_eq!(server.call::<String>(&["GET", key]).unwrap(), "theirs"));
}

#[test]
#[ignore = "needs Valkey"]
fn a_bitmap_takes_room_by_its_ones_and_not_by_their_offsets() {
    let server = valkey();
    let db = connect(&server.url(), PATIENT);
    let filled = submit(&db, "a", |_, writes| {
        writes.bit_set(b"one", 4_000_000_000);
        (0..1000).for_each(|number| writes.bit_set(b"sparse", number * 4_000_000));
        (0..400_000).for_each(|offset| writes.bit_set(b"dense", offset * 2));
    });
    filled.wait().unwrap();
    for (key, bytes_max) in [("one", 256), ("sparse", 100_000), ("dense", 200_000)] {
        let key = format!("tally:{{test/a}}:0:b{key}");
        let bytes: u64 = server.call(&["MEMORY", "USAGE", &key, "SAMPLES", "0"]).unwrap();
        assert!(bytes < bytes_max, "{key} takes {bytes} bytes");
    }
}
