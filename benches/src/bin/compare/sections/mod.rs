//! One module for each part of `docs/benchmarks.md`.

mod bulk;
mod import;
mod jobs;
mod library;
mod memory;
mod plain;
mod remote;
mod routes;
mod scale;
mod snapshot;

use std::time::Instant;

use anyhow::Result;

use crate::{
    Bench,
    report::{Table, median},
};

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Section {
    /// The three jobs over RESP, pipelined
    Jobs,
    /// The same, one request at a time
    Unpipelined,
    /// The same over HTTP, singly and as NDJSON
    Http,
    /// Plain Redis commands
    Plain,
    /// Commands on whole large values
    Bulk,
    /// Memory for each element
    Memory,
    /// A snapshot under writes, and a restart
    Snapshot,
    /// With the data on Valkey
    Remote,
    /// A log's import, beside DuckDB and GoAccess
    Import,
    /// The libraries, in process
    Library,
    /// Calls on a large shop
    Shop,
    /// Pages of a large board
    Board,
    /// Reports on a large site
    Site,
    /// Every route, on little data and on much
    Routes,
}

impl Section {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn measure(self, bench: &Bench) -> Result<Vec<Table>> {
        match self {
            Self::Jobs => jobs::pipelined(bench),
            Self::Unpipelined => jobs::unpipelined(bench),
            Self::Http => jobs::over_http(bench),
            Self::Plain => plain::measure(bench),
            Self::Bulk => bulk::measure(bench),
            Self::Memory => memory::measure(bench),
            Self::Snapshot => snapshot::measure(bench),
            Self::Remote => remote::measure(bench),
            Self::Import => import::measure(bench),
            Self::Library => library::measure(bench),
            Self::Shop => scale::shop(),
            Self::Board => scale::board(),
            Self::Site => scale::site(),
            Self::Routes => routes::measure(bench),
        }
    }
}

/// How many seconds `work` takes.
fn seconds<T>(work: impl FnOnce() -> Result<T>) -> Result<f64> {
    let started = Instant::now();
    std::hint::black_box(work()?);
    Ok(started.elapsed().as_secs_f64())
}

/// The median of that over `count` calls, each of which gets its number.
fn typical_seconds<T>(count: u64, mut call: impl FnMut(u64) -> Result<T>) -> Result<f64> {
    (0..count).map(|number| seconds(|| call(number))).collect::<Result<Vec<_>>>().map(median)
}
