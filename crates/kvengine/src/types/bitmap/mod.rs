//! A compressed set of offsets: one sorted array, then chunks of 65,536 bits in
//! the manner of Roaring bitmaps (Chambi, Lemire, Kaser and Godin).

mod algebra;
mod block;
mod bytes;
mod chunk;
mod chunks;
mod group;
mod packed;
mod view;

use std::fmt;
use std::ops::Range;

pub use self::block::InvalidBlock;
use self::chunk::ChunkRef;
use self::chunks::Chunks;
use self::view::{Lows, View};
use super::storage::ints::Ints;

const SMALL_LEN_MAX: usize = 1024;

/// A set of `u64` offsets, whose memory follows the ones and not the highest.
///
/// ```
/// use kvengine::types::Bitmap;
///
/// let monday = Bitmap::from_iter([7, 4_000_000_000]);
/// let tuesday = Bitmap::from_iter([7, 8]);
/// assert_eq!((&monday | &tuesday).len(), 3);
/// assert_eq!(monday.intersection_len(&tuesday), 1);
/// ```
#[derive(Clone)]
pub struct Bitmap(Encoding);

#[derive(Clone)]
enum Encoding {
    Small(Ints),
    Large(Box<Chunks>),
}

/// An offset's chunk, and its place there.
#[inline]
fn split(offset: u64) -> (u64, u16) {
    (offset >> 16, offset as u16)
}

#[inline]
fn join(key: u64, low: u16) -> u64 {
    key << 16 | u64::from(low)
}

impl Bitmap {
    /// An empty bitmap.
    pub fn new() -> Self {
        Self(Encoding::Small(Ints::default()))
    }

    /// The number of ones, in constant time.
    #[inline]
    pub fn len(&self) -> u64 {
        match &self.0 {
            Encoding::Small(ints) => ints.len() as u64,
            Encoding::Large(chunks) => chunks.len(),
        }
    }

    /// Whether there are no ones.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether a bit is set.
    #[inline]
    pub fn contains(&self, offset: u64) -> bool {
        let (key, low) = split(offset);
        match &self.0 {
            Encoding::Small(ints) => ints.search(offset).is_ok(),
            Encoding::Large(chunks) => chunks.get(key).is_some_and(|c| c.view().contains(low)),
        }
    }

    /// Sets a bit, and tells whether it was clear.
    #[inline]
    pub fn insert(&mut self, offset: u64) -> bool {
        if let Encoding::Small(ints) = &mut self.0 {
            let Err(index) = ints.search(offset) else { return false };
            if ints.len() < SMALL_LEN_MAX {
                ints.insert(index, offset);
                return true;
            }
        }
        let (key, low) = split(offset);
        self.chunks_mut().insert(key, low)
    }

    /// Clears a bit, and tells whether it was set.
    pub fn remove(&mut self, offset: u64) -> bool {
        let (key, low) = split(offset);
        let removed = match &mut self.0 {
            Encoding::Small(ints) => ints.remove(offset),
            Encoding::Large(chunks) => {
                chunks.get(key).is_some() && chunks.update(key, |chunk| chunk.remove(low))
            }
        };
        self.settle();
        removed
    }

    /// Starts loading a bit into the cache, ahead of its use.
    #[inline]
    pub fn prefetch(&self, offset: u64) {
        let (key, low) = split(offset);
        match &self.0 {
            Encoding::Small(ints) => ints.prefetch(),
            Encoding::Large(chunks) => chunks.prefetch(key, low),
        }
    }

    /// The chunks, after changing to that encoding if need be.
    #[inline]
    fn chunks_mut(&mut self) -> &mut Chunks {
        if let Encoding::Small(ints) = &self.0 {
            self.0 = Encoding::Large(chunks_of(ints));
        }
        let Encoding::Large(chunks) = &mut self.0 else { unreachable!("it was just made large") };
        chunks
    }

    /// Turns back into an array if few ones remain.
    #[inline]
    fn settle(&mut self) {
        if matches!(&self.0, Encoding::Large(chunks) if chunks.len() <= SMALL_LEN_MAX as u64 / 2) {
            *self = Self::from_sorted(&self.iter().collect::<Vec<_>>());
        }
    }

    /// Builds from distinct offsets in ascending order.
    fn from_sorted(offsets: &[u64]) -> Self {
        if offsets.len() <= SMALL_LEN_MAX {
            return Self(Encoding::Small(Ints::from_sorted(offsets)));
        }
        let mut chunks = Box::<Chunks>::default();
        add_sorted(&mut chunks, offsets);
        Self(Encoding::Large(chunks))
    }

