//! The writes of a batch so far, with only the last kept for each element.
//!
//! Invariant: an effect means here what `Keyspace::apply` makes of it in the embedded store.

use ahash::AHashMap;
use kvengine::{Bitmap, Document, Hll, Key, StoreError, Writes, store::Effect};

use super::{
    base::Base,
    change::{Change, Part},
};
use crate::protocol::{
    Kind, Place, Steps,
    blocks::{self, Block},
    score,
};

/// The longest string that a server takes by default.
const STRING_LEN_MAX: usize = 512 << 20;

#[derive(Default)]
pub struct Overlay {
    /// Whether every stored key is gone, ahead of the changes.
    pub is_cleared: bool,
    pub changes: AHashMap<Key, Change>,
}

impl Overlay {
    pub fn is_empty(&self) -> bool {
        !self.is_cleared && self.changes.is_empty()
    }

    /// The change to a value, and whether the stored one shows through it.
    pub fn over(&self, place: &Place) -> (Option<&Part>, bool) {
        let change = self.changes.get(&place.key);
        let is_hidden = self.is_cleared || change.is_some_and(|change| change.hides(place.kind));
        (change.and_then(|change| change.part(place.kind)), !is_hidden)
    }

    /// The present value of an element.
    pub fn element<'a>(
        &'a self,
        base: &Base<'a>,
        place: &Place,
        element: &[u8],
    ) -> Option<&'a [u8]> {
        let (part, shows_base) = self.over(place);
        let changed = part.and_then(|part| part.elements.get(element));
        changed.unwrap_or_else(|| shows_base.then(|| base.element(place, element)).flatten())
    }

    /// Adds all of an operation's writes, or none if the store could not take them.
    pub fn add(&mut self, base: &Base, writes: &Writes) -> Result<(), StoreError> {
        writes.effects().try_for_each(|effect| check(effect?))?;
        writes.effects().try_for_each(|effect| self.apply(base, effect?))
    }

    pub fn encode(&self, steps: &mut Steps) {
        if self.is_cleared {
            steps.0.arg("CLEAR");
        }
        self.changes.iter().for_each(|(key, change)| change.encode(key, steps));
    }

    fn apply(&mut self, base: &Base, effect: Effect) -> Result<(), StoreError> {
        match effect {
            Effect::Clear => *self = Self { is_cleared: true, changes: AHashMap::new() },
            Effect::Delete { key } => *self.change(key) = Change::dropped(),
            Effect::PutString { key, bytes } => self.put_text(Kind::String, key, bytes),
            Effect::PutDocument { key, bytes } => self.put_text(Kind::Document, key, bytes),
            Effect::WriteRange { key, offset, bytes } => self.write_range(base, key, offset, bytes),
            Effect::HashPut { key, field, value } => self.put(Kind::Hash, key, field, Some(value)),
            Effect::HashRemove { key, field } => self.put(Kind::Hash, key, field, None),
            Effect::SetAdd { key, member } => self.put(Kind::Set, key, member, Some(&[])),
            Effect::SetRemove { key, member } => self.put(Kind::Set, key, member, None),
            Effect::ZsetPut { key, member, score } => {
                self.put(Kind::ZSet, key, member, Some(&score::value(score)));
            }
            Effect::ZsetRemove { key, member } => self.put(Kind::ZSet, key, member, None),
            Effect::BitSet { key, offset } => self.set_bits(base, key, [offset]),
            Effect::BitBlock { key, block } => self.set_bits(base, key, &ones_of(block)?),
            Effect::BitClear { key, offset } => {
                let place = Place::new(Kind::Bitmap, key);
                self.merge(base, &place, [bit_as_byte(offset)], |byte, bit| byte & !bit);
            }
            Effect::HllRaise { key, index, rank } => {
                // The sketch knows which registers and ranks there are.
                if Hll::new().raise(index, rank) {
                    self.raise(base, key, [(index, rank)]);
                }
            }
            Effect::PutHll { key, bytes } => {
                *self.change(key) = Change::dropped();
                self.raise(base, key, sketch_of(bytes)?.registers());
            }
            Effect::Arrange { .. } => {}
            Effect::UseDatabase { .. }
            | Effect::Expire { .. }
            | Effect::StringBit { .. }
            | Effect::StringBlock { .. } => return check(effect),
        }
        Ok(())
    }

    fn change(&mut self, key: &[u8]) -> &mut Change {
        self.changes.entry(Key::default().bytes(key)).or_default()
    }

    fn put(&mut self, kind: Kind, key: &[u8], element: &[u8], value: Option<&[u8]>) {
        let change = self.change(key);
        let part = if value.is_some() { Some(change.claim(kind)) } else { change.shrink(kind) };
        if let Some(part) = part {
            part.elements.put(element, value);
        }
    }

    fn put_text(&mut self, kind: Kind, key: &[u8], bytes: &[u8]) {
        *self.change(key).claim(kind) =
            Part { text: Some(Document::new(bytes)), ..Part::default() };
    }

    fn write_range(&mut self, base: &Base, key: &[u8], offset: u32, bytes: &[u8]) {
        let place = Place::new(Kind::String, key);
        let (_, shows_base) = self.over(&place);
        let before = if shows_base { base.known_text(&place) } else { Some(None) };
        let before = before.map(|text| text.map_or(&[][..], Document::bytes));
        let part = self.change(key).claim(Kind::String);
        part.write_range(before, offset as usize, bytes);
        if bytes.is_empty() && part.text.is_none() {
            base.insist_on_text(&place);
        }
    }

    fn set_bits(&mut self, base: &Base, key: &[u8], offsets: impl IntoIterator<Item = u64>) {
        let bytes = offsets.into_iter().map(bit_as_byte);
        self.merge(base, &Place::new(Kind::Bitmap, key), bytes, |byte, bit| byte | bit);
    }

    fn raise(&mut self, base: &Base, key: &[u8], registers: impl IntoIterator<Item = (u16, u8)>) {
        let bytes = registers.into_iter().map(|(index, rank)| (index.into(), rank));
        self.merge(base, &Place::new(Kind::Hll, key), bytes, u8::max);
    }

    /// Combines bytes, each given after its index, with those in a value's blocks. A block that
    /// stays as it was is not written.
    fn merge(
        &mut self,
        base: &Base,
        place: &Place,
        bytes: impl IntoIterator<Item = (u64, u8)>,
        combine: impl Fn(u8, u8) -> u8,
    ) {
        let bytes = bytes.into_iter().map(|(index, byte)| (blocks::locate(index), byte));
        let mut bytes = bytes.peekable();
        while let Some(&((number, _), _)) = bytes.peek() {
            let field = blocks::field(number);
            let mut block = Block::decode(self.element(base, place, &field).unwrap_or_default());
            let mut has_changed = false;
            while let Some(((_, position), byte)) = bytes.next_if(|((its, _), _)| *its == number) {
                has_changed |= block.edit(position, |old| combine(old, byte));
            }
            if has_changed {
                self.put(place.kind, &place.key, &field, block.encode().as_deref());
            }
        }
    }
}

