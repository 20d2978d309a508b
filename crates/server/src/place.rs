//! Where the data is: the options that say so, and opening it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use kvengine::{Db, Engine, OpenError, disk::OsFolder};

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

fn suggest_server(error: OpenError) -> anyhow::Error {
    match error {
        OpenError::Locked { path } => anyhow::anyhow!(
            "{path:?} is in use; if a server has it, give --server URL in place of --data"
        ),
        other => other.into(),
    }
}
