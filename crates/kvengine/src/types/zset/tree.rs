//! A B+ tree with counts on its edges, whose leaves hold the only copy of each
//! member and score.
//!
//! Invariants: all leaves are equally deep and none is empty. An edge's bound
//! is at most every element under it, and above every element under the edges
//! before it. The bound of a node's first edge is never searched.

use smallvec::SmallVec;

use super::index::{self, Index};
use super::leaf::{Elements, decode_score, precedes};
use crate::types::storage::bucket::{Bucket, Slot};
use crate::types::storage::entry::tag_of;
use crate::types::storage::key::Key;
use crate::types::storage::segmented::Segmented;
use crate::types::storage::{Hasher, edit};

/// The most elements in a leaf, and the most edges in a node.
const WIDTH_MAX: usize = 64;
const WIDTH_MIN: usize = WIDTH_MAX / 4;
/// So few leaves are likely to be in the cache, so prefetching would only cost.
const CACHED_LEAVES_MAX: usize = 512;
const BULK_WIDTH: usize = WIDTH_MAX * 7 / 8;

#[derive(Clone)]
pub struct Tree {
    root: Node,
    leaves: Leaves,
}

type Node = Box<[Edge]>;

#[derive(Clone)]
struct Edge {
    score: f64,
    member: Key,
    count: usize,
    child: Child,
}

#[derive(Clone)]
enum Child {
    Leaf(u32),
    Node(Node),
}

/// The leaves by number, and the index that leads to them.
#[derive(Clone)]
struct Leaves {
    buckets: Segmented<Bucket>,
    elements: Elements,
    index: Index,
    hasher: Hasher,
}

/// Where a member is.
#[derive(Clone, Copy)]
pub struct Found {
    leaf: u32,
    slot: Slot,
    pub score: f64,
}

/// The edge under which elements stop being `before`.
#[inline]
fn descend(node: &[Edge], before: impl Fn(f64, &[u8]) -> bool) -> usize {
    node[1..].partition_point(|edge| before(edge.score, &edge.member))
}

/// The edge under which an element belongs.
#[inline]
fn edge_of(node: &[Edge], score: f64, member: &[u8]) -> usize {
    if let [_, .., last] = node
        && !precedes((score, member), (last.score, &last.member))
    {
        return node.len() - 1;
    }
    // Scores alone settle most searches. Two rounds of independent comparisons
    // wait for memory twice, where bisection would wait six times.
    let is_passed = |edge: &&Edge| edge.score <= score;
    let near = 8 * node.iter().step_by(8).skip(1).filter(is_passed).count();
    let at = near + node[near + 1..].iter().take(7).filter(is_passed).count();
    if at == 0 || node[at].score < score {
        return at;
    }
    descend(&node[..=at], |s, m| !precedes((score, member), (s, m)))
}

fn total(edges: &[Edge]) -> usize {
    edges.iter().map(|edge| edge.count).sum()
}

impl Edge {
    fn above(node: Node) -> Self {
        let (score, member) = (node[0].score, node[0].member.clone());
        Self { score, member, count: total(&node), child: Child::Node(node) }
    }

    fn width(&self) -> usize {
        match &self.child {
            Child::Leaf(_) => self.count,
            Child::Node(node) => node.len(),
        }
    }
}

impl Tree {
    /// Builds from at least one element, in order and with distinct members.
    pub fn from_sorted<M: AsRef<[u8]>>(sorted: &[(M, f64)]) -> Self {
        let mut leaves = Leaves {
            buckets: Segmented::default(),
            elements: Elements::default(),
            index: Index::with_capacity(sorted.len()),
            hasher: Hasher::random(),
        };
        let mut edges: Vec<_> = even_widths(sorted.len())
            .scan(sorted, |rest, width| rest.split_off(..width))
            .map(|elements| leaves.build(elements))
            .collect();
        while edges.len() > WIDTH_MAX {
            let mut below = edges.into_iter();
            edges = even_widths(below.len())
                .map(|width| Edge::above(below.by_ref().take(width).collect()))
                .collect();
        }
        Self { root: edges.into(), leaves }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.leaves.index.len()
    }

