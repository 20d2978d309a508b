//! A directory that grows and shrinks one bucket at a time (Martin's spiral
//! storage).
//!
//! Buckets are the leaves of a binary tree, numbered as in a heap. With `n`
//! buckets they are `n..2n`, and growing splits `n` into `2n` and `2n + 1`. A
//! hash gives a path down that tree, so a cursor that walks the paths in order
//! keeps its meaning however the buckets split and merge.
//!
//! Paths crowd to the left, by just enough that the next bucket to split is
//! always the fullest. The mix of bucket sizes then never changes. Under linear
//! hashing the sizes would move in waves, stranding the blocks of each size
//! class that a wave leaves behind.

use super::segmented::Segmented;

/// `LOAD` is the mean number of elements in a bucket at which it grows.
///
/// It uses the high bits of a hash, which leaves the low ones for tags.
#[derive(Clone)]
pub struct Spiral<B, const LOAD: usize> {
    buckets: Segmented<B>,
    /// That of the shallower leaves. It is kept because some processors are slow to find it.
    depth: u32,
}

/// Takes a fraction x to nearly 2^x - 1, as x - 0.3435 x (1 - x).
#[inline]
fn path_of(hash: u32) -> u32 {
    let x = u64::from(hash);
    hash - ((((x * u64::from(!hash)) >> 32) * 22_512) >> 16) as u32
}

/// Where a bucket is stored. A left child takes the place of its parent.
#[inline]
fn place_of(node: u64) -> usize {
    (node >> (node.trailing_zeros() + 1)) as usize
}

impl<B: Default, const LOAD: usize> Spiral<B, LOAD> {
    /// Makes empty buckets for `len` elements.
    pub fn with_capacity(len: usize) -> Self {
        let mut buckets = Segmented::default();
        (0..len.div_ceil(LOAD).max(1)).for_each(|_| buckets.push(B::default()));
        Self { depth: buckets.len().ilog2(), buckets }
    }

    #[inline]
    fn node_of(&self, path: u32) -> u64 {
        let count = self.buckets.len() as u64;
        let deeper = (1 << 32 | u64::from(path)) >> (31 - self.depth);
        deeper >> u32::from(deeper >= 2 * count)
    }

    #[inline]
    fn place(&self, hash: u32) -> usize {
        place_of(self.node_of(path_of(hash)))
    }

    #[inline]
    pub fn bucket(&self, hash: u32) -> &B {
        &self.buckets[self.place(hash)]
    }

    #[inline]
    pub fn bucket_mut(&mut self, hash: u32) -> &mut B {
        let place = self.place(hash);
        &mut self.buckets[place]
    }

    pub fn iter(&self) -> impl Iterator<Item = &B> {
        self.buckets.iter()
    }

    pub fn random(&self) -> &B {
        &self.buckets[fastrand::usize(..self.buckets.len())]
    }

    /// Adds a bucket if `len` elements call for it. `split` takes out of a
    /// bucket the elements that move. If it did, it gives the next to split.
    #[inline]
    pub fn grow(&mut self, len: usize, split: impl FnOnce(&mut B, Split) -> B) -> Option<&B> {
        let count = self.buckets.len();
        (len > count * LOAD).then(|| {
            let moved =
                split(&mut self.buckets[place_of(count as u64)], Split(1 << 31 >> self.depth));
            self.buckets.push(moved);
            self.depth = self.buckets.len().ilog2();
            &self.buckets[place_of(count as u64 + 1)]
        })
    }

    /// Merges the newest bucket into its sibling if `len` elements are too few.
    #[inline]
    pub fn shrink(&mut self, len: usize, merge: impl FnOnce(&mut B, B)) {
        let last = self.buckets.len() - 1;
        if len < last * LOAD / 2 {
            let moved = self.buckets.swap_remove(last);
            self.depth = last.ilog2();
            merge(&mut self.buckets[place_of(last as u64)], moved);
        }
    }

    /// Visits buckets from `cursor` until `visit` has reported `count`
    /// elements, and returns the next cursor: a path with its bits reversed,
    /// which keeps the number small.
    pub fn scan(
        &self,
        cursor: u64,
        count: usize,
        mut visit: impl FnMut(&B, Unseen) -> usize,
    ) -> u64 {
        let (mut path, mut seen) = ((cursor as u32).reverse_bits(), 0);
        loop {
            let node = self.node_of(path);
            let below = u32::MAX >> node.ilog2();
            let unseen = Unseen(if path & below == 0 { 0 } else { path });
            seen += visit(&self.buckets[place_of(node)], unseen).max(1);
            path = (path | below).wrapping_add(1);
            if path == 0 || seen >= count {
                return path.reverse_bits().into();
            }
        }
    }
}

/// The bit of a path that chooses between the halves of a bucket.
#[derive(Clone, Copy)]
pub struct Split(u32);

impl Split {
    #[inline]
    pub fn moves(self, hash: u32) -> bool {
        path_of(hash) & self.0 != 0
    }
}

/// The part of a bucket that a scan has yet to see: all of it, unless a merge
/// has left the cursor in its middle.
#[derive(Clone, Copy)]
pub struct Unseen(u32);

impl Unseen {
    pub fn contains(self, hash: impl FnOnce() -> u32) -> bool {
        self.0 == 0 || path_of(hash()) >= self.0
    }
}
