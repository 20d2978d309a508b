//! A map of byte strings: one bucket in insertion order, then many by hash.
//!
//! A large map turns small again only by emptying. So it keeps its hasher for as
//! long as any key stays, which is what a scan's cursor relies on.

use super::bucket::{Bucket, Records, Slot};
use super::entry::{Entries, Entry, is_short, tag_of};
use super::key::same;
use super::spiral::Spiral;
use super::{CACHED_LEN_MAX, Hasher, glance, prefetch, prefetch_lines};

pub const SMALL_LEN_MAX: usize = 128;
const LOAD: usize = 32;
const RUN_LEN: usize = 32;
/// Bounds what a damaged [`Arrangement`] can allocate. A longer map still loads.
const ARRANGED_LEN_MAX: u64 = 1 << 28;

/// What decides the order of a scan. A map that is given it first takes the entries of that scan
/// one bucket after another, several times faster than in any other order.
#[derive(Clone, Copy)]
pub struct Arrangement {
    pub seed: u64,
    pub len: u64,
}

/// Values of `USUAL` bytes take a byte less room than others.
#[derive(Clone)]
pub enum Map<const USUAL: usize> {
    Small(Bucket),
    Large(Box<Large<USUAL>>),
}

#[derive(Clone)]
pub struct Large<const USUAL: usize> {
    buckets: Spiral<Bucket, LOAD>,
    entries: Entries<USUAL>,
    len: usize,
    hasher: Hasher,
}

impl<const USUAL: usize> Default for Map<USUAL> {
    fn default() -> Self {
        Self::Small(Bucket::default())
    }
}

impl<const USUAL: usize> Map<USUAL> {
    #[inline]
    pub fn len(&self) -> usize {
        match self {
            Self::Small(bucket) => bucket.len(),
            Self::Large(large) => large.len,
        }
    }

    #[inline]
    fn entries(&self) -> &Entries<USUAL> {
        match self {
            Self::Small(_) => Entries::SHORT,
            Self::Large(large) => &large.entries,
        }
    }

    /// A key's hash and bucket.
    #[inline(always)]
    pub fn locate(&self, key: &[u8]) -> (u32, &Bucket) {
        match self {
            Self::Small(bucket) => (glance(key).into(), bucket),
            Self::Large(large) => {
                let hash = large.hasher.hash(key);
                (hash, large.buckets.bucket(hash))
            }
        }
    }

    #[inline(always)]
    fn find(&self, key: &[u8]) -> (u32, Option<(Slot, &[u8])>) {
        let (hash, bucket) = self.locate(key);
        if matches!(self, Self::Large(large) if large.len > CACHED_LEN_MAX) {
            bucket.prefetch::<8>();
        }
        (hash, self.entries().find(bucket, tag_of(hash), key))
    }

    #[inline]
    pub fn get(&self, key: &[u8]) -> Option<&[u8]> {
        self.find(key).1.map(|(_, value)| value)
    }

