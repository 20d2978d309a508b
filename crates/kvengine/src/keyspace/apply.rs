//! What each effect does. Commits and recovery both come through here, so they cannot disagree.

use super::{Keyspace, Value};
use crate::{
    store::{Document, Effect, StoreError},
    types::{Arrangement, Bitmap, Hll, ZSet},
};

/// The key's value as a `$variant`, made empty first if it is missing or of another type.
macro_rules! writable {
    ($keys:expr, $key:expr, $variant:ident) => {{
        let value = $keys.values.get_or_insert_with($key, || Value::$variant(Default::default()));
        if !matches!(value, Value::$variant(_)) {
            std::mem::replace(value, Value::$variant(Default::default())).dispose();
        }
        let Value::$variant(inner) = value else { unreachable!("it was just made one") };
        inner
    }};
}

/// Removes an element of a `$variant`, and the value with its last element.
macro_rules! remove_element {
    ($keys:expr, $key:expr, $variant:ident, $element:expr) => {
        if let Some(Value::$variant(collection)) = $keys.values.get_mut($key) {
            collection.remove($element);
            if collection.is_empty() {
                $keys.values.remove($key);
            }
        }
    };
}

impl Keyspace {
    /// Carries out an effect. It fails only on a block, sketch or score that is not valid.
    // Inlined beside the decoding, it needs no effect built in memory.
    #[inline(always)]
    pub fn apply(&mut self, effect: Effect<'_>) -> Result<(), StoreError> {
        match effect {
            // Whoever holds the databases picks one.
            Effect::UseDatabase { .. } => {}
            Effect::Clear => self.clear(),
            Effect::Delete { key } => _ = self.remove(key),
            Effect::Expire { key, at_ms } => self.set_expiry(key, at_ms),
            Effect::PutString { key, bytes } => self.put(key, Value::String(bytes.into())),
            Effect::WriteRange { key, offset, bytes } => {
                write_range(writable!(self, key, String), offset as usize, bytes);
            }
            Effect::PutDocument { key, bytes } => {
                self.put(key, Value::Document(Box::new(Document::new(bytes))));
            }
            Effect::HashPut { key, field, value } => {
                _ = writable!(self, key, Hash).insert(field, value)
            }
            Effect::HashRemove { key, field } => remove_element!(self, key, Hash, field),
            Effect::SetAdd { key, member } => _ = writable!(self, key, Set).insert(member),
            Effect::SetRemove { key, member } => remove_element!(self, key, Set, member),
            Effect::ZsetPut { score, .. } if score.is_nan() => {
                return Err(StoreError::damaged::<ZSet>("a score is not a number"));
            }
            Effect::ZsetPut { key, member, score } => {
                _ = writable!(self, key, ZSet).insert(member, score)
            }
            Effect::ZsetRemove { key, member } => remove_element!(self, key, ZSet, member),
            Effect::BitSet { key, offset } => _ = writable!(self, key, Bitmap).insert(offset),
            Effect::BitClear { key, offset } => remove_element!(self, key, Bitmap, offset),
            Effect::BitBlock { key, block } => union_block(writable!(self, key, Bitmap), block)?,
            Effect::HllRaise { key, index, rank } => {
                _ = writable!(self, key, Hll).raise(index, rank)
            }
            Effect::PutHll { key, bytes } => {
                let sketch = Hll::from_bytes(bytes).map_err(StoreError::damaged::<Hll>)?;
                self.put(key, Value::Hll(sketch));
            }
            Effect::StringBit { key, offset, on } => {
                _ = writable!(self, key, BitString).set(offset, on)
            }
            Effect::StringBlock { key, len_bytes, block } => {
                let bits = writable!(self, key, BitString);
                bits.len_bytes = bits.len_bytes.max(len_bytes);
                if !block.is_empty() {
                    union_block(&mut bits.ones, block)?;
                }
            }
            Effect::Arrange { key, len, seed } => match self.values.get_mut(key) {
                Some(Value::Hash(hash)) => hash.arrange(Arrangement { seed, len }),
                Some(Value::Set(set)) => set.arrange(Arrangement { seed, len }),
                _ => {}
            },
        }
        Ok(())
    }
}

fn union_block(ones: &mut Bitmap, block: &[u8]) -> Result<(), StoreError> {
    ones.union_block(block).map_err(StoreError::damaged::<Bitmap>)
}

fn write_range(string: &mut Vec<u8>, offset: usize, bytes: &[u8]) {
    let end = offset + bytes.len();
    if end > string.capacity() {
        // An eighth to spare: strings that are appended to mostly stop growing and are kept.
        string.reserve_exact(end + (end / 8).max(256).min(end) - string.len());
    }
    if end > string.len() {
        string.resize(end, 0);
    }
    string[offset..end].copy_from_slice(bytes);
}