/// The index of the byte that holds a bit, and that byte with only this bit set.
pub fn bit_as_byte(offset: u64) -> (u64, u8) {
    (offset / 8, 1 << (offset % 8))
}

/// The ones in the block of an [`Effect::BitBlock`].
pub fn ones_of(block: &[u8]) -> Result<Bitmap, StoreError> {
    let mut ones = Bitmap::new();
    ones.union_block(block).map_err(StoreError::damaged::<Bitmap>)?;
    Ok(ones)
}

/// The sketch of an [`Effect::PutHll`].
pub fn sketch_of(bytes: &[u8]) -> Result<Hll, StoreError> {
    Hll::from_bytes(bytes).map_err(StoreError::damaged::<Hll>)
}

/// Refuses what would fail in the middle of the script, or has no form in the store.
fn check(effect: Effect) -> Result<(), StoreError> {
    let cause = match effect {
        Effect::BitBlock { block, .. } => return ones_of(block).map(drop),
        Effect::PutHll { bytes, .. } => return sketch_of(bytes).map(drop),
        Effect::ZsetPut { score, .. } if score.is_nan() => "a score is not a number",
        Effect::WriteRange { offset, bytes, .. }
            if offset as usize + bytes.len() > STRING_LEN_MAX =>
        {
            "a string would be longer than 512 MiB"
        }
        Effect::UseDatabase { .. }
        | Effect::Expire { .. }
        | Effect::StringBit { .. }
        | Effect::StringBlock { .. } => {
            "only the embedded store has databases, expiry and bit strings"
        }
        _ => return Ok(()),
    };
    Err(StoreError::damaged::<Effect>(cause))
}
