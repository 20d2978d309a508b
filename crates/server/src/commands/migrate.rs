//! `tally migrate`.

use std::{path::PathBuf, sync::Arc};

use anyhow::{Context, Result};
use bytesize::ByteSize;
use clap::Args;
use kvengine::{Engine, disk::OsFolder};

use super::byte_progress;
use crate::place::Destination;

#[derive(Args)]
#[command(mut_arg("store", |store| store.required(true)))]
pub struct Options {
    /// A data folder that is not being served. Its data stays as it is
    #[arg(long, value_name = "DIR")]
    data: PathBuf,
    #[command(flatten)]
    store: Destination,
}

pub fn run(Options { data, store }: &Options) -> Result<()> {
    let options = kvengine::engine::Options { background: false, ..Default::default() };
    let engine = Engine::open_with(Arc::new(OsFolder::existing(data)?), options)?;
    let remote = store.connect()?.context("give --store")?;
    let progress = byte_progress(None);
    let migrated = kvremote::migrate(&engine, &remote, &mut |partition, bytes| {
        progress.set_message(partition.to_string());
        progress.set_position(bytes);
    })?;
    drop(progress);
    println!(
        "Copied and verified {} partitions ({}) on {remote}; {} were there already.",
        migrated.partitions,
        ByteSize(migrated.bytes),
        migrated.already_moved
    );
    if migrated.plain_keys_left > 0 {
        println!(
            "Left {} of the plain Redis keys in {}: only campaigns, boards and sites move.",
            migrated.plain_keys_left,
            data.display()
        );
    }
    Ok(())
}
