//! `tally backup`, `restore` and `check`.

use std::{
    fs::File,
    io::{self, Write},
    path::PathBuf,
};

use anyhow::{Context, Result, bail, ensure};
use bytesize::ByteSize;
use clap::Args;
use kvengine::{
    OpenError,
    disk::{self, Backup, OsFolder},
};
use tempfile::NamedTempFile;

use super::byte_progress;
use crate::place::Place;

#[derive(Args)]
pub struct BackupOptions {
    #[command(flatten)]
    place: Place,
    /// The file to write. An earlier backup there is replaced once the new one is whole
    file: PathBuf,
}

pub fn backup(BackupOptions { place, file }: &BackupOptions) -> Result<()> {
    let holds_something = file.metadata().is_ok_and(|found| found.len() > 0);
    ensure!(
        !holds_something || Backup::from_file(file).is_ok(),
        "{file:?} exists and is not a backup; give another name"
    );
    let cannot_write = || format!("cannot write {file:?}");
    let path = std::path::absolute(file).with_context(cannot_write)?;
    let dir = path.parent().with_context(cannot_write)?;
    let unfinished = NamedTempFile::new_in(dir).with_context(cannot_write)?;
    let mut out = byte_progress(None).with_message("backing up").wrap_write(unfinished.as_file());
    if let Some(client) = place.client() {
        io::copy(&mut client.send("GET", "/v1/backup", ())?.into_reader(), &mut out)
            .context("the backup did not arrive whole")?;
        Backup::from_file(unfinished.path())?.try_for_each(|piece| piece.map(drop))?;
    } else {
        let locked = place.folder()?;
        for piece in Backup::of_folder(&locked)? {
            out.write_all(&piece?).with_context(cannot_write)?;
        }
    }
    drop(out);
    unfinished.as_file().sync_all().with_context(cannot_write)?;
    let size = unfinished.persist(file).with_context(cannot_write)?.metadata()?.len();
    File::open(dir)?.sync_all()?;
    println!("Wrote {} ({}).", file.display(), ByteSize(size));
    Ok(())
}

#[derive(Args)]
pub struct RestoreOptions {
    /// A folder that is empty or does not exist yet
    #[arg(long, value_name = "DIR")]
    data: PathBuf,
    /// A file that `tally backup` wrote
    file: PathBuf,
}

pub fn restore(RestoreOptions { data, file }: &RestoreOptions) -> Result<()> {
    disk::restore(file, data)?;
    println!("Restored. Serve it with: tally --data {}", data.display());
    Ok(())
}

#[derive(Args)]
pub struct CheckOptions {
    /// A data folder that is not being served
    #[arg(long, value_name = "DIR")]
    data: PathBuf,
    /// Give up everything from the first damage in the log onwards. What is cut off is kept aside
    #[arg(long)]
    salvage: bool,
}

pub fn check(CheckOptions { data, salvage }: &CheckOptions) -> Result<()> {
    let folder = OsFolder::existing(data)?;
    let report = match disk::check(&folder) {
        Err(OpenError::Damaged { path, offset }) if *salvage => {
            let report = disk::salvage(&folder)
                .context("no whole state precedes this damage, so only a backup can mend it")?;
            println!(
                "Cut {} at byte {offset}. What followed is in the files that end in .damaged.",
                path.display()
            );
            report
        }
        Err(OpenError::Damaged { path, offset }) => bail!(
            "{path:?} is damaged at byte {offset}; restore from a backup, or add --salvage to keep what precedes the damage and lose the rest"
        ),
        report => report?,
    };
    for (path, bytes) in &report.files {
        println!("{}  {}", path.display(), ByteSize(*bytes));
    }
    println!("Sound: {} records in {} partitions.", report.records, report.partitions.len());
    Ok(())
}
