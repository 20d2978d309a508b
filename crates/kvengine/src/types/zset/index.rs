//! Finds the leaf that holds a member.
//!
//! It keeps 32 bits of each member's hash beside a leaf's number, and no
//! members. Two members may have the same pair, which is then kept twice.

use crate::types::storage::linear::Linear;
use crate::types::storage::{is_oversized, prefetch, resized, size_class};

const LOAD: usize = 24;

#[derive(Clone)]
pub struct Index {
    buckets: Linear<Pairs, LOAD>,
    len: usize,
}

/// The number of pairs, the pairs, then room for more.
#[derive(Clone, Default)]
struct Pairs(Box<[u64]>);

fn pair(hash: u32, leaf: u32) -> u64 {
    u64::from(leaf) << 32 | u64::from(hash)
}

fn leaf_of(pair: u64) -> u32 {
    (pair >> 32) as u32
}

impl Pairs {
    fn new(pairs: &[u64]) -> Self {
        let mut words = resized(&[pairs.len() as u64], Self::words_for(pairs.len()));
        words[1..=pairs.len()].copy_from_slice(pairs);
        Self(words)
    }

    fn words_for(len: usize) -> usize {
        size_class(8 * (1 + len)) / 8
    }

    #[inline]
    fn as_slice(&self) -> &[u64] {
        self.0.split_first().map_or(&[], |(&len, pairs)| &pairs[..len as usize])
    }

    #[inline]
    fn word_of(&self, pair: u64) -> usize {
        1 + self.as_slice().iter().position(|&found| found == pair).expect("members are indexed")
    }
}

impl Index {
    pub fn with_capacity(len: usize) -> Self {
        Self { buckets: Linear::with_capacity(len), len: 0 }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn prefetch(&self, hash: u32) {
        self.buckets.bucket(hash.into()).0.iter().step_by(8).for_each(prefetch);
    }

    /// The leaves that have a member with this hash.
    #[inline]
    pub fn leaves(&self, hash: u32) -> impl Iterator<Item = u32> {
        let pairs = self.buckets.bucket(hash.into()).as_slice().iter();
        pairs.filter(move |&&pair| pair as u32 == hash).map(|&pair| leaf_of(pair))
    }

    pub fn insert(&mut self, hash: u32, leaf: u32) {
        let pairs = self.buckets.bucket_mut(hash.into());
        let len = pairs.as_slice().len() + 1;
        if len >= pairs.0.len() {
            pairs.0 = resized(&pairs.0, Pairs::words_for(len));
        }
        (pairs.0[0], pairs.0[len]) = (len as u64, pair(hash, leaf));
        self.len += 1;
        self.buckets.grow(self.len, |pairs, bit| {
            let len = pairs.as_slice().len();
            let (all, mut kept) = (pairs.0.get_mut(1..=len).unwrap_or_default(), 0);
            for index in 0..len {
                all.swap(kept, index);
                kept += usize::from(all[kept] & bit == 0);
            }
            let moved = Pairs::new(&all[kept..]);
            *pairs = Pairs::new(&all[..kept]);
            moved
        });
    }

    #[inline]
    pub fn relocate(&mut self, hash: u32, from: u32, to: u32) {
        let pairs = self.buckets.bucket_mut(hash.into());
        pairs.0[pairs.word_of(pair(hash, from))] = pair(hash, to);
    }

    pub fn remove(&mut self, hash: u32, leaf: u32) {
        let pairs = self.buckets.bucket_mut(hash.into());
        let len = pairs.as_slice().len();
        pairs.0.swap(pairs.word_of(pair(hash, leaf)), len);
        pairs.0[0] -= 1;
        if is_oversized(8 * pairs.0.len(), 8 * len) {
            *pairs = Pairs::new(pairs.as_slice());
        }
        self.len -= 1;
        self.buckets.shrink(self.len, |pairs, other| {
            *pairs = Pairs::new(&[pairs.as_slice(), other.as_slice()].concat());
        });
    }

    /// One step of a scan, which visits each distinct hash and leaf once.
    pub fn scan(&self, cursor: u64, count: usize, mut visit: impl FnMut(u32, u32)) -> u64 {
        self.buckets.scan(cursor, count, |pairs, unseen| {
            let pairs = pairs.as_slice();
            for (at, &pair) in pairs.iter().enumerate() {
                if unseen.contains(|| (pair as u32).into()) && !pairs[..at].contains(&pair) {
                    visit(pair as u32, leaf_of(pair));
                }
            }
            pairs.len()
        })
    }
}
