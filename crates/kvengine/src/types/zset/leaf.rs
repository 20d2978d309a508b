//! Members and scores as the entries of a bucket, kept in order.
//!
//! A score is stored without its low zero bytes, of which whole numbers have
//! several.

use crate::types::storage::bucket::{Bucket, Record, Slot};
use crate::types::storage::entry::Entries;
use crate::types::storage::key::sorts_before;

const SCORE_LEN: usize = size_of::<f64>();

/// Reads and writes the elements of one sorted set.
pub type Elements = Entries<SCORE_LEN>;

/// Whether `a` sorts before `b`: by score, then by member.
#[inline(always)]
pub fn precedes(a: (f64, &[u8]), b: (f64, &[u8])) -> bool {
    a.0 < b.0 || (a.0 == b.0 && sorts_before(a.1, b.1))
}

#[inline(always)]
pub fn decode_score(bytes: &[u8]) -> f64 {
    let len = bytes.len();
    let ends = |first: u64, last: u64, width: usize| first << (64 - 8 * len) | last << (64 - width);
    let (long, short) = (bytes.first_chunk(), bytes.first_chunk());
    f64::from_bits(match (long.zip(bytes.last_chunk()), short.zip(bytes.last_chunk())) {
        (Some((&first, &last)), _) => {
            ends(u32::from_le_bytes(first).into(), u32::from_le_bytes(last).into(), 32)
        }
        (_, Some((&first, &last))) => {
            ends(u16::from_le_bytes(first).into(), u16::from_le_bytes(last).into(), 16)
        }
        // No score is stored in under two bytes. A panic here would keep an unused one from being
        // optimised away.
        _ => 0,
    })
}

impl Elements {
    #[inline(always)]
    pub fn element<'a>(&'a self, record: Record<'a>) -> (&'a [u8], f64) {
        let (member, score) = self.read(record);
        (member, decode_score(score))
    }

    /// The first slot whose element is not `before`.
    #[inline]
    pub fn bound(&self, leaf: &Bucket, before: impl Fn(f64, &[u8]) -> bool) -> Slot {
        leaf.partition_point(
            #[inline(always)]
            |record| {
                let (member, score) = self.element(record);
                before(score, member)
            },
        )
    }

    #[inline]
    pub fn insert_at(&mut self, leaf: &mut Bucket, slot: Slot, tag: u8, member: &[u8], score: f64) {
        let zeros = (score.to_bits().trailing_zeros() as usize / 8).min(SCORE_LEN - 2);
        self.insert(leaf, slot, tag, (member, &score.to_le_bytes()[zeros..]));
    }

    #[inline]
    pub fn insert_in_order(&mut self, leaf: &mut Bucket, tag: u8, member: &[u8], score: f64) {
        let slot = self.bound(leaf, |s, m| precedes((s, m), (score, member)));
        self.insert_at(leaf, slot, tag, member, score);
    }
}
