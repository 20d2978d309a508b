#![doc = include_str!("../README.md")]

mod commands;
mod error;
mod keys;
mod run;
mod server;
mod wire;

pub use commands::reference;
pub use server::{Config, Limits, Memory, Server, Stats};
pub use wire::parser;
