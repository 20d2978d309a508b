//! One server that loses things, goes away, fills up or cannot make a write durable.

use std::time::{Duration, Instant};

use kvengine::{Db, StoreError};
use kvremote::{Options, Remote};
use xtask::{Launch, Program, wait_until};

use crate::{
    HASTY, PATIENT, assert_unavailable, connect, count, increment,
    proxy::{Fault, Proxy},
    submit, valkey,
};

#[test]
#[ignore = "needs Valkey"]
fn a_lost_script_cache_goes_unnoticed() {
    let server = valkey();
    let db = connect(&server.url(), PATIENT);
    for expected in 1..=3 {
        assert_eq!(increment(&db, "a"), Ok(expected));
        server.call::<()>(&["SCRIPT", "FLUSH"]).unwrap();
    }
    assert_eq!(count(&db, "a"), Ok(3));
}

#[test]
#[ignore = "needs Valkey"]
fn a_commit_whose_reply_is_lost_or_that_comes_late_applies_once() {
    let server = valkey();
    let proxy = Proxy::to(&server);
    let (db, other) = (connect(&proxy.url, PATIENT), connect(&server.url(), PATIENT));
    let mut expected = 1..;
    assert_eq!(increment(&db, "a").ok(), expected.next());
    for fault in [Fault::LoseReply, Fault::HoldCommit] {
        proxy.set(Some(fault));
        assert_eq!(increment(&db, "a").ok(), expected.next());
        assert_eq!(proxy.set(None), None, "the fault happened");
        assert_eq!(increment(&other, "a").ok(), expected.next());
        proxy.deliver_late();
        assert_eq!(increment(&db, "a").ok(), expected.next());
    }
}

#[test]
#[ignore = "needs Valkey"]
fn while_the_server_is_dead_calls_fail_and_then_service_resumes_with_nothing_lost() {
    let mut server = valkey();
    let db = connect(&server.url(), HASTY);
    assert_eq!(increment(&db, "a"), Ok(1));
    server.kill();
    assert_unavailable(increment(&db, "a"), "not serving");
    assert_unavailable(count(&db, "a"), "not serving");
    assert_unavailable(db.partitions("test"), "not serving");
    server.restart().unwrap();
    wait_until("service resumes", || count(&db, "a").is_ok()).unwrap();
    assert_eq!(increment(&db, "a"), Ok(2));
}

#[test]
#[ignore = "needs Valkey"]
fn a_silent_server_fails_any_number_of_callers_in_a_bounded_time() {
    let server = valkey();
    let proxy = Proxy::to(&server);
    let db = connect(&proxy.url, HASTY);
    assert_eq!(increment(&db, "0"), Ok(1));
    proxy.set(Some(Fault::Silence));
    let started = Instant::now();
    // More partitions than threads, and for one of them many batches.
    let names = (0..1000).chain(std::iter::repeat_n(0, 50_000)).map(|number| number.to_string());
    let calls: Vec<_> =
        names.map(|name| submit(&db, &name, |read, _| read.hash_len(b"h"))).collect();
    calls.into_iter().for_each(|call| assert_unavailable(call.wait(), "not serving"));
    // One timeout after another would take minutes.
    assert!(started.elapsed() < Duration::from_secs(40), "{:?}", started.elapsed());
    proxy.set(None);
    wait_until("service resumes", || count(&db, "0") == Ok(1)).unwrap();
}

#[test]
#[ignore = "needs Valkey"]
fn a_write_needs_a_replica_or_a_synced_file_unless_durability_is_waived() {
    let primary = Launch::new(Program::Valkey).args(["--repl-diskless-sync-delay", "0"]);
    let primary = primary.start().unwrap();
    let db = connect(&primary.url(), HASTY);
    assert_unavailable(increment(&db, "a"), "neither a replica nor an append-only file");
    assert_eq!(count(&db, "a"), Ok(0));

    let waived = Options { durable: false, ..Options::default() };
    assert_eq!(increment(&Db::new(Remote::connect(&primary.url(), waived).unwrap()), "a"), Ok(1));
    assert_unavailable(count(&db, "a"), "neither a replica nor an append-only file");

    let follows = ["--replicaof", "127.0.0.1", &primary.port().to_string()];
    let mut replica = Launch::new(Program::Valkey).args(follows).start().unwrap();
    wait_until("the replica vouches", || count(&db, "a") == Ok(1)).unwrap();
    assert_eq!(increment(&connect(&primary.url(), PATIENT), "a"), Ok(2));

    // A replica that is connected and takes nothing in: neither a write nor a read of it is answered.
    replica.signal("STOP").unwrap();
    assert_unavailable(increment(&db, "a"), "confirm");
    assert_unavailable(count(&db, "a"), "confirm");
    replica.kill();
    assert_unavailable(count(&db, "a"), "");
}

#[test]
#[ignore = "needs Valkey"]
fn an_append_only_file_that_is_never_synced_does_not_count() {
    let unsynced = ["--appendonly", "yes", "--appendfsync", "no"];
    let server = Launch::new(Program::Valkey).args(unsynced).start().unwrap();
    assert_unavailable(increment(&connect(&server.url(), HASTY), "a"), "confirm");
}

#[test]
#[ignore = "needs Valkey"]
fn a_full_server_refuses_writes_whole_and_still_reads_and_deletes() {
    let server = valkey();
    let db = connect(&server.url(), PATIENT);
    assert_eq!((increment(&db, "a"), increment(&db, "b")), (Ok(1), Ok(1)));
    server.call::<()>(&["CONFIG", "SET", "maxmemory", "1"]).unwrap();
    assert_eq!(increment(&db, "a"), Err(StoreError::MemoryFull));
    assert_eq!(increment(&db, "new"), Err(StoreError::MemoryFull));
    assert_eq!(count(&db, "a"), Ok(1));
    submit(&db, "b", |_, writes| writes.clear_partition()).wait().unwrap();
    server.call::<()>(&["CONFIG", "SET", "maxmemory", "0"]).unwrap();
    assert_eq!((increment(&db, "a"), increment(&db, "b")), (Ok(2), Ok(1)));
}

#[test]
#[ignore = "needs Valkey"]
fn a_commit_that_would_fail_halfway_writes_nothing() {
    let server = valkey();
    let db = connect(&server.url(), PATIENT);
    assert_eq!(increment(&db, "a"), Ok(1));
    let write_many = || {
        let written = submit(&db, "a", |_, writes| {
            (0..100).for_each(|key| writes.hash_put(&[key], b"field", b"value"));
            writes.set_add(b"set", b"member");
        });
        written.wait()
    };
    server.call::<()>(&["SET", "tally:{test/a}:0:sset", "of another type"]).unwrap();
    let before = crate::keys(&server);
    assert_unavailable(write_many(), "WRONGTYPE");
    assert_eq!(crate::keys(&server), before);

    server.call::<()>(&["DEL", "tally:{test/a}:0:sset"]).unwrap();
    server.call::<()>(&["ACL", "SETUSER", "default", "-sadd"]).unwrap();
    assert_unavailable(write_many(), "may not run SADD");
    assert_eq!(crate::keys(&server).len(), before.len() - 1);
}
