//! Reaching the right server: URLs, connections, and a cluster's map of slots.
//!
//! The `redis` crate's cluster client resends writes unasked and hides which connection it used,
//! while `WAIT` speaks only for its own connection. So routing is done here, on plain connections.

mod address;
mod link;
mod nodes;

pub use address::Address;
pub use link::{Link, Script, parse};
pub use nodes::Nodes;
