//! The chunks of a sparse group, in one allocation.
//!
//! ```text
//! for each chunk, how many ones it and those before it have | the chunks' sorted arrays
//! ```

use std::ops::Range;

use super::view::search;
use crate::types::storage::{is_oversized, prefetch, size_class};

const PREFETCHED_LINES_MAX: usize = 16;

/// Every method takes `count`, the number of chunks, which the group knows.
#[derive(Clone, Default)]
pub struct Packed(Vec<u16>);

impl Packed {
    /// How many ones the chunks before `at` have.
    #[inline]
    fn ones_before(&self, at: usize) -> u16 {
        at.checked_sub(1).map_or(0, |before| self.0[before])
    }

    #[inline]
    fn span(&self, count: usize, at: usize) -> Range<usize> {
        count + usize::from(self.ones_before(at))..count + usize::from(self.0[at])
    }

    #[inline]
    pub fn lows(&self, count: usize, at: usize) -> &[u16] {
        &self.0[self.span(count, at)]
    }

    /// Asks for the counts, and for what an insertion in that chunk is likely to move.
    #[inline]
    pub fn prefetch(&self, count: usize, at: usize) {
        let (counts, lows) = self.0.split_at(count);
        let moved = &lows[lows.len() * at / (count + 1)..];
        counts.iter().step_by(32).chain(counts.last()).for_each(prefetch);
        moved.iter().step_by(32).take(PREFETCHED_LINES_MAX).chain(moved.last()).for_each(prefetch);
    }

    /// Adds an empty chunk.
    pub fn open(&mut self, at: usize) {
        self.splice(at..at, &[self.ones_before(at)]);
    }

    /// Removes an empty chunk.
    pub fn close(&mut self, at: usize) {
        self.splice(at..at + 1, &[]);
    }

    #[inline]
    pub fn insert(&mut self, count: usize, at: usize, low: u16) -> bool {
        let span = self.span(count, at);
        let Err(place) = search(&self.0[span.clone()], low) else { return false };
        self.replace(count, at, span.start + place..span.start + place, &[low]);
        true
    }

    pub fn set(&mut self, count: usize, at: usize, lows: &[u16]) {
        self.replace(count, at, self.span(count, at), lows);
    }

    /// Replaces some ones of the chunk `at`.
    #[inline]
    fn replace(&mut self, count: usize, at: usize, old: Range<usize>, lows: &[u16]) {
        let change = lows.len().wrapping_sub(old.len()) as u16;
        self.0[at..count].iter_mut().for_each(|ones| *ones = ones.wrapping_add(change));
        self.splice(old, lows);
    }

    #[inline]
    fn splice(&mut self, old: Range<usize>, new: &[u16]) {
        let (before, after) = (self.0.len(), self.0.len() - old.len() + new.len());
        if after > self.0.capacity() {
            self.0.reserve_exact(size_class(2 * after) / 2 - before);
        }
        self.0.resize(before.max(after), 0);
        self.0.copy_within(old.end..before, old.start + new.len());
        self.0[old.start..][..new.len()].copy_from_slice(new);
        self.0.truncate(after);
        if after < before && is_oversized(2 * self.0.capacity(), 2 * after) {
            self.0.shrink_to(size_class(2 * after) / 2);
        }
    }
}
