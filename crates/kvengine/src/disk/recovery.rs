//! Finds the files that hold the data, and replays them.

use std::sync::Arc;

use super::{
    Durability, Folder, OpenError,
    error::At,
    format::{FrameHeader, Kind, Record, UNFINISHED},
    frames::{End, Frames},
    log::{Log, Place},
    segment::Segment,
};
use crate::store::StoreError;

/// Takes a transaction: its partition and its encoded effects.
pub type Apply<'a> = &'a mut dyn FnMut(&str, &[u8]) -> Result<(), StoreError>;

/// The latest snapshot, if any, and the segments that follow it, opened and in order.
pub struct Chain(pub(super) Vec<Frames>);

impl Chain {
    /// Empty for a new store.
    pub fn open(folder: &dyn Folder) -> Result<Self, OpenError> {
        let names = folder.list().at(folder.path())?;
        let latest = |kind: Kind| names.iter().filter_map(|name| kind.sequence_of(name)).max();
        let snapshot = latest(Kind::Snapshot);
        let mut files = Vec::new();
        if let Some(sequence) = snapshot {
            files.push(Frames::open(folder, Kind::Snapshot, sequence)?);
        }
        for sequence in snapshot.unwrap_or(1)..=latest(Kind::Log).max(snapshot).unwrap_or(0) {
            let name = Kind::Log.file_name(sequence);
            if !names.contains(&name) {
                return Err(OpenError::Missing { path: folder.path().join(name) });
            }
            let mut segment = Frames::open(folder, Kind::Log, sequence)?;
            match files.last_mut() {
                Some(Frames { end: End::Marker, header, .. }) => {
                    segment.end = End::AtLeast(header.log_offset)
                }
                Some(previous) => previous.end = End::At(segment.header.log_offset),
                None => {}
            }
            files.push(segment);
        }
        Ok(Self(files))
    }

    /// The files of a running log, as far as `place`. No snapshot may finish meanwhile.
    pub fn up_to(folder: &dyn Folder, place: Place) -> Result<Self, OpenError> {
        let mut chain = Self::open(folder)?;
        chain.0.retain(|file| file.header.sequence <= place.sequence);
        if let Some(last) = chain.0.last_mut() {
            last.end = End::At(place.offset);
        }
        Ok(chain)
    }

    /// Hands over every transaction, in order.
    pub fn replay(&mut self, apply: Apply<'_>) -> Result<(), OpenError> {
        let mut frame = Vec::new();
        for file in &mut self.0 {
            while file.next(&mut frame)? {
                let damage = || file.damage_at(file.offset - frame.len() as u64);
                let mut payload = &frame[FrameHeader::LEN..];
                while !payload.is_empty() {
                    let (record, rest) = Record::split(payload).ok_or_else(damage)?;
                    apply(record.partition, record.effects).map_err(|_| damage())?;
                    payload = rest;
                }
                if matches!(file.end, End::Marker) {
                    file.file.uncache(0..file.offset);
                }
            }
        }
        Ok(())
    }

    /// The sizes of the snapshot and of the log, once replayed.
    pub fn sizes(&self) -> Sizes {
        let bytes = |snapshot| {
            let of_kind = |file: &&Frames| matches!(file.end, End::Marker) == snapshot;
            self.0.iter().filter(of_kind).map(|file| file.offset).sum()
        };
        Sizes { snapshot_bytes: bytes(true), log_bytes: bytes(false) }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    pub snapshot_bytes: u64,
    pub log_bytes: u64,
}

/// Replays a folder and makes its log ready for new writes.
pub fn recover(
    folder: Arc<dyn Folder>,
    durability: Durability,
    apply: Apply<'_>,
) -> Result<(Log, Sizes), OpenError> {
    let mut chain = Chain::open(&*folder)?;
    chain.replay(apply)?;
    let sizes = chain.sizes();
    // A killed process may have renamed a file and not synced the folder.
    folder.sync().at(folder.path())?;
    remove_obsolete(&*folder, chain.0.first().map_or(1, |file| file.header.sequence))
        .at(folder.path())?;
    let segment = chain.0.pop().map_or_else(|| Segment::first(&*folder), Segment::resume)?;
    Ok((Log::new(folder, segment, durability), sizes))
}

/// Removes our files that are unfinished or numbered below `first`.
pub fn remove_obsolete(folder: &dyn Folder, first: u64) -> std::io::Result<()> {
    let sequence_of = |name| Kind::Log.sequence_of(name).or(Kind::Snapshot.sequence_of(name));
    let names = folder.list()?;
    for name in &names {
        let unfinished = name.strip_suffix(UNFINISHED).and_then(sequence_of).is_some();
        if unfinished || sequence_of(name).is_some_and(|sequence| sequence < first) {
            folder.remove(name)?;
        }
    }
    Ok(())
}
