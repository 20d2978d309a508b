//! A vector in segments, so that growing never copies more than one of them.
//!
//! Invariant: every segment but the last is full, and none is empty.

use std::ops::{Index, IndexMut};

const SEGMENT_LEN: usize = 1024;

#[derive(Clone)]
pub struct Segmented<T> {
    segments: Vec<Vec<T>>,
    len: usize,
}

impl<T> Default for Segmented<T> {
    fn default() -> Self {
        Self { segments: Vec::new(), len: 0 }
    }
}

impl<T> Segmented<T> {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn push(&mut self, item: T) {
        if self.len == 0 {
            self.segments = vec![vec![item]];
        } else if self.len.is_multiple_of(SEGMENT_LEN) {
            self.segments.push(vec![item]);
        } else {
            self.segments[self.len / SEGMENT_LEN].push(item);
        }
        self.len += 1;
    }

    /// Removes an item, and moves the last one into its place.
    pub fn swap_remove(&mut self, index: usize) -> T {
        self.len -= 1;
        let segment = &mut self.segments[self.len / SEGMENT_LEN];
        let last = segment.pop().expect("no segment is empty");
        if self.len == 0 {
            self.segments = Vec::new();
        } else if segment.is_empty() {
            self.segments.pop();
        } else if segment.len() * 4 <= segment.capacity() {
            segment.shrink_to(segment.len().next_power_of_two() * 2);
        }
        if index == self.len { last } else { std::mem::replace(&mut self[index], last) }
    }

    /// The items of the first segment: all of them, while there are few.
    #[inline]
    pub fn head(&self) -> &[T] {
        self.segments.first().map_or(&[], Vec::as_slice)
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.segments.iter().flatten()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.segments.iter_mut().flatten()
    }
}

impl<T> Index<usize> for Segmented<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: usize) -> &T {
        match &*self.segments {
            // Its address can load while the index is still being worked out.
            [only] => &only[index],
            segments => &segments[index / SEGMENT_LEN][index % SEGMENT_LEN],
        }
    }
}

impl<T> IndexMut<usize> for Segmented<T> {
    #[inline]
    fn index_mut(&mut self, index: usize) -> &mut T {
        match &mut *self.segments {
            [only] => &mut only[index],
            segments => &mut segments[index / SEGMENT_LEN][index % SEGMENT_LEN],
        }
    }
}
