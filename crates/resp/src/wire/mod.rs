//! The bytes on the wire: requests, replies, and the text of numbers and patterns.

pub mod glob;
mod inline;
pub mod long_double;
pub mod number;
pub mod parser;
mod reply;

pub use reply::{Reply, Written};
