//! What the log and snapshots hold must be what was in memory.

use std::{path::Path, sync::Arc, time::Duration};

use kvengine::{Clock, Durability, Engine, Time, disk::OsFolder, engine::Options};
use resp::Config;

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
