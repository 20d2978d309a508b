//! A map from byte fields to byte values, packed into small buckets.

use std::fmt;

use super::Probe;
use super::storage::Quoted;
use super::storage::map::{Arrangement, Map};

/// A map from byte fields to byte values, at a few bytes of overhead each.
///
/// ```
/// let mut orders = kvengine::types::Hash::new();
/// assert!(orders.insert(b"alice", b"1"));
/// assert!(!orders.insert(b"alice", b"2"));
/// assert_eq!(orders.get(b"alice"), Some(&b"2"[..]));
/// ```
#[derive(Clone, Default)]
pub struct Hash(
    // Counts and flags of one byte are the commonest values.
    Map<1>,
);

impl Hash {
    /// An empty hash.
    pub fn new() -> Self {
        Self::default()
    }

    /// The number of fields.
    #[inline]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are no fields.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether it is still one bucket, which keeps the order of insertion.
    pub fn is_compact(&self) -> bool {
        matches!(self.0, Map::Small(_))
    }

    /// The value of a field.
    #[inline]
    pub fn get(&self, field: &[u8]) -> Option<&[u8]> {
        self.0.get(field)
    }

    /// Visits the value of each of `fields` in turn, which for many is far quicker than `get`.
    ///
    /// ```
    /// let (counts, mut found) = (kvengine::types::Hash::from_iter([("alice", "4")]), Vec::new());
    /// counts.get_each([&b"bob"[..], b"alice"], |value| found.push(value));
    /// assert_eq!(found, [None, Some(&b"4"[..])]);
    /// ```
    #[inline]
    pub fn get_each<'a, 'f>(
        &'a self,
        fields: impl IntoIterator<Item = &'f [u8]>,
        visit: impl FnMut(Option<&'a [u8]>),
    ) {
        self.0.get_each(fields.into_iter(), visit);
    }

    /// Whether the field is present.
    #[inline]
    pub fn contains(&self, field: &[u8]) -> bool {
        self.get(field).is_some()
    }

    /// Sets a field, and tells whether it is new.
    pub fn insert(&mut self, field: &[u8], value: &[u8]) -> bool {
        self.0.insert(field, value)
    }

    /// Sets a field to what `change` makes of its value, in one lookup, and
    /// returns the new value. An error from `change` leaves the hash as it was.
    ///
    /// ```
    /// let mut counts = kvengine::types::Hash::from_iter([("alice", [4])]);
    /// let add_one = |old: Option<&[u8]>| match old {
    ///     Some([255]) => Err("overflow"),
    ///     _ => Ok([old.map_or(0, |old| old[0]) + 1]),
    /// };
    /// assert_eq!(counts.update(b"alice", add_one), Ok([5]));
    /// ```
    #[inline]
    pub fn update<V: AsRef<[u8]>, E>(
        &mut self,
        field: &[u8],
        change: impl FnOnce(Option<&[u8]>) -> Result<V, E>,
    ) -> Result<V, E> {
        self.0.update(field, change).map(|(value, _)| value)
    }

    /// Removes a field, and tells whether it was there.
    pub fn remove(&mut self, field: &[u8]) -> bool {
        self.0.remove(field)
    }

    /// Starts loading a field into the cache, ahead of its use.
    #[inline]
    pub fn prefetch(&self, field: &[u8]) -> Probe<'_> {
        Probe::bucket(self.0.locate(field))
    }

    /// The fields and values; in the order of insertion while
    /// [compact](Self::is_compact).
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.0.iter()
    }

    /// One step of a [scan](super#scanning). No field comes twice, unless it
    /// was removed and added again.
    pub fn scan(&self, cursor: u64, count: usize, visit: impl FnMut(&[u8], &[u8])) -> u64 {
        self.0.scan(cursor, count, visit)
    }

    /// A field and its value, chosen at random.
    pub fn random(&self) -> Option<(&[u8], &[u8])> {
        self.0.random()
    }

    pub(crate) fn arrangement(&self) -> Option<Arrangement> {
        self.0.arrangement()
    }

    pub(crate) fn arrange(&mut self, arrangement: Arrangement) {
        self.0.arrange(arrangement);
    }
}

impl fmt::Debug for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter().map(|(k, v)| (Quoted(k), Quoted(v)))).finish()
    }
}

impl PartialEq for Hash {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.iter().all(|(k, v)| other.get(k) == Some(v))
    }
}

impl Eq for Hash {}

impl<K: AsRef<[u8]>, V: AsRef<[u8]>> Extend<(K, V)> for Hash {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, entries: I) {
        for (field, value) in entries {
            self.insert(field.as_ref(), value.as_ref());
        }
    }
}

impl<K: AsRef<[u8]>, V: AsRef<[u8]>> FromIterator<(K, V)> for Hash {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let mut hash = Self::new();
        hash.extend(entries);
        hash
    }
}
