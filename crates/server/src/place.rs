//! Where the data is: the options that say so, and opening it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use kvengine::{Db, Engine, Name, OpenError, disk::OsFolder};
use kvremote::Remote;

use crate::client::Client;

/// A folder, or the server that has it open.
#[derive(Args)]
#[group(skip)]
#[command(group = clap::ArgGroup::new("place").required(true))]
pub struct Place {
    /// A data folder that is not being served
    #[arg(long, value_name = "DIR", group = "place")]
    pub data: Option<PathBuf>,
    /// A running server, like http://127.0.0.1:8380
    #[arg(long, value_name = "URL", group = "place")]
    pub server: Option<String>,
    /// The server's token, if it has one
    #[arg(long, env = "TALLY_TOKEN", hide_env_values = true)]
    pub token: Option<String>,
}

impl Place {
    pub fn client(&self) -> Option<Client> {
        self.server.as_deref().map(|url| Client::new(url, self.token.as_deref()))
    }

    pub fn dir(&self) -> Result<&Path> {
        self.data.as_deref().context("give --data or --server")
    }

    pub fn folder(&self) -> Result<OsFolder> {
        OsFolder::existing(self.dir()?).map_err(suggest_server)
    }

    pub fn engine(&self) -> Result<Engine> {
        Engine::open(self.dir()?).map_err(suggest_server)
    }

    pub fn db(&self) -> Result<Db> {
        self.engine().map(Db::new)
    }
}

/// Valkey or Redis, in place of a folder.
#[derive(Args)]
#[group(skip)]
pub struct Store {
    /// Valkey or Redis: redis://[[USER]:PASSWORD@]HOST:PORT, or redis+cluster://HOST:PORT,… Write
    /// rediss for TLS
    #[arg(long, env = "TALLY_STORE", hide_env_values = true, value_name = "URL")]
    store: Option<String>,
    /// What its keys start with, so that installations can share a store
    #[arg(long, env = "TALLY_STORE_PREFIX", value_name = "NAME", default_value = "tally")]
    store_prefix: Name,
}

impl Store {
    pub fn none() -> Self {
        Self { store: None, store_prefix: Name::new("tally").expect("it is a name") }
    }

    /// Connects, if a store was named.
    pub fn connect(&self, durable: bool) -> Result<Option<Remote>> {
        let prefix = self.store_prefix.clone();
        let options = kvremote::Options { durable, prefix, ..Default::default() };
        Ok(self.store.as_deref().map(|url| Remote::connect(url, options)).transpose()?)
    }
}

/// A store for a command that writes to it and ends.
#[derive(Args)]
#[group(skip)]
pub struct Destination {
    #[command(flatten)]
    store: Store,
    /// With --store: what has happened to a change by the time it counts as done
    #[arg(long, default_value = "always", requires = "store")]
    durability: StoreDurability,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum StoreDurability {
    /// A replica or the synced append-only file has it
    Always,
    /// The primary has it in memory
    None,
}

impl Destination {
    /// Connects, if a store was named.
    pub fn connect(&self) -> Result<Option<Remote>> {
        self.store.connect(self.durability == StoreDurability::Always)
    }
}

fn suggest_server(error: OpenError) -> anyhow::Error {
    match error {
        OpenError::Locked { path } => anyhow::anyhow!(
            "{path:?} is in use; if a server has it, give --server URL in place of --data"
        ),
        other => other.into(),
    }
}
