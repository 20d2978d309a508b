//! `tally import redis`.

use std::io::{self, Write};

use anyhow::{Context, Result, ensure};
use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use resp::ImportTarget;
use serde::Deserialize;
use ureq::http::Uri;

use crate::{client::Client, place::Place};

#[derive(Args)]
#[command(after_help = "--server also takes Tally's RESP address, like redis://127.0.0.1:6380.")]
pub struct Options {
    #[command(flatten)]
    place: Place,
    /// The server to copy: redis://[[USER]:PASSWORD@]HOST:PORT, and /N for only that database
    #[arg(value_name = "URL")]
    source: String,
}

/// Where the server at `url` speaks RESP, as `HOST:PORT`. An HTTP address is asked for the port.
fn resp_address(url: &str, client: &Client) -> Result<String> {
    #[derive(Deserialize)]
    struct Server {
        resp_port: u16,
    }
    if let Some(address) = url.strip_prefix("redis://") {
        return Ok(address.into());
    }
    let uri: Uri = url.parse().context("give --server a URL like http://127.0.0.1:8380")?;
    ensure!(
        uri.scheme_str() != Some("https"),
        "keys go in over RESP, which is not encrypted; give --server redis://HOST:PORT, through a tunnel if need be"
    );
    let Server { resp_port } = client.json("GET", "/v1/server", ())?;
    Ok(format!("{}:{resp_port}", uri.host().context("--server names no host")?))
}

pub fn run(options: &Options) -> Result<()> {
    let place = &options.place;
    let target = match place.server.as_ref().zip(place.client()) {
        Some((url, client)) => ImportTarget::Server {
            address: resp_address(url, &client)?,
            token: place.token.clone(),
        },
        None => ImportTarget::Engine(place.engine()?),
    };
    let style = ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} keys {eta}")?;
    let progress = ProgressBar::new(0).with_style(style).with_finish(ProgressFinish::AndClear);
    let imported = resp::import_redis(&options.source, target, &mut |done, all| {
        progress.set_length(all);
        progress.set_position(done);
    })?;
    progress.finish_and_clear();
    // The reader may be `head`.
    let _ = writeln!(io::stdout(), "{imported}");
    Ok(())
}
