//! A directory that grows and shrinks one bucket at a time (Litwin's linear
//! hashing).
//!
//! A hash belongs to the bucket that its low bits name, using one bit fewer if
//! that bucket does not exist yet. With their bits reversed, the hashes of a
//! bucket form one interval, so a cursor that walks reversed hashes upwards
//! keeps its meaning however the buckets split and merge.

use super::segmented::Segmented;

/// `LOAD` is the mean number of elements in a bucket at which it grows.
#[derive(Clone)]
pub struct Linear<B, const LOAD: usize> {
    buckets: Segmented<B>,
    /// The bucket count rounded up to a power of two, less one.
    mask: usize,
}

impl<B: Default, const LOAD: usize> Linear<B, LOAD> {
    /// Makes empty buckets for `len` elements.
    pub fn with_capacity(len: usize) -> Self {
        let count = len.div_ceil(LOAD).max(1);
        let mut buckets = Segmented::default();
        (0..count).for_each(|_| buckets.push(B::default()));
        Self { buckets, mask: count.next_power_of_two() - 1 }
    }

    #[inline]
    fn index_of(&self, hash: u64) -> usize {
        let index = hash as usize & self.mask;
        std::hint::select_unpredictable(index < self.buckets.len(), index, index & (self.mask >> 1))
    }

    #[inline]
    pub fn bucket(&self, hash: u64) -> &B {
        &self.buckets[self.index_of(hash)]
    }

    #[inline]
    pub fn bucket_mut(&mut self, hash: u64) -> &mut B {
        let index = self.index_of(hash);
        &mut self.buckets[index]
    }

    pub fn iter(&self) -> impl Iterator<Item = &B> {
        self.buckets.iter()
    }

    pub fn random(&self) -> &B {
        &self.buckets[fastrand::usize(..self.buckets.len())]
    }

    /// Adds a bucket if `len` elements call for it. `split` takes out of a
    /// bucket the elements whose hash has the given bit.
    #[inline]
    pub fn grow(&mut self, len: usize, split: impl FnOnce(&mut B, u64) -> B) {
        let count = self.buckets.len();
        if len > count * LOAD {
            let bit = 1 << count.ilog2();
            let moved = split(&mut self.buckets[count - bit], bit as u64);
            self.buckets.push(moved);
            self.mask = bit * 2 - 1;
        }
    }

    /// Merges the last bucket into its sibling if `len` elements are too few.
    #[inline]
    pub fn shrink(&mut self, len: usize, merge: impl FnOnce(&mut B, B)) {
        let last = self.buckets.len() - 1;
        if len < last * LOAD / 2 {
            let moved = self.buckets.swap_remove(last);
            merge(&mut self.buckets[last - (1 << last.ilog2())], moved);
            self.mask = last.next_power_of_two() - 1;
        }
    }

    /// Visits buckets from `cursor` until `visit` has reported `count`
    /// elements, and returns the next cursor.
    pub fn scan(
        &self,
        mut cursor: u64,
        count: usize,
        mut visit: impl FnMut(&B, Unseen) -> usize,
    ) -> u64 {
        let mut seen = 0;
        loop {
            let index = self.index_of(cursor);
            let is_split = index | self.mask.div_ceil(2) < self.buckets.len();
            let mask = if is_split { self.mask } else { self.mask >> 1 } as u64;
            let unseen = Unseen(if cursor & !mask == 0 { 0 } else { cursor.reverse_bits() });
            seen += visit(&self.buckets[index], unseen).max(1);
            cursor = (cursor | !mask).reverse_bits().wrapping_add(1).reverse_bits();
            if cursor == 0 || seen >= count {
                return cursor;
            }
        }
    }
}

/// The part of a bucket that a scan has yet to see: all of it, unless a merge
/// has left the cursor in its middle.
#[derive(Clone, Copy)]
pub struct Unseen(u64);

impl Unseen {
    pub fn contains(self, hash: impl FnOnce() -> u64) -> bool {
        self.0 == 0 || hash().reverse_bits() >= self.0
    }
}
