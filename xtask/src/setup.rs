//! The three stores that Tally is tested on.

use anyhow::Result;

use crate::{Cluster, Launch, Program, Server};

/// A kind of store on which a write can be made durable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Setup {
    /// One Redis, with a synced append-only file.
    Redis,
    /// One Valkey, with a synced append-only file.
    Valkey,
    /// Three Valkey primaries with a replica each, and no files.
    Cluster,
}

/// A store that is killed when dropped.
#[derive(Debug)]
pub enum Running {
    Single(Server),
    Cluster(Cluster),
}

impl Setup {
    /// Each of them.
    pub const ALL: [Self; 3] = [Self::Redis, Self::Valkey, Self::Cluster];

    /// Starts an empty store of this kind.
    pub fn start(self) -> Result<Running> {
        let single = |program| {
            let synced = ["--appendonly", "yes", "--appendfsync", "always"];
            Launch::new(program).args(synced).start().map(Running::Single)
        };
        match self {
            Self::Redis => single(Program::Redis),
            Self::Valkey => single(Program::Valkey),
            Self::Cluster => Launch::new(Program::Valkey).start_cluster(1).map(Running::Cluster),
        }
    }
}

impl Running {
    /// What to give `tally --store`.
    pub fn url(&self) -> String {
        match self {
            Self::Single(server) => server.url(),
            Self::Cluster(cluster) => cluster.url(),
        }
    }
}
