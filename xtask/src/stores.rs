//! `cargo xtask stores`: the tests that need Redis or Valkey.

use std::{ffi::OsString, process::Command};

use anyhow::{Context, Result};
use xtask::{Program, Setup, TEST_STORE_VARIABLE, cargo, run};

/// The conformance suite and the domain tests, which get their store from [`xtask::test_db`].
const ON_ANY_STORE: [&str; 5] = ["--test=*", "-pkvremote", "-pcoupon", "-pvoting", "-puvcount"];
const ON_OWN_SERVERS: [&[&str]; 2] = [
    &["--workspace", "--test=faults", "--", "--ignored"],
    &["--workspace", "--test=suite", "--", "--ignored", "stores::"],
];

/// Runs the tests that need servers, on a single Redis, a single Valkey and a cluster.
///
/// The programs are $REDIS_SERVER and $VALKEY_SERVER, or else found on PATH.
#[derive(clap::Args)]
pub struct Stores {
    /// Use only this store.
    #[arg(long, value_name = "STORE")]
    only: Option<Setup>,
    /// Instead of the tests, run COMMAND once for each store, with its URL in TALLY_STORE.
    #[arg(long, value_name = "COMMAND", num_args = 1.., allow_hyphen_values = true)]
    each: Vec<OsString>,
}

impl Stores {
    pub fn run(self) -> Result<()> {
        for program in [Program::Redis, Program::Valkey] {
            eprintln!("{}", program.version()?);
        }
        let setups = self.only.map_or(Setup::ALL.to_vec(), |only| vec![only]);
        if let Some((program, args)) = self.each.split_first() {
            return on_each(&setups, "TALLY_STORE", Command::new(program).args(args));
        }
        on_each(&setups, TEST_STORE_VARIABLE, cargo(&["test"]).args(ON_ANY_STORE))?;
        if self.only.is_none() {
            eprintln!("== Faults, on servers of their own");
            ON_OWN_SERVERS.iter().try_for_each(|args| run(cargo(&["test"]).args(*args)))?;
        }
        Ok(())
    }
}

fn on_each(setups: &[Setup], variable: &str, command: &mut Command) -> Result<()> {
    setups.iter().try_for_each(|setup| {
        let store = setup.start()?;
        eprintln!("== {setup:?} at {}", store.url());
        run(command.env(variable, store.url())).with_context(|| format!("on {setup:?}"))
    })
}
