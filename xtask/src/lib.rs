//! Throwaway Redis and Valkey servers for tests and benchmarks.
//!
//! Each listens on a free loopback port, keeps its files in a temporary folder, and is killed when
//! dropped. A program that cannot be found is an error, never a reason to skip.
//!
//! ```no_run
//! use xtask::{Launch, Program};
//!
//! let valkey = Launch::new(Program::Valkey).args(["--appendonly", "yes"]).pin_to(0).start()?;
//! let pong: String = valkey.call(&["PING"])?;
//! # anyhow::Ok(())
//! ```

mod cluster;
mod commands;
mod kills;
mod server;
mod setup;
mod tally;
mod test_store;

pub use cluster::Cluster;
pub use commands::{cargo, run};
pub use kills::kill_under_load;
pub use server::{Launch, Program, Server, free_port, wait_until};
pub use setup::{Running, Setup};
pub use tally::{Reply, Tally, build_debug_tally, build_tally, campaign, workspace};
pub use test_store::{TEST_STORE_VARIABLE, test_db, test_db_with};
