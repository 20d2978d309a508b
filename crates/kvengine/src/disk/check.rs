//! Verifying a folder, and cutting a damaged log short.

use std::{collections::BTreeSet, path::PathBuf};

use super::{Folder, OpenError, error::At, format::Kind, frames::End, recovery::Chain};
use crate::store::Effects;

/// What a sound folder holds.
#[derive(Clone, Debug)]
pub struct Report {
    /// Each file that counts, with how many of its bytes do.
    pub files: Vec<(PathBuf, u64)>,
    /// How many transactions and pieces of a snapshot they hold.
    pub records: u64,
    /// Every partition that they name.
    pub partitions: BTreeSet<String>,
}

impl Chain {
    pub(super) fn existing(folder: &dyn Folder) -> Result<Self, OpenError> {
        let chain = Self::open(folder)?;
        if chain.0.is_empty() {
            Err(OpenError::NoData { path: folder.path().into() })
        } else {
            Ok(chain)
        }
    }
}

/// Reads every file as recovery would, and changes nothing. A log torn by a crash is sound.
pub fn check(folder: &dyn Folder) -> Result<Report, OpenError> {
    let mut chain = Chain::existing(folder)?;
    let (mut records, mut partitions) = (0, BTreeSet::new());
    chain.replay(&mut |partition, effects| {
        records += 1;
        if !partitions.contains(partition) {
            partitions.insert(partition.to_owned());
        }
        Effects::new(effects).try_for_each(|effect| effect.map(drop))
    })?;
    let files = chain.0.into_iter().map(|file| (file.path, file.offset)).collect();
    Ok(Report { files, records, partitions })
}

/// Gives up everything from the first damage in the log onwards, leaving the data as it stood at
/// some earlier moment. What is cut off is kept in files whose names end in `.damaged`.
///
/// Damage in the snapshot, or in the part of the log that completes it, leaves no such moment, and
/// is returned as the error it is.
pub fn salvage(folder: &dyn Folder) -> Result<Report, OpenError> {
    let (path, offset) = match check(folder) {
        Err(OpenError::Damaged { path, offset }) => (path, offset),
        other => return other,
    };
    let Chain(files) = Chain::open(folder)?;
    let index = files.iter().position(|file| file.path == path).unwrap_or(0);
    let needed = |file: usize| matches!(files[file].end, End::Marker);
    if needed(index) || (index == 1 && needed(0) && offset < files[0].header.log_offset) {
        return Err(OpenError::Damaged { path, offset });
    }
    let name = |file: usize| Kind::Log.file_name(files[file].header.sequence);
    let aside = |file: usize| format!("{}-{offset}.damaged", name(file));
    let cut = || {
        let (damaged, copy) = (&files[index].file, folder.create(&aside(index))?);
        let (size, mut piece) = (damaged.size()?, Vec::new());
        for start in (0..size).step_by(1 << 20) {
            piece.resize((size - start).min(1 << 20) as usize, 0);
            damaged.read_at(&mut piece, start)?;
            copy.write_at(&piece, start)?;
        }
        copy.sync()?;
        (index + 1..files.len())
            .rev()
            .try_for_each(|later| folder.rename(&name(later), &aside(later)))?;
        folder.sync()?;
        damaged.truncate(offset)?;
        damaged.sync()
    };
    cut().at(path)?;
    check(folder)
}
