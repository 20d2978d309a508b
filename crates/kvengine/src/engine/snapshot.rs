//! Snapshots: when one is due, and the walk that takes it with no fork, pause or second copy.

use std::time::{Duration, Instant};

use parking_lot::MutexGuard;

use super::{Dump, shared::Shared};
use crate::{
    disk::{
        At, OpenError,
        log::Log,
        recovery::{Chain, Sizes},
        snapshot::SnapshotFile,
    },
    store::Writes,
    values::Time,
};

/// A deletion is short in the log and may leave the snapshot mostly dead, so a large snapshot is
/// also renewed by age: after this long, or a hundred times what the last one took.
const RENEWAL_AGE_MIN: Duration = Duration::from_secs(600);
const RETRY_AFTER: Duration = Duration::from_secs(30);

/// What is on disk.
pub struct Files {
    pub snapshot_bytes: u64,
    pub last_snapshot: Option<Time>,
    /// The log that was there at the start and is not yet under a snapshot.
    recovered_log_bytes: u64,
    /// How much had been written to the log when the snapshot began.
    written_before: u64,
    renew_at: Instant,
    retry_at: Instant,
}

impl Default for Files {
    fn default() -> Self {
        Self {
            snapshot_bytes: 0,
            last_snapshot: None,
            recovered_log_bytes: 0,
            written_before: 0,
            renew_at: Instant::now() + RENEWAL_AGE_MIN,
            retry_at: Instant::now(),
        }
    }
}

impl Files {
    pub fn recovered(&mut self, sizes: Sizes) {
        (self.snapshot_bytes, self.recovered_log_bytes) = (sizes.snapshot_bytes, sizes.log_bytes);
    }

    pub fn log_bytes(&self, log: &Log) -> u64 {
        self.recovered_log_bytes + log.written() - self.written_before
    }

    pub fn snapshot_is_due(&self, log: &Log, allowance_bytes: u64) -> bool {
        let (now, log_bytes) = (Instant::now(), self.log_bytes(log));
        let stale = now >= self.renew_at && log_bytes > 0 && self.snapshot_bytes > allowance_bytes;
        now >= self.retry_at && (stale || log_bytes > self.snapshot_bytes.max(allowance_bytes))
    }

    pub fn snapshot_failed(&mut self) {
        self.retry_at = Instant::now() + RETRY_AFTER;
    }
}

/// A snapshot in progress. Dropping it abandons it.
pub struct Snapshot<'a> {
    shared: &'a Shared,
    log: &'a Log,
    file: SnapshotFile,
    unwalked: Vec<(String, Dump)>,
    piece: Writes,
    began: (Instant, u64),
    _turn: MutexGuard<'a, ()>,
}

impl<'a> Snapshot<'a> {
    pub(super) fn begin(shared: &'a Shared) -> Result<Self, OpenError> {
        let log = shared.log.as_ref().ok_or(OpenError::InMemory)?;
        let _turn = shared.snapshot_turn.lock();
        let file = SnapshotFile::begin(log).at(log.folder.path())?;
        let began = (Instant::now(), log.written());
        // Listed after the log's new segment began, which holds all of any partition made later.
        let unwalked =
            shared.everything().into_iter().map(|(name, contents)| (name, Dump::new(contents)));
        Ok(Self {
            shared,
            log,
            file,
            unwalked: unwalked.collect(),
            piece: Writes::default(),
            began,
            _turn,
        })
    }

    /// Writes a little more, and says whether any is left.
    pub fn step(&mut self) -> Result<bool, OpenError> {
        let Some((name, dump)) = self.unwalked.last_mut() else { return Ok(false) };
        if !dump.next_into(&mut self.piece) {
            self.unwalked.pop();
        } else if !self.piece.is_empty() {
            self.file.add(name, self.piece.encoded()).at(self.log.folder.path())?;
        }
        Ok(true)
    }

    /// Writes the rest, and removes the files that the snapshot replaces.
    pub fn finish(mut self) -> Result<(), OpenError> {
        while self.step()? {}
        let snapshot_bytes = self.file.finish().at(self.log.folder.path())?;
        let took = self.began.0.elapsed();
        tracing::info!(bytes = snapshot_bytes, millis = took.as_millis(), "snapshot written");
        *self.shared.files.lock() = Files {
            snapshot_bytes,
            last_snapshot: Some(self.shared.options.clock.now()),
            written_before: self.began.1,
            renew_at: Instant::now() + RENEWAL_AGE_MIN.max(took * 100),
            ..Files::default()
        };
        Ok(())
    }
}

impl Shared {
    /// The files as far as they have been acknowledged. Once open, they outlast any snapshot.
    pub fn open_files(&self) -> Result<Chain, OpenError> {
        let log = self.log.as_ref().ok_or(OpenError::InMemory)?;
        let _turn = self.snapshot_turn.lock();
        Chain::up_to(&*log.folder, log.place())
    }
}
