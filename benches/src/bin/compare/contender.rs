//! The servers that are compared, each on one core and equally durable.

use std::{fmt, ops::Range, process::Command};

use anyhow::Result;
use fastrand::Rng;
use redis::FromRedisValue;
use tempfile::TempDir;
use xtask::{Launch, Program, Server, Tally};

use crate::{
    Bench,
    load::{Batches, SERVER_CPU, command},
    words,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Memory,
    /// Each change is on disk before its reply.
    Synced,
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Memory { "in memory" } else { "synced" })
    }
}

pub enum Contender {
    Tally { server: Tally, _dir: Option<TempDir> },
    Peer(Server),
}

impl Contender {
    /// Tally, Redis and Valkey, in that order.
    pub fn all(bench: &Bench, mode: Mode) -> Result<[Self; 3]> {
        Self::all_with(bench, mode, &[])
    }

    /// The same, with these variables in Tally's environment.
    pub fn all_with(bench: &Bench, mode: Mode, variables: &[(&str, &str)]) -> Result<[Self; 3]> {
        let dir = tempfile::tempdir()?;
        let mut command = Command::new("taskset");
        command.envs(variables.iter().copied());
        command.args(["--cpu-list", &SERVER_CPU.to_string()]).arg(&bench.tally);
        command.args(["--durability", if mode == Mode::Memory { "none" } else { "always" }]);
        let server = Tally::spawn(command.arg("--data").arg(dir.path()))?;
        let tally = Self::Tally { server, _dir: Some(dir) };
        Ok([tally, Self::peer(Program::Redis, mode)?, Self::peer(Program::Valkey, mode)?])
    }

    pub fn peer(program: Program, mode: Mode) -> Result<Self> {
        let append_only = if mode == Mode::Memory { "no" } else { "yes" };
        let launch = Launch::new(program).pin_to(SERVER_CPU).args(["--appendonly", append_only]);
        // A rewrite of its log would share the peer's one core.
        let launch = launch.args(["--appendfsync", "always", "--auto-aof-rewrite-percentage", "0"]);
        launch.start().map(Self::Peer)
    }

    /// Tally with these arguments, on any core.
    pub fn tally(bench: &Bench, arguments: &[&str]) -> Result<Self> {
        Ok(Self::Tally { server: Tally::start(&bench.tally, arguments)?, _dir: None })
    }

    pub fn as_tally(&self) -> Option<&Tally> {
        if let Self::Tally { server, .. } = self { Some(server) } else { None }
    }

    /// Its RESP port.
    pub fn address(&self) -> String {
        match self {
            Self::Tally { server, .. } => server.resp.clone(),
            Self::Peer(server) => format!("127.0.0.1:{}", server.port()),
        }
    }

    pub fn connect(&self) -> Result<redis::Connection> {
        match self {
            Self::Tally { server, .. } => server.connect(),
            Self::Peer(server) => server.connect(),
        }
    }

    pub fn call<T: FromRedisValue>(&self, words: &[impl AsRef<str>]) -> Result<T> {
        let words: Vec<_> = words.iter().map(AsRef::as_ref).collect();
        Ok(redis::Cmd::new().arg(words).query(&mut self.connect()?)?)
    }

    pub fn resident_bytes(&self) -> Result<f64> {
        tally_benches::resident_bytes(match self {
            Self::Tally { server, .. } => server.pid(),
            Self::Peer(server) => server.pid(),
        })
    }

    /// Sends a command for each of the `numbers`, of which there are whole twenties.
    pub fn fill(&self, numbers: Range<u64>, words: impl Fn(u64) -> Vec<String>) -> Result<()> {
        let encode =
            |numbers: Range<u64>, out: &mut _| numbers.for_each(|n| command(out, &words(n)));
        Batches::new(numbers, 20, encode).send(&[self.address()]).map(drop)
    }

    /// Sets about half of the bits in so many `bytes` of `key`, as bit commands do.
    pub fn fill_bits(&self, key: &str, bytes: u64, seed: u64) -> Result<()> {
        let word =
            |n| words!["SET", "i64", format!("#{n}"), Rng::with_seed(seed << 32 | n).i64(..)];
        let fields = |n: u64| (n * 125..(n + 1) * 125).flat_map(word);
        self.fill(0..bytes / 1000, |n| {
            words!["BITFIELD", key].into_iter().chain(fields(n)).collect()
        })
    }

    /// Adds `count` elements to `key`, each of which is some words, a hundred to a command.
    pub fn fill_key<const WORDS: usize>(
        &self,
        [name, key]: [&str; 2],
        count: u64,
        element: impl Fn(u64) -> [String; WORDS],
    ) -> Result<()> {
        self.fill(0..count / 100, |hundred| {
            let elements = (hundred * 100..(hundred + 1) * 100).flat_map(&element);
            [name, key].map(String::from).into_iter().chain(elements).collect()
        })
    }
}

/// The words of a command, each from anything that displays.
#[macro_export]
macro_rules! words {
    ($($word:expr),* $(,)?) => { Vec::from([$($word.to_string()),*]) };
}
