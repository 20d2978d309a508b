//! A HyperLogLog with Redis's hash, registers and estimator, so that the same
//! elements give the same count in both.

mod dense;
mod estimate;
mod format;

use std::fmt;

use smallvec::SmallVec;

use self::dense::Dense;
use self::estimate::{Census, estimate, murmur64a};
pub use self::format::InvalidHll;
use super::storage::ints::Ints;

const INDEX_BITS: u32 = 14;
const REGISTERS: usize = 1 << INDEX_BITS;
const RANK_MAX: u8 = (64 - INDEX_BITS + 1) as u8;
/// At three bytes each, a quarter of the dense size.
const SPARSE_LEN_MAX: usize = 1023;
/// Up to so many raised registers, the estimate rounds to their number whatever their ranks.
const UNCORRECTED_LEN_MAX: usize = 120;

/// Counts distinct elements in at most 12 KiB, with a standard error of 0.81%.
///
/// ```
/// let mut visitors = kvengine::types::Hll::from_iter(["ant", "bee", "ant"]);
/// visitors.insert(b"cat");
/// assert_eq!(visitors.count(), 3);
/// ```
#[derive(Clone)]
pub struct Hll(Encoding);

#[derive(Clone)]
enum Encoding {
    /// `index << 8 | rank` for each register that is not zero.
    Sparse(Ints),
    Dense(Box<Dense>),
}

/// Where a register is or would go among the sparse ones, and its rank.
#[inline]
fn find_sparse(ints: &Ints, index: u16) -> (usize, u8) {
    let (at, found) = ints.ceiling(u64::from(index) << 8);
    (at, found.filter(|found| found >> 8 == u64::from(index)).map_or(0, |found| found as u8))
}

#[inline(never)]
fn estimate_sparse(ints: &Ints) -> u64 {
    estimate(&ints.fold(0, Census::default(), |census, entry| census.with_raised(entry as u8)))
}

impl Hll {
    /// A sketch of nothing.
    pub fn new() -> Self {
        Self(Encoding::Sparse(Ints::default()))
    }

    /// The index of the register that an element raises, and the rank it gives.
    #[inline]
    pub fn register_of(element: &[u8]) -> (u16, u8) {
        let hash = murmur64a(element);
        let rank = (hash >> INDEX_BITS | 1 << (RANK_MAX - 1)).trailing_zeros() + 1;
        ((hash % REGISTERS as u64) as u16, rank as u8)
    }

    /// Adds an element, and tells whether that changed a register.
    #[inline]
    pub fn insert(&mut self, element: &[u8]) -> bool {
        let (index, rank) = Self::register_of(element);
        self.raise(index, rank)
    }

    /// Raises a register to at least `rank`, and tells whether it changed. An
    /// index past 16,383 or a rank past 51 is ignored.
    #[inline]
    pub fn raise(&mut self, index: u16, rank: u8) -> bool {
        if usize::from(index) >= REGISTERS || rank > RANK_MAX {
            return false;
        }
        if let Encoding::Sparse(ints) = &mut self.0 {
            let ((at, old), entry) = (find_sparse(ints, index), u64::from(index) << 8);
            match old {
                _ if old >= rank => return false,
                1.. => ints.set(at, &[entry | u64::from(rank)]),
                0 if ints.len() < SPARSE_LEN_MAX => ints.insert(at, entry | u64::from(rank)),
                0 => _ = self.dense_mut().raise(index.into(), rank),
            }
            return true;
        }
        self.dense_mut().raise(index.into(), rank)
    }

    /// The rank in a register; 0 if it was never raised or does not exist.
    #[inline]
    pub fn register(&self, index: u16) -> u8 {
        match &self.0 {
            Encoding::Sparse(ints) => find_sparse(ints, index).1,
            Encoding::Dense(dense) if usize::from(index) < REGISTERS => dense.get(index.into()),
            Encoding::Dense(_) => 0,
        }
    }

    /// Starts loading a register into the cache, ahead of its use.
    #[inline]
    pub fn prefetch(&self, index: u16) {
        match &self.0 {
            Encoding::Sparse(ints) => ints.prefetch(),
            Encoding::Dense(dense) => dense.prefetch(index.into()),
        }
    }

    /// The index and rank of each register that is not zero, in order.
    pub fn registers(&self) -> impl Iterator<Item = (u16, u8)> {
        let len = match &self.0 {
            Encoding::Sparse(ints) => ints.len(),
            Encoding::Dense(_) => REGISTERS,
        };
        (0..len).filter_map(|at| match &self.0 {
            Encoding::Sparse(ints) => ints.get(at).map(|entry| ((entry >> 8) as u16, entry as u8)),
            Encoding::Dense(dense) => Some((at as u16, dense.get(at))).filter(|(_, r)| *r > 0),
        })
    }

