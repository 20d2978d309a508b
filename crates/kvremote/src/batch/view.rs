//! The partition as one operation of a batch reads it: the base, under the overlay.

use std::cell::Cell;

use kvengine::{Bitmap, Direction, Document, Hll, Key, Read, Start};

use super::{
    base::Base,
    cache::Whole,
    overlay::{Overlay, bit_as_byte},
};
use crate::protocol::{
    Kind, Place, blocks,
    query::{Answer, Page, Question, RANK_MAX},
    score,
};

pub struct View<'a> {
    base: &'a Base<'a>,
    overlay: &'a Overlay,
    /// Set by a scan, a range or a whole read of a value that the batch has changed. Only the store
    /// can answer that, so the operation has to wait for the next batch.
    pub must_wait: Cell<bool>,
}

impl<'a> View<'a> {
    pub fn new(base: &'a Base<'a>, overlay: &'a Overlay) -> Self {
        Self { base, overlay, must_wait: Cell::new(false) }
    }

    fn element(&self, kind: Kind, key: &[u8], element: &[u8]) -> Option<&'a [u8]> {
        self.overlay.element(self.base, &Place::new(kind, key), element)
    }

    fn text(&self, kind: Kind, key: &[u8]) -> Option<&'a Document> {
        let place = Place::new(kind, key);
        match self.overlay.over(&place) {
            (Some(part), _) => {
                if part.text.is_none() {
                    self.base.insist_on_text(&place);
                }
                part.text.as_ref()
            }
            (None, true) => self.base.text(&place),
            (None, false) => None,
        }
    }

    fn len(&self, kind: Kind, key: &[u8]) -> u64 {
        let place = Place::new(kind, key);
        let (part, shows_base) = self.overlay.over(&place);
        let mut len = if shows_base { self.number(&place, Question::Len) } else { 0 };
        for (element, value) in part.iter().flat_map(|part| part.elements.iter()) {
            let was_there = shows_base && self.base.element(&place, element).is_some();
            len = (len + u64::from(value.is_some())).saturating_sub(was_there.into());
        }
        len
    }

    /// The value's place, if it stands as stored.
    fn unchanged(&self, kind: Kind, key: &[u8]) -> Option<Place> {
        let place = Place::new(kind, key);
        let (part, shows_base) = self.overlay.over(&place);
        if part.is_some() {
            self.must_wait.set(true);
        }
        (part.is_none() && shows_base).then_some(place)
    }

    fn number(&self, place: &Place, question: Question) -> u64 {
        match self.base.answer(place, question) {
            Some(Answer::Number(number)) => *number,
            _ => 0,
        }
    }

    /// Visits a page, and gives the cursor after it.
    fn page(
        &self,
        kind: Kind,
        key: &[u8],
        question: Question,
        mut visit: impl FnMut(&[u8], &[u8]),
    ) -> u64 {
        let answer = self.unchanged(kind, key).and_then(|place| self.base.answer(&place, question));
        let Some(Answer::Page(Page { items, next })) = answer else { return 0 };
        items.iter().for_each(|(element, value)| visit(element, value));
        *next
    }

    fn whole(&self, kind: Kind, key: &[u8]) -> Option<&'a Whole> {
        self.base.whole(&self.unchanged(kind, key)?)
    }
}

impl Read for View<'_> {
    fn string(&self, key: &[u8]) -> Option<&[u8]> {
        self.text(Kind::String, key).map(Document::bytes)
    }

    fn document(&self, key: &[u8]) -> Option<&Document> {
        self.text(Kind::Document, key)
    }

    fn hash_get(&self, key: &[u8], field: &[u8]) -> Option<&[u8]> {
        self.element(Kind::Hash, key, field)
    }

    fn hash_len(&self, key: &[u8]) -> u64 {
        self.len(Kind::Hash, key)
    }

    fn hash_scan(
        &self,
        key: &[u8],
        cursor: u64,
        count: usize,
        visit: &mut dyn FnMut(&[u8], &[u8]),
    ) -> u64 {
        self.page(Kind::Hash, key, Question::Scan { cursor, count }, visit)
    }

    fn set_contains(&self, key: &[u8], member: &[u8]) -> bool {
        self.element(Kind::Set, key, member).is_some()
    }

    fn set_len(&self, key: &[u8]) -> u64 {
        self.len(Kind::Set, key)
    }

    fn set_scan(&self, key: &[u8], cursor: u64, count: usize, visit: &mut dyn FnMut(&[u8])) -> u64 {
        self.page(Kind::Set, key, Question::Scan { cursor, count }, |member, _| visit(member))
    }

    fn zset_score(&self, key: &[u8], member: &[u8]) -> Option<f64> {
        score::from_value(self.element(Kind::ZSet, key, member)?)
    }

    fn zset_count(&self, key: &[u8], min: f64) -> u64 {
        // No score is below either of these.
        if min == f64::NEG_INFINITY || min.is_nan() {
            return self.len(Kind::ZSet, key);
        }
        let question = Question::Count { min: min.to_bits() };
        self.unchanged(Kind::ZSet, key).map_or(0, |place| self.number(&place, question))
    }

    fn zset_range(
        &self,
        key: &[u8],
        direction: Direction,
        start: Start<'_>,
        limit: usize,
        visit: &mut dyn FnMut(&[u8], f64),
    ) {
        let limit @ 1.. = (limit as u64).min(RANK_MAX) else { return };
        let question = match start {
            Start::Rank(rank) => Question::FromRank { direction, rank: rank.min(RANK_MAX), limit },
            // A position that is not a number, which the server would refuse, is below every member.
            Start::After { score, .. } if score.is_nan() => match direction {
                Direction::Ascending => Question::FromRank { direction, rank: 0, limit },
                Direction::Descending => return,
            },
            Start::After { score, member } => {
                let member = Key::default().bytes(member);
                Question::After { direction, score: score.to_bits(), member, limit }
            }
        };
        self.page(Kind::ZSet, key, question, |member, score| {
            visit(member, score::parse(score).unwrap_or_default());
        });
    }

    fn bit(&self, key: &[u8], offset: u64) -> bool {
        let (index, bit) = bit_as_byte(offset);
        let (number, position) = blocks::locate(index);
        let block = self.element(Kind::Bitmap, key, &blocks::field(number));
        block.is_some_and(|block| blocks::byte_at(block, position) & bit != 0)
    }

    fn bitmap(&self, key: &[u8]) -> Option<&Bitmap> {
        Some(&self.whole(Kind::Bitmap, key)?.bitmap).filter(|bitmap| !bitmap.is_empty())
    }

    fn hll(&self, key: &[u8]) -> Option<&Hll> {
        Some(&self.whole(Kind::Hll, key)?.sketch).filter(|sketch| !sketch.is_empty())
    }
}
