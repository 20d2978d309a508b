//! Reading the ones of a chunk, whether they are a sorted array or bits.

use crate::types::storage::{prefetch, vectorized};

pub const WORDS: usize = 1024;

pub type Words = [u64; WORDS];

#[derive(Clone, Copy)]
pub enum View<'a> {
    Array(&'a [u16]),
    Bits(&'a Words),
}

#[inline(always)]
pub fn word_and_bit(low: u16) -> (usize, u64) {
    (usize::from(low) / 64, 1 << (low % 64))
}

#[inline(always)]
pub fn has(words: &Words, low: u16) -> bool {
    let (word, bit) = word_and_bit(low);
    words[word] & bit != 0
}

pub fn zeroed_words() -> Box<Words> {
    vec![0; WORDS].try_into().expect("the length is right")
}

pub fn count_ones(words: &[u64]) -> usize {
    vectorized!(words.iter().map(|word| word.count_ones() as usize).sum())
}

/// Changes the words that hold the bits at `lows`.
#[inline(always)]
pub fn scatter(words: &mut Words, lows: &[u16], change: impl Fn(u64, u64) -> u64) {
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
pub fn search(lows: &[u16], low: u16) -> Result<usize, usize> {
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

/// How many values around the guess a search reads.
const WINDOW: usize = 64;

#[inline]
fn guess(lows: &[u16], low: u16) -> usize {
    (usize::from(low) * lows.len()) >> 16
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
            // An insertion moves all that follows.
            Self::Array(lows) => {
                let from = guess(lows, low).saturating_sub(WINDOW / 2);
                lows[from..].iter().step_by(32).take(12).for_each(prefetch);
            }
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

    /// Whether looking for all of `lows` is quicker after turning an array into bits.
    fn is_worth_spreading(self, lows: &[u16]) -> bool {
        matches!(self, Self::Array(ours) if lows.len() > 64 && lows.len() > ours.len() / 16)
    }

    /// Those of `lows` that are present, or those that are absent.
    pub fn filter(self, lows: &[u16], present: bool) -> Vec<u16> {
        if self.is_worth_spreading(lows) {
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
            (Self::Array(lows), Self::Bits(words)) | (Self::Bits(words), Self::Array(lows)) => {
                vectorized!(lows.iter().map(|&low| usize::from(has(words, low))).sum())
            }
            (Self::Array(lows), other) if other.is_worth_spreading(lows) => {
                self.intersection_len(View::Bits(&other.to_words()))
            }
            (Self::Array(lows), other) => lows.iter().filter(|&&low| other.contains(low)).count(),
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

    pub fn last(self) -> Option<u16> {
        match self {
            Self::Array(lows) => lows.last().copied(),
            Self::Bits(words) => {
                let at = words.iter().rposition(|&word| word != 0)?;
                Some((at * 64) as u16 + words[at].ilog2() as u16)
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
