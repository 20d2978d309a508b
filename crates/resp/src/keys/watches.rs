//! `WATCH`. Changes are learnt from the recorded effects, so no command can hide one.

use hashbrown::HashMap;
use kvengine::{
    engine::DATABASES,
    store::{Effect, Effects},
};

use super::Keys;

/// The keys that any connection watches.
#[derive(Default)]
pub struct Watches {
    databases: [HashMap<Box<[u8]>, Watched, ahash::RandomState>; DATABASES as usize],
    count: usize,
    /// How many commands have changed any key, watched or not.
    pub(super) changes: u64,
}

#[derive(Default)]
struct Watched {
    changes: u64,
    watchers: usize,
}

/// What one connection saw of a key.
pub struct Watch {
    changes: u64,
    /// Expiry and `FLUSHDB` name no key, and are noticed by the key having gone.
    existed: bool,
}

impl Watches {
    /// Notes the keys that `effects` change, starting in `database`.
    #[inline]
    pub(super) fn touch(&mut self, database: u8, effects: &[u8]) {
        self.changes += u64::from(!effects.is_empty());
        if self.count > 0 {
            self.touch_watched(database, effects);
        }
    }

    fn touch_watched(&mut self, mut database: u8, effects: &[u8]) {
        for effect in Effects::new(effects).flatten() {
            if let Effect::UseDatabase { index } = effect {
                database = index;
            }
            let watched = &mut self.databases[usize::from(database)];
            if let Some(watched) = effect.key().and_then(|key| watched.get_mut(key)) {
                watched.changes += 1;
            }
        }
    }

    /// Ends one connection's watch on a key.
    pub fn release(&mut self, database: u8, key: &[u8]) {
        let keys = &mut self.databases[usize::from(database)];
        let Some(watched) = keys.get_mut(key) else { return };
        self.count -= 1;
        watched.watchers -= 1;
        if watched.watchers == 0 {
            keys.remove(key);
        }
    }
}

impl Keys<'_> {
    pub fn watches(&mut self) -> &mut Watches {
        &mut self.watches
    }

    /// Starts a watch. The key must have been purged by an earlier command, or its removal would
    /// count as a change.
    pub fn watch(&mut self, key: &[u8]) -> Watch {
        let existed = self.contains(key);
        self.watches.count += 1;
        let watched =
            self.watches.databases[usize::from(self.database)].entry(key.into()).or_default();
        watched.watchers += 1;
        Watch { changes: watched.changes, existed }
    }

    pub fn is_unchanged(&self, key: &[u8], watch: &Watch) -> bool {
        let watched = self.watches.databases[usize::from(self.database)].get(key);
        watched.is_some_and(|watched| watched.changes == watch.changes)
            && watch.existed == self.contains(key)
    }
}
