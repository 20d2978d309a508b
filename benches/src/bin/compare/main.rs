//! `cargo xtask bench`: measures Tally beside Redis and Valkey, and writes `docs/benchmarks.md`.
//!
//! It needs Linux, two cores and a quiet machine.

mod chart;
mod contender;
mod job;
mod load;
mod race;
mod report;
mod sections;

use std::{path::PathBuf, process::Command};

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};
use sections::Section;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
#[command(bin_name = "cargo xtask bench")]
pub struct Bench {
    /// Which tables to measure [default: all]
    sections: Vec<Section>,
    /// Measure only the rows whose names hold this text, and write no file
    #[arg(long, value_name = "TEXT")]
    only: Option<String>,
    /// How often each contender is measured, in turn. The median counts
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u64).range(1..=15))]
    repeats: u64,
    /// The release build of the server
    #[arg(long, hide = true)]
    tally: PathBuf,
}

impl Bench {
    pub fn wants(&self, row: &str) -> bool {
        self.only.as_ref().is_none_or(|text| row.contains(text))
    }

    /// Runs a section in a process of its own, which cannot reuse memory that another freed.
    fn spawn(&self, section: Section) -> Result<()> {
        let mut command = Command::new(std::env::current_exe()?);
        command.args([&section.name(), "--repeats", &self.repeats.to_string()]);
        command.args(self.only.iter().flat_map(|text| ["--only", text]));
        ensure!(command.arg("--tally").arg(&self.tally).status()?.success(), "{section:?} failed");
        Ok(())
    }
}

fn main() -> Result<()> {
    let bench = Bench::parse();
    match bench.sections[..] {
        [] => Section::value_variants().iter().try_for_each(|section| bench.spawn(*section)),
        [section] => {
            let tables = section.measure(&bench)?;
            if bench.only.is_none() {
                report::publish(&section.name(), &tables)?;
            }
            Ok(())
        }
        _ => bench.sections.iter().try_for_each(|section| bench.spawn(*section)),
    }
}
