//! The plain keyspace, whose users change values in place and record the same effects.

use parking_lot::MutexGuard;

use super::{
    DATABASES,
    contents::Contents,
    shared::{PLAIN, Shared, abort_half_applied},
};
use crate::{
    disk::Ticket,
    keyspace::Keyspace,
    store::{Effect, StoreError, Writes},
};

const EXPIRIES_PER_STEP: usize = 256;

#[derive(Default)]
pub struct PlainState {
    writes: Writes,
    expiry_cursors: [u64; DATABASES as usize],
}

/// The lock on the plain keyspace. All that is done under one is one transaction.
///
/// A panic under it after a write ends the process, as half a change may be in memory.
pub struct Plain<'a> {
    shared: &'a Shared,
    // Declared first so that it is released first.
    state: MutexGuard<'a, PlainState>,
    contents: MutexGuard<'a, Contents>,
    selected: u8,
    /// Whether the log had failed when the lock was taken.
    health: Result<(), StoreError>,
}

impl<'a> Plain<'a> {
    #[inline]
    pub(super) fn lock(shared: &'a Shared) -> Self {
        let contents = shared.plain.lock();
        Self {
            shared,
            contents,
            state: shared.plain_state.lock(),
            selected: 0,
            health: shared.writable(true),
        }
    }

    /// Ask before any change but the removal of an expired key, and make none if refused.
    #[inline]
    pub fn writable(&self, frees_memory: bool) -> Result<(), StoreError> {
        self.health.clone()?;
        self.shared.writable(frees_memory)
    }

    /// Whether recorded changes go anywhere. If not, a whole value need not be written out.
    pub fn is_logged(&self) -> bool {
        self.shared.log.is_some()
    }

    /// One of the [`DATABASES`], and where each change made to it must be recorded.
    #[inline]
    pub fn database(&mut self, index: u8) -> (&mut Keyspace, &mut Writes) {
        if std::mem::replace(&mut self.selected, index) != index {
            self.state.writes.push(Effect::UseDatabase { index });
        }
        (self.contents.database(index), &mut self.state.writes)
    }

    /// The databases up to the highest that has been used.
    pub fn databases(&self) -> &[Keyspace] {
        &self.contents.databases
    }

    /// Logs the changes and lets go of the lock. Nothing seen under it may be shown until the
    /// ticket has been waited for.
    #[inline]
    pub fn commit(mut self) -> Ticket {
        self.log();
        let (shared, position) = (self.shared, self.contents.position);
        drop(self);
        shared.ticket(position)
    }

    #[inline]
    fn has_changes(&self) -> bool {
        self.state.writes.effects().any(|effect| !matches!(effect, Ok(Effect::UseDatabase { .. })))
    }

    #[inline]
    fn log(&mut self) {
        // With a failed log the only changes are removals of expired keys, which need no record.
        if self.has_changes() && self.health.is_ok() {
            self.shared.append(PLAIN, &mut self.contents, &self.state.writes);
        }
        self.state.writes.reset();
    }

    /// Removes some keys that expired before `now_ms`, and says whether many more may have.
    pub(super) fn expire_some(&mut self, now_ms: i64) -> bool {
        let mut many = false;
        for index in 0..self.contents.databases.len() {
            let (mut seen, mut expired) = (0, Vec::<Box<[u8]>>::new());
            let cursor = &mut self.state.expiry_cursors[index];
            *cursor = self.contents.databases[index].scan_expiries(
                *cursor,
                EXPIRIES_PER_STEP,
                |key, at_ms| {
                    seen += 1;
                    expired.extend((at_ms < now_ms).then(|| key.into()));
                },
            );
            many |= expired.len() * 10 > seen;
            for key in expired {
                let (keys, writes) = self.database(index as u8);
                keys.remove(&key);
                writes.delete(&key);
            }
        }
        many
    }
}

impl Drop for Plain<'_> {
    #[inline]
    fn drop(&mut self) {
        if std::thread::panicking() && self.has_changes() {
            abort_half_applied();
        }
        self.log();
    }
}
