//! Running other programs.

use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::workspace;

/// Cargo with these arguments, in the checkout.
pub fn cargo(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.args(arguments).current_dir(workspace());
    // `cargo run` set these for this program. Build scripts watch them, and would run again.
    for (name, _) in std::env::vars_os() {
        let is_about = |prefix: &&str| name.as_encoded_bytes().starts_with(prefix.as_bytes());
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(is_about) {
            command.env_remove(name);
        }
    }
    command
}

/// Runs a command, which must succeed.
pub fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(status.success(), "{command:?} failed ({status})");
    Ok(())
}