    /// `get` for each key in turn. Each step is taken for a run of keys before the next is taken for
    /// any, so that neither the processor nor the memory waits for the step before.
    pub fn get_each<'a, 'k>(
        &'a self,
        keys: impl Iterator<Item = &'k [u8]>,
        mut visit: impl FnMut(Option<&'a [u8]>),
    ) {
        let (entries, (_, first)) = (self.entries(), self.locate(&[]));
        let mut keys = keys.peekable();
        while keys.peek().is_some() {
            let (mut run, mut len) = ([(&[][..], 0, first); RUN_LEN], 0);
            for (place, key) in run.iter_mut().zip(&mut keys) {
                let (hash, bucket) = self.locate(key);
                prefetch(bucket);
                (*place, len) = ((key, tag_of(hash), bucket), len + 1);
            }
            let (run, mut likely) = (&run[..len], [None; RUN_LEN]);
            run.iter().for_each(|(.., bucket)| bucket.prefetch_tags());
            for (likely, (_, tag, bucket)) in likely.iter_mut().zip(run) {
                *likely = bucket.find(*tag, Some).map(|(_, record)| record);
                likely.inspect(|record| prefetch_lines::<2>(record.bytes));
            }
            for (likely, &(key, tag, bucket)) in likely.iter().zip(run) {
                visit(likely.and_then(|record| match entries.read(record) {
                    (found, value) if same(found, key) => Some(value),
                    _ => entries.find(bucket, tag, key).map(|(_, value)| value),
                }));
            }
        }
    }

    /// Stores what `change` makes of the present value. Returns that, and
    /// whether the key is new.
    #[inline(always)]
    pub fn update<V: AsRef<[u8]>, E>(
        &mut self,
        key: &[u8],
        change: impl FnOnce(Option<&[u8]>) -> Result<V, E>,
    ) -> Result<(V, bool), E> {
        let (hash, found) = self.find(key);
        let value = change(found.map(|(_, value)| value))?;
        let old = found.map(|(slot, value)| (slot, value.len()));
        match old {
            Some((slot, len)) if len == value.as_ref().len() => {
                self.overwrite(hash, slot, value.as_ref())
            }
            _ => self.write(hash, old.map(|(slot, _)| slot), (key, value.as_ref())),
        }
        Ok((value, old.is_none()))
    }

    #[inline]
    pub fn insert(&mut self, key: &[u8], value: &[u8]) -> bool {
        self.update(key, |_| Ok::<_, ()>(value)).is_ok_and(|(_, is_new)| is_new)
    }

    #[inline(always)]
    fn overwrite(&mut self, hash: u32, slot: Slot, value: &[u8]) {
        match self {
            _ if value.is_empty() => {}
            Self::Small(bucket) => Entries::<USUAL>::default().overwrite(bucket, slot, value),
            Self::Large(large) => {
                large.entries.overwrite(large.buckets.bucket_mut(hash), slot, value)
            }
        }
    }

    /// `old` is the slot of the entry to replace.
    #[inline(never)]
    fn write(&mut self, hash: u32, old: Option<Slot>, (key, value): Entry) {
        let (mut none_long, is_small) = (Entries::default(), matches!(self, Self::Small(_)));
        let (entries, bucket) = match self {
            Self::Large(large) => (&mut large.entries, large.buckets.bucket_mut(hash)),
            Self::Small(bucket)
                if is_short(key, value) && (old.is_some() || bucket.len() < SMALL_LEN_MAX) =>
            {
                (&mut none_long, bucket)
            }
            Self::Small(_) => {
                self.rebuild(Hasher::random(), self.len());
                self.insert(key, value);
                return;
            }
        };
        if let Some(slot) = old {
            entries.release(bucket, slot);
            bucket.remove(slot);
        }
        // At the end nothing else has to move, but a small map keeps its order.
        let slot = old.filter(|_| is_small).unwrap_or(bucket.end());
        entries.insert(bucket, slot, tag_of(hash), (key, value));
        if let (Self::Large(large), None) = (self, old) {
            large.len += 1;
            large.grow();
        }
    }

    /// None if the map is too short to gain from one.
    pub fn arrangement(&self) -> Option<Arrangement> {
        let Self::Large(large) = self else { return None };
        (large.len > CACHED_LEN_MAX)
            .then_some(Arrangement { seed: large.hasher.seed, len: large.len as u64 })
    }

    /// Changes no entry, and ends any scan. A map that is empty or already long ignores it.
    pub fn arrange(&mut self, Arrangement { seed, len }: Arrangement) {
        if (1..=CACHED_LEN_MAX).contains(&self.len()) {
            self.rebuild(
                Hasher::with_seed(seed),
                self.len().max(len.min(ARRANGED_LEN_MAX) as usize),
            );
        }
    }

    #[cold]
    fn rebuild(&mut self, hasher: Hasher, capacity: usize) {
        let buckets = Spiral::with_capacity(capacity);
        let mut large =
            Self::Large(Box::new(Large { buckets, entries: Entries::default(), len: 0, hasher }));
        for (key, value) in self.iter() {
            large.insert(key, value);
        }
        *self = large;
    }

    #[inline]
    pub fn remove(&mut self, key: &[u8]) -> bool {
        let (hash, Some((slot, _))) = self.find(key) else { return false };
        match self {
            Self::Small(bucket) => bucket.remove(slot),
            Self::Large(large) if large.len == 1 => *self = Self::default(),
            Self::Large(large) => {
                let bucket = large.buckets.bucket_mut(hash);
                large.entries.release(bucket, slot);
                bucket.swap_remove(slot);
                large.len -= 1;
                large.buckets.shrink(large.len, |bucket, other| bucket.append(&other));
            }
        }
        true
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Entry<'_>> {
        let (small, large) = match self {
            Self::Small(bucket) => (Some(bucket), None),
            Self::Large(large) => (None, Some(large.buckets.iter())),
        };
        let records = small.map(Bucket::records).unwrap_or_default();
        Iter { records, buckets: large.into_iter().flatten(), entries: self.entries() }
    }

    pub fn scan(&self, cursor: u64, count: usize, mut visit: impl FnMut(&[u8], &[u8])) -> u64 {
        let Self::Large(large) = self else {
            self.iter().for_each(|(key, value)| visit(key, value));
            return 0;
        };
        large.buckets.scan(cursor, count, |bucket, unseen| {
            for (key, value) in bucket.records().map(|record| large.entries.read(record)) {
                if unseen.contains(|| large.hasher.hash(key)) {
                    visit(key, value);
                }
            }
            bucket.len()
        })
    }

    pub fn random(&self) -> Option<Entry<'_>> {
        let (bucket, index) = match self {
            Self::Small(bucket) => (bucket, fastrand::choice(0..bucket.len())?),
            // Drawing from more slots than a bucket has, and trying again on a
            // miss, evens out the buckets' sizes.
            Self::Large(large) => loop {
                let bucket = large.buckets.random();
                let index = fastrand::usize(..bucket.len().max(large.len.min(2 * LOAD)));
                if index < bucket.len() {
                    break (bucket, index);
                }
            },
        };
        Some(self.entries().read(bucket.record(bucket.slot(index))))
    }
}

impl<const USUAL: usize> Large<USUAL> {
    #[inline]
    fn grow(&mut self) {
        let next = self.buckets.grow(self.len, |bucket, split| {
            bucket.extract(|record| split.moves(self.hasher.hash(self.entries.read(record).0)))
        });
        next.map(Bucket::prefetch_all);
    }
}

struct Iter<'a, B, const USUAL: usize> {
    /// What is left of the bucket before `buckets`.
    records: Records<'a>,
    buckets: B,
    entries: &'a Entries<USUAL>,
}

impl<'a, B: Iterator<Item = &'a Bucket>, const USUAL: usize> Iterator for Iter<'a, B, USUAL> {
    type Item = Entry<'a>;

    #[inline]
    fn next(&mut self) -> Option<Entry<'a>> {
        loop {
            if let Some(record) = self.records.next() {
                return Some(self.entries.read(record));
            }
            self.records = self.buckets.next()?.records();
        }
    }

    #[inline]
    fn fold<T, F: FnMut(T, Entry<'a>) -> T>(mut self, mut folded: T, mut step: F) -> T {
        let mut records = self.records;
        loop {
            let next = self.buckets.next().inspect(|bucket| bucket.prefetch::<6>());
            for record in records {
                folded = step(folded, self.entries.read(record));
            }
            let Some(bucket) = next else { return folded };
            records = bucket.records();
        }
    }
}
