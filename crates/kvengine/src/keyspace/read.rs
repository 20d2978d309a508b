//! A keyspace as an operation reads it.

use super::{Keyspace, Value};
use crate::{
    store::{Direction, Document, Read, Start},
    types::{Bitmap, Hll, ZSet},
};

/// The key's value, if it is a `$variant`.
macro_rules! readable {
    ($keys:expr, $key:expr, $variant:ident) => {
        match $keys.values.get($key) {
            Some(Value::$variant(inner)) => Some(inner),
            _ => None,
        }
    };
}

impl Read for Keyspace {
    fn string(&self, key: &[u8]) -> Option<&[u8]> {
        Some(readable!(self, key, String)?)
    }

    fn document(&self, key: &[u8]) -> Option<&Document> {
        Some(readable!(self, key, Document)?)
    }

    fn hash_get(&self, key: &[u8], field: &[u8]) -> Option<&[u8]> {
        readable!(self, key, Hash)?.get(field)
    }

    fn hash_get_each<'a>(&'a self, key: &[u8], fields: &[&[u8]], values: &mut [Option<&'a [u8]>]) {
        let Some(hash) = readable!(self, key, Hash) else { return values.fill(None) };
        let mut values = values.iter_mut();
        hash.get_each(fields.iter().copied(), |found| _ = values.next().map(|it| *it = found));
    }

    fn hash_len(&self, key: &[u8]) -> u64 {
        readable!(self, key, Hash).map_or(0, |hash| hash.len() as u64)
    }

    fn hash_scan(
        &self,
        key: &[u8],
        cursor: u64,
        count: usize,
        visit: &mut dyn FnMut(&[u8], &[u8]),
    ) -> u64 {
        readable!(self, key, Hash).map_or(0, |hash| hash.scan(cursor, count, visit))
    }

    fn set_contains(&self, key: &[u8], member: &[u8]) -> bool {
        readable!(self, key, Set).is_some_and(|set| set.contains(member))
    }

    fn set_len(&self, key: &[u8]) -> u64 {
        readable!(self, key, Set).map_or(0, |set| set.len() as u64)
    }

    fn set_scan(&self, key: &[u8], cursor: u64, count: usize, visit: &mut dyn FnMut(&[u8])) -> u64 {
        readable!(self, key, Set).map_or(0, |set| set.scan(cursor, count, visit))
    }

    fn zset_score(&self, key: &[u8], member: &[u8]) -> Option<f64> {
        readable!(self, key, ZSet)?.score(member)
    }

    fn zset_count(&self, key: &[u8], min: f64) -> u64 {
        let count = |zset: &ZSet| zset.len() - zset.partition_point(|score, _| score < min);
        readable!(self, key, ZSet).map_or(0, count) as u64
    }

    fn zset_range(
        &self,
        key: &[u8],
        direction: Direction,
        start: Start<'_>,
        limit: usize,
        visit: &mut dyn FnMut(&[u8], f64),
    ) {
        let Some(zset) = readable!(self, key, ZSet) else { return };
        let len = zset.len();
        let skipped = match (start, direction) {
            (Start::Rank(rank), _) => rank.min(len as u64) as usize,
            (Start::After { score, member }, Direction::Ascending) => {
                zset.partition_point(|its_score, its| (its_score, its) <= (score, member))
            }
            (Start::After { score, member }, Direction::Descending) => {
                len - zset.partition_point(|its_score, its| (its_score, its) < (score, member))
            }
        };
        let end = skipped.saturating_add(limit).min(len);
        let visit = |(member, score): (&[u8], f64)| visit(member, score);
        match direction {
            Direction::Ascending => zset.range(skipped..end).for_each(visit),
            Direction::Descending => zset.range(len - end..len - skipped).rev().for_each(visit),
        }
    }

    fn bit(&self, key: &[u8], offset: u64) -> bool {
        self.bitmap(key).is_some_and(|ones| ones.contains(offset))
    }

    fn bitmap(&self, key: &[u8]) -> Option<&Bitmap> {
        readable!(self, key, Bitmap)
    }

    fn hll(&self, key: &[u8]) -> Option<&Hll> {
        readable!(self, key, Hll)
    }
}
