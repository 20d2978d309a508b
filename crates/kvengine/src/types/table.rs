//! A map from byte keys to any value.
//!
//! Entries lie side by side with no gaps: removal moves the last into the hole.
//! Past a few entries, a directory of small hash tables holds their positions.

use std::fmt;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use hashbrown::HashTable;

use super::storage::key::{Key, same};
use super::storage::segmented::Segmented;
use super::storage::spiral::Spiral;
use super::storage::{Quoted, glance, hash, prefetch};

/// Up to here, comparing every key is quicker than hashing one.
const UNINDEXED_LEN_MAX: usize = 8;
/// What `hashbrown` holds in 1,024 slots. A shard splits at about 1.39 times the load, just before
/// it would have to grow.
const SHARD_CAPACITY: usize = 896;
const SHARD_LOAD: usize = 600;
const SCAN_WHOLE_LEN_MAX: usize = 16;

type Index = Spiral<HashTable<u32>, SHARD_LOAD>;

/// A map from byte keys to values, which grows and shrinks in small steps.
///
/// It holds up to 2³² entries. Keys of up to 14 bytes need no allocation.
///
/// ```
/// let mut visits = kvengine::types::Table::new();
/// *visits.get_or_insert_with(b"/home", || 0) += 1;
/// assert_eq!(visits.get(b"/home"), Some(&1));
/// ```
#[derive(Clone)]
pub struct Table<V> {
    entries: Segmented<(Key, V)>,
    index: Option<Box<(Index, Recent)>>,
}

/// Where keys were last found, by a hash far cheaper than the index's. A transaction names the same
/// few keys as the one before it. Each guess is checked, so a stale one costs only time.
struct Recent([AtomicU32; 128]);

impl Recent {
    #[inline(always)]
    fn slot(&self, key: &[u8]) -> &AtomicU32 {
        &self.0[usize::from(glance(key)) % self.0.len()]
    }
}

impl Default for Recent {
    fn default() -> Self {
        Self([const { AtomicU32::new(0) }; _])
    }
}

impl Clone for Recent {
    fn clone(&self) -> Self {
        Self::default()
    }
}

