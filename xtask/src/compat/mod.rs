//! `cargo xtask compat`: Tally beside a real Redis, and under Redis's own clients.

mod redis_crate;
mod redis_tools;
mod scripts;

use std::process::Command;

use anyhow::{Context, Result};
use serde_json::json;
use xtask::{Program, Tally, build_debug_tally, campaign, cargo, run};

/// Checks that one client, with its default settings, works with a server that has no keys yet.
type Check = fn(&Tally) -> Result<()>;

const CLIENTS: [(&str, Check); 5] = [
    ("redis-cli", redis_tools::cli),
    ("redis-benchmark", redis_tools::benchmark),
    ("redis-py", scripts::redis_py),
    ("node-redis", scripts::node_redis),
    ("redis-rs", redis_crate::check),
];

/// Compares Tally's replies with a real Redis's, and drives it with Redis's clients.
///
/// Redis is $REDIS_SERVER, or else found on PATH, like redis-cli, redis-benchmark, python3, node
/// and npm. The client libraries are installed under target/.
#[derive(clap::Args)]
pub struct Compat {
    /// Check only this client.
    #[arg(long, value_name = "CLIENT", value_parser = CLIENTS.map(|(name, _)| name))]
    only: Option<String>,
}

impl Compat {
    pub fn run(self) -> Result<()> {
        if self.only.is_none() {
            eprintln!("== {}", Program::Redis.version()?);
            // The others that are ignored belong to `cargo xtask stores`.
            let needing_redis = ["--", "--ignored", "--skip=stores::"];
            run(cargo(&["test", "--workspace", "--test=suite"]).args(needing_redis))?;
        }
        let binary = build_debug_tally()?;
        let is_wanted = |name| self.only.as_deref().is_none_or(|only| only == name);
        for (name, check) in CLIENTS.into_iter().filter(|(name, _)| is_wanted(*name)) {
            let data = tempfile::tempdir()?;
            let tally = Tally::spawn(Command::new(&binary).arg("--data").arg(data.path()))?;
            tally.call("PUT /v1/campaigns/sale", campaign(1))?;
            tally.call("PUT /v1/boards/news", json!({}))?;
            tally.call("PUT /v1/sites/blog", json!({}))?;
            check(&tally).with_context(|| format!("{name} does not work"))?;
            eprintln!("== {name} works");
        }
        Ok(())
    }
}

fn url(tally: &Tally) -> String {
    format!("redis://{}", tally.resp)
}
