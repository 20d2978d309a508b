//! The plain keyspace as commands see it.
//!
//! Invariant: nothing outside this module can change a value, and every change here is recorded as
//! the effect that repeats it. A log is replayed over a snapshot that may be ahead of it, so a key
//! that empties, expires, or changes type or representation is deleted explicitly, and no effect
//! refers to another key. A key that has expired is missing, whether or not it has been removed.

mod collections;
mod strings;
mod watches;

use kvengine::{
    Engine, Ticket, Writes,
    engine::Plain,
    keyspace::{Keyspace, Value},
    store::Effect,
};
use parking_lot::{Mutex, MutexGuard};

pub use collections::{Collection, Editor};
pub use strings::{BitEditor, Str};
pub use watches::{Watch, Watches};

use crate::error::Result;

/// The locked keyspace, at one instant. All that is done through it is one transaction.
pub struct Keys<'a> {
    watches: MutexGuard<'a, Watches>,
    plain: Plain<'a>,
    database: u8,
    now_ms: i64,
    string_bytes_max: usize,
    /// Whether the present command may have changed anything.
    has_changed: bool,
}

impl<'a> Keys<'a> {
    #[inline]
    pub fn lock(engine: &'a Engine, watches: &'a Mutex<Watches>, string_bytes_max: usize) -> Self {
        let plain = engine.plain();
        let now_ms = engine.clock().now().millis();
        Self {
            watches: watches.lock(),
            plain,
            database: 0,
            now_ms,
            string_bytes_max,
            has_changed: false,
        }
    }

    /// Logs the changes and unlocks.
    #[inline]
    pub fn commit(self) -> Ticket {
        drop(self.watches);
        self.plain.commit()
    }

    /// Runs one command on `database`, and tells those who watch what it changed.
    #[inline]
    pub fn command<T>(&mut self, database: u8, run: impl FnOnce(&mut Self) -> T) -> T {
        self.database = database;
        let start = self.plain.database(database).1.encoded().len();
        let result = run(self);
        if std::mem::take(&mut self.has_changed) {
            let writes = self.plain.database(self.database).1;
            self.watches.touch(database, &writes.encoded()[start..]);
        }
        result
    }

    /// Whether a command that did not return had begun to change something.
    pub fn is_half_changed(&self) -> bool {
        self.has_changed
    }

    /// Refuses a change when the log has failed, or when memory is full and it frees none.
    #[inline]
    pub fn writable(&self, frees_memory: bool) -> Result<()> {
        Ok(self.plain.writable(frees_memory)?)
    }

    pub fn now_ms(&self) -> i64 {
        self.now_ms
    }

    /// How long a command may make a string.
    pub fn string_bytes_max(&self) -> usize {
        self.string_bytes_max
    }

    /// How many commands have changed something.
    pub fn changes(&self) -> u64 {
        self.watches.changes
    }

    pub fn selected(&self) -> u8 {
        self.database
    }

    /// Turns to another database, for the rest of this command.
    pub fn select(&mut self, database: u8) -> &mut Self {
        self.database = database;
        self.plain.database(database);
        self
    }

    /// The databases up to the highest that has been used, expired keys included.
    pub fn databases(&self) -> &[Keyspace] {
        self.plain.databases()
    }

    /// The selected database, expired keys included.
    #[inline]
    pub fn space(&self) -> &Keyspace {
        &self.plain.databases()[usize::from(self.database)]
    }

    #[inline]
    fn parts(&mut self) -> (&mut Keyspace, &mut Writes) {
        self.has_changed = true;
        self.plain.database(self.database)
    }

    #[inline]
    pub fn has_expired(&self, key: &[u8]) -> bool {
        self.space().expiry(key).is_some_and(|at_ms| at_ms < self.now_ms)
    }

    #[inline]
    pub fn get(&self, key: &[u8]) -> Option<&Value> {
        self.space().values.get(key).filter(|_| !self.has_expired(key))
    }

    pub fn contains(&self, key: &[u8]) -> bool {
        self.get(key).is_some()
    }

    /// When a key expires, in Unix milliseconds.
    pub fn expiry(&self, key: &[u8]) -> Option<i64> {
        self.space().expiry(key).filter(|at_ms| *at_ms >= self.now_ms)
    }

    /// Removes the key if it has expired, so that a write starts afresh.
    #[inline]
    pub fn purge(&mut self, key: &[u8]) {
        if self.has_expired(key) {
            self.remove(key);
        }
    }

    /// Removes a key, and says whether it was there.
    pub fn remove(&mut self, key: &[u8]) -> bool {
        let is_live = !self.has_expired(key);
        self.take(key).map(Value::dispose).is_some() && is_live
    }

    /// Removes a key, and gives its value even if it has expired.
    pub fn take(&mut self, key: &[u8]) -> Option<Value> {
        let (space, writes) = self.parts();
        let value = space.values.remove(key)?;
        space.set_expiry(key, None);
        writes.delete(key);
        Some(value)
    }

    /// Sets or lifts the expiry of a key that exists.
    #[inline]
    pub fn set_expiry(&mut self, key: &[u8], at_ms: Option<i64>) {
        let (space, writes) = self.parts();
        if at_ms.is_some() || space.expiry(key).is_some() {
            space.set_expiry(key, at_ms);
            writes.push(Effect::Expire { key, at_ms });
        }
    }

    /// Makes a key that exists expire, which is at once if the time has come.
    pub fn expire(&mut self, key: &[u8], at_ms: i64) {
        if at_ms <= self.now_ms {
            self.remove(key);
        } else {
            self.set_expiry(key, Some(at_ms));
        }
    }

    /// Replaces whatever the key holds, and its expiry. The whole value goes into the log.
    pub fn replace(&mut self, key: &[u8], value: Value, expiry_ms: Option<i64>) {
        let is_logged = self.plain.is_logged();
        let (space, writes) = self.parts();
        space.remove(key);
        writes.delete(key);
        if is_logged {
            value.dump(key, writes);
        }
        space.put(key, value);
        self.set_expiry(key, expiry_ms);
    }

    /// Removes every key of the selected database.
    pub fn clear(&mut self) {
        let (space, writes) = self.parts();
        if !space.values.is_empty() {
            space.clear();
            writes.push(Effect::Clear);
        }
    }

    /// Exchanges two databases. Both go into the log whole.
    pub fn swap(&mut self, first: u8, second: u8) {
        let is_logged = self.plain.is_logged();
        let taken = [first, second].map(|index| std::mem::take(self.select(index).parts().0));
        for (index, contents) in [second, first].into_iter().zip(taken) {
            let (space, writes) = self.select(index).parts();
            writes.push(Effect::Clear);
            for (key, value) in contents.values.iter() {
                if is_logged {
                    value.dump(key, writes);
                }
                // Written even where there is none, as it also tells those who watch the key.
                writes.push(Effect::Expire { key, at_ms: contents.expiry(key) });
            }
            *space = contents;
        }
    }
}
