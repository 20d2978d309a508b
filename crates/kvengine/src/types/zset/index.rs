//! Finds the leaf that holds a member.
//!
//! It keeps 32 bits of each member's hash and a leaf's number, and no members.
//! A record's tag is the low byte of the hash. Its bytes are the other three,
//! then the leaf's number without its high zero bytes. Two members may have the
//! same record, which is then kept twice.

use crate::types::storage::CACHED_LEN_MAX;
use crate::types::storage::bucket::{Bucket, Record, Slot};
use crate::types::storage::spiral::Spiral;

const LOAD: usize = 40;

#[derive(Clone)]
pub struct Index {
    buckets: Spiral<Bucket, LOAD>,
    len: usize,
}

/// A record's hash and leaf.
#[inline(always)]
fn decode(Record { tag, bytes }: Record) -> (u32, u32) {
    let word = |bytes: Option<&[u8; 4]>| u32::from_le_bytes(*bytes.expect("at least four bytes"));
    let leaf = word(bytes.last_chunk()) >> (8 * (7 - bytes.len()));
    (word(bytes.first_chunk()) << 8 | u32::from(tag), leaf)
}

#[inline]
fn record_len(leaf: u32) -> usize {
    4 + (leaf | 1).ilog2() as usize / 8
}

#[inline]
fn encode(hash: u32, leaf: u32, record: &mut [u8]) {
    let (bytes, last) = (u64::from(leaf) << 24 | u64::from(hash >> 8), record.len() - 4);
    record[..4].copy_from_slice(&(bytes as u32).to_le_bytes());
    record[last..].copy_from_slice(&((bytes >> (8 * last)) as u32).to_le_bytes());
}

#[inline]
fn append(bucket: &mut Bucket, hash: u32, leaf: u32) {
    encode(hash, leaf, bucket.insert(bucket.end(), hash as u8, record_len(leaf)));
}

#[inline]
fn slot_of(bucket: &Bucket, hash: u32, leaf: u32) -> Slot {
    let found = bucket.find(hash as u8, |record| (decode(record) == (hash, leaf)).then_some(()));
    found.expect("every member is indexed").0
}

#[inline]
pub fn find_in<T>(bucket: &Bucket, hash: u32, search: impl Fn(u32) -> Option<T>) -> Option<T> {
    let found = bucket.find(hash as u8, |record| match decode(record) {
        (found, leaf) if found == hash => search(leaf),
        _ => None,
    });
    found.map(|(_, found)| found)
}

impl Index {
    pub fn with_capacity(len: usize) -> Self {
        Self { buckets: Spiral::with_capacity(len), len: 0 }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn bucket(&self, hash: u32) -> &Bucket {
        self.buckets.bucket(hash)
    }

    #[inline]
    pub fn prefetch(&self, hash: u32) {
        self.bucket(hash).prefetch::<6>();
    }

    /// Offers `search` each leaf that has a member with this hash.
    #[inline]
    pub fn find<T>(&self, hash: u32, search: impl Fn(u32) -> Option<T>) -> Option<T> {
        let bucket = self.bucket(hash);
        if self.len > CACHED_LEN_MAX {
            bucket.prefetch::<6>();
        }
        find_in(bucket, hash, search)
    }

    pub fn insert(&mut self, hash: u32, leaf: u32) {
        append(self.buckets.bucket_mut(hash), hash, leaf);
        self.len += 1;
        self.buckets
            .grow(self.len, |bucket, split| bucket.extract(|record| split.moves(decode(record).0)))
            .map(Bucket::prefetch_all);
    }

    #[inline]
    pub fn relocate(&mut self, hash: u32, from: u32, to: u32) {
        let bucket = self.buckets.bucket_mut(hash);
        let slot = slot_of(bucket, hash, from);
        match bucket.bytes_mut(slot) {
            record if record.len() >= record_len(to) => encode(hash, to, record),
            _ => {
                bucket.remove(slot);
                append(bucket, hash, to);
            }
        }
    }

    pub fn remove(&mut self, hash: u32, leaf: u32) {
        let bucket = self.buckets.bucket_mut(hash);
        bucket.swap_remove(slot_of(bucket, hash, leaf));
        self.len -= 1;
        self.buckets.shrink(self.len, |bucket, other| bucket.append(&other));
    }

    /// One step of a scan, which visits each distinct hash and leaf once.
    pub fn scan(&self, cursor: u64, count: usize, mut visit: impl FnMut(u32, u32)) -> u64 {
        self.buckets.scan(cursor, count, |bucket, unseen| {
            for (at, (hash, leaf)) in bucket.records().map(decode).enumerate() {
                if unseen.contains(|| hash) && slot_of(bucket, hash, leaf).index == at {
                    visit(hash, leaf);
                }
            }
            bucket.len()
        })
    }
}