/// The directory has used up the high bits, so this spreads the low ones to the
/// top, from which `hashbrown` takes its tags.
#[inline]
fn in_shard(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

fn add_position<V>(shard: &mut HashTable<u32>, entries: &Segmented<(Key, V)>, hash: u32, at: u32) {
    shard.insert_unique(in_shard(hash), at, |&at| in_shard(hash_at(entries, at)));
}

fn hash_at<V>(entries: &Segmented<(Key, V)>, position: u32) -> u32 {
    hash(&entries[position as usize].0)
}

impl<V> Table<V> {
    /// An empty table.
    pub fn new() -> Self {
        Self { entries: Segmented::default(), index: None }
    }

    /// The number of keys.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether there are no keys.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    fn position(&self, key: &[u8]) -> Option<usize> {
        let Some((index, recent)) = self.index.as_deref() else {
            return self.entries.head().iter().position(|(found, _)| same(found, key));
        };
        let recent = recent.slot(key);
        let guess = recent.load(Relaxed) as usize;
        if guess < self.len() && same(&self.entries[guess].0, key) {
            return Some(guess);
        }
        let at = self.search(index, key)?;
        recent.store(at, Relaxed);
        Some(at as usize)
    }

    #[inline(never)]
    fn search(&self, index: &Index, key: &[u8]) -> Option<u32> {
        let hash = hash(key);
        let is_key = |&at: &u32| same(&self.entries[at as usize].0, key);
        index.bucket(hash).find(in_shard(hash), is_key).copied()
    }

    /// Starts loading a key's entry into the cache, ahead of its use.
    #[inline]
    pub fn prefetch(&self, key: &[u8]) {
        if let Some((index, _)) = self.index.as_deref() {
            let hash = hash(key);
            let likely = index.bucket(hash).find(in_shard(hash), |_| true);
            likely.inspect(|&&at| prefetch(&self.entries[at as usize]));
        }
    }

    /// Whether the key is present.
    #[inline]
    pub fn contains(&self, key: &[u8]) -> bool {
        self.position(key).is_some()
    }

    /// The value of a key.
    #[inline]
    pub fn get(&self, key: &[u8]) -> Option<&V> {
        self.position(key).map(|at| &self.entries[at].1)
    }

    /// The value of a key, to change.
    #[inline]
    pub fn get_mut(&mut self, key: &[u8]) -> Option<&mut V> {
        self.position(key).map(|at| &mut self.entries[at].1)
    }

    /// The value of a key, which `make` supplies if there is none.
    #[inline]
    pub fn get_or_insert_with(&mut self, key: &[u8], make: impl FnOnce() -> V) -> &mut V {
        let at = self.position(key).unwrap_or_else(|| self.push(key, make()));
        &mut self.entries[at].1
    }

    /// Sets a key's value, and returns the one it had.
    pub fn insert(&mut self, key: &[u8], value: V) -> Option<V> {
        if let Some(old) = self.get_mut(key) {
            return Some(std::mem::replace(old, value));
        }
        self.push(key, value);
        None
    }

    fn push(&mut self, key: &[u8], value: V) -> usize {
        let at = self.len();
        let last = u32::try_from(at).expect("a table holds at most 2^32 entries");
        self.entries.push((key.into(), value));
        if self.index.is_none() && at < UNINDEXED_LEN_MAX {
            return at;
        }
        let (entries, first) = (&self.entries, if self.index.is_some() { last } else { 0 });
        let (index, _) = &mut **self
            .index
            .get_or_insert_with(|| (Index::with_capacity(0), Recent::default()).into());
        for (at, hash) in
            (first..last).map(|at| (at, hash_at(entries, at))).chain([(last, hash(key))])
        {
            add_position(index.bucket_mut(hash), entries, hash, at);
        }
        index.grow(entries.len(), |shard, split| {
            let mut halves = [(); 2].map(|()| HashTable::with_capacity(SHARD_CAPACITY));
            shard.iter().for_each(|&at| prefetch(&entries[at as usize]));
            for &at in shard.iter() {
                let hash = hash_at(entries, at);
                add_position(&mut halves[usize::from(split.moves(hash))], entries, hash, at);
            }
            let [kept, moved] = halves;
            *shard = kept;
            moved
        });
        at
    }

    /// Removes a key, and returns its value.
    pub fn remove(&mut self, key: &[u8]) -> Option<V> {
        let (at, last) = (self.position(key)?, self.len() - 1);
        let entries = &self.entries;
        if last <= UNINDEXED_LEN_MAX / 2 {
            self.index = None;
        } else if let Some((index, _)) = self.index.as_deref_mut() {
            let (gone, moved) = (hash(key), hash_at(entries, last as u32));
            let shard = index.bucket_mut(gone);
            if let Ok(entry) = shard.find_entry(in_shard(gone), |&found| found as usize == at) {
                entry.remove();
            }
            if shard.len() * 4 < shard.capacity() {
                shard.shrink_to(shard.len() * 2, |&at| in_shard(hash_at(entries, at)));
            }
            let shard = index.bucket_mut(moved);
            if let Some(found) = shard.find_mut(in_shard(moved), |&found| found as usize == last) {
                *found = at as u32;
            }
            let value = self.entries.swap_remove(at).1;
            index.shrink(last, |shard, other| {
                for at in other {
                    add_position(shard, &self.entries, hash_at(&self.entries, at), at);
                }
            });
            return Some(value);
        }
        Some(self.entries.swap_remove(at).1)
    }

    /// The entries, in the order of insertion until one is removed.
    pub fn iter(&self) -> impl Iterator<Item = (&[u8], &V)> {
        self.entries.iter().map(|(key, value)| (&**key, value))
    }

    /// The entries, with values to change.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&[u8], &mut V)> {
        self.entries.iter_mut().map(|(key, value)| (&**key, value))
    }

    /// One step of a [scan](super#scanning). A key can come twice, but only if
    /// another that the scan had yet to reach was removed.
    pub fn scan(&self, cursor: u64, count: usize, mut visit: impl FnMut(&[u8], &V)) -> u64 {
        // Downwards, because entries only ever move down.
        let end = if cursor == 0 { self.len() } else { cursor.min(self.len() as u64) as usize };
        let is_small = self.len() <= SCAN_WHOLE_LEN_MAX;
        let start = if is_small { 0 } else { end.saturating_sub(count.max(1)) };
        for (key, value) in (start..end).map(|at| &self.entries[at]) {
            visit(key, value);
        }
        start as u64
    }

    /// An entry chosen uniformly.
    pub fn random(&self) -> Option<(&[u8], &V)> {
        let (key, value) = &self.entries[fastrand::choice(0..self.len())?];
        Some((key, value))
    }
}

impl<V> Default for Table<V> {
    fn default() -> Self {
        Self::new()
    }
}

impl<V: fmt::Debug> fmt::Debug for Table<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter().map(|(key, value)| (Quoted(key), value))).finish()
    }
}

impl<V: PartialEq> PartialEq for Table<V> {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.iter().all(|(key, value)| other.get(key) == Some(value))
    }
}

impl<V: Eq> Eq for Table<V> {}

impl<K: AsRef<[u8]>, V> Extend<(K, V)> for Table<V> {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, entries: I) {
        for (key, value) in entries {
            self.insert(key.as_ref(), value);
        }
    }
}

impl<K: AsRef<[u8]>, V> FromIterator<(K, V)> for Table<V> {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let mut table = Self::new();
        table.extend(entries);
        table
    }
}
