//! What one client may cost.

use std::time::Duration;

/// A server's limits. A connection that passes one gets an error and is closed.
#[derive(Clone, Debug)]
pub struct Limits {
    /// How many connections may be open.
    pub connections: u64,
    /// How many arguments a command may have.
    pub arguments: usize,
    /// How long an argument may be, until `CONFIG SET proto-max-bulk-len`.
    pub argument_bytes: usize,
    /// How much a client may have sent, or queued by `MULTI`, that has not run yet, until
    /// `CONFIG SET client-query-buffer-limit`.
    pub query_bytes: usize,
    /// With this much of its replies unread, a client's further commands wait for it to read.
    pub unread_bytes: usize,
    /// How long a client may take to authenticate, or stand still with a request half sent or with
    /// replies unread.
    pub patience: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            connections: 10_000,
            arguments: 1 << 24,
            argument_bytes: 512 << 20,
            query_bytes: 1 << 30,
            unread_bytes: 64 << 20,
            patience: Duration::from_secs(120),
        }
    }
}
