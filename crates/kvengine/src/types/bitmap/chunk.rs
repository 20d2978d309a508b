//! The ones among 65,536 bits: a sorted array while few, else the bits.

use smallvec::SmallVec;

use super::view::{
    View, WORDS, Words, count_ones, has, scatter, search, word_and_bit, zeroed_words,
};
use crate::types::storage::{is_oversized, resized, size_class, vectorized};

/// Here an array is as large as the bits.
pub const ARRAY_LEN_MAX: usize = 4096;
/// Bits turn back into an array well below that, so that they cannot thrash.
const BITS_LEN_MIN: usize = ARRAY_LEN_MAX / 2;
const INLINE_LEN_MAX: usize = 11;
/// Chunks tend to grow in step, and would strand each smaller block they passed through.
const GROWN_BYTES_MIN: usize = 64;

/// Each variant begins with its number of ones.
#[derive(Clone)]
pub enum Chunk {
    Inline(u8, [u16; INLINE_LEN_MAX]),
    Array(u16, Box<[u16]>),
    Bits(u32, Box<Words>),
}

/// A chunk to read, wherever it is held.
#[derive(Clone, Copy)]
pub struct ChunkRef<'a>(usize, View<'a>);

impl<'a> ChunkRef<'a> {
    #[inline]
    pub fn len(self) -> usize {
        self.0
    }

    #[inline]
    pub fn view(self) -> View<'a> {
        self.1
    }
}

impl<'a> From<&'a Chunk> for ChunkRef<'a> {
    #[inline]
    fn from(chunk: &'a Chunk) -> Self {
        Self(chunk.len(), chunk.view())
    }
}

impl<'a> From<&'a [u16]> for ChunkRef<'a> {
    #[inline]
    fn from(lows: &'a [u16]) -> Self {
        Self(lows.len(), View::Array(lows))
    }
}

impl Default for Chunk {
    fn default() -> Self {
        Self::Inline(0, [0; INLINE_LEN_MAX])
    }
}

impl Chunk {
    pub fn from_sorted(lows: &[u16]) -> Self {
        if lows.len() <= INLINE_LEN_MAX {
            let mut inline = [0; INLINE_LEN_MAX];
            inline[..lows.len()].copy_from_slice(lows);
            Self::Inline(lows.len() as u8, inline)
        } else if lows.len() <= ARRAY_LEN_MAX {
            Self::Array(lows.len() as u16, resized(lows, size_class(2 * lows.len()) / 2))
        } else {
            Self::Bits(lows.len() as u32, View::Array(lows).to_words())
        }
    }

    pub fn from_words(words: Box<Words>) -> Self {
        let len = count_ones(&words[..]);
        if len >= BITS_LEN_MIN {
            return Self::Bits(len as u32, words);
        }
        let mut lows = Vec::with_capacity(len);
        lows.extend(View::Bits(&words).iter_from(0));
        Self::from_sorted(&lows)
    }

    #[inline]
    pub fn len(&self) -> usize {
        match self {
            Self::Inline(len, _) => usize::from(*len),
            Self::Array(len, _) => usize::from(*len),
            Self::Bits(len, _) => *len as usize,
        }
    }

