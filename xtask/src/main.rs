//! `cargo xtask`: the project's chores, which run alike here and in CI. Each has a module.

mod bench;
mod browser;
mod compat;
mod package;
mod python;
mod schema;
mod soak;
mod stores;

use clap::Parser;

/// The project's chores.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    Bench(bench::Bench),
    Compat(compat::Compat),
    Browser(browser::Browser),
    Package(package::Package),
    Schema(schema::Schema),
    Stores(stores::Stores),
    #[command(flatten)]
    Soak(soak::Soak),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Bench(task) => task.run(),
        Task::Compat(task) => task.run(),
        Task::Browser(task) => task.run(),
        Task::Package(task) => task.run(),
        Task::Schema(task) => task.run(),
        Task::Soak(task) => task.run(),
        Task::Stores(task) => task.run(),
    }
}
