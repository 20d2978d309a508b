//! The ones among 65,536 bits: a sorted array while few, else the bits.

use crate::types::storage::{is_oversized, prefetch, resized, size_class, vectorized};

pub const WORDS: usize = 1024;
/// Here an array is as large as the bits.
pub const ARRAY_LEN_MAX: usize = 4096;
/// Bits turn back into an array well below that, so that they cannot thrash.
const BITS_LEN_MIN: usize = ARRAY_LEN_MAX / 2;
const INLINE_LEN_MAX: usize = 11;
/// Chunks tend to grow in step, and would strand each smaller block they passed through.
const GROWN_BYTES_MIN: usize = 64;

pub type Words = [u64; WORDS];

/// Each variant begins with its number of ones.
#[derive(Clone)]
pub enum Chunk {
    Inline(u8, [u16; INLINE_LEN_MAX]),
    Array(u16, Box<[u16]>),
    Bits(u32, Box<Words>),
}

#[derive(Clone, Copy)]
pub enum View<'a> {
    Array(&'a [u16]),
    Bits(&'a Words),
}

impl Default for Chunk {
    fn default() -> Self {
        Self::Inline(0, [0; INLINE_LEN_MAX])
    }
}

#[inline(always)]
fn word_and_bit(low: u16) -> (usize, u64) {
    (usize::from(low) / 64, 1 << (low % 64))
}

#[inline(always)]
fn has(words: &Words, low: u16) -> bool {
    let (word, bit) = word_and_bit(low);
    words[word] & bit != 0
}

pub fn zeroed_words() -> Box<Words> {
    vec![0; WORDS].try_into().expect("the length is right")
}

fn count_ones(words: &[u64]) -> usize {
    vectorized!(words.iter().map(|word| word.count_ones() as usize).sum())
}

/// Changes the words that hold the bits at `lows`.
#[inline(always)]
fn scatter(words: &mut Words, lows: &[u16], change: impl Fn(u64, u64) -> u64) {
    let mut apply = |low| {
        let (word, bit) = word_and_bit(low);
        words[word] = change(words[word], bit);
    };
    // Neighbours often share a word, so four distant runs keep stores from waiting on each other.
    let run = lows.len() / 4;
    let [a, b, c, d] = [0, 1, 2, 3].map(|at| &lows[at * run..][..run]);
    for at in 0..run {
        apply(a[at]);
        apply(b[at]);
        apply(c[at]);
        apply(d[at]);
    }
    lows[4 * run..].iter().for_each(|&low| apply(low));
}

/// Bisects, but first near where evenly spread values would put `low`, which
/// touches fewer cache lines.
#[inline]
fn search(lows: &[u16], low: u16) -> Result<usize, usize> {
    const WINDOW: usize = 64;
    if lows.len() > 2 * WINDOW {
        let start = guess(lows, low).saturating_sub(WINDOW / 2).min(lows.len() - WINDOW);
        let window = &lows[start..start + WINDOW];
        if window[0] <= low && low <= window[WINDOW - 1] {
            let at = start + usize::from(window.iter().map(|&v| u16::from(v < low)).sum::<u16>());
            return if lows[at] == low { Ok(at) } else { Err(at) };
        }
    }
    lows.binary_search(&low)
}

#[inline]
fn guess(lows: &[u16], low: u16) -> usize {
    (usize::from(low) * lows.len()) >> 16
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
        match other {
            View::Array(lows) => vectorized!(scatter(&mut words, lows, change)),
            View::Bits(other) => vectorized!(zip_words(&mut words, other, change)),
        }
        *self = Self::from_words(words);
    }

    pub fn union_with(&mut self, other: View) {
        match (self.view(), other) {
            (View::Array([]), View::Array(lows)) => *self = Self::from_sorted(lows),
            (_, View::Array(lows)) if lows.len() <= 4 + self.len().min(4096) / 64 => {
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
fn zip_words(words: &mut Words, other: &Words, change: impl Fn(u64, u64) -> u64) {
    for (word, &other) in words.iter_mut().zip(other) {
        *word = change(*word, other);
    }
}

/// The union of two sorted arrays.
pub fn merge<T: Copy + Ord>(a: &[T], b: &[T]) -> Vec<T> {
    let (mut merged, mut i, mut j) = (Vec::with_capacity(a.len() + b.len()), 0, 0);
    while let (Some(&x), Some(&y)) = (a.get(i), b.get(j)) {
        merged.push(x.min(y));
        i += usize::from(x <= y);
        j += usize::from(y <= x);
    }
    merged.extend_from_slice(&a[i..]);
    merged.extend_from_slice(&b[j..]);
    merged
}

impl<'a> View<'a> {
    #[inline]
    pub fn contains(self, low: u16) -> bool {
        match self {
            Self::Array(lows) => search(lows, low).is_ok(),
            Self::Bits(words) => has(words, low),
        }
    }

    #[inline]
    pub fn prefetch(self, low: u16) {
        match self {
            Self::Array(lows) => _ = lows.get(guess(lows, low)).map(prefetch),
            Self::Bits(words) => prefetch(&words[word_and_bit(low).0]),
        }
    }

    pub fn to_words(self) -> Box<Words> {
        match self {
            Self::Array(lows) => {
                let mut words = zeroed_words();
                vectorized!(scatter(&mut words, lows, |word, bit| word | bit));
                words
            }
            Self::Bits(words) => words.to_vec().try_into().expect("the length is right"),
        }
    }

    /// Those of `lows` that are present, or those that are absent.
    fn filter(self, lows: &[u16], present: bool) -> Vec<u16> {
        if matches!(self, Self::Array(ours) if lows.len() > 64 && lows.len() > ours.len() / 16) {
            return View::Bits(&self.to_words()).filter(lows, present);
        }
        let (mut kept, mut len) = (vec![0; lows.len()], 0);
        for &low in lows {
            kept[len] = low;
            len += usize::from(self.contains(low) == present);
        }
        kept.truncate(len);
        kept
    }

    pub fn intersection_len(self, other: Self) -> usize {
        match (self, other) {
            (Self::Array(lows), other) | (other, Self::Array(lows)) => {
                other.filter(lows, true).len()
            }
            (Self::Bits(a), Self::Bits(b)) => {
                vectorized!(a.iter().zip(b).map(|(a, b)| (a & b).count_ones() as usize).sum())
            }
        }
    }

    /// How many ones lie below `low`.
    pub fn rank(self, low: u16) -> usize {
        match self {
            Self::Array(lows) => lows.partition_point(|&found| found < low),
            Self::Bits(words) => {
                let (word, bit) = word_and_bit(low);
                count_ones(&words[..word]) + (words[word] & (bit - 1)).count_ones() as usize
            }
        }
    }

    /// The one that has `rank` ones below it.
    pub fn select(self, mut rank: usize) -> Option<u16> {
        const STRIDE: usize = 16;
        match self {
            Self::Array(lows) => lows.get(rank).copied(),
            Self::Bits(words) => {
                let at = words
                    .chunks(STRIDE)
                    .map(count_ones)
                    .position(|ones| rank.checked_sub(ones).map(|rest| rank = rest).is_none())?;
                self.iter_from((at * STRIDE * 64) as u16).nth(rank)
            }
        }
    }

    /// The first zero at or after `low`.
    pub fn first_clear(self, low: u16) -> Option<u16> {
        let Self::Bits(words) = self else {
            let mut ones = self.iter_from(low);
            return (low..=u16::MAX).find(|&low| ones.next() != Some(low));
        };
        let (first, bit) = word_and_bit(low);
        let rest =
            std::iter::once(words[first] | (bit - 1)).chain(words[first + 1..].iter().copied());
        let (at, word) = (first..).zip(rest).find(|&(_, word)| word != u64::MAX)?;
        Some((at * 64) as u16 + word.trailing_ones() as u16)
    }

    pub fn iter_from(self, low: u16) -> Lows<'a> {
        match self {
            Self::Array(lows) => Lows::Array(lows[self.rank(low)..].iter()),
            Self::Bits(words) => {
                let (at, bit) = word_and_bit(low);
                Lows::Bits { words, at, word: words[at] & !(bit - 1) }
            }
        }
    }
}

/// The ones of a chunk, in order.
#[derive(Clone)]
pub enum Lows<'a> {
    Array(std::slice::Iter<'a, u16>),
    Bits { words: &'a Words, at: usize, word: u64 },
}

impl Iterator for Lows<'_> {
    type Item = u16;

    #[inline]
    fn next(&mut self) -> Option<u16> {
        match self {
            Self::Array(lows) => lows.next().copied(),
            Self::Bits { words, at, word } => {
                while *word == 0 {
                    *word = *words.get(*at + 1)?;
                    *at += 1;
                }
                let low = (*at * 64) as u16 + word.trailing_zeros() as u16;
                *word &= *word - 1;
                Some(low)
            }
        }
    }
}
