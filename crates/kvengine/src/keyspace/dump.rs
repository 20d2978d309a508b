//! Writes values out as the effects that rebuild them, in short steps.
//!
//! The data may change between steps. Whatever stands still throughout is written; the rest is in
//! the log, which is replayed over the result.

use super::{Keyspace, Value};
use crate::{
    store::{Effect, Writes},
    types::Arrangement,
};

const ELEMENTS_PER_PIECE: usize = 256;
const STRING_BYTES_PER_PIECE: usize = 64 << 10;
const KEYS_PER_SCAN: usize = 64;
/// A step ends once it has written this much, about a quarter of a millisecond's work.
const BYTES_PER_STEP: usize = 128 << 10;

/// How far a value has been written.
#[derive(Debug)]
enum Progress {
    /// A scan's cursor or an offset, which is 0 at first.
    Cursor(u64),
    /// The last element of a sorted set, which is written in order: both that and loading it then
    /// go through its memory once, where a scan would miss the cache at each member.
    After(f64, Box<[u8]>),
}

const START: Progress = Progress::Cursor(0);

impl Value {
    /// Writes the effects that build this value under `key`, which must hold nothing.
    pub fn dump(&self, key: &[u8], writes: &mut Writes) {
        let mut progress = START;
        while let Some(next) = self.dump_piece(key, progress, writes) {
            progress = next;
        }
    }

    /// Writes the next piece, and says how far that came unless it was the last.
    fn dump_piece(&self, key: &[u8], progress: Progress, writes: &mut Writes) -> Option<Progress> {
        let (count, mut block) = (ELEMENTS_PER_PIECE, Vec::new());
        let cursor = match (self, progress) {
            (_, Progress::Cursor(cursor)) => cursor,
            (Self::ZSet(zset), Progress::After(score, member)) => {
                zset.partition_point(|its_score, its| (its_score, its) <= (score, &*member)) as u64
            }
            // The key has been replaced, so all of its value is in the log.
            (_, Progress::After(..)) => return None,
        };
        let next = match self {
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
                let next =
                    hash.scan(cursor, count, |field, value| writes.hash_put(key, field, value));
                arrange(key, hash.arrangement().filter(|_| cursor == 0), writes);
                next
            }
            Self::Set(set) => {
                let next = set.scan(cursor, count, |member| writes.set_add(key, member));
                arrange(
                    key,
                    set.arrangement(next).filter(|_| set.arrangement(cursor).is_none()),
                    writes,
                );
                next
            }
            Self::ZSet(zset) => {
                let ranks = cursor as usize..(cursor as usize).saturating_add(count);
                let is_last = ranks.end >= zset.len();
                let written = zset.range(ranks).inspect(|it| writes.zset_put(key, it.0, it.1));
                let (member, score) = written.last().filter(|_| !is_last)?;
                return Some(Progress::After(score, member.into()));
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
        };
        (next != 0).then_some(Progress::Cursor(next))
    }
}

/// Follows the first of the elements that it is about, so that their collection exists.
fn arrange(key: &[u8], arrangement: Option<Arrangement>, writes: &mut Writes) {
    if let Some(Arrangement { seed, len }) = arrangement {
        writes.push(Effect::Arrange { key, len, seed });
    }
}

/// A position in a walk over a whole keyspace.
#[derive(Debug, Default)]
pub struct Walk {
    cursor: u64,
    scanned_all: bool,
    /// Keys that were found and are not fully written.
    unfinished: Vec<(Box<[u8]>, Progress)>,
}

impl Walk {
    /// Writes some more of `keys`, and says whether any is left.
    pub fn step(&mut self, keys: &Keyspace, writes: &mut Writes) -> bool {
        let full = writes.encoded().len() + BYTES_PER_STEP;
        let dump = |key: &[u8], value: &Value, progress, writes: &mut Writes| {
            if let (Progress::Cursor(0), at_ms @ Some(_)) = (&progress, keys.expiry(key)) {
                writes.push(Effect::Expire { key, at_ms });
            }
            value.dump_piece(key, progress, writes)
        };
        while writes.encoded().len() < full {
            if let Some((key, progress)) = self.unfinished.pop() {
                let next = keys.values.get(&key).and_then(|it| dump(&key, it, progress, writes));
                self.unfinished.extend(next.map(|next| (key, next)));
            } else if self.scanned_all {
                return false;
            } else {
                self.cursor = keys.values.scan(self.cursor, KEYS_PER_SCAN, |key, value| {
                    if writes.encoded().len() >= full {
                        self.unfinished.push((key.into(), START));
                    } else if let Some(next) = dump(key, value, START, writes) {
                        self.unfinished.push((key.into(), next));
                    }
                });
                self.scanned_all = self.cursor == 0;
            }
        }
        true
    }
}