    /// Whether nothing was added.
    pub fn is_empty(&self) -> bool {
        self.registers().next().is_none()
    }

    /// The estimated number of distinct elements.
    #[inline]
    pub fn count(&self) -> u64 {
        match &self.0 {
            Encoding::Dense(dense) => dense.count(),
            Encoding::Sparse(ints) if ints.len() <= UNCORRECTED_LEN_MAX => ints.len() as u64,
            Encoding::Sparse(ints) => estimate_sparse(ints),
        }
    }

    /// Adds the elements of `other`.
    pub fn union_with(&mut self, other: &Self) {
        match &other.0 {
            _ if matches!(&self.0, Encoding::Sparse(ints) if ints.len() == 0) => {
                *self = other.clone();
            }
            Encoding::Dense(dense) => self.dense_mut().union_with(&[dense]),
            Encoding::Sparse(_) => other.registers().for_each(|(i, r)| _ = self.raise(i, r)),
        }
    }

    /// The sketch of the elements in all of `sketches`, sooner than by adding each in turn.
    pub fn union_of<'a>(sketches: impl IntoIterator<Item = &'a Self>) -> Self {
        let (mut union, mut dense, mut sparse) =
            (Self::new(), SmallVec::<[_; 32]>::new(), Vec::new());
        for sketch in sketches {
            match &sketch.0 {
                Encoding::Dense(registers) => dense.push(&**registers),
                Encoding::Sparse(ints) => sparse.push(ints),
            }
        }
        let sparse_len = sparse.iter().map(|ints| ints.len()).sum();
        if dense.is_empty() && sparse_len <= SPARSE_LEN_MAX {
            let mut entries = Vec::with_capacity(sparse_len);
            sparse.iter().for_each(|ints| ints.fold(0, (), |(), entry| entries.push(entry)));
            entries.sort_unstable();
            // A register's highest rank sorts last.
            entries.dedup_by(|later, kept| {
                (*later >> 8 == *kept >> 8).then(|| *kept = *later).is_some()
            });
            return Self(Encoding::Sparse(Ints::from_sorted(&entries)));
        }
        let registers = union.dense_mut();
        registers.union_with(&dense);
        for ints in sparse {
            ints.fold(0, (), |(), entry| _ = registers.raise(entry as usize >> 8, entry as u8));
        }
        union
    }

    /// The dense registers, after changing to that encoding if need be.
    #[inline]
    fn dense_mut(&mut self) -> &mut Dense {
        if let Encoding::Sparse(_) = self.0 {
            self.make_dense();
        }
        let Encoding::Dense(dense) = &mut self.0 else { unreachable!("it was just made dense") };
        dense
    }

    #[cold]
    fn make_dense(&mut self) {
        let mut dense = Box::new(Dense::new());
        self.registers().for_each(|(index, rank)| _ = dense.raise(index.into(), rank));
        self.0 = Encoding::Dense(dense);
    }
}

impl Default for Hll {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Hll {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hll").field("count", &self.count()).finish_non_exhaustive()
    }
}

impl PartialEq for Hll {
    fn eq(&self, other: &Self) -> bool {
        self.registers().eq(other.registers())
    }
}

impl Eq for Hll {}

impl<E: AsRef<[u8]>> Extend<E> for Hll {
    fn extend<I: IntoIterator<Item = E>>(&mut self, elements: I) {
        for element in elements {
            self.insert(element.as_ref());
        }
    }
}

impl<E: AsRef<[u8]>> FromIterator<E> for Hll {
    fn from_iter<I: IntoIterator<Item = E>>(elements: I) -> Self {
        let mut hll = Self::new();
        hll.extend(elements);
        hll
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn few_registers_count_as_the_estimator_has_it() {
        for (len, rank) in (0..=UNCORRECTED_LEN_MAX).flat_map(|len| [(len, 1), (len, RANK_MAX)]) {
            let census = (0..len).fold(Census::default(), |it, _| it.with_raised(rank));
            assert_eq!(estimate(&census), len as u64);
        }
    }

    #[test]
    fn dense_registers_count_as_they_do_one_by_one() {
        for (step, top) in [(1, 1), (1, 12), (1, RANK_MAX), (3, RANK_MAX), (REGISTERS - 1, 32)] {
            let (mut sketch, mut census) = (Hll::new(), Census::default());
            sketch.make_dense();
            for index in (0..REGISTERS).step_by(step) {
                let rank = top - (index % usize::from(top).min(13)) as u8;
                sketch.raise(index as u16, rank);
                census = census.with_raised(rank);
            }
            assert_eq!(sketch.count(), estimate(&census), "every {step}, up to rank {top}");
        }
    }
}