    #[inline]
    pub fn elements(&self) -> &Elements {
        &self.leaves.elements
    }

    #[inline]
    pub fn hash(&self, member: &[u8]) -> u32 {
        self.leaves.hash(member)
    }

    #[inline]
    pub fn index_bucket(&self, hash: u32) -> &Bucket {
        self.leaves.index.bucket(hash)
    }

    /// The leaf that a member is most likely in, given its bucket of the index.
    #[inline]
    pub fn likely_leaf(&self, bucket: &Bucket, hash: u32) -> Option<&Bucket> {
        index::find_in(bucket, hash, Some).map(|leaf| self.leaves.get(leaf))
    }

    #[inline]
    pub fn find(&self, hash: u32, member: &[u8]) -> Option<Found> {
        self.leaves.index.find(hash, |leaf| {
            let (slot, score) =
                self.elements().find(self.leaves.fetch(leaf), tag_of(hash), member)?;
            Some(Found { leaf, slot, score: decode_score(score) })
        })
    }

    #[inline(never)]
    pub fn score(&self, member: &[u8]) -> Option<f64> {
        self.find(self.hash(member), member).map(|found| found.score)
    }

    /// Gives a member a score, in place of the one it was `found` with.
    pub fn set(&mut self, hash: u32, found: Option<Found>, member: &[u8], score: f64) {
        let leaves = &mut self.leaves;
        // Nothing is rebalanced until the index is right again. The new leaf
        // loads while the old one is changed.
        let (leaf, count) = adjust_counts(&mut self.root, score, member, 1);
        leaves.fetch(leaf);
        let is_narrow = found.is_some_and(|found| leaves.take(&mut self.root, found, member));
        let bucket = &mut leaves.buckets[leaf as usize];
        leaves.elements.insert_in_order(bucket, tag_of(hash), member, score);
        match found {
            Some(found) if found.leaf == leaf => {}
            Some(found) => leaves.index.relocate(hash, found.leaf, leaf),
            None => leaves.index.insert(hash, leaf),
        }
        if count > WIDTH_MAX {
            self.rebalance(score, member);
        }
        if let Some(found) = found.filter(|_| is_narrow) {
            self.rebalance(found.score, member);
        }
    }

    /// Removes a member that is not the only one.
    pub fn remove(&mut self, hash: u32, found: Found, member: &[u8]) {
        self.leaves.index.remove(hash, found.leaf);
        if self.leaves.take(&mut self.root, found, member) {
            self.rebalance(found.score, member);
        }
    }

    /// Restores the widths on the path to an element.
    fn rebalance(&mut self, score: f64, member: &[u8]) {
        let mut vacated = None;
        self.leaves.rebalance(&mut self.root, score, member, &mut vacated);
        if self.root.len() > WIDTH_MAX {
            self.root = [Edge::above(std::mem::take(&mut self.root))].into();
            self.leaves.split(&mut self.root, 0, false);
        } else if let [Edge { child: Child::Node(only), .. }] = &mut *self.root {
            self.root = std::mem::take(only);
        }
        if let Some(leaf) = vacated {
            self.release(leaf);
        }
    }

    /// Gives an unused leaf's number to the last leaf, so numbers have no gaps.
    fn release(&mut self, leaf: u32) {
        self.leaves.buckets.swap_remove(leaf as usize);
        let last = self.leaves.buckets.len() as u32;
        if leaf != last {
            self.leaves.relocate(leaf, last, leaf);
            let (member, score) = self.leaves.first(leaf);
            let mut node = &mut self.root;
            loop {
                match &mut node[edge_of(node, score, member)].child {
                    Child::Node(below) => node = below,
                    Child::Leaf(number) => break *number = leaf,
                }
            }
        }
    }

