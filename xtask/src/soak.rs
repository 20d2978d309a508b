//! The long runs of tests that `cargo test` runs briefly.

use std::process::Command;

use anyhow::Result;
use xtask::{build_tally, cargo, kill_under_load, run};

#[derive(clap::Subcommand)]
pub enum Soak {
    /// Simulates crashes and disk faults, and compares what is left with a model
    Simulate {
        #[arg(long, default_value_t = 10_000)]
        seeds: u64,
    },
    /// Kills a loaded server again and again, and checks what each restart finds
    Kills {
        #[arg(long, default_value_t = 200)]
        rounds: usize,
    },
    /// Feeds damaged input to the parsers of RESP, log lines, stored records and HyperLogLogs
    Fuzz {
        #[arg(long, default_value_t = 100_000)]
        rounds: u64,
    },
    /// Writes the stored folder of a new format version, which later versions must open
    Fixture,
}

fn storage_tests(filter: &str) -> Command {
    cargo(&["test", "--workspace", "--test=storage", filter])
}

impl Soak {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Simulate { seeds } => {
                run(storage_tests("simulation::").env("TALLY_SEEDS", seeds.to_string()))
            }
            Self::Kills { rounds } => {
                let steps = kill_under_load(&build_tally()?, rounds)?;
                println!("{rounds} kills lost none of {steps} acknowledged steps.");
                Ok(())
            }
            Self::Fuzz { rounds } => {
                run(storage_tests("fuzz::").env("TALLY_FUZZ_ROUNDS", rounds.to_string()))
            }
            Self::Fixture => run(storage_tests("format::write").args(["--", "--ignored"])),
        }
    }
}
