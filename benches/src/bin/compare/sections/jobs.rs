//! The three jobs, beside the scripts that people write for them.

use anyhow::Result;
use tally_benches::data::{Ids, K};

use crate::{
    Bench, chart,
    contender::{Contender, Mode},
    job::{Job, Via, Work},
    race::{Standings, race},
    report::Table,
};

/// How requests are sent, and how many for each measurement.
#[derive(Clone, Copy)]
struct Shape {
    via: Via,
    depth: u64,
    /// The peers' depth.
    script_depth: u64,
    count: u64,
}

const PIPELINED: Shape = Shape { via: Via::Resp, depth: 32, script_depth: 32, count: 128 * K };
const SINGLY: Shape = Shape { via: Via::Resp, depth: 1, script_depth: 1, count: 24 * K };

fn standings(
    bench: &Bench,
    title: &str,
    shape: Shape,
    rows: impl IntoIterator<Item = (Work, Mode)>,
) -> Result<Standings> {
    let mut standings = Standings::new(title, shape.depth == 1);
    for (work, mode) in rows {
        let name = format!("{}, {mode}", work.job.name());
        if !bench.wants(&format!("{title}: {name}")) {
            continue;
        }
        let count = if work.job == Job::Page { shape.count / 10 } else { shape.count };
        let servers = Contender::all(bench, mode)?;
        servers.iter().try_for_each(|server| work.prepare(server))?;
        let scores = race(bench, count, |index, numbers| {
            let depth = if index == 0 { shape.depth } else { shape.script_depth };
            work.send(&servers[index], shape.via, numbers, depth)
        })?;
        servers.iter().try_for_each(|server| work.check(server, count * bench.repeats))?;
        standings.add(name, scores);
    }
    Ok(standings)
}

fn synced(jobs: &[Job], ids: Ids) -> impl Iterator<Item = (Work, Mode)> {
    jobs.iter().map(move |job| (job.with(ids), Mode::Synced))
}

pub fn pipelined(bench: &Bench) -> Result<Vec<Table>> {
    let both = |job: Job| [Mode::Memory, Mode::Synced].map(|mode| (job.with(Ids::Numeric), mode));
    let numeric = standings(bench, "Numeric ids", PIPELINED, Job::ALL.into_iter().flat_map(both))?;
    if bench.only.is_none() {
        chart::publish("Tally's rate over that of Redis or Valkey, pipelined", &numeric.ratios)?;
    }
    let numeric = numeric.finish();
    Ok(vec![numeric, standings(bench, "UUIDs", PIPELINED, synced(&Job::MAIN, Ids::Uuid))?.finish()])
}

pub fn unpipelined(bench: &Bench) -> Result<Vec<Table>> {
    Ok(vec![standings(bench, "Unpipelined", SINGLY, synced(&Job::ALL, Ids::Numeric))?.finish()])
}

pub fn over_http(bench: &Bench) -> Result<Vec<Table>> {
    let shapes = [
        ("One to a request", Shape { via: Via::Http, ..SINGLY }),
        ("NDJSON, 500 to a request", Shape { via: Via::Ndjson, depth: 500, ..PIPELINED }),
    ];
    let table = |(title, shape)| {
        standings(bench, title, shape, synced(&Job::MAIN, Ids::Numeric)).map(Standings::finish)
    };
    shapes.into_iter().map(table).collect()
}
