//! A sorted set: one ordered bucket, then a tree of them with an index.
//!
//! Invariant: no score is NaN or negative zero. A tree turns back into a bucket
//! only by emptying, so a scan's cursor keeps its meaning.

mod index;
mod leaf;
mod tree;

use std::fmt;
use std::ops::Range;

use self::leaf::{Elements, decode_score};
pub(super) use self::tree::Tree;
use super::storage::bucket::{Bucket, Records};
use super::storage::entry::{is_short, tag_of};
use super::storage::map::SMALL_LEN_MAX;
use super::storage::{Quoted, glance};
use super::{PREFETCH_LEN, Probe};

/// Distinct members, in order of score and then of their bytes.
///
/// NaN has no place in that order, so a write with that score is ignored.
///
/// ```
/// let mut board = kvengine::types::ZSet::from_iter([("ant", 3.0), ("bee", 1.0)]);
/// board.insert(b"cat", 2.0);
/// assert_eq!(board.rank(b"ant"), Some(2));
///
/// let from = board.partition_point(|score, _| score < 2.0);
/// let best_first: Vec<_> = board.range(from..board.len()).rev().collect();
/// assert_eq!(best_first, [(&b"ant"[..], 3.0), (&b"cat"[..], 2.0)]);
/// ```
#[derive(Clone)]
pub struct ZSet(Encoding);

#[derive(Clone)]
enum Encoding {
    Small(Bucket),
    Large(Box<Tree>),
}

/// Refuses NaN, and turns -0 into 0.
#[inline]
fn canonical(score: f64) -> Option<f64> {
    (!score.is_nan()).then_some(score + 0.0)
}

fn fits_small(member: &[u8]) -> bool {
    is_short(member, &[0; size_of::<f64>()])
}

#[inline]
fn small_tag(member: &[u8]) -> u8 {
    tag_of(glance(member).into())
}

impl ZSet {
    /// An empty sorted set.
    pub fn new() -> Self {
        Self(Encoding::Small(Bucket::default()))
    }

    /// Puts elements in the order of a sorted set, and as in one, drops NaN and makes -0 into 0.
    pub fn sort<M: AsRef<[u8]>>(elements: &mut Vec<(M, f64)>) {
        elements.retain_mut(|(_, score)| canonical(*score).map(|it| *score = it).is_some());
        elements.sort_unstable_by(|a, b| {
            a.1.total_cmp(&b.1).then_with(|| a.0.as_ref().cmp(b.0.as_ref()))
        });
    }

    /// Builds faster than `collect`, from members that the caller knows to be distinct. If they are
    /// not, the set's answers are unspecified.
    pub fn from_distinct<M: AsRef<[u8]>>(mut elements: Vec<(M, f64)>) -> Self {
        Self::sort(&mut elements);
        if elements.len() > SMALL_LEN_MAX {
            return Self(Encoding::Large(Box::new(Tree::from_sorted(&elements))));
        }
        let mut zset = Self::new();
        zset.extend(elements);
        zset
    }

    /// The number of members.
    #[inline]
    pub fn len(&self) -> usize {
        match &self.0 {
            Encoding::Small(bucket) => bucket.len(),
            Encoding::Large(tree) => tree.len(),
        }
    }

    /// Whether there are no members.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether it is still one bucket, which a scan returns whole and in order.
    pub fn is_compact(&self) -> bool {
        matches!(self.0, Encoding::Small(_))
    }

    /// The score of a member.
    #[inline]
    pub fn score(&self, member: &[u8]) -> Option<f64> {
        match &self.0 {
            Encoding::Small(bucket) => {
                Elements::SHORT.find(bucket, small_tag(member), member).map(|f| decode_score(f.1))
            }
            Encoding::Large(tree) => tree.score(member),
        }
    }

    /// Whether the member is present.
    #[inline]
    pub fn contains(&self, member: &[u8]) -> bool {
        self.score(member).is_some()
    }

    /// Sets a member's score, and returns the one it had.
    pub fn insert(&mut self, member: &[u8], score: f64) -> Option<f64> {
        self.update(member, |_| Some(score))
    }