    #[inline]
    pub fn view(&self) -> View<'_> {
        match self {
            Self::Inline(len, lows) => View::Array(&lows[..usize::from(*len)]),
            Self::Array(len, lows) => View::Array(&lows[..usize::from(*len)]),
            Self::Bits(_, words) => View::Bits(words),
        }
    }

    #[inline]
    pub fn insert(&mut self, low: u16) -> bool {
        let len = self.len();
        let room: &mut [u16] = match self {
            Self::Inline(_, room) => room,
            Self::Array(_, room) => room,
            Self::Bits(len, words) => {
                let (is_new, (word, bit)) = (!has(words, low), word_and_bit(low));
                words[word] |= bit;
                *len += u32::from(is_new);
                return is_new;
            }
        };
        let Err(at) = search(&room[..len], low) else { return false };
        let put = |room: &mut [u16]| {
            room.copy_within(at..len, at + 1);
            room[at] = low;
        };
        if len < room.len() {
            put(room);
            self.set_array_len(len + 1);
        } else if len < ARRAY_LEN_MAX {
            let mut room = resized(room, size_class(2 * (len + 1)).max(GROWN_BYTES_MIN) / 2);
            put(&mut room);
            *self = Self::Array(len as u16 + 1, room);
        } else {
            let mut words = self.view().to_words();
            scatter(&mut words, &[low], |word, bit| word | bit);
            *self = Self::Bits(len as u32 + 1, words);
        }
        true
    }

    #[inline]
    fn set_array_len(&mut self, new: usize) {
        match self {
            Self::Inline(len, _) => *len = new as u8,
            Self::Array(len, _) => *len = new as u16,
            Self::Bits(..) => unreachable!("only arrays are resized"),
        }
    }

    pub fn remove(&mut self, low: u16) -> bool {
        let len = self.len();
        let room: &mut [u16] = match self {
            Self::Inline(_, room) => room,
            Self::Array(_, room) => room,
            Self::Bits(_, words) if !has(words, low) => return false,
            Self::Bits(len, words) => {
                let (word, bit) = word_and_bit(low);
                words[word] ^= bit;
                *len -= 1;
                if (*len as usize) < BITS_LEN_MIN {
                    *self = Self::from_words(self.take_words());
                }
                return true;
            }
        };
        let Ok(at) = search(&room[..len], low) else { return false };
        room.copy_within(at + 1..len, at);
        if is_oversized(2 * room.len(), 2 * len) {
            *self = Self::from_sorted(&room[..len - 1]);
        } else {
            self.set_array_len(len - 1);
        }
        true
    }

    fn take_words(&mut self) -> Box<Words> {
        match std::mem::take(self) {
            Self::Bits(_, words) => words,
            array => array.view().to_words(),
        }
    }

    /// Combines word by word; `change` must leave a word alone when given zero.
    #[inline(always)]
    fn combine(&mut self, other: View, change: impl Fn(u64, u64) -> u64 + Copy) {
        let mut words = self.take_words();
        change_words(&mut words, other, change);
        *self = Self::from_words(words);
    }

    /// Counts the ones once, at the end.
    pub fn union_of<'a>(chunks: impl ExactSizeIterator<Item = ChunkRef<'a>> + Clone) -> Self {
        let (len, count) = (chunks.clone().map(ChunkRef::len).sum::<usize>(), chunks.len());
        let views = chunks.map(ChunkRef::view);
        // Each merge copies all that came before, which must cost less than a pass over the bits.
        if len * (count - 1) < BITS_LEN_MIN {
            let mut union = Self::default();
            views.for_each(|view| union.union_with(view));
            return union;
        }
        let (mut words, mut dense) = (zeroed_words(), SmallVec::<[_; 32]>::new());
        views.for_each(|view| match view {
            View::Bits(other) => dense.push(other),
            array => change_words(&mut words, array, |a, b| a | b),
        });
        // Memory serves several runs at once faster than one. Taking one twice does no harm.
        for some in dense.chunks(4) {
            let [a, b, c, d] = [0, 1, 2, 3].map(|at| some[at % some.len()]);
            vectorized!((0..WORDS).for_each(|at| words[at] |= a[at] | b[at] | c[at] | d[at]));
        }
        Self::from_words(words)
    }

    pub fn union_with(&mut self, other: View) {
        match (self.view(), other) {
            (View::Array([]), View::Array(lows)) => *self = Self::from_sorted(lows),
            (_, View::Array(lows)) if lows.len() <= 4 + self.len().min(ARRAY_LEN_MAX) / 64 => {
                lows.iter().for_each(|&low| _ = self.insert(low));
            }
            (View::Array(a), View::Array(b)) if a.len() + b.len() < BITS_LEN_MIN => {
                *self = Self::from_sorted(&merge(a, b));
            }
            _ => self.combine(other, |a, b| a | b),
        }
    }

    pub fn intersect_with(&mut self, other: View) {
        match (self.view(), other) {
            (View::Array(lows), other) | (other, View::Array(lows)) => {
                *self = Self::from_sorted(&other.filter(lows, true));
            }
            (_, View::Bits(other)) => {
                let mut words = self.take_words();
                vectorized!(zip_words(&mut words, other, |a, b| a & b));
                *self = Self::from_words(words);
            }
        }
    }

    pub fn difference_with(&mut self, other: View) {
        match self.view() {
            View::Array(lows) => *self = Self::from_sorted(&other.filter(lows, false)),
            View::Bits(_) => self.combine(other, |a, b| a & !b),
        }
    }

    pub fn symmetric_difference_with(&mut self, other: View) {
        match (self.view(), other) {
            (ours @ View::Array(a), View::Array(b)) if a.len() + b.len() < BITS_LEN_MIN / 8 => {
                *self = Self::from_sorted(&merge(&other.filter(a, false), &ours.filter(b, false)));
            }
            _ => self.combine(other, |a, b| a ^ b),
        }
    }
}

#[inline(always)]
fn change_words(words: &mut Words, other: View, change: impl Fn(u64, u64) -> u64 + Copy) {
    match other {
        View::Array(lows) => vectorized!(scatter(words, lows, change)),
        View::Bits(other) => vectorized!(zip_words(words, other, change)),
    }
}

#[inline(always)]
fn zip_words(words: &mut Words, other: &Words, change: impl Fn(u64, u64) -> u64) {
    for (word, &other) in words.iter_mut().zip(other) {
        *word = change(*word, other);
    }
}

/// The union of two sorted arrays.
pub fn merge<T: Copy + Default + Ord>(a: &[T], b: &[T]) -> Vec<T> {
    let (mut merged, mut len, mut i, mut j) = (vec![T::default(); a.len() + b.len()], 0, 0, 0);
    while let (Some(&x), Some(&y)) = (a.get(i), b.get(j)) {
        merged[len] = x.min(y);
        (len, i, j) = (len + 1, i + usize::from(x <= y), j + usize::from(y <= x));
    }
    let rest = if i < a.len() { &a[i..] } else { &b[j..] };
    merged.truncate(len);
    merged.extend_from_slice(rest);
    merged
}
