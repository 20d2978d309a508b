//! A sequence of short tagged records in one allocation.
//!
//! ```text
//! count: u32 | record bytes: u32 | (tag, length) of 0, 1, ... | free | ..., record 1, record 0
//! ```
//!
//! The two ends grow towards each other, so appending moves nothing. A search
//! reads four (tag, length) pairs at a time, and only the records whose tag
//! matches. The block's size is a multiple of 8, so those reads stay inside it.

use std::ops::Range;

use super::{is_oversized, prefetch, size_class};

pub const RECORD_LEN_MAX: usize = u8::MAX as usize;
/// The bits of a tag that a search compares. The other is the caller's.
pub const TAG_MASK: u8 = 0x7f;

const HEADER_LEN: usize = 8;
/// A one in each 16-bit lane. Multiplying by it gives running sums.
const LANES: u64 = 0x0001_0001_0001_0001;
const PREFETCH_LEN_MAX: usize = 768;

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

#[inline]
fn running_lengths(pairs: u64) -> u64 {
    ((pairs >> 8) & (0xff * LANES)).wrapping_mul(LANES)
}

impl Bucket {
    fn with_room(bytes: usize) -> Self {
        Self(vec![0; size_class(HEADER_LEN + bytes)].into())
    }

    pub fn from_records<'a>(records: impl Iterator<Item = Record<'a>> + Clone) -> Self {
        let mut bucket = Self::with_room(records.clone().map(|r| 2 + r.bytes.len()).sum());
        let (mut count, mut start) = (0, bucket.0.len());
        for Record { tag, bytes } in records {
            bucket.0[HEADER_LEN + 2 * count..][..2].copy_from_slice(&[tag, bytes.len() as u8]);
            bucket.0[start - bytes.len()..start].copy_from_slice(bytes);
            (count, start) = (count + 1, start - bytes.len());
        }
        bucket.set_end(Slot { index: count, offset: bucket.0.len() - start });
        bucket
    }

    /// The slot after the last record.
    #[inline]
    pub fn end(&self) -> Slot {
        let header = self.0.first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes));
        Slot { index: header as u32 as usize, offset: (header >> 32) as usize }
    }

    #[inline]
    fn set_end(&mut self, end: Slot) {
        let header = end.index as u64 | (end.offset as u64) << 32;
        self.0[..HEADER_LEN].copy_from_slice(&header.to_le_bytes());
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.end().index
    }

    #[inline]
    fn words(&self, pairs: usize) -> impl Iterator<Item = u64> {
        let words = self.0.as_chunks::<8>().0.get(1..1 + pairs.div_ceil(4)).unwrap_or_default();
        words.iter().map(|word| u64::from_le_bytes(*word))
    }

    /// Asks for the records along with the tags, so that their misses overlap.
    #[inline]
    pub fn prefetch(&self) {
        let len = if self.0.len() <= PREFETCH_LEN_MAX { self.0.len() } else { 128 };
        self.0[..len].iter().step_by(64).for_each(prefetch);
        self.0.last().map(prefetch);
    }

    /// The first record with this tag that `accept` maps to something.
    #[inline(always)]
    pub fn find<'a, T>(
        &'a self,
        tag: u8,
        mut accept: impl FnMut(Record<'a>) -> Option<T>,
    ) -> Option<(Slot, T)> {
        const MASKS: u64 = TAG_MASK as u64 * LANES;
        let (len, wanted) = (self.len(), u64::from(tag) * LANES);
        let (mut first, mut offset) = (0, 0);
        for pairs in self.words(len) {
            let sums = running_lengths(pairs);
            // A lane carries into its eighth bit unless the tags are equal.
            let mut matches = !(((pairs ^ wanted) & MASKS) + MASKS) & (0x80 * LANES);
            while matches != 0 {
                let lane = matches.trailing_zeros() as usize / 16;
                let before = ((sums << 16) >> (16 * lane)) as u16;
                let slot = Slot { index: first + lane, offset: offset + usize::from(before) };
                if slot.index < len
                    && let Some(found) = accept(self.record(slot))
                {
                    return Some((slot, found));
                }
                matches &= matches - 1;
            }
            (first, offset) = (first + 4, offset + (sums >> 48) as usize);
        }
        None
    }

    /// The slot of a record, or of the end.
    #[inline]
    pub fn slot(&self, index: usize) -> Slot {
        let whole = index & !3;
        let words = self.words(whole).map(|pairs| (running_lengths(pairs) >> 48) as usize);
        let rest = (whole..index).map(|index| self.length(index));
        Slot { index, offset: words.sum::<usize>() + rest.sum::<usize>() }
    }

    /// The first slot whose record is not `before`; the records are in order.
    #[inline]
    pub fn partition_point(&self, before: impl Fn(Record) -> bool) -> Slot {
        // Eight at a time, then singly. Unlike bisection, no load waits on a comparison.
        let (len, mut slot) = (self.len(), Slot { index: 0, offset: 0 });
        let mut sums = self.words(len).map(|pairs| (running_lengths(pairs) >> 48) as usize);
        while slot.index + 8 < len {
            let skipped = sums.next().unwrap_or(0) + sums.next().unwrap_or(0);
            let ahead = Slot { index: slot.index + 8, offset: slot.offset + skipped };
            if !before(self.record(ahead)) {
                break;
            }
            slot = ahead;
        }
        while slot.index < len && before(self.record(slot)) {
            slot = Slot { index: slot.index + 1, offset: slot.offset + self.length(slot.index) };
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

    pub fn records(&self) -> Records<'_> {
        self.records_between(Slot { index: 0, offset: 0 }, self.end())
    }

    pub fn records_in(&self, range: Range<usize>) -> Records<'_> {
        self.records_between(self.slot(range.start), self.slot(range.end))
    }

    fn records_between(&self, from: Slot, to: Slot) -> Records<'_> {
        let pairs = self.0.get(HEADER_LEN + 2 * from.index..HEADER_LEN + 2 * to.index);
        Records {
            pairs: pairs.unwrap_or_default().as_chunks().0.iter(),
            bytes: &self.0[self.0.len() - to.offset..self.0.len() - from.offset],
        }
    }

    /// Makes room for a record before `slot`, and returns it to be filled.
    #[inline]
    pub fn insert(&mut self, slot: Slot, tag: u8, len: usize) -> &mut [u8] {
        debug_assert!(len <= RECORD_LEN_MAX);
        let end = self.end();
        let needed = 2 * end.index + end.offset + 2 + len;
        if HEADER_LEN + needed > self.0.len() {
            self.reallocate(needed);
        }
        let (size, pair) = (self.0.len(), HEADER_LEN + 2 * slot.index);
        if slot.index < end.index {
            self.0.copy_within(pair..HEADER_LEN + 2 * end.index, pair + 2);
            self.0.copy_within(size - end.offset..size - slot.offset, size - end.offset - len);
        }
        self.0[pair..pair + 2].copy_from_slice(&[tag, len as u8]);
        self.set_end(Slot { index: end.index + 1, offset: end.offset + len });
        &mut self.0[size - slot.offset - len..size - slot.offset]
    }

    /// Removes a record. Its slot stays good for inserting in its place.
    pub fn remove(&mut self, slot: Slot) {
        let (end, span, pair) = (self.end(), self.span(slot), HEADER_LEN + 2 * slot.index);
        let start = self.0.len() - end.offset;
        self.0.copy_within(start..span.start, start + span.len());
        self.0.copy_within(pair + 2..HEADER_LEN + 2 * end.index, pair);
        let end = Slot { index: end.index - 1, offset: end.offset - span.len() };
        self.set_end(end);
        let used = 2 * end.index + end.offset;
        if end.index == 0 {
            *self = Self::default();
        } else if is_oversized(self.0.len(), HEADER_LEN + used) {
            self.reallocate(used);
        }
    }

    #[inline(never)]
    fn reallocate(&mut self, room: usize) {
        let (end, size) = (self.end(), size_class(HEADER_LEN + room));
        let mut moved = Vec::with_capacity(size);
        moved.extend_from_slice(self.0.get(..HEADER_LEN + 2 * end.index).unwrap_or_default());
        moved.resize(size - end.offset, 0);
        moved.extend_from_slice(&self.0[self.0.len() - end.offset..]);
        self.0 = moved.into();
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
