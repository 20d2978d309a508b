//! What an operation can see of its partition.

use serde::Deserialize;
use smallvec::{SmallVec, smallvec};

use super::{Document, Row, StoreError, row};
use crate::types::{Bitmap, Hll};

/// Which way to walk a sorted set, whose order is score and then member.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    Ascending,
    Descending,
}

/// Where a walk of a sorted set starts, in its own direction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Start<'a> {
    /// After skipping this many members.
    Rank(u64),
    /// Just past this position, whether or not a member stands there.
    After { score: f64, member: &'a [u8] },
}

/// One partition, as it stands before the operation's own writes. A missing key reads as empty.
///
/// On a store in another process, reads that do not depend on each other share a round trip, if
/// the operation makes them all before it gives up over one that found nothing.
pub trait Read {
    /// A string.
    fn string(&self, key: &[u8]) -> Option<&[u8]>;

    /// A document.
    fn document(&self, key: &[u8]) -> Option<&Document>;

    /// A field of a hash.
    fn hash_get(&self, key: &[u8], field: &[u8]) -> Option<&[u8]>;

    /// Fills `values` with those of `fields`, which for many is quicker than getting each.
    fn hash_get_each<'a>(&'a self, key: &[u8], fields: &[&[u8]], values: &mut [Option<&'a [u8]>]) {
        fields.iter().zip(values).for_each(|(field, value)| *value = self.hash_get(key, field));
    }

    /// How many fields a hash has.
    fn hash_len(&self, key: &[u8]) -> u64;

    /// Visits about `count` fields and their values from `cursor`, which is 0 at the start, and
    /// returns the next cursor, 0 at the end. A field that stays throughout is seen at least once.
    fn hash_scan(
        &self,
        key: &[u8],
        cursor: u64,
        count: usize,
        visit: &mut dyn FnMut(&[u8], &[u8]),
    ) -> u64;

    /// Whether a set has a member.
    fn set_contains(&self, key: &[u8], member: &[u8]) -> bool;

    /// How many members a set has.
    fn set_len(&self, key: &[u8]) -> u64;

    /// As [`hash_scan`](Self::hash_scan), for a set.
    fn set_scan(&self, key: &[u8], cursor: u64, count: usize, visit: &mut dyn FnMut(&[u8])) -> u64;

    /// The score of a member of a sorted set.
    fn zset_score(&self, key: &[u8], member: &[u8]) -> Option<f64>;

    /// How many members of a sorted set score `min` or more.
    fn zset_count(&self, key: &[u8], min: f64) -> u64;

    /// Visits up to `limit` members of a sorted set, with their scores.
    fn zset_range(
        &self,
        key: &[u8],
        direction: Direction,
        start: Start<'_>,
        limit: usize,
        visit: &mut dyn FnMut(&[u8], f64),
    );

    /// One bit of a bitmap.
    fn bit(&self, key: &[u8], offset: u64) -> bool;

    /// A whole bitmap, to count or to combine with the caller's own.
    fn bitmap(&self, key: &[u8]) -> Option<&Bitmap>;

    /// A whole HyperLogLog.
    fn hll(&self, key: &[u8]) -> Option<&Hll>;
}

impl dyn Read + '_ {
    /// The row in a field of a hash.
    #[inline(always)]
    pub fn row<'a, T>(&'a self, key: &[u8], field: &[u8]) -> Result<Option<T>, StoreError>
    where
        T: Row + Deserialize<'a>,
    {
        let Some(bytes) = self.hash_get(key, field) else { return Ok(None) };
        row::decode(bytes).map(Some)
    }

    /// The value of each of `fields` in a hash.
    #[inline(always)]
    pub fn values(&self, key: &[u8], fields: &[&[u8]]) -> SmallVec<[Option<&[u8]>; 32]> {
        let mut values = smallvec![None; fields.len()];
        self.hash_get_each(key, fields, &mut values);
        values
    }

    /// The number that [`Writes::put_number`](super::Writes::put_number) left in a field, if any.
    #[inline]
    pub fn number(&self, key: &[u8], field: &[u8]) -> Option<u64> {
        self.hash_get(key, field).map(row::decode_number)
    }

    /// How many members a sorted set has.
    pub fn zset_len(&self, key: &[u8]) -> u64 {
        self.zset_count(key, f64::NEG_INFINITY)
    }
}
