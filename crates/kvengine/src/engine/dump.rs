//! A walk over one partition, which holds its lock only for short steps.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use super::contents::Contents;
use crate::{
    keyspace::Walk,
    store::{Effect, Writes},
};

/// The writes that rebuild a partition. They are exact only if it does not change meanwhile.
pub struct Dump {
    contents: Arc<Mutex<Contents>>,
    database: u8,
    walk: Walk,
}

impl Dump {
    pub(super) fn new(contents: Arc<Mutex<Contents>>) -> Self {
        Self { contents, database: 0, walk: Walk::default() }
    }

    /// Replaces `writes` with the next piece, which may be empty; or says that there is no other.
    pub fn next_into(&mut self, writes: &mut Writes) -> bool {
        writes.reset();
        let contents = self.contents.lock();
        let Some(keys) = contents.databases.get(usize::from(self.database)) else { return false };
        if self.database != 0 {
            writes.push(Effect::UseDatabase { index: self.database });
        }
        if !self.walk.step(keys, writes) {
            self.database += 1;
            self.walk = Walk::default();
        }
        MutexGuard::unlock_fair(contents);
        true
    }
}
