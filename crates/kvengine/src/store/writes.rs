//! The changes of one transaction, held in the form in which the log stores them.

use super::{Effect, Effects, Row, row};

/// A buffer that grew past this for one large transaction is not kept for the next.
const KEPT_CAPACITY_MAX: usize = 1 << 20;

/// Changes that apply in order, wholly or not at all. See [`Effect`] for what each does.
#[derive(Clone, Debug, Default)]
pub struct Writes {
    encoded: Vec<u8>,
    row: Vec<u8>,
    frees_memory: bool,
}

impl Writes {
    /// Adds any effect.
    #[inline(always)]
    pub fn push(&mut self, effect: Effect<'_>) {
        effect.append_to(&mut self.encoded);
    }

    /// Says that the transaction is there to free memory, so it may run while memory is full.
    pub fn mark_freeing(&mut self) {
        self.frees_memory = true;
    }

    /// Removes every key of the partition, in constant time.
    pub fn clear_partition(&mut self) {
        self.mark_freeing();
        self.push(Effect::Clear);
    }

    /// Removes a key of any type and size, in constant time.
    pub fn delete(&mut self, key: &[u8]) {
        self.push(Effect::Delete { key });
    }

    /// Replaces a string.
    pub fn put_string(&mut self, key: &[u8], bytes: &[u8]) {
        self.push(Effect::PutString { key, bytes });
    }

    /// Writes a row into a string at `offset`, which may be its end, and gives the row's length.
    #[inline]
    pub fn write_row_at(&mut self, key: &[u8], offset: u32, row: &impl Row) -> usize {
        self.with_row(row, |writes, bytes| writes.push(Effect::WriteRange { key, offset, bytes }));
        self.row.len()
    }

    /// Replaces a document.
    pub fn put_document(&mut self, key: &[u8], bytes: &[u8]) {
        self.push(Effect::PutDocument { key, bytes });
    }

    /// Sets a field of a hash.
    #[inline]
    pub fn hash_put(&mut self, key: &[u8], field: &[u8], value: &[u8]) {
        self.push(Effect::HashPut { key, field, value });
    }

    /// Sets a field of a hash to a row.
    #[inline]
    pub fn put_row(&mut self, key: &[u8], field: &[u8], row: &impl Row) {
        self.with_row(row, |writes, value| writes.hash_put(key, field, value));
    }

    /// Sets a field of a hash to a number, in as few bytes as it needs.
    #[inline]
    pub fn put_number(&mut self, key: &[u8], field: &[u8], number: u64) {
        let len = 8 - number.leading_zeros() as usize / 8;
        self.hash_put(key, field, &number.to_le_bytes()[..len]);
    }

    /// Removes a field of a hash.
    pub fn hash_remove(&mut self, key: &[u8], field: &[u8]) {
        self.push(Effect::HashRemove { key, field });
    }

    /// Adds a member to a set.
    #[inline]
    pub fn set_add(&mut self, key: &[u8], member: &[u8]) {
        self.push(Effect::SetAdd { key, member });
    }

    /// Removes a member of a set.
    pub fn set_remove(&mut self, key: &[u8], member: &[u8]) {
        self.push(Effect::SetRemove { key, member });
    }

    /// Sets the score of a member of a sorted set. NaN is stored as 0.
    #[inline]
    pub fn zset_put(&mut self, key: &[u8], member: &[u8], score: f64) {
        self.push(Effect::ZsetPut { key, member, score: if score.is_nan() { 0.0 } else { score } });
    }

    /// Removes a member of a sorted set.
    pub fn zset_remove(&mut self, key: &[u8], member: &[u8]) {
        self.push(Effect::ZsetRemove { key, member });
    }

    /// Sets a bit of a bitmap.
    #[inline]
    pub fn bit_set(&mut self, key: &[u8], offset: u64) {
        self.push(Effect::BitSet { key, offset });
    }

    /// Clears a bit of a bitmap.
    pub fn bit_clear(&mut self, key: &[u8], offset: u64) {
        self.push(Effect::BitClear { key, offset });
    }

    /// Adds an element to a HyperLogLog, as [`Hll::register_of`](crate::types::Hll::register_of)
    /// gives it.
    #[inline]
    pub fn hll_raise(&mut self, key: &[u8], (index, rank): (u16, u8)) {
        self.push(Effect::HllRaise { key, index, rank });
    }

    /// Whether there is no change.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.encoded.is_empty()
    }

    /// Whether [`mark_freeing`](Self::mark_freeing) was called.
    pub fn frees_memory(&self) -> bool {
        self.frees_memory
    }

    /// The effects as the log stores them.
    #[inline]
    pub fn encoded(&self) -> &[u8] {
        &self.encoded
    }

    /// The effects, in order.
    #[inline]
    pub fn effects(&self) -> Effects<'_> {
        Effects::new(&self.encoded)
    }

    /// Forgets every change.
    #[inline]
    pub fn reset(&mut self) {
        self.encoded.clear();
        self.encoded.shrink_to(KEPT_CAPACITY_MAX);
        self.frees_memory = false;
    }

    #[inline(always)]
    fn with_row(&mut self, row: &impl Row, write: impl FnOnce(&mut Self, &[u8])) {
        let mut bytes = std::mem::take(&mut self.row);
        bytes.clear();
        row::encode_into(row, &mut bytes);
        write(self, &bytes);
        self.row = bytes;
    }
}
