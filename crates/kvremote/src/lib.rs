#![doc = include_str!("../README.md")]

mod batch;
mod error;
mod lanes;
mod migrate;
mod net;
mod protocol;
mod remote;

pub use error::Error;
pub use migrate::{Migrated, migrate};
pub use remote::{Options, Remote};
