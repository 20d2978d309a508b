#![doc = include_str!("../README.md")]

mod commands;
mod error;
mod import;
mod keys;
mod run;
mod server;
mod wire;

pub use commands::reference;
pub use import::{ImportError, ImportTarget, Imported, LeftOut, import_redis};
pub use server::{Config, Direct, Limits, Memory, Server, Stats};
pub use wire::parser;
