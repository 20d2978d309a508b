//! Keys and their values in memory, and the one place where effects are applied to them.

mod apply;
mod dispose;
mod dump;
mod estimate;
mod prefetch;
mod read;
mod value;

pub use dump::Walk;
pub use value::{BitString, Value};

use crate::types::{Hash, Table};
pub(crate) use dispose::dispose;

/// One database of keys.
///
/// Expiry times are kept apart from the values and are removed only with an explicit
/// [`remove`](Self::remove). Replaying a log over a snapshot can empty a collection for a moment,
/// and must not lose its expiry.
#[derive(Clone, Debug, Default)]
pub struct Keyspace {
    /// Every key's value. Whoever changes one directly must log the same change.
    pub values: Table<Value>,
    expiries: Hash,
}

impl Keyspace {
    /// Removes a key and its expiry, and says whether it had a value.
    pub fn remove(&mut self, key: &[u8]) -> bool {
        self.set_expiry(key, None);
        self.values.remove(key).map(Value::dispose).is_some()
    }

    /// Replaces a key's value, leaving its expiry.
    pub fn put(&mut self, key: &[u8], value: Value) {
        if let Some(old) = self.values.insert(key, value) {
            old.dispose();
        }
    }

    /// Removes every key, in constant time.
    pub fn clear(&mut self) {
        if !self.values.is_empty() || !self.expiries.is_empty() {
            dispose(std::mem::take(self));
        }
    }

    /// When a key expires, in Unix milliseconds.
    #[inline]
    pub fn expiry(&self, key: &[u8]) -> Option<i64> {
        if self.expiries.is_empty() {
            return None;
        }
        self.expiries.get(key).map(decode_expiry)
    }

    /// Sets or lifts a key's expiry.
    pub fn set_expiry(&mut self, key: &[u8], at_ms: Option<i64>) {
        match at_ms {
            Some(at_ms) => self.expiries.insert(key, &at_ms.to_le_bytes()),
            None => self.expiries.remove(key),
        };
    }

    /// How many keys have an expiry.
    pub fn expiring(&self) -> usize {
        self.expiries.len()
    }

    /// Visits about `count` keys that have an expiry, as [`Hash::scan`] does.
    pub fn scan_expiries(
        &self,
        cursor: u64,
        count: usize,
        mut visit: impl FnMut(&[u8], i64),
    ) -> u64 {
        self.expiries.scan(cursor, count, |key, at_ms| visit(key, decode_expiry(at_ms)))
    }
}

fn decode_expiry(bytes: &[u8]) -> i64 {
    crate::row::decode_number(bytes) as i64
}
