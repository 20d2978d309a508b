//! A sequence of short tagged records in one allocation.
//!
//! ```text
//! count: u24 | shared length: u8 | record bytes: u32 | (tag, length) of 0, 1, ... | free | ..., record 1, record 0
//! ```
//!
//! The two ends grow towards each other, so appending moves nothing. A search
//! reads windows of (tag, length) pairs, and only the records whose tag matches.
//! A record's place is the sum of the lengths before it; or, as ids tend to be of
//! one width, a multiple of the length that all share, which is 0 if they may not.
//! The block is always large enough to read its last window whole.

use std::ops::Range;

use smallvec::SmallVec;

use super::key::copy;
use super::pairs::{WIDE, Window, padded_len};
use super::{is_oversized, prefetch, prefetch_lines, size_class};

pub const RECORD_LEN_MAX: usize = u8::MAX as usize;
const HEADER_LEN: usize = 8;
const PREFETCHED_LINES_MAX: usize = 64;

#[derive(Clone, Default)]
pub struct Bucket(Box<[u8]>);

#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub tag: u8,
    pub bytes: &'a [u8],
}

/// Where a record is, or would go. Any change to the bucket makes it stale.
#[derive(Clone, Copy)]
pub struct Slot {
    pub index: usize,
    /// The total length of the records before it.
    offset: usize,
}

/// The bytes that a block needs for the records before `end`.
#[inline]
fn size_for(end: Slot) -> usize {
    HEADER_LEN + (2 * end.index + end.offset).max(padded_len(end.index))
}

impl Slot {
    const FIRST: Self = Self { index: 0, offset: 0 };

    /// The slot after a record of `len` bytes in this one.
    #[inline]
    fn after(self, len: usize) -> Self {
        Self { index: self.index + 1, offset: self.offset + len }
    }
}