    /// Sets a member's score to what `change` makes of it, in one lookup, and
    /// returns the one it had. `None` from `change` leaves the set as it was.
    ///
    /// ```
    /// let mut votes = kvengine::types::ZSet::from_iter([("ant", 3.0)]);
    /// assert_eq!(votes.update(b"ant", |old| Some(old.unwrap_or(0.0) + 1.0)), Some(3.0));
    /// assert_eq!(votes.score(b"ant"), Some(4.0));
    /// ```
    pub fn update(
        &mut self,
        member: &[u8],
        change: impl FnOnce(Option<f64>) -> Option<f64>,
    ) -> Option<f64> {
        let changed = |old| change(old).and_then(canonical).filter(|&new| Some(new) != old);
        match &mut self.0 {
            Encoding::Large(tree) => {
                let hash = tree.hash(member);
                let found = tree.find(hash, member);
                let old = found.map(|found| found.score);
                if let Some(score) = changed(old) {
                    tree.set(hash, found, member, score);
                }
                old
            }
            Encoding::Small(bucket) => {
                let tag = small_tag(member);
                let found = Elements::SHORT.find(bucket, tag, member);
                let (slot, old) = found.map(|(slot, score)| (slot, decode_score(score))).unzip();
                let Some(score) = changed(old) else { return old };
                if let Some(slot) = slot {
                    bucket.remove(slot);
                }
                if bucket.len() < SMALL_LEN_MAX && fits_small(member) {
                    Elements::default().insert_in_order(bucket, tag, member, score);
                } else {
                    self.make_large(member, score);
                }
                old
            }
        }
    }

    #[cold]
    fn make_large(&mut self, member: &[u8], score: f64) {
        let mut sorted: Vec<_> = self.iter().collect();
        let rank = self.partition_point(|s, m| leaf::precedes((s, m), (score, member)));
        sorted.insert(rank, (member, score));
        self.0 = Encoding::Large(Box::new(Tree::from_sorted(&sorted)));
    }

    /// Removes a member, and returns its score.
    pub fn remove(&mut self, member: &[u8]) -> Option<f64> {
        match &mut self.0 {
            Encoding::Small(bucket) => {
                let (slot, score) = Elements::SHORT.find(bucket, small_tag(member), member)?;
                let score = decode_score(score);
                bucket.remove(slot);
                Some(score)
            }
            Encoding::Large(tree) => {
                let hash = tree.hash(member);
                let found = tree.find(hash, member)?;
                if tree.len() == 1 {
                    *self = Self::new();
                } else {
                    tree.remove(hash, found, member);
                }
                Some(found.score)
            }
        }
    }

    /// Starts loading the way to a member into the cache, ahead of its use.
    #[inline]
    pub fn prefetch(&self, member: &[u8]) -> Option<Probe<'_>> {
        match &self.0 {
            Encoding::Small(bucket) => bucket.prefetch::<24>(),
            Encoding::Large(tree) => return Some(Probe::tree(tree, tree.hash(member))),
        }
        None
    }

    /// How many members sort before this one.
    pub fn rank(&self, member: &[u8]) -> Option<usize> {
        match &self.0 {
            Encoding::Small(bucket) => {
                Elements::SHORT.find(bucket, small_tag(member), member).map(|(slot, _)| slot.index)
            }
            Encoding::Large(tree) => {
                tree.find(tree.hash(member), member).map(|found| tree.rank(found, member))
            }
        }
    }

    /// The rank at which `before` turns false, in logarithmic time.
    ///
    /// It must be true up to some point in the order and false after it. It may
    /// be asked about former elements that lie between the present ones.
    pub fn partition_point(&self, before: impl Fn(f64, &[u8]) -> bool) -> usize {
        match &self.0 {
            Encoding::Small(bucket) => Elements::SHORT.bound(bucket, before).index,
            Encoding::Large(tree) => tree.partition_point(before),
        }
    }

    /// The members and scores with these ranks, as far as they exist.
    #[inline]
    pub fn range(&self, ranks: Range<usize>) -> ZSetIter<'_> {
        let end = ranks.end.min(self.len());
        let (front, back) = Default::default();
        ZSetIter { zset: self, ranks: ranks.start.min(end)..end, front, back }
    }

    /// The members and scores, lowest first.
    #[inline]
    pub fn iter(&self) -> ZSetIter<'_> {
        self.range(0..self.len())
    }

    /// One step of a [scan](super#scanning). No member comes twice, however its
    /// score changes, unless it was removed and added again.
    pub fn scan(&self, cursor: u64, count: usize, mut visit: impl FnMut(&[u8], f64)) -> u64 {
        let Encoding::Large(tree) = &self.0 else {
            self.iter().for_each(|(member, score)| visit(member, score));
            return 0;
        };
        tree.scan(cursor, count, visit)
    }

    /// A member and its score, chosen uniformly.
    pub fn random(&self) -> Option<(&[u8], f64)> {
        let rank = fastrand::choice(0..self.len())?;
        self.range(rank..rank + 1).next()
    }

    /// The members in both sets, each with the score that `combine` makes of
    /// its score here and its score in `other`.
    pub fn intersection(&self, other: &Self, combine: impl Fn(f64, f64) -> f64) -> Self {
        let is_smaller = self.len() <= other.len();
        let (few, many) = if is_smaller { (self, other) } else { (other, self) };
        let mut ahead = few.iter();
        let common = few.iter().enumerate().filter_map(|(rank, (member, a))| {
            if rank % PREFETCH_LEN == 0 {
                let run = ahead.by_ref().take(PREFETCH_LEN);
                Probe::follow_all(run.filter_map(|(member, _)| many.prefetch(member)));
            }
            let b = many.score(member)?;
            Some((member, if is_smaller { combine(a, b) } else { combine(b, a) }))
        });
        Self::from_distinct(common.collect())
    }

    /// The members in either set. Those in both are scored by `combine`.
    pub fn union(&self, other: &Self, combine: impl Fn(f64, f64) -> f64) -> Self {
        let ours = self
            .iter()
            .map(|(member, a)| (member, other.score(member).map_or(a, |b| combine(a, b))));
        let theirs = other.iter().filter(|(member, _)| !self.contains(member));
        Self::from_distinct(ours.chain(theirs).collect())
    }

    /// The members that are not in `other`.
    pub fn difference(&self, other: &Self) -> Self {
        Self::from_distinct(self.iter().filter(|(member, _)| !other.contains(member)).collect())
    }

    #[inline]
    fn leaf_at(&self, rank: usize) -> (&Bucket, usize) {
        match &self.0 {
            Encoding::Small(bucket) => (bucket, rank),
            Encoding::Large(tree) => tree.leaf_at(rank),
        }
    }

    #[inline]
    fn elements(&self) -> &Elements {
        match &self.0 {
            Encoding::Small(_) => Elements::SHORT,
            Encoding::Large(tree) => tree.elements(),
        }
    }
}

