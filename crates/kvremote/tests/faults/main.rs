//! What goes wrong with a store. Each test starts its own servers: run `cargo xtask stores`.

mod access;
mod cluster;
mod migration;
mod outage;
mod proxy;
mod sharing;

use std::{fmt::Debug, time::Duration};

use kvengine::{Db, Partition, Pending, Read, StoreError, Writes};
use kvremote::{Options, Remote};
use xtask::{Launch, Program, Server};

/// Long enough for any failover on a loaded machine.
const PATIENT: Duration = Duration::from_secs(60);
/// For calls that are meant to fail.
const HASTY: Duration = Duration::from_millis(300);

fn synced(program: Program) -> Launch {
    Launch::new(program).args(["--appendonly", "yes", "--appendfsync", "always"])
}

fn valkey() -> Server {
    synced(Program::Valkey).start().unwrap()
}

fn remote(url: &str, patience: Duration) -> Remote {
    Remote::connect(url, Options { patience, ..Options::default() }).unwrap()
}

/// A client of its own, as another process would have.
fn connect(url: &str, patience: Duration) -> Db {
    Db::new(remote(url, patience))
}

fn partition(name: &str) -> Partition {
    Partition::new("test", &name.parse().unwrap())
}

fn submit<T: Send + 'static>(
    db: &Db,
    name: &str,
    run: impl Fn(&dyn Read, &mut Writes) -> T + Send + 'static,
) -> Pending<T, StoreError> {
    db.transact(&partition(name), move |read, writes| Ok(run(read, writes)))
}

fn stored_count(read: &dyn Read) -> u64 {
    read.number(b"counts", b"n").unwrap_or(0)
}

fn count(db: &Db, name: &str) -> Result<u64, StoreError> {
    submit(db, name, |read, _| stored_count(read)).wait()
}

/// A write that would show if it were applied twice. Gives the new count.
fn increment(db: &Db, name: &str) -> Result<u64, StoreError> {
    let incremented = submit(db, name, |read, writes| {
        let count = stored_count(read) + 1;
        writes.put_number(b"counts", b"n", count);
        count
    });
    incremented.wait()
}

fn keys(server: &Server) -> Vec<Vec<u8>> {
    let mut keys: Vec<Vec<u8>> = server.call(&["KEYS", "*"]).unwrap();
    keys.sort();
    keys
}

#[track_caller]
fn assert_unavailable(result: Result<impl Debug, StoreError>, cause: &str) {
    let error = result.unwrap_err();
    assert!(matches!(error, StoreError::Unreachable { .. }), "{error}");
    assert!(error.to_string().contains(cause), "{error}");
}
