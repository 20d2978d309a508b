//! A snapshot of 20 million elements under writes, and a restart from it.

use std::{path::Path, process::Command, thread, time::Duration};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tally_benches::data::{self, Ids, K, M};
use xtask::{Launch, Program, wait_until};

use super::seconds;
use crate::{
    Bench,
    contender::Contender,
    load::{Batches, command},
    report::{self, Table},
    words,
};

const SIZES: [(&str, &str, u64); 3] =
    [("HLEN", "hash", 8 * M), ("SCARD", "set", 8 * M), ("ZCARD", "zset", 4 * M)];

fn fill(server: &Contender) -> Result<()> {
    server.fill_key(["HSET", "hash"], 8 * M, |n| [Ids::Numeric.nth(n), "1".into()])?;
    server.fill_key(["SADD", "set"], 8 * M, |n| [Ids::Text.nth(n)])?;
    let scored = |n| [data::uniform(n, M).to_string(), format!("article:{n}")];
    server.fill_key(["ZADD", "zset"], 4 * M, scored)
}

fn check(server: &Contender) -> Result<()> {
    SIZES.into_iter().try_for_each(|(name, key, size)| {
        ensure!(server.call::<u64>(&[name, key])? == size, "{key} is not whole");
        Ok(())
    })
}

fn last_snapshot(server: &Contender) -> Result<Value> {
    let tally = server.as_tally().context("only Tally says")?;
    Ok(tally.call("GET /v1/server", Value::Null)?["last_snapshot"].take())
}

/// Has a snapshot taken, and gives the most memory that the server held meanwhile.
fn peak_of_snapshot(server: &Contender) -> Result<f64> {
    let (earlier, mut peak) = (last_snapshot(server)?, 0.0_f64);
    server.call::<()>(&["BGSAVE"])?;
    wait_until("the snapshot is written", || {
        thread::sleep(Duration::from_millis(100));
        peak = peak.max(server.resident_bytes().unwrap_or(f64::INFINITY));
        last_snapshot(server).is_ok_and(|last| last != earlier)
    })?;
    Ok(peak)
}

/// The command line's jobs on the folder `data`.
fn time_chores(bench: &Bench, data: &Path) -> Result<Table> {
    let (scratch, data) = (tempfile::tempdir()?, &*data.to_string_lossy());
    let mut table = Table::new(&["On the same data", "Time"]);
    for arguments in [
        &["check", "--data", data][..],
        &["backup", "--data", data, "file"],
        &["restore", "--data", "copy", "file"],
    ] {
        let mut command = Command::new(&bench.tally);
        let took = seconds(|| {
            let output = command.args(arguments).current_dir(&scratch).output()?;
            ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
            Ok(())
        })?;
        table.row([format!("`tally {}`", arguments[0]), report::time(took)]);
    }
    Ok(table)
}

pub fn measure(bench: &Bench) -> Result<Vec<Table>> {
    let dir = tempfile::tempdir()?;
    let start = || Contender::tally(bench, &["--data", &dir.path().to_string_lossy()]);
    let tally = start()?;
    fill(&tally)?;
    // Loading may have set one off, and this lets it end.
    peak_of_snapshot(&tally)?;
    thread::sleep(Duration::from_secs(5));

    let writes = Batches::new(0..20 * K, 1, |numbers, out| {
        let field = Ids::Numeric.nth(data::uniform(numbers.start, 8 * M));
        command(out, &words!["HINCRBY", "hash", field, 1]);
    });
    let write = || writes.send(&[tally.address()]).map(|outcome| outcome.wait(1.0));
    let longest_without =
        (0..10).try_fold(0.0, |longest, _| write().map(|wait| wait.max(longest)))?;
    let (before, mut longest) = (tally.resident_bytes()?, 0.0_f64);
    let (peak, took) = thread::scope(|scope| {
        let (tally, mut peak) = (&tally, 0.0);
        let snapshot = scope.spawn(move || {
            seconds(|| peak_of_snapshot(tally).map(|found| peak = found)).map(|took| (peak, took))
        });
        while !snapshot.is_finished() {
            longest = longest.max(write()?);
        }
        snapshot.join().expect("it does not panic")
    })?;
    let mut during = Table::new(&["Tally, during a snapshot", "Measured"]);
    during.row(["Time to write it", &report::time(took)]);
    during.row(["Memory before", &format!("{} MB", report::figure(before / 1e6))]);
    during.row(["Growth of memory", &format!("{:.1}%", 100.0 * (peak / before - 1.0))]);
    during.row(["Longest wait of a request", &report::time(longest)]);
    during.row(["The same with no snapshot", &report::time(longest_without)]);
    drop(tally);

    let mut restarted = None;
    let mut times = vec![seconds(|| start().map(|tally| restarted = Some(tally)))?];
    restarted.iter().try_for_each(check)?;
    drop(restarted);
    let chores = time_chores(bench, dir.path())?;
    for program in [Program::Redis, Program::Valkey] {
        let mut peer = Contender::Peer(Launch::new(program).start()?);
        fill(&peer)?;
        peer.call::<()>(&["SAVE"])?;
        if let Contender::Peer(server) = &mut peer {
            server.kill();
            times.push(seconds(|| server.restart())?);
        }
        check(&peer)?;
    }
    let mut restart = Table::new(&["", "Tally", "Redis", "Valkey", "Ratio"]);
    let ratio = report::ratio(times[1].min(times[2]) / times[0]);
    restart.row(
        words!["Restart"].into_iter().chain(times.into_iter().map(report::time)).chain([ratio]),
    );
    Ok(vec![during, restart, chores])
}
