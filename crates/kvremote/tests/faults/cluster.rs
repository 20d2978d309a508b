//! A cluster that moves slots and loses a primary, under clients that keep writing.

use std::{
    collections::BTreeSet,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::Duration,
};

use parking_lot::Mutex;
use xtask::{Cluster, Launch, Program, Server, wait_until};

use crate::{PATIENT, connect, count, increment, submit};

const HEAD: &str = "tally:{test/a}:head";

/// Runs `trouble` while two clients increment. Each call must count once, unless it is
/// refused because a promoted replica has none of its own yet.
fn survive(program: Program, trouble: impl FnOnce(&mut Cluster, &dyn Fn())) {
    let mut cluster = Launch::new(program).start_cluster(1).unwrap();
    let (url, stop, results) = (cluster.url(), AtomicBool::new(false), Mutex::new(Vec::new()));
    let clients = [(); 2].map(|()| connect(&url, PATIENT));
    let filled = submit(&clients[0], "a", |_, writes| {
        (0..50).for_each(|key| writes.set_add(&[key], b"member"));
    });
    filled.wait().unwrap();
    let await_progress = || {
        let goal = results.lock().len() + 200;
        wait_until("writes go on", || results.lock().len() > goal).unwrap();
    };
    thread::scope(|scope| {
        for db in clients.iter().chain(&clients) {
            scope.spawn(|| {
                while !stop.load(Relaxed) {
                    match increment(db, "a") {
                        Err(error) if error.to_string().contains("neither a replica") => {
                            thread::sleep(Duration::from_millis(10));
                        }
                        result => results.lock().push(result),
                    }
                }
            });
        }
        let _stop = StopOnDrop(&stop);
        await_progress();
        trouble(&mut cluster, &await_progress);
        await_progress();
    });
    let mut counts: Vec<_> = results.into_inner().into_iter().map(Result::unwrap).collect();
    counts.sort_unstable();
    let newcomer = connect(&url, PATIENT);
    assert_eq!(counts, Vec::from_iter(1..=count(&newcomer, "a").unwrap()));
    let members = submit(&newcomer, "a", |read, _| (0..50).map(|key| read.set_len(&[key])).sum());
    assert_eq!(members.wait(), Ok(50u64));
}

/// So that a failed test ends.
struct StopOnDrop<'a>(&'a AtomicBool);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

/// As `redis-cli --cluster reshard` does it, but key by key and slowly.
fn move_slot(from: &Server, to: &Server) {
    let slot = &from.call::<u16>(&["CLUSTER", "KEYSLOT", HEAD]).unwrap().to_string();
    let [from_id, to_id] = [from, to].map(|it| it.call::<String>(&["CLUSTER", "MYID"]).unwrap());
    to.call::<()>(&["CLUSTER", "SETSLOT", slot, "IMPORTING", &from_id]).unwrap();
    from.call::<()>(&["CLUSTER", "SETSLOT", slot, "MIGRATING", &to_id]).unwrap();
    let next =
        || from.call::<Vec<Vec<u8>>>(&["CLUSTER", "GETKEYSINSLOT", slot, "1"]).unwrap().pop();
    while let Some(key) = next() {
        let mut migrate = redis::cmd("MIGRATE");
        migrate.arg("127.0.0.1").arg(to.port()).arg(key).arg(0).arg(10_000);
        migrate.exec(&mut from.connect().unwrap()).unwrap();
        thread::sleep(Duration::from_millis(5));
    }
    for node in [to, from] {
        node.call::<()>(&["CLUSTER", "SETSLOT", slot, "NODE", &to_id]).unwrap();
    }
}

#[test]
#[ignore = "needs Redis and Valkey"]
fn a_partition_is_resharded_there_and_back_with_every_write_applied_once() {
    for program in [Program::Redis, Program::Valkey] {
        survive(program, |cluster, await_progress| {
            let home = cluster.owner_of(HEAD).unwrap();
            let (home, away) = (&cluster.nodes[home], &cluster.nodes[(home + 1) % 3]);
            move_slot(home, away);
            await_progress();
            move_slot(away, home);
        });
    }
}

#[test]
#[ignore = "needs Redis and Valkey"]
fn a_killed_primary_takes_no_answered_write_with_it_and_none_applies_twice() {
    for program in [Program::Redis, Program::Valkey] {
        survive(program, |cluster, _| {
            let primary = cluster.owner_of(HEAD).unwrap();
            cluster.replace_primary(primary).unwrap();
        });
    }
}

#[test]
#[ignore = "needs Valkey"]
fn a_planned_failover_goes_unnoticed() {
    survive(Program::Valkey, |cluster, _| {
        let replica = &cluster.nodes[cluster.owner_of(HEAD).unwrap() + 3];
        replica.call::<()>(&["CLUSTER", "FAILOVER"]).unwrap();
        wait_until("it has taken over", || replica.reports("replication", "role:master")).unwrap();
    });
}

#[test]
#[ignore = "needs Valkey"]
fn partitions_spread_over_the_primaries() {
    let cluster = Launch::new(Program::Valkey).start_cluster(1).unwrap();
    let (db, mut owners) = (connect(&cluster.url(), PATIENT), BTreeSet::new());
    for name in (0..30).map(|number| number.to_string()) {
        assert_eq!(increment(&db, &name), Ok(1));
        let head = format!("tally:{{test/{name}}}:head");
        let owner = cluster.owner_of(&head).unwrap();
        assert!(cluster.nodes[owner].call::<bool>(&["EXISTS", &head]).unwrap());
        owners.insert(owner);
    }
    assert_eq!((owners.len(), db.partitions("test").unwrap().len()), (3, 30));
}
