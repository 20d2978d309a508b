//! What one partition holds.

use crate::{
    keyspace::Keyspace,
    store::{Effect, Effects, StoreError},
    types::PREFETCH_LEN,
};

/// How many databases the plain keyspace has. Other partitions use only the first.
pub const DATABASES: u8 = 16;

/// A record this long, such as part of a snapshot or an import, is worth reading ahead in.
const LONG_BYTES_MIN: usize = 2048;

#[derive(Debug)]
pub struct Contents {
    /// Never empty; grown as they are used.
    pub databases: Vec<Keyspace>,
    /// The log's position after the last transaction here.
    pub position: u64,
}

impl Default for Contents {
    fn default() -> Self {
        Self { databases: vec![Keyspace::default()], position: 0 }
    }
}

impl Contents {
    /// `index` is taken modulo [`DATABASES`].
    #[inline]
    pub fn database(&mut self, index: u8) -> &mut Keyspace {
        let index = usize::from(index % DATABASES);
        if index >= self.databases.len() {
            self.databases.resize_with(index + 1, Keyspace::default);
        }
        &mut self.databases[index]
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.databases.iter().all(|keys| keys.values.is_empty())
    }

    /// For a transaction that has just run, and so has read much of what it changes.
    #[inline]
    pub fn apply(&mut self, effects: &[u8]) -> Result<(), StoreError> {
        self.apply_with::<false>(effects)
    }

    /// The same for one that comes from a file.
    pub fn replay(&mut self, effects: &[u8]) -> Result<(), StoreError> {
        if effects.len() < LONG_BYTES_MIN {
            self.apply(effects)
        } else {
            self.apply_with::<true>(effects)
        }
    }

    #[inline]
    fn apply_with<const READS_AHEAD: bool>(&mut self, effects: &[u8]) -> Result<(), StoreError> {
        let mut keys = &mut self.databases[0];
        // Not `enumerate`, which a caller's build may leave out of line, with the decoding in it.
        let (mut ahead, mut prefetched) = (Effects::new(effects), 0);
        for effect in Effects::new(effects) {
            if READS_AHEAD {
                if prefetched == 0 {
                    keys.prefetch_effects(&mut ahead);
                    prefetched = PREFETCH_LEN;
                }
                prefetched -= 1;
            }
            match effect? {
                Effect::UseDatabase { index } => keys = self.database(index),
                effect => keys.apply(effect)?,
            }
        }
        Ok(())
    }
}
