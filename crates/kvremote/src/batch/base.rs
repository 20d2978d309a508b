//! The partition before the batch: answers from the cache, and notes what that lacks.

use std::cell::{Cell, RefCell};

use kvengine::Document;

use super::cache::{Cache, Whole};
use crate::protocol::{
    Place,
    query::{Answer, Queries, Question},
};

pub struct Base<'a> {
    cache: &'a Cache,
    /// Whether to note the reads that the cache answers too, because it is probably out of date.
    notes_all: bool,
    pub queries: RefCell<Queries>,
    /// Whether the run stands, should every noted read turn out to find nothing.
    pub is_sound_guess: Cell<bool>,
}

impl<'a> Base<'a> {
    pub fn new(cache: &'a Cache, notes_all: bool) -> Self {
        Self { cache, notes_all, queries: RefCell::default(), is_sound_guess: Cell::new(true) }
    }

    pub fn element(&self, place: &Place, element: &[u8]) -> Option<&'a [u8]> {
        let known = self.cache.entry(place).and_then(|entry| entry.elements.get(element));
        if known.is_none() || self.notes_all {
            self.queries.borrow_mut().add_element(place, element);
        }
        known.flatten()
    }

    /// A string or document if it is known, without asking for it.
    pub fn known_text(&self, place: &Place) -> Option<Option<&'a Document>> {
        Some(self.cache.entry(place)?.text.as_ref()?.as_ref())
    }

    pub fn text(&self, place: &Place) -> Option<&'a Document> {
        self.noted(place, Question::Text, self.known_text(place)).flatten()
    }

    /// Asks for a string without which the run cannot be right.
    pub fn insist_on_text(&self, place: &Place) {
        self.text(place);
        self.is_sound_guess.set(false);
    }

    pub fn answer(&self, place: &Place, question: Question) -> Option<&'a Answer> {
        let known = self.cache.entry(place).and_then(|entry| entry.answers.get(&question));
        self.noted(place, question, known)
    }

    pub fn whole(&self, place: &Place) -> Option<&'a Whole> {
        let so_far = self.cache.entry(place).and_then(|entry| entry.whole.as_ref());
        let cursor = so_far.map_or(0, |whole| whole.next);
        self.noted(place, Question::Whole { cursor }, so_far.filter(|_| cursor == 0))
    }

    fn noted<T>(&self, place: &Place, question: Question, known: Option<T>) -> Option<T> {
        if known.is_none() || self.notes_all {
            // The script does not tell an empty scan from any other.
            if matches!(question, Question::Scan { .. } | Question::Whole { .. }) {
                self.is_sound_guess.set(false);
            }
            self.queries.borrow_mut().add_question(place, question);
        }
        known
    }
}
