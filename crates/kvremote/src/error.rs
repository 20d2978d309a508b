//! Why a store cannot be used. No error holds a password, or a URL that might.

use kvengine::{Partition, StoreError};

/// A failure to connect to a store, to use it or to move data there. `server` is `HOST:PORT`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The URL cannot be read.
    #[error(
        "the store's URL {problem}; write redis://[[USER]:PASSWORD@]HOST[:PORT][/DB], or \
         redis+cluster://[[USER]:PASSWORD@]HOST:PORT[,HOST:PORT…], with rediss for TLS"
    )]
    Url { problem: &'static str },
    /// A server is away, or cannot serve for the moment.
    #[error("{server} is not serving: {cause}")]
    Unreachable { server: String, cause: String },
    /// A server does not accept the credentials.
    #[error("{server} wants another user or password; give them in the URL as USER:PASSWORD@HOST")]
    Credentials { server: String },
    /// A server refuses a command, and would again.
    #[error("{server} refused a command: {reply}")]
    Refused { server: String, reply: String },
    /// A server may drop keys when its memory is full.
    #[error("{server} may evict keys (maxmemory-policy is {policy}); set it to noeviction")]
    MayEvict { server: String, policy: String },
    /// A server lacks commands that are needed.
    #[error("{server} is version {version}; use Valkey, or Redis 7.2 or later")]
    TooOld { server: String, version: String },
    /// The URL's scheme does not suit the server.
    #[error("{}", match .is_cluster {
        true => format!("{server} is part of a cluster; start the URL with redis+cluster://"),
        false => format!("{server} is not part of a cluster; start the URL with redis://"),
    })]
    WrongScheme { server: String, is_cluster: bool },
    /// A server has no way to make a write durable.
    #[error(
        "{server} has neither a replica nor an append-only file, so it could lose a write; give \
         it one, or accept that with durability none"
    )]
    NotDurable { server: String },
    /// A partition is part way through [`migrate`](crate::migrate).
    #[error("{partition} is being moved here; let the migration finish, or run it again")]
    Moving { partition: Partition },
    /// [`migrate`](crate::migrate) would write over other data.
    #[error("the store already holds other data as {partition}; delete that, or use another store")]
    Occupied { partition: Partition },
    /// What [`migrate`](crate::migrate) read back is not what it wrote.
    #[error(
        "the store's copy of {partition} differs from the original, and is not served; see that \
         nothing writes to either, then migrate again"
    )]
    Differs { partition: Partition },
    /// Any other fault of either store.
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl From<Error> for StoreError {
    fn from(error: Error) -> Self {
        match error {
            Error::Store(error) => error,
            other => Self::Unreachable { cause: other.to_string() },
        }
    }
}