    /// Follows the edges that `choose` picks. Returns the leaf, and the number
    /// of elements before it.
    #[inline]
    fn walk(&self, choose: impl Fn(&[Edge]) -> usize) -> (&Bucket, usize) {
        let (mut node, mut skipped) = (&self.root, 0);
        loop {
            let at = choose(node);
            skipped += total(&node[..at]);
            match &node[at].child {
                Child::Node(below) => node = below,
                Child::Leaf(leaf) => return (self.leaves.fetch(*leaf), skipped),
            }
        }
    }

    pub fn rank(&self, found: Found, member: &[u8]) -> usize {
        self.walk(|node| edge_of(node, found.score, member)).1 + found.slot.index
    }

    pub fn partition_point(&self, before: impl Fn(f64, &[u8]) -> bool) -> usize {
        let (leaf, skipped) = self.walk(|node| descend(node, &before));
        skipped + self.elements().bound(leaf, before).index
    }

    /// The leaf that holds a rank, and the rank within it.
    pub fn leaf_at(&self, mut rank: usize) -> (&Bucket, usize) {
        let mut edges = &self.root[..];
        loop {
            match &edges[0] {
                Edge { count, .. } if rank >= *count => (rank, edges) = (rank - count, &edges[1..]),
                Edge { child: Child::Node(below), .. } => edges = below,
                Edge { child: Child::Leaf(leaf), .. } => return (self.leaves.fetch(*leaf), rank),
            }
        }
    }

    pub fn scan(&self, cursor: u64, count: usize, mut visit: impl FnMut(&[u8], f64)) -> u64 {
        self.leaves.index.scan(cursor, count, |hash, leaf| {
            self.leaves.get(leaf).find(tag_of(hash), |record| {
                let (member, score) = self.elements().element(record);
                if self.leaves.hash(member) == hash {
                    visit(member, score);
                }
                None::<()>
            });
        })
    }
}

/// Cuts `len` into nearly equal widths that leave a little room to grow.
fn even_widths(len: usize) -> impl Iterator<Item = usize> {
    let parts = len.div_ceil(BULK_WIDTH);
    (0..parts).map(move |part| len / parts + usize::from(part < len % parts))
}

/// Adds to the counts on the path to an element. Returns its leaf, and that
/// leaf's new count.
#[inline]
fn adjust_counts(mut node: &mut [Edge], score: f64, member: &[u8], by: isize) -> (u32, usize) {
    loop {
        let edge = &mut node[edge_of(node, score, member)];
        edge.count = edge.count.wrapping_add_signed(by);
        match &mut edge.child {
            Child::Node(below) => node = below,
            Child::Leaf(leaf) => return (*leaf, edge.count),
        }
    }
}

impl Leaves {
    #[inline]
    fn hash(&self, member: &[u8]) -> u32 {
        self.hasher.hash(member)
    }

    #[inline]
    fn get(&self, leaf: u32) -> &Bucket {
        &self.buckets[leaf as usize]
    }

    /// A leaf, which is on its way into the cache.
    #[inline]
    fn fetch(&self, leaf: u32) -> &Bucket {
        let bucket = self.get(leaf);
        if self.buckets.len() > CACHED_LEAVES_MAX {
            bucket.prefetch::<24>();
        }
        bucket
    }

    fn first(&self, leaf: u32) -> (&[u8], f64) {
        self.elements.element(self.get(leaf).records().next().expect("no leaf is empty"))
    }

    /// Numbers a new leaf, and returns that with the edge to it.
    fn add(&mut self, bucket: Bucket) -> (u32, Edge) {
        let (leaf, count) = (self.buckets.len() as u32, bucket.len());
        self.buckets.push(bucket);
        let (member, score) = self.first(leaf);
        (leaf, Edge { score, member: member.into(), count, child: Child::Leaf(leaf) })
    }

