//! The second step of a prefetch.

use super::storage::bucket::Bucket;
use super::zset::Tree;

/// The way to an element, whose first part a `prefetch` has started to load.
#[derive(Clone, Copy)]
pub struct Probe<'a> {
    place: Place<'a>,
    hash: u32,
}

#[derive(Clone, Copy)]
enum Place<'a> {
    Bucket(&'a Bucket),
    Tree(&'a Tree),
}

impl<'a> Probe<'a> {
    #[inline]
    pub(super) fn bucket((hash, bucket): (u32, &'a Bucket)) -> Self {
        bucket.prefetch_tags();
        Self { place: Place::Bucket(bucket), hash }
    }

    #[inline]
    pub(super) fn tree(tree: &'a Tree, hash: u32) -> Self {
        tree.prefetch_index(hash);
        Self { place: Place::Tree(tree), hash }
    }

    /// Starts loading the rest. Call it some dozens of prefetches later, or it waits.
    #[inline]
    pub fn follow(self) {
        match self.place {
            Place::Bucket(bucket) => bucket.prefetch_record(self.hash as u8),
            Place::Tree(tree) => tree.prefetch_leaf(self.hash),
        }
    }
}
