//! The net change that a batch makes to one key, whose stored type is not known.

use kvengine::Document;

use super::elements::Elements;
use crate::protocol::{Kind, Place, Steps, score};

/// The change to a key's value as one kind.
#[derive(Default)]
pub struct Part {
    pub elements: Elements,
    /// A string or document as it now stands, if that is known.
    pub text: Option<Document>,
    /// The ranges of a string that were written, in order. With none, `text` replaces it.
    pub patches: Vec<(usize, Vec<u8>)>,
}

#[derive(Default)]
pub struct Change {
    /// Whether the stored value is gone, whatever its kind.
    is_dropped: bool,
    /// The kind that was last added to, which ends a value of any other.
    owner: Option<Kind>,
    /// At most one, once there is an owner.
    pub parts: Vec<(Kind, Part)>,
}

impl Change {
    pub fn dropped() -> Self {
        Self { is_dropped: true, ..Self::default() }
    }

    /// Whether nothing is left of a stored value of `kind`.
    pub fn hides(&self, kind: Kind) -> bool {
        self.is_dropped || self.owner.is_some_and(|owner| owner != kind)
    }

    pub fn part(&self, kind: Kind) -> Option<&Part> {
        self.parts.iter().find(|(its, _)| *its == kind).map(|(_, part)| part)
    }

    /// The part to add to, which makes the key one of `kind`.
    pub fn claim(&mut self, kind: Kind) -> &mut Part {
        self.is_dropped |= self.owner.replace(kind).is_some_and(|owner| owner != kind);
        self.parts.retain(|(its, _)| *its == kind);
        self.part_mut(kind)
    }

    /// The part to remove from, unless the key is known to be of another kind.
    pub fn shrink(&mut self, kind: Kind) -> Option<&mut Part> {
        self.owner.is_none_or(|owner| owner == kind).then(|| self.part_mut(kind))
    }

    fn part_mut(&mut self, kind: Kind) -> &mut Part {
        let index = self.parts.iter().position(|(its, _)| *its == kind).unwrap_or_else(|| {
            self.parts.push((kind, Part::default()));
            self.parts.len() - 1
        });
        &mut self.parts[index].1
    }

    pub fn encode(&self, key: &[u8], steps: &mut Steps) {
        if self.is_dropped {
            steps.push_bare("DROP", &Place::new(Kind::String, key));
        }
        for (kind, part) in &self.parts {
            part.encode(&Place::new(*kind, key), self.owner.is_some(), steps);
        }
    }
}

impl Part {
    /// Writes a range of a string that stood as `before` ahead of this part, if that is known.
    pub fn write_range(&mut self, before: Option<&[u8]>, offset: usize, bytes: &[u8]) {
        let is_replaced = self.text.is_some() && self.patches.is_empty();
        if let Some(text) = self.text.as_ref().map(Document::bytes).or(before) {
            let (mut text, end) = (text.to_vec(), offset + bytes.len());
            text.resize(end.max(text.len()), 0);
            text[offset..end].copy_from_slice(bytes);
            self.text = Some(Document::new(&text));
        }
        match self.patches.last_mut() {
            // `SETRANGE` does not pad for no bytes, so the whole string is written.
            _ if is_replaced || bytes.is_empty() => self.patches.clear(),
            Some((start, last)) if *start + last.len() == offset => last.extend_from_slice(bytes),
            _ => self.patches.push((offset, bytes.to_vec())),
        }
    }

    fn encode(&self, place: &Place, is_claimed: bool, steps: &mut Steps) {
        if let (Some(text), []) = (&self.text, &self.patches[..]) {
            steps.push("SET", place, text.bytes());
        }
        for (offset, bytes) in &self.patches {
            steps.push("SETRANGE", place, (offset, bytes));
        }
        let values = self.elements.iter().filter_map(|(_, value)| value);
        let scores: Vec<_> = match place.kind {
            Kind::ZSet => values.filter_map(score::from_value).map(score::text).collect(),
            _ => Vec::new(),
        };
        let mut scores = scores.iter().map(String::as_bytes);
        let (mut added, mut removed) = (Vec::with_capacity(2 * self.elements.len()), Vec::new());
        for (element, value) in self.elements.iter() {
            match (value, place.kind) {
                (None, _) => removed.push(element),
                (Some(_), Kind::Set) => added.push(element),
                (Some(_), Kind::ZSet) => added.extend([scores.next().unwrap_or_default(), element]),
                (Some(value), _) => added.extend([element, value]),
            }
        }
        // A step that adds would claim the key itself.
        if is_claimed && added.is_empty() && self.text.is_none() && self.patches.is_empty() {
            steps.push_bare("CLAIM", place);
        }
        steps.push_many(place.kind.pick("HSET", "SADD", "ZADD"), place, &added);
        steps.push_many(place.kind.pick("HDEL", "SREM", "ZREM"), place, &removed);
    }
}
