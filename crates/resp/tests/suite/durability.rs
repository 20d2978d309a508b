//! What the log and snapshots hold must be what was in memory.

use std::{collections::BTreeMap, ffi::OsString, fs, path::Path, sync::Arc, time::Duration};

use kvengine::{Clock, Durability, Engine, Time, disk::OsFolder, engine::Options};
use resp::{Config, Direct};

use crate::{Running, generate::Generator};

fn open(dir: &Path, clock: &Clock) -> Engine {
    let options = Options {
        background: false,
        clock: clock.clone(),
        durability: Durability::EverySecond,
        ..Options::default()
    };
    Engine::open_with(Arc::new(OsFolder::create(dir).unwrap()), options).unwrap()
}

fn contents(engine: &Engine) -> Vec<String> {
    Running::with(Config::new(engine.clone())).client().dump(|_| "GET")
}

/// The files as a crash would leave them now.
fn files(dir: &Path) -> BTreeMap<OsString, Vec<u8>> {
    let entries = fs::read_dir(dir).unwrap().map(Result::unwrap);
    entries.map(|entry| (entry.file_name(), fs::read(entry.path()).unwrap())).collect()
}

#[test]
fn a_crash_while_the_log_is_written_leaves_all_of_an_exec_or_none() {
    let dir = tempfile::tempdir().unwrap();
    let mut client = Direct::new(Config::new(Engine::open(&dir).unwrap()));
    client.send(b"MSET from 100 old v\n");
    let before = files(dir.path());
    // More commands than run in one batch.
    let moves = "DECR from\nINCR to\n".repeat(100);
    client
        .send(format!("MULTI\n{moves}RENAME old new\nSELECT 1\nSADD done yes\nEXEC\n").as_bytes());
    let after = files(dir.path());
    let (name, log) = after.iter().find(|(name, bytes)| before[*name] != **bytes).unwrap();
    let is_new = |at: &usize| before[name].get(*at) != Some(&log[*at]);
    let (start, end) =
        ((0..log.len()).find(is_new).unwrap(), (0..log.len()).rfind(is_new).unwrap() + 1);
    let outcome = |cut: usize| {
        let crashed = tempfile::tempdir().unwrap();
        after.iter().for_each(|(name, bytes)| fs::write(crashed.path().join(name), bytes).unwrap());
        let torn = [&log[..cut], before[name].get(cut..).unwrap_or_default()].concat();
        fs::write(crashed.path().join(name), torn).unwrap();
        contents(&Engine::open(&crashed).unwrap()).join(", ").replace(" until :-1", "")
    };
    for cut in (start..end).step_by((end - start) / 12).chain([end - 1]) {
        assert_eq!(outcome(cut), "0 from 100, 0 old v", "cut at {cut} of {start}..{end}");
    }
    assert_eq!(outcome(end), "0 from 0, 0 new v, 0 to 100, 1 done [yes]");
}

#[test]
fn a_reopened_folder_equals_memory_whenever_the_snapshot_was_taken() {
    for seed in 0..24 {
        let (dir, clock) =
            (tempfile::tempdir().unwrap(), Clock::stopped_at(Time::from_seconds(1 << 30).unwrap()));
        let (engine, mut generator) = (open(dir.path(), &clock), Generator::new(seed));
        let running = Running::with(Config::new(engine.clone()));
        let (mut client, mut snapshot) = (running.client(), None);
        for step in 0..600 {
            let mut command = generator.command();
            // A value that takes a snapshot several steps, so that it changes while being written.
            if step % 50 == 0 {
                let key = format!("k{}", generator.rng.u8(..8));
                client.call(&["DEL", &key]);
                command = vec![generator.rng.choice(["SADD", "HSET"]).unwrap().into(), key];
                command.extend((0..600).map(|member| format!("{member:0500}")));
            }
            client.call(&command);
            match (generator.rng.u8(..100), &mut snapshot) {
                (0, _) => clock.advance(Duration::from_secs(60_000_000)),
                (1, _) => engine.maintain(),
                (2, None) if seed % 4 != 0 => snapshot = Some(engine.begin_snapshot().unwrap()),
                (..20, under_way) => {
                    if let Some(walked) = under_way.take_if(|snapshot| !snapshot.step().unwrap()) {
                        walked.finish().unwrap();
                    }
                }
                _ => {}
            }
        }
        snapshot.into_iter().for_each(|snapshot| snapshot.finish().unwrap());
        let before = contents(&engine);
        drop((running, engine));
        assert!(contents(&open(dir.path(), &clock)) == before, "seed {seed}");
    }
}
