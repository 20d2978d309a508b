//! What is stored survives crashes, later versions and bad bytes.

mod format;
mod fuzz;
mod sample;
mod simulation;

use serde::de::DeserializeOwned;
use serde_json::Value;

fn from_json<T: DeserializeOwned>(request: Value) -> T {
    serde_json::from_value(request).unwrap()
}

/// How long a randomised test runs: briefly, unless `cargo xtask` says otherwise.
fn rounds(variable: &str, briefly: u64) -> u64 {
    std::env::var(variable).map_or(briefly, |given| given.parse().unwrap())
}
