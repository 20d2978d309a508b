//! How much memory values take, judged from a few of their elements.

use super::{Keyspace, Value};
use crate::types::Bitmap;

const SAMPLES: usize = 16;
const KEY_SAMPLES: usize = 256;
/// What each type spends on an element beyond its bytes.
const KEY_OVERHEAD: usize = 24;
const FIELD_OVERHEAD: usize = 5;
const MEMBER_OVERHEAD: usize = 4;
const SCORED_OVERHEAD: usize = 21;
const INTEGER_BYTES: usize = 4;
const DENSE_HLL_BYTES: usize = 12 << 10;

impl Value {
    /// Roughly how many bytes it takes. The work does not grow with its size.
    pub fn memory_estimate(&self) -> usize {
        let held = match self {
            Self::String(bytes) => bytes.capacity(),
            Self::Document(document) => document.bytes().len(),
            Self::Hash(hash) => {
                let size =
                    |(field, value): (&[u8], &[u8])| field.len() + value.len() + FIELD_OVERHEAD;
                total(hash.len(), hash.iter().map(size), || hash.random().map(size))
            }
            Self::Set(set) => {
                let size = |member: &[u8]| {
                    let is_id = member.len() <= 10 && member.iter().all(u8::is_ascii_digit);
                    if is_id { INTEGER_BYTES } else { member.len() + MEMBER_OVERHEAD }
                };
                let all = set.iter().map(|member| size(&member));
                total(set.len(), all, || set.random().map(|member| size(&member)))
            }
            Self::ZSet(zset) => {
                let size = |(member, _): (&[u8], f64)| member.len() + SCORED_OVERHEAD;
                total(zset.len(), zset.iter().map(size), || zset.random().map(size))
            }
            Self::Bitmap(ones) => bitmap_bytes(ones),
            Self::BitString(bits) => size_of_val(&**bits) + bitmap_bytes(&bits.ones),
            Self::Hll(sketch) => match sketch.registers().take(1024).count() {
                few @ ..1024 => few * 3,
                _ => DENSE_HLL_BYTES,
            },
        };
        size_of::<Self>() + held
    }
}

impl Keyspace {
    /// Roughly how many bytes its keys and values take, judged from a few hundred of them.
    pub fn memory_estimate(&self) -> usize {
        let size =
            |(key, value): (&[u8], &Value)| key.len() + KEY_OVERHEAD + value.memory_estimate();
        // The oldest keys are counted for themselves, as a partition's few large tables are among them.
        let oldest: usize = self.values.iter().take(KEY_SAMPLES).map(size).sum();
        let others = self.values.len().saturating_sub(KEY_SAMPLES);
        let mut sizes: Vec<_> = std::iter::from_fn(|| self.values.random())
            .take(others.min(KEY_SAMPLES))
            .map(size)
            .collect();
        // One of those tables among the samples would be multiplied by all the keys.
        sizes.retain(|size| *size <= oldest / 8);
        oldest
            + sizes.iter().sum::<usize>() * others / sizes.len().max(1)
            + self.expiring() * KEY_OVERHEAD
    }
}

/// The sum of `len` sizes: of `all` if they are few, or else scaled up from some at random.
fn total(
    len: usize,
    all: impl Iterator<Item = usize>,
    random: impl FnMut() -> Option<usize>,
) -> usize {
    if len <= SAMPLES {
        all.sum()
    } else {
        std::iter::from_fn(random).take(SAMPLES).sum::<usize>() * len / SAMPLES
    }
}

/// A few bytes for each one, or a bit for each offset if that is less.
fn bitmap_bytes(ones: &Bitmap) -> usize {
    let span = ones.max().unwrap_or(0) - ones.min().unwrap_or(0);
    (ones.len() * 3).min(span / 8 + 1) as usize
}
