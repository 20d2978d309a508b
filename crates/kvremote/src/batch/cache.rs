//! What is known of a partition.
//!
//! Invariant: everything here was true at the commit that `head` names. Whether that is still the
//! last commit, only the store can say.

use std::mem;

use ahash::AHashMap;
use kvengine::{Bitmap, Document, Hll};

use super::{
    change::{Change, Part},
    elements::Elements,
    overlay::Overlay,
};
use crate::{
    Error,
    protocol::{
        Head, Kind, Place, blocks,
        exchange::Reply,
        query::{Answer, Fact, Page, Queries, Question},
    },
};

/// Rough costs in memory, beyond the bytes themselves.
const ENTRY_BYTES: usize = 256;
const ELEMENT_BYTES: usize = 16;
const ITEM_BYTES: usize = 64;

/// A bitmap or a sketch, put together from pages of its blocks.
#[derive(Default)]
pub struct Whole {
    pub bitmap: Bitmap,
    pub sketch: Hll,
    /// The cursor of the next page, or 0 once all have come.
    pub next: u64,
}

impl Whole {
    fn add(&mut self, kind: Kind, page: &Page) {
        self.next = page.next;
        for (index, byte) in
            page.items.iter().flat_map(|(field, block)| blocks::bytes_in(field, block))
        {
            if kind == Kind::Hll {
                self.sketch.raise(index as u16, byte);
            } else {
                self.bitmap
                    .extend((0..8).filter(|bit| byte >> bit & 1 == 1).map(|bit| index << 3 | bit));
            }
        }
    }
}

/// What is known of one value.
#[derive(Default)]
pub struct Entry {
    pub elements: Elements,
    /// A string is held as a document too.
    pub text: Option<Option<Document>>,
    pub whole: Option<Whole>,
    /// Lengths, counts and pages.
    pub answers: AHashMap<Question, Answer>,
}

#[derive(Default)]
pub struct Cache {
    pub head: Option<Head>,
    entries: AHashMap<Place, Entry>,
    /// All that has been put in since the cache was last empty, so at least what it holds.
    bytes: usize,
}

impl Cache {
    pub fn entry(&self, place: &Place) -> Option<&Entry> {
        self.entries.get(place)
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Forgets all but the head.
    pub fn empty(&mut self) {
        (self.entries, self.bytes) = Default::default();
    }

    pub fn is_at(&self, head: &Head) -> bool {
        self.head.as_ref().is_some_and(|own| own.id == head.id)
    }

    /// Takes in the reply to a read, forgetting what it knew of any other commit.
    pub fn learn(&mut self, queries: &Queries, reply: Reply) -> Result<(), Error> {
        let mut former = AHashMap::new();
        if !self.is_at(&reply.head) {
            (former, self.bytes) = (mem::take(&mut self.entries), 0);
        }
        self.take_in(queries, reply, former)
    }

    /// Moves on to the commit of `overlay`, which `reply` reports.
    pub fn advance(
        &mut self,
        queries: &Queries,
        reply: Reply,
        overlay: Overlay,
    ) -> Result<(), Error> {
        self.take_in(queries, reply, AHashMap::new())?;
        if overlay.is_cleared {
            self.empty();
        }
        overlay.changes.into_iter().for_each(|(key, change)| self.apply(&key, change));
        Ok(())
    }

    fn take_in(
        &mut self,
        queries: &Queries,
        Reply { head, replies, run, .. }: Reply,
        mut former: AHashMap<Place, Entry>,
    ) -> Result<(), Error> {
        self.head = Some(head);
        let learned = queries.decode(run, replies, |place, fact| {
            let (entry, bytes) = self.entry_mut(place);
            match fact {
                Fact::Element(element, value) => {
                    *bytes += element_bytes(element, value);
                    entry.elements.put(element, value);
                }
                Fact::Answer(_, Answer::Text(text)) => {
                    *bytes += text.as_ref().map_or(0, Vec::len);
                    // Settings that are as they were need not be decoded again.
                    let known = entry.text.take().or_else(|| former.remove(place)?.text).flatten();
                    entry.text = Some(text.map(|text| {
                        let same = known.filter(|known| known.bytes() == text);
                        same.unwrap_or_else(|| Document::new(&text))
                    }));
                }
                Fact::Answer(&Question::Whole { cursor }, Answer::Page(page)) => {
                    // A later page is of no use without those before it, from the same commit.
                    if (cursor == 0) == entry.whole.is_none() {
                        *bytes += page_bytes(&page);
                        entry.whole.get_or_insert_default().add(place.kind, &page);
                    }
                }
                Fact::Answer(question, answer) => {
                    *bytes += ENTRY_BYTES;
                    if let Answer::Page(page) = &answer {
                        *bytes += page_bytes(page);
                    }
                    entry.answers.insert(question.clone(), answer);
                }
            }
        });
        learned.inspect_err(|_| *self = Self::default())
    }

    fn apply(&mut self, key: &[u8], change: Change) {
        for kind in Kind::ALL.into_iter().filter(|&kind| change.hides(kind)) {
            self.entries.remove(&Place::new(kind, key));
        }
        for (kind, Part { elements, text, .. }) in change.parts {
            let (entry, bytes) = self.entry_mut(&Place::new(kind, key));
            entry.answers.clear();
            entry.whole = None;
            *bytes += text.as_ref().map_or(0, |text| text.bytes().len());
            entry.text = text.map(Some);
            for (element, value) in elements.iter() {
                *bytes += element_bytes(element, value);
                entry.elements.put(element, value);
            }
        }
    }

    fn entry_mut(&mut self, place: &Place) -> (&mut Entry, &mut usize) {
        let entry = self.entries.entry(place.clone()).or_insert_with(|| {
            self.bytes += ENTRY_BYTES + place.key.len();
            Entry::default()
        });
        (entry, &mut self.bytes)
    }
}

fn element_bytes(element: &[u8], value: Option<&[u8]>) -> usize {
    ELEMENT_BYTES + element.len() + value.map_or(0, <[u8]>::len)
}

fn page_bytes(page: &Page) -> usize {
    page.items.iter().map(|(element, value)| ITEM_BYTES + element.len() + value.len()).sum()
}
