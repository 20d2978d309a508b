//! `cargo xtask`: the project's chores, which run alike here and in CI. Each has a module.

mod stores;

use clap::Parser;

/// The project's chores.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    Stores(stores::Stores),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Stores(task) => task.run(),
    }
}