    fn build<M: AsRef<[u8]>>(&mut self, sorted: &[(M, f64)]) -> Edge {
        let (mut bucket, mut hashes) = (Bucket::default(), SmallVec::<[u32; WIDTH_MAX]>::new());
        for (member, score) in sorted {
            let (hash, end) = (self.hash(member.as_ref()), bucket.end());
            self.index.prefetch(hash);
            hashes.push(hash);
            self.elements.insert_at(&mut bucket, end, tag_of(hash), member.as_ref(), *score);
        }
        let (leaf, edge) = self.add(bucket);
        hashes.into_iter().for_each(|hash| self.index.insert(hash, leaf));
        edge
    }

    /// Takes an element out of the tree, but not out of the index. Tells
    /// whether that left its leaf too narrow.
    #[inline]
    fn take(&mut self, root: &mut [Edge], found: Found, member: &[u8]) -> bool {
        let (_, count) = adjust_counts(root, found.score, member, -1);
        let bucket = &mut self.buckets[found.leaf as usize];
        self.elements.release(bucket, found.slot);
        bucket.remove(found.slot);
        count < WIDTH_MIN
    }

    /// Tells the index that the members now in `leaf` move between two numbers.
    fn relocate(&mut self, leaf: u32, from: u32, to: u32) {
        let hashes: SmallVec<[u32; WIDTH_MAX]> = (self.get(leaf).records())
            .map(|record| self.hash(self.elements.read(record).0))
            .inspect(|&hash| self.index.prefetch(hash))
            .collect();
        hashes.into_iter().for_each(|hash| self.index.relocate(hash, from, to));
    }

    fn rebalance(&mut self, node: &mut Node, score: f64, member: &[u8], vacated: &mut Option<u32>) {
        let mut at = edge_of(node, score, member);
        if let Child::Node(below) = &mut node[at].child {
            self.rebalance(below, score, member, vacated);
        }
        if node[at].width() < WIDTH_MIN && node.len() > 1 {
            at = at.saturating_sub(1);
            self.merge(node, at, vacated);
        }
        if node[at].width() > WIDTH_MAX {
            let is_last = at + 1 == node.len();
            self.split(node, at, is_last);
        }
    }

    /// Moves the upper part of what is under an edge to a new edge after it.
    fn split(&mut self, node: &mut Node, at: usize, is_last: bool) {
        // Rising scores keep splitting the last edge, so it leaves more behind.
        // Elsewhere, chance keeps the leaves from all growing in step.
        let width = node[at].width();
        let mut kept = if is_last {
            width - WIDTH_MIN - 2
        } else {
            fastrand::usize(width * 3 / 8..=width * 5 / 8)
        };
        let upper = match &mut node[at].child {
            Child::Node(below) => Edge::above(edit(below, |edges| edges.split_off(kept)).into()),
            Child::Leaf(leaf) => {
                let bucket = &mut self.buckets[*leaf as usize];
                if is_last {
                    kept = bucket.snuggest(kept * 3 / 4..kept + 1);
                }
                let upper = Bucket::from_records(bucket.records_in(kept..width));
                *bucket = Bucket::from_records(bucket.records_in(0..kept));
                let (new, edge) = self.add(upper);
                self.relocate(new, *leaf, new);
                edge
            }
        };
        node[at].count -= upper.count;
        edit(node, |edges| {
            edges.reserve_exact(1);
            edges.insert(at + 1, upper);
        });
    }

    /// Moves everything under the edge after `at` to that edge.
    fn merge(&mut self, node: &mut Node, at: usize, vacated: &mut Option<u32>) {
        let upper = edit(node, |edges| edges.remove(at + 1));
        node[at].count += upper.count;
        match (&mut node[at].child, upper.child) {
            (Child::Node(lower), Child::Node(mut moved)) => {
                (moved[0].score, moved[0].member) = (upper.score, upper.member);
                edit(lower, |edges| edges.extend(moved));
            }
            (&mut Child::Leaf(lower), Child::Leaf(leaf)) => {
                self.relocate(leaf, leaf, lower);
                let moved = std::mem::take(&mut self.buckets[leaf as usize]);
                self.buckets[lower as usize].append(&moved);
                *vacated = Some(leaf);
            }
            _ => unreachable!("all leaves are equally deep"),
        }
    }
}
