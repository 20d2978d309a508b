//! A short sorted array of distinct integers, each as wide as the largest needs.
//!
//! ```text
//! count << 3 | (width - 1): u16 | little-endian values | free
//! ```

use smallvec::{SmallVec, smallvec};

use super::{is_oversized, prefetch, size_class};

const HEADER_LEN: usize = 2;
const PREFETCHED_LINES_MAX: usize = 32;
const LEN_MAX: usize = (u16::MAX >> 3) as usize;

pub type Unpacked = SmallVec<[u64; 32]>;

#[derive(Clone, Default)]
pub struct Ints(Box<[u8]>);

/// Evaluates `$body` with `$width` as a constant.
macro_rules! with_width {
    ($ints:expr, $width:ident => $body:expr) => {
        with_width!($ints, $width => $body, 1 2 3 4 5 6 7 8)
    };
    ($ints:expr, $width:ident => $body:expr, $($bytes:literal)*) => {
        match $ints.width() {
            $($bytes => {
                const $width: usize = $bytes;
                $body
            })*
            _ => unreachable!("a width has three bits"),
        }
    };
}

/// Evaluates `$body` with `$values` as a slice of arrays of the right width.
macro_rules! with_values {
    ($ints:expr, $values:ident => $body:expr) => {
        with_width!($ints, WIDTH => {
            let $values = $ints.bytes().as_chunks::<WIDTH>().0;
            $body
        })
    };
}

#[inline(always)]
fn widen<const N: usize>(bytes: &[u8; N]) -> u64 {
    bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

fn width_of(value: u64) -> usize {
    (value | 1).ilog2() as usize / 8 + 1
}

impl Ints {
    pub fn from_sorted(values: &[u64]) -> Self {
        let Some(&max) = values.last() else { return Self::default() };
        let width = width_of(max);
        let size = size_class(HEADER_LEN + values.len() * width);
        let mut ints = Self(vec![0; size].into());
        ints.set_header(values.len(), width);
        ints.set(0, values);
        ints
    }

    #[inline]
    fn header(&self) -> usize {
        self.0.first_chunk().map_or(0, |bytes| u16::from_le_bytes(*bytes).into())
    }

    fn set_header(&mut self, len: usize, width: usize) {
        assert!(len <= LEN_MAX);
        self.0[..HEADER_LEN].copy_from_slice(&((len << 3 | (width - 1)) as u16).to_le_bytes());
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.header() >> 3
    }

    #[inline]
    fn width(&self) -> usize {
        (self.header() & 7) + 1
    }

    #[inline]
    fn bytes(&self) -> &[u8] {
        self.0.get(HEADER_LEN..HEADER_LEN + self.len() * self.width()).unwrap_or_default()
    }

    #[inline]
    pub fn get(&self, index: usize) -> Option<u64> {
        with_values!(self, values => values.get(index).map(widen))
    }

    /// Replaces values from `index` on with ones that fit the width and keep the order.
    #[inline(always)]
    pub fn set(&mut self, index: usize, values: &[u64]) {
        with_width!(self, WIDTH => {
            let places = &mut self.0[HEADER_LEN..].as_chunks_mut::<WIDTH>().0[index..];
            for (place, value) in places.iter_mut().zip(values) {
                place.copy_from_slice(&value.to_le_bytes()[..WIDTH]);
            }
        });
    }

    /// The index of a value, or else where it would go.
    #[inline]
    pub fn search(&self, value: u64) -> Result<usize, usize> {
        with_values!(self, values => values.binary_search_by_key(&value, widen))
    }

    /// How many values are less than this one.
    #[inline]
    pub fn rank(&self, value: u64) -> usize {
        self.ceiling(value).0
    }

    /// The first value that is not less than this one, and its index.
    #[inline]
    pub fn ceiling(&self, value: u64) -> (usize, Option<u64>) {
        with_values!(self, values => {
            let index = values.partition_point(|found| widen(found) < value);
            (index, values.get(index).map(widen))
        })
    }

    /// Folds the values from `index` on.
    #[inline]
    pub fn fold<B>(&self, index: usize, start: B, step: impl FnMut(B, u64) -> B) -> B {
        with_values!(self, values => values[index..].iter().map(widen).fold(start, step))
    }

    /// How many values are in both.
    pub fn common_len(&self, other: &Self) -> usize {
        with_values!(self, ours => with_values!(other, theirs => {
            let mut theirs = theirs.iter().map(widen).peekable();
            let is_common = |&value: &u64| {
                while theirs.next_if(|&their| their < value).is_some() {}
                theirs.peek() == Some(&value)
            };
            ours.iter().map(widen).filter(is_common).count()
        }))
    }

    /// The values, on the stack while they are few.
    #[inline]
    pub fn unpacked(&self) -> Unpacked {
        let mut all = smallvec![0; self.len()];
        with_values!(self, values => all.iter_mut().zip(values).for_each(|(to, from)| *to = widen(from)));
        all
    }

    /// An insertion reads or moves most of the array, so this asks for all of it.
    #[inline]
    pub fn prefetch(&self) {
        self.0
            .iter()
            .step_by(64)
            .chain(self.0.last())
            .take(PREFETCHED_LINES_MAX)
            .for_each(prefetch);
    }

    /// Inserts a value where `search` said it would go.
    pub fn insert(&mut self, index: usize, value: u64) {
        let (len, width) = (self.len(), self.width());
        if len == 0 {
            return *self = Self::from_sorted(&[value]);
        } else if width_of(value) > width {
            return *self = Self::from_sorted(&[&self.unpacked()[..], &[value]].concat());
        }
        let (start, end) = (HEADER_LEN + index * width, HEADER_LEN + len * width);
        if end + width > self.0.len() {
            self.reallocate(end + width);
        }
        self.0.copy_within(start..end, start + width);
        self.set_header(len + 1, width);
        self.set(index, &[value]);
    }

    pub fn remove(&mut self, value: u64) -> bool {
        let Ok(index) = self.search(value) else { return false };
        let (len, width) = (self.len() - 1, self.width());
        let (start, end) = (HEADER_LEN + index * width, HEADER_LEN + len * width);
        self.0.copy_within(start + width..end + width, start);
        self.set_header(len, width);
        if len == 0 {
            *self = Self::default();
        } else if is_oversized(self.0.len(), end) {
            self.reallocate(end);
        }
        true
    }

    fn reallocate(&mut self, bytes: usize) {
        self.0 = super::resized(&self.0, size_class(bytes));
    }
}