    /// The ones in ascending order.
    #[inline]
    pub fn iter(&self) -> BitmapIter<'_> {
        match &self.0 {
            Encoding::Small(ints) => BitmapIter(Position::Small(ints, 0)),
            Encoding::Large(_) => self.iter_from(0),
        }
    }

    /// The ones at or after an offset, in ascending order.
    pub fn iter_from(&self, from: u64) -> BitmapIter<'_> {
        let (key, low) = split(from);
        BitmapIter(match &self.0 {
            Encoding::Small(ints) => Position::Small(ints, ints.rank(from)),
            Encoding::Large(chunks) => {
                let view = chunks.get(key).map_or(View::Array(&[]), ChunkRef::view);
                Position::Large(chunks, key, view.iter_from(low))
            }
        })
    }

    /// The lowest one.
    pub fn min(&self) -> Option<u64> {
        self.first_set(0)
    }

    /// The highest one.
    pub fn max(&self) -> Option<u64> {
        match &self.0 {
            Encoding::Small(ints) => ints.get(ints.len().checked_sub(1)?),
            Encoding::Large(chunks) => {
                let (key, chunk) = chunks.last()?;
                Some(join(key, chunk.view().last()?))
            }
        }
    }

    /// The first one at or after an offset.
    pub fn first_set(&self, from: u64) -> Option<u64> {
        self.iter_from(from).next()
    }

    /// The first zero at or after an offset; `None` if ones run to `u64::MAX`.
    pub fn first_clear(&self, mut from: u64) -> Option<u64> {
        let Encoding::Large(chunks) = &self.0 else {
            let mut ones = self.iter_from(from);
            return (from..=u64::MAX).find(|&offset| ones.next() != Some(offset));
        };
        loop {
            let (key, low) = split(from);
            match chunks.get(key).map_or(Some(low), |chunk| chunk.view().first_clear(low)) {
                Some(low) => return Some(join(key, low)),
                None => from = join(key, u16::MAX).checked_add(1)?,
            }
        }
    }

    /// How many ones lie below an offset.
    pub fn rank(&self, offset: u64) -> u64 {
        let (key, low) = split(offset);
        match &self.0 {
            Encoding::Small(ints) => ints.rank(offset) as u64,
            Encoding::Large(chunks) => {
                chunks.len_before(key) + chunks.get(key).map_or(0, |c| c.view().rank(low) as u64)
            }
        }
    }

    /// The one that has `rank` ones below it.
    pub fn select(&self, rank: u64) -> Option<u64> {
        match &self.0 {
            Encoding::Small(ints) => ints.get(rank.try_into().ok()?),
            Encoding::Large(chunks) => chunks.select(rank),
        }
    }

    /// How many ones lie in a range.
    pub fn count_range(&self, range: Range<u64>) -> u64 {
        self.rank(range.end).saturating_sub(self.rank(range.start))
    }
}

#[cold]
fn chunks_of(ints: &Ints) -> Box<Chunks> {
    let mut chunks = Box::<Chunks>::default();
    add_sorted(&mut chunks, &ints.unpacked());
    chunks
}

/// Adds distinct offsets in ascending order.
fn add_sorted(chunks: &mut Chunks, offsets: &[u64]) {
    let mut lows = Vec::new();
    for run in offsets.chunk_by(|a, b| a >> 16 == b >> 16) {
        lows.clear();
        lows.extend(run.iter().map(|&offset| offset as u16));
        chunks.update(run[0] >> 16, |chunk| chunk.union_with(View::Array(&lows)));
    }
}

/// The ones of a [`Bitmap`], in ascending order.
#[derive(Clone)]
pub struct BitmapIter<'a>(Position<'a>);

#[derive(Clone)]
enum Position<'a> {
    Small(&'a Ints, usize),
    /// The key of the present chunk, and what is left of it.
    Large(&'a Chunks, u64, Lows<'a>),
}

impl Iterator for BitmapIter<'_> {
    type Item = u64;

    #[inline]
    fn next(&mut self) -> Option<u64> {
        match &mut self.0 {
            Position::Small(ints, index) => ints.get(*index).inspect(|_| *index += 1),
            Position::Large(chunks, key, lows) => loop {
                if let Some(low) = lows.next() {
                    return Some(join(*key, low));
                }
                (*key, *lows) = chunk_after(chunks, *key)?;
            },
        }
    }

    #[inline]
    fn fold<B, F: FnMut(B, u64) -> B>(self, start: B, mut step: F) -> B {
        match self.0 {
            Position::Small(ints, index) => ints.fold(index, start, step),
            Position::Large(chunks, key, lows) => {
                let rest = chunks.iter_from(key).skip_while(|(found, _)| *found == key);
                let all = [(key, lows)]
                    .into_iter()
                    .chain(rest.map(|(key, it)| (key, it.view().iter_from(0))));
                all.fold(start, |folded, (key, lows)| match lows {
                    Lows::Array(lows) => {
                        lows.fold(folded, |folded, low| step(folded, join(key, *low)))
                    }
                    bits => bits.fold(folded, |folded, low| step(folded, join(key, low))),
                })
            }
        }
    }
}

fn chunk_after(chunks: &Chunks, key: u64) -> Option<(u64, Lows<'_>)> {
    let next = join(key, u16::MAX).checked_add(1)? >> 16;
    let adjacent = chunks.get(next).map(|chunk| (next, chunk));
    let (key, chunk) = adjacent.or_else(|| chunks.iter_from(next).next())?;
    Some((key, chunk.view().iter_from(0)))
}

impl<'a> IntoIterator for &'a Bitmap {
    type Item = u64;
    type IntoIter = BitmapIter<'a>;

    fn into_iter(self) -> BitmapIter<'a> {
        self.iter()
    }
}

impl Default for Bitmap {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Bitmap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self).finish()
    }
}

impl PartialEq for Bitmap {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.is_subset(other)
    }
}

impl Eq for Bitmap {}

impl Extend<u64> for Bitmap {
    fn extend<I: IntoIterator<Item = u64>>(&mut self, offsets: I) {
        for offset in offsets {
            self.insert(offset);
        }
    }
}

impl FromIterator<u64> for Bitmap {
    fn from_iter<I: IntoIterator<Item = u64>>(offsets: I) -> Self {
        let mut bitmap = Self::new();
        bitmap.extend(offsets);
        bitmap
    }
}

/// Sorts and builds in bulk, which is quicker than inserting one by one.
impl From<Vec<u64>> for Bitmap {
    fn from(mut offsets: Vec<u64>) -> Self {
        offsets.sort_unstable();
        offsets.dedup();
        Self::from_sorted(&offsets)
    }
}
