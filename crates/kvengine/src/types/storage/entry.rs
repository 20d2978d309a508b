//! How a key and its value become a bucket's record.
//!
//! | Form | Record |
//! | --- | --- |
//! | The value has the `USUAL` length, marked in the tag | key, value |
//! | Other short entries | key length, key, value |
//! | Long entries | 255, the entry's number among the long ones |
//!
//! Long entries have allocations of their own, so that changing a bucket never
//! copies them.

use super::bucket::{Bucket, RECORD_LEN_MAX, Record, Slot};
use super::key::{copy, same};
use super::pairs::TAG_MASK;
use super::segmented::Segmented;

const USUAL_FLAG: u8 = !TAG_MASK;
const LONG_MARK: u8 = u8::MAX;

pub type Entry<'a> = (&'a [u8], &'a [u8]);

/// Reads and writes the entries of one collection, and owns the long ones.
#[derive(Clone, Default)]
pub struct Entries<const USUAL: usize>(Option<Box<LongEntries>>);

#[derive(Clone, Default)]
struct LongEntries {
    /// The key's length, and the key followed by the value.
    entries: Segmented<(usize, Box<[u8]>)>,
    vacant: Segmented<usize>,
}

/// Whether an entry is held in its bucket.
#[inline]
pub fn is_short(key: &[u8], value: &[u8]) -> bool {
    key.len() + value.len() < RECORD_LEN_MAX
}

/// A tag from the bottom of a hash, whose top chooses the bucket.
#[inline]
pub fn tag_of(hash: u32) -> u8 {
    hash as u8 & TAG_MASK
}

#[inline]
fn long_number(record: Record) -> Option<usize> {
    match record.bytes {
        [LONG_MARK, number @ ..] if record.tag & USUAL_FLAG == 0 => {
            number.try_into().ok().map(usize::from_le_bytes)
        }
        _ => None,
    }
}

impl<const USUAL: usize> Entries<USUAL> {
    /// For a lone bucket, whose entries are all short.
    pub const SHORT: &'static Self = &Self(None);

    #[inline(always)]
    pub fn read<'a>(&'a self, record: Record<'a>) -> Entry<'a> {
        if record.tag & USUAL_FLAG != 0 {
            record.bytes.split_at(record.bytes.len() - USUAL)
        } else if record.bytes[0] != LONG_MARK {
            record.bytes[1..].split_at(record.bytes[0].into())
        } else {
            self.read_long(record.bytes)
        }
    }

    // Given a whole record, it would make every caller's loop keep one in memory.
    #[cold]
    fn read_long(&self, bytes: &[u8]) -> Entry<'_> {
        let number = long_number(Record { tag: 0, bytes });
        let (long, number) = self.0.as_ref().zip(number).expect("a long entry");
        let (key_len, bytes) = &long.entries[number];
        bytes.split_at(*key_len)
    }

    /// The slot and value of a key.
    #[inline(always)]
    pub fn find<'a>(&'a self, bucket: &'a Bucket, tag: u8, key: &[u8]) -> Option<(Slot, &'a [u8])> {
        bucket.find(
            tag,
            #[inline(always)]
            |record| {
                let (found, value) = self.read(record);
                same(found, key).then_some(value)
            },
        )
    }

    #[inline(always)]
    pub fn insert(&mut self, bucket: &mut Bucket, slot: Slot, tag: u8, (key, value): Entry) {
        if !is_short(key, value) {
            return self.insert_long(bucket, slot, tag, (key, value));
        }
        let is_usual = value.len() == USUAL;
        let (tag, start) = if is_usual { (tag | USUAL_FLAG, 0) } else { (tag, 1) };
        let record = bucket.insert(slot, tag, start + key.len() + value.len());
        if !is_usual {
            record[0] = key.len() as u8;
        }
        let (key_place, value_place) = record[start..].split_at_mut(key.len());
        copy(key_place, key);
        copy(value_place, value);
    }

    #[inline(never)]
    fn insert_long(&mut self, bucket: &mut Bucket, slot: Slot, tag: u8, (key, value): Entry) {
        let number = self.0.get_or_insert_default().add(key, value).to_le_bytes();
        let record = bucket.insert(slot, tag, 1 + number.len());
        record[0] = LONG_MARK;
        record[1..].copy_from_slice(&number);
    }

    /// Replaces a value with another of the same length.
    #[inline(always)]
    pub fn overwrite(&mut self, bucket: &mut Bucket, slot: Slot, value: &[u8]) {
        let bytes = match &mut self.0 {
            Some(long) if let Some(number) = long_number(bucket.record(slot)) => {
                &mut long.entries[number].1
            }
            _ => bucket.bytes_mut(slot),
        };
        let start = bytes.len() - value.len();
        copy(&mut bytes[start..], value);
    }

    /// Frees what an entry holds outside its bucket, from which it is about to be removed.
    #[inline]
    pub fn release(&mut self, bucket: &Bucket, slot: Slot) {
        if let Some(long) = &mut self.0
            && let Some(number) = long_number(bucket.record(slot))
        {
            long.entries[number] = Default::default();
            long.vacant.push(number);
            if long.vacant.len() == long.entries.len() {
                self.0 = None;
            }
        }
    }
}

impl LongEntries {
    fn add(&mut self, key: &[u8], value: &[u8]) -> usize {
        let entry = (key.len(), [key, value].concat().into());
        let Some(last) = self.vacant.len().checked_sub(1) else {
            self.entries.push(entry);
            return self.entries.len() - 1;
        };
        let number = self.vacant.swap_remove(last);
        self.entries[number] = entry;
        number
    }
}
