//! `cargo xtask bench`: builds the server and the benchmark in `benches`, and runs that.

use std::{ffi::OsString, fs};

use anyhow::Result;
use xtask::{build_tally, cargo, run, workspace};

/// Measures Tally beside Redis and Valkey, and writes docs/benchmarks.md.
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Bench {
    #[arg(allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

impl Bench {
    pub fn run(self) -> Result<()> {
        // The usual folder may be in memory, where a sync costs nothing.
        let scratch = workspace().join("target/tmp");
        fs::create_dir_all(&scratch)?;
        let mut command =
            cargo(&["run", "--release", "--package", "tally-benches", "--", "--tally"]);
        run(command.arg(build_tally()?).args(self.arguments).env("TMPDIR", scratch))
    }
}
