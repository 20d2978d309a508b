//! Times contenders in turn on the same work, and sets out the result.

use std::ops::Range;

use anyhow::Result;

use crate::{
    Bench,
    load::Outcome,
    report::{self, Table, geometric_mean, median},
};

/// The medians of one contender.
#[derive(Clone, Copy)]
pub struct Score {
    pub rate: f64,
    /// The 99th percentile of the wait, in seconds.
    pub tail: f64,
}

/// Has each of `N` contenders `run` the next `count` requests, again and again.
pub fn race<const N: usize>(
    bench: &Bench,
    count: u64,
    mut run: impl FnMut(usize, Range<u64>) -> Result<Outcome>,
) -> Result<[Score; N]> {
    let mut outcomes = [const { Vec::new() }; N];
    for repeat in 0..bench.repeats {
        for (contender, outcomes) in outcomes.iter_mut().enumerate() {
            outcomes.push(run(contender, repeat * count..(repeat + 1) * count)?);
        }
    }
    Ok(outcomes.map(|outcomes| Score {
        rate: median(outcomes.iter().map(|outcome| outcome.rate)),
        tail: median(outcomes.iter().map(|outcome| outcome.wait(0.99))),
    }))
}

/// A table of Tally's rates beside Redis's and Valkey's.
pub struct Standings {
    table: Table,
    shows_tails: bool,
    pub ratios: Vec<(String, f64)>,
}

impl Standings {
    pub fn new(title: &str, shows_tails: bool) -> Self {
        let header = [title, "Tally", "Redis", "Valkey", "Ratio", "p99, Tally", "p99, best peer"];
        let table = Table::new(&header[..if shows_tails { 7 } else { 5 }]);
        Self { table, shows_tails, ratios: Vec::new() }
    }

    pub fn add(&mut self, name: String, [tally, redis, valkey]: [Score; 3]) {
        let ratio = tally.rate / redis.rate.max(valkey.rate);
        let mut cells = vec![name.clone()];
        cells.extend([tally, redis, valkey].map(|score| report::rate(score.rate)));
        cells.push(report::ratio(ratio));
        if self.shows_tails {
            cells.extend([tally.tail, redis.tail.min(valkey.tail)].map(report::time));
        }
        self.table.row(cells);
        self.ratios.push((name, ratio));
    }

    pub fn finish(mut self) -> Table {
        let ratios: Vec<_> = self.ratios.iter().map(|(_, ratio)| *ratio).collect();
        let mean = format!("**{}**", report::ratio(geometric_mean(&ratios)));
        let cells = ["Geometric mean", "", "", "", &mean, "", ""];
        if ratios.len() > 1 {
            self.table.row(&cells[..if self.shows_tails { 7 } else { 5 }]);
        }
        self.table
    }
}