impl Bucket {
    pub fn from_records<'a>(records: impl Iterator<Item = Record<'a>> + Clone) -> Self {
        let end = records.clone().fold(Slot::FIRST, |slot, record| slot.after(record.bytes.len()));
        let mut bucket = Self(vec![0; size_class(size_for(end))].into());
        let (mut count, mut start) = (0, bucket.0.len());
        let mut shared = records.clone().next().map_or(0, |first| first.bytes.len());
        for Record { tag, bytes } in records {
            shared = if shared == bytes.len() { shared } else { 0 };
            bucket.0[HEADER_LEN + 2 * count..][..2].copy_from_slice(&[tag, bytes.len() as u8]);
            copy(&mut bucket.0[start - bytes.len()..start], bytes);
            (count, start) = (count + 1, start - bytes.len());
        }
        bucket.set_header(end, shared);
        bucket
    }

    #[inline(always)]
    fn header(&self) -> u64 {
        self.0.first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes))
    }

    #[inline]
    fn set_header(&mut self, end: Slot, shared_len: usize) {
        let header = end.index as u64 | (shared_len as u64) << 24 | (end.offset as u64) << 32;
        self.0[..HEADER_LEN].copy_from_slice(&header.to_le_bytes());
    }

    /// The slot after the last record.
    #[inline]
    pub fn end(&self) -> Slot {
        Slot { index: self.header() as usize & 0xff_ffff, offset: (self.header() >> 32) as usize }
    }

    #[inline(always)]
    fn shared_len(&self) -> usize {
        usize::from((self.header() >> 24) as u8)
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.end().index
    }

    #[inline(always)]
    fn window(&self, first: usize) -> Window<'_> {
        Window::new(&self.0[HEADER_LEN + 2 * first..], self.len())
    }

    /// Asks for the records along with the tags, so that their misses overlap.
    /// Of a block that is much longer than `LINES`, it asks for the tags alone.
    #[inline]
    pub fn prefetch<const LINES: usize>(&self) {
        let len = if self.0.len() <= 96 * LINES { self.0.len() } else { 2 * WIDE };
        prefetch_lines::<LINES>(&self.0[..len]);
    }

    #[inline]
    pub fn prefetch_tags(&self) {
        prefetch_lines::<3>(&self.0[..self.0.len().min(HEADER_LEN + 2 * WIDE)]);
    }

    /// Asks for the first record with this tag, and for where a new one would go.
    #[inline]
    pub fn prefetch_record(&self, tag: u8) {
        if let Some((_, record)) = self.find(tag, Some) {
            prefetch_lines::<2>(record.bytes);
        }
        let end = self.end();
        // With less room than a usual record and a half, the next may move them all.
        if (self.0.len() - size_for(end).min(self.0.len())) * end.index
            < end.offset + end.offset / 2
        {
            return self.prefetch_all();
        }
        let free_end = self.0.len() - end.offset;
        prefetch_lines::<2>(&self.0[free_end.saturating_sub(64)..free_end]);
    }

    #[inline]
    pub fn prefetch_all(&self) {
        self.0.iter().step_by(64).take(PREFETCHED_LINES_MAX).for_each(prefetch);
    }

    /// The first record with this tag that `accept` maps to something.
    #[inline(always)]
    pub fn find<'a, T>(
        &'a self,
        tag: u8,
        mut accept: impl FnMut(Record<'a>) -> Option<T>,
    ) -> Option<(Slot, T)> {
        match self.len() {
            0 => None,
            1..=WIDE => self.find_in_window(Slot::FIRST, tag, &mut accept),
            _ => self.find_in_each_window(tag, accept),
        }
    }

    #[inline(never)]
    fn find_in_each_window<'a, T>(
        &'a self,
        tag: u8,
        mut accept: impl FnMut(Record<'a>) -> Option<T>,
    ) -> Option<(Slot, T)> {
        let mut first = Slot::FIRST;
        loop {
            let found = self.find_in_window(first, tag, &mut accept);
            if found.is_some() || first.index + WIDE >= self.len() {
                return found;
            }
            let offset = first.offset + self.window(first.index).total_length(WIDE);
            first = Slot { index: first.index + WIDE, offset };
        }
    }

    #[inline(always)]
    fn find_in_window<'a, T>(
        &'a self,
        first: Slot,
        tag: u8,
        accept: &mut impl FnMut(Record<'a>) -> Option<T>,
    ) -> Option<(Slot, T)> {
        let window = self.window(first.index);
        let mut matches = window.matching(self.len() - first.index, tag);
        while matches != 0 {
            let at = matches.trailing_zeros() as usize;
            let offset = match self.shared_len() {
                0 => first.offset + window.total_length(at),
                len => (first.index + at) * len,
            };
            let slot = Slot { index: first.index + at, offset };
            if let Some(found) = accept(self.record(slot)) {
                return Some((slot, found));
            }
            matches &= matches - 1;
        }
        None
    }

    /// The slot of a record, or of the end.
    #[inline]
    pub fn slot(&self, index: usize) -> Slot {
        if index == self.len() {
            return self.end();
        }
        if let len @ 1.. = self.shared_len() {
            return Slot { index, offset: index * len };
        }
        let lengths = (0..index).step_by(WIDE).map(|at| self.window(at).total_length(index - at));
        Slot { index, offset: lengths.sum() }
    }

    /// The first slot whose record is not `before`; the records are in order.
    #[inline]
    pub fn partition_point(&self, before: impl Fn(Record) -> bool) -> Slot {
        let (len, mut slot) = (self.len(), Slot::FIRST);
        // Times and counters mostly go at the end.
        if self.records().next_back().is_none_or(&before) {
            return self.end();
        }
        // Eight at a time, then singly. Unlike bisection, no load waits on a comparison.
        while slot.index + 8 < len {
            let pairs = self.0[HEADER_LEN + 2 * slot.index..][..16].as_chunks::<2>().0;
            let ahead = pairs.iter().fold(slot, |slot, pair| slot.after(pair[1].into()));
            if !before(self.record(ahead)) {
                break;
            }
            slot = ahead;
        }
        while slot.index < len && before(self.record(slot)) {
            slot = slot.after(self.length(slot.index));
        }
        slot
    }

    #[inline]
    fn length(&self, index: usize) -> usize {
        self.0[HEADER_LEN + 2 * index + 1].into()
    }

    #[inline]
    fn span(&self, slot: Slot) -> Range<usize> {
        let end = self.0.len() - slot.offset;
        end - self.length(slot.index)..end
    }

    #[inline]
    pub fn record(&self, slot: Slot) -> Record<'_> {
        Record { tag: self.0[HEADER_LEN + 2 * slot.index], bytes: &self.0[self.span(slot)] }
    }

    #[inline]
    pub fn bytes_mut(&mut self, slot: Slot) -> &mut [u8] {
        let span = self.span(slot);
        &mut self.0[span]
    }

    #[inline]
    pub fn records(&self) -> Records<'_> {
        self.records_between(Slot::FIRST, self.end())
    }

    #[inline]
    pub fn records_in(&self, range: Range<usize>) -> Records<'_> {
        self.records_between(self.slot(range.start), self.slot(range.end))
    }

    #[inline]
    fn records_between(&self, from: Slot, to: Slot) -> Records<'_> {
        let pairs = self.0.get(HEADER_LEN + 2 * from.index..HEADER_LEN + 2 * to.index);
        Records {
            pairs: pairs.unwrap_or_default().as_chunks().0.iter(),
            bytes: &self.0[self.0.len() - to.offset..self.0.len() - from.offset],
        }
    }

    /// Makes room for a record before `slot`, and returns it to be filled.
    #[inline(always)]
    pub fn insert(&mut self, slot: Slot, tag: u8, len: usize) -> &mut [u8] {
        debug_assert!(len <= RECORD_LEN_MAX);
        let end = self.end();
        let shared_len = if end.index == 0 || self.shared_len() == len { len } else { 0 };
        if size_for(end.after(len)) > self.0.len() {
            self.reallocate(size_for(end.after(len)));
        }
        let (size, pair) = (self.0.len(), HEADER_LEN + 2 * slot.index);
        if slot.index < end.index {
            self.0.copy_within(pair..HEADER_LEN + 2 * end.index, pair + 2);
            self.0.copy_within(size - end.offset..size - slot.offset, size - end.offset - len);
        }
        self.0[pair..pair + 2].copy_from_slice(&[tag, len as u8]);
        self.set_header(end.after(len), shared_len);
        &mut self.0[size - slot.offset - len..size - slot.offset]
    }

    /// Removes a record from a bucket whose order does not matter.
    #[inline]
    pub fn swap_remove(&mut self, slot: Slot) {
        let (end, len) = (self.end(), self.length(slot.index));
        if self.length(end.index - 1) != len {
            return self.remove(slot);
        }
        let last = Slot { index: end.index - 1, offset: end.offset - len };
        if slot.index < last.index {
            let (to, from) = (self.span(slot), self.span(last));
            self.0[HEADER_LEN + 2 * slot.index] = self.0[HEADER_LEN + 2 * last.index];
            let (low, high) = self.0.split_at_mut(to.start);
            copy(&mut high[..len], &low[from]);
        }
        self.truncate(last);
    }

    /// Removes a record. Its slot stays good for inserting in its place.
    pub fn remove(&mut self, slot: Slot) {
        let (end, span, pair) = (self.end(), self.span(slot), HEADER_LEN + 2 * slot.index);
        let start = self.0.len() - end.offset;
        if slot.index + 1 < end.index {
            self.0.copy_within(start..span.start, start + span.len());
            self.0.copy_within(pair + 2..HEADER_LEN + 2 * end.index, pair);
        }
        self.truncate(Slot { index: end.index - 1, offset: end.offset - span.len() });
    }

    #[inline(always)]
    fn truncate(&mut self, end: Slot) {
        self.set_header(end, self.shared_len());
        if end.index == 0 {
            *self = Self::default();
        } else if is_oversized(self.0.len(), size_for(end)) {
            self.reallocate(size_for(end));
        }
    }

    #[inline(never)]
    fn reallocate(&mut self, bytes: usize) {
        let (end, size) = (self.end(), size_class(bytes));
        let mut moved = Vec::with_capacity(size);
        moved.extend_from_slice(self.0.get(..HEADER_LEN + 2 * end.index).unwrap_or_default());
        moved.resize(size - end.offset, 0);
        moved.extend_from_slice(&self.0[self.0.len() - end.offset..]);
        self.0 = moved.into();
    }

    /// Of these counts of leading records, the one that best fills its block.
    pub fn snuggest(&self, counts: Range<usize>) -> usize {
        let bytes_each = |&count: &usize| 16 * size_class(size_for(self.slot(count))) / count;
        counts.clone().min_by_key(bytes_each).unwrap_or(counts.start)
    }

    /// Takes out the records that `moves` picks. Their order is not kept.
    // Inlined, its array would make every insertion probe the stack.
    #[inline(never)]
    pub fn extract(&mut self, moves: impl Fn(Record) -> bool) -> Self {
        let old = std::mem::take(self);
        // Sorted into two ends of one array, with no branch to mispredict.
        let (mut records, mut kept) = (old.records().collect::<SmallVec<[_; 96]>>(), 0);
        for index in 0..records.len() {
            let stays = !moves(records[index]);
            records.swap(kept, index);
            kept += usize::from(stays);
        }
        *self = Self::from_records(records[..kept].iter().copied());
        Self::from_records(records[kept..].iter().copied())
    }

    pub fn append(&mut self, other: &Self) {
        *self = Self::from_records(self.records().chain(other.records()));
    }
}

#[derive(Clone, Default)]
pub struct Records<'a> {
    pairs: std::slice::Iter<'a, [u8; 2]>,
    bytes: &'a [u8],
}

impl<'a> Iterator for Records<'a> {
    type Item = Record<'a>;

    #[inline]
    fn next(&mut self) -> Option<Record<'a>> {
        let &[tag, len] = self.pairs.next()?;
        let (rest, bytes) = self.bytes.split_at(self.bytes.len() - usize::from(len));
        self.bytes = rest;
        Some(Record { tag, bytes })
    }
}

impl DoubleEndedIterator for Records<'_> {
    #[inline]
    fn next_back(&mut self) -> Option<Self::Item> {
        let &[tag, len] = self.pairs.next_back()?;
        let (bytes, rest) = self.bytes.split_at(len.into());
        self.bytes = rest;
        Some(Record { tag, bytes })
    }
}
