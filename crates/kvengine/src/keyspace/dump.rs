//! Writes values out as the effects that rebuild them, in short steps.
//!
//! The data may change between steps. Whatever stands still throughout is written; the rest is in
//! the log, which is replayed over the result.

use super::{Keyspace, Value};
use crate::store::{Effect, Writes};

const ELEMENTS_PER_PIECE: usize = 256;
const STRING_BYTES_PER_PIECE: usize = 64 << 10;
const KEYS_PER_SCAN: usize = 64;
/// A step ends once it has written this much, about a quarter of a millisecond's work.
const BYTES_PER_STEP: usize = 128 << 10;

impl Value {
    /// Writes the effects that build this value under `key`, which must hold nothing.
    pub fn dump(&self, key: &[u8], writes: &mut Writes) {
        if let Self::ZSet(zset) = self {
            // In order, as a scan would miss the cache at each member.
            return zset.iter().for_each(|(member, score)| writes.zset_put(key, member, score));
        }
        let mut cursor = self.dump_piece(key, 0, writes);
        while cursor != 0 {
            cursor = self.dump_piece(key, cursor, writes);
        }
    }

    /// Writes the piece at `cursor`, which is 0 at first, and returns the next, or 0 at the end.
    fn dump_piece(&self, key: &[u8], cursor: u64, writes: &mut Writes) -> u64 {
        let count = ELEMENTS_PER_PIECE;
        let mut block = Vec::new();
        match self {
            Self::String(string) => {
                let start = string.len().min(cursor as usize);
                let end = string.len().min(start + STRING_BYTES_PER_PIECE);
                let bytes = &string[start..end];
                writes.push(match cursor {
                    0 => Effect::PutString { key, bytes },
                    _ => Effect::WriteRange { key, offset: start as u32, bytes },
                });
                if end < string.len() { end as u64 } else { 0 }
            }
            Self::Document(document) => {
                writes.put_document(key, document.bytes());
                0
            }
            Self::Hll(sketch) => {
                writes.push(Effect::PutHll { key, bytes: &sketch.to_bytes() });
                0
            }
            Self::Hash(hash) => {
                hash.scan(cursor, count, |field, value| writes.hash_put(key, field, value))
            }
            Self::Set(set) => set.scan(cursor, count, |member| writes.set_add(key, member)),
            Self::ZSet(zset) => {
                zset.scan(cursor, count, |member, score| writes.zset_put(key, member, score))
            }
            Self::Bitmap(ones) => ones.encode_block(cursor, &mut block).map_or(0, |next| {
                writes.push(Effect::BitBlock { key, block: &block });
                next
            }),
            Self::BitString(bits) => {
                let next = bits.ones.encode_block(cursor, &mut block);
                writes.push(Effect::StringBlock { key, len_bytes: bits.len_bytes, block: &block });
                next.unwrap_or(0)
            }
        }
    }
}

/// A position in a walk over a whole keyspace.
#[derive(Debug, Default)]
pub struct Walk {
    cursor: u64,
    scanned_all: bool,
    /// Keys that were found and are not fully written, each with its value's cursor.
    unfinished: Vec<(Box<[u8]>, u64)>,
}

impl Walk {
    /// Writes some more of `keys`, and says whether any is left.
    pub fn step(&mut self, keys: &Keyspace, writes: &mut Writes) -> bool {
        let full = writes.encoded().len() + BYTES_PER_STEP;
        let dump = |key: &[u8], value: &Value, cursor, writes: &mut Writes| {
            if let (0, at_ms @ Some(_)) = (cursor, keys.expiry(key)) {
                writes.push(Effect::Expire { key, at_ms });
            }
            value.dump_piece(key, cursor, writes)
        };
        while writes.encoded().len() < full {
            if let Some((key, cursor)) = self.unfinished.pop() {
                match keys.values.get(&key).map_or(0, |value| dump(&key, value, cursor, writes)) {
                    0 => {}
                    next => self.unfinished.push((key, next)),
                }
            } else if self.scanned_all {
                return false;
            } else {
                self.cursor = keys.values.scan(self.cursor, KEYS_PER_SCAN, |key, value| {
                    if writes.encoded().len() >= full {
                        self.unfinished.push((key.into(), 0));
                    } else if let next @ 1.. = dump(key, value, 0, writes) {
                        self.unfinished.push((key.into(), next));
                    }
                });
                self.scanned_all = self.cursor == 0;
            }
        }
        true
    }
}