/// The members and scores of a [`ZSet`] in a range of ranks.
#[derive(Clone)]
pub struct ZSetIter<'a> {
    zset: &'a ZSet,
    ranks: Range<usize>,
    /// What is left of the leaf at each end.
    front: Records<'a>,
    back: Records<'a>,
}

impl<'a> Iterator for ZSetIter<'a> {
    type Item = (&'a [u8], f64);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let rank = self.ranks.next()?;
        let record = self.front.next().or_else(|| {
            let (leaf, index) = self.zset.leaf_at(rank);
            self.front = leaf.records_in(index..leaf.len());
            self.front.next()
        })?;
        Some(self.zset.elements().element(record))
    }

    fn nth(&mut self, n: usize) -> Option<Self::Item> {
        if n > 0 {
            self.ranks.nth(n - 1);
            self.front = Records::default();
        }
        self.next()
    }

    #[inline]
    fn fold<B, F: FnMut(B, Self::Item) -> B>(mut self, mut folded: B, mut step: F) -> B {
        let elements = self.zset.elements();
        while !self.ranks.is_empty() {
            let (leaf, index) = self.zset.leaf_at(self.ranks.start);
            let end = leaf.len().min(index + self.ranks.len());
            let records = leaf.records_in(index..end);
            folded = records.fold(folded, |folded, record| step(folded, elements.element(record)));
            self.ranks.start += end - index;
        }
        folded
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.ranks.size_hint()
    }
}

impl DoubleEndedIterator for ZSetIter<'_> {
    #[inline]
    fn next_back(&mut self) -> Option<Self::Item> {
        let rank = self.ranks.next_back()?;
        let record = self.back.next_back().or_else(|| {
            let (leaf, index) = self.zset.leaf_at(rank);
            self.back = leaf.records_in(0..index + 1);
            self.back.next_back()
        })?;
        Some(self.zset.elements().element(record))
    }
}

impl ExactSizeIterator for ZSetIter<'_> {}

impl<'a> IntoIterator for &'a ZSet {
    type Item = (&'a [u8], f64);
    type IntoIter = ZSetIter<'a>;

    fn into_iter(self) -> ZSetIter<'a> {
        self.iter()
    }
}

impl Default for ZSet {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for ZSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter().map(|(member, score)| (Quoted(member), score))).finish()
    }
}

impl PartialEq for ZSet {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.iter().eq(other)
    }
}

impl Eq for ZSet {}

impl<M: AsRef<[u8]>> Extend<(M, f64)> for ZSet {
    fn extend<I: IntoIterator<Item = (M, f64)>>(&mut self, elements: I) {
        for (member, score) in elements {
            self.insert(member.as_ref(), score);
        }
    }
}

/// Sorts and builds in bulk, which is quicker than inserting one by one. A
/// member that comes twice keeps its last score.
impl<M: AsRef<[u8]>> FromIterator<(M, f64)> for ZSet {
    fn from_iter<I: IntoIterator<Item = (M, f64)>>(elements: I) -> Self {
        let all: Vec<_> =
            elements.into_iter().filter_map(|(m, score)| Some((m, canonical(score)?))).collect();
        let mut seen = ahash::AHashSet::with_capacity(all.len());
        let latest = all.iter().rev().map(|(member, score)| (member.as_ref(), *score));
        Self::from_distinct(latest.filter(|(member, _)| seen.insert(*member)).collect())
    }
}
