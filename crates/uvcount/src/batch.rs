//! Gathers many page views, so that each page and visitor among them is looked up once.

use ahash::RandomState;
use hashbrown::HashTable;

use crate::Day;
use crate::record::{Hit, Names};

#[derive(Default)]
pub(crate) struct Batch {
    pub hits: Vec<Hit>,
    pub pages: Interner,
    pub visitors: Interner,
}

impl Batch {
    #[inline]
    pub fn push(&mut self, day: Day, page: &[u8], visitor: &[u8], line: u32) {
        self.hits.push(Hit {
            day,
            page: self.pages.index(page),
            visitor: self.visitors.index(visitor),
            line,
        });
    }

    /// Puts the hits in the order in which they are recorded.
    pub fn sort(&mut self) {
        let key = |hit: &Hit| u64::from(hit.page) << 32 | u64::from(hit.visitor);
        self.hits.sort_unstable_by_key(|hit| (hit.day, key(hit)));
    }

    /// Empties the batch and keeps its memory.
    pub fn clear(&mut self) {
        self.hits.clear();
        self.pages.clear();
        self.visitors.clear();
    }
}

/// Numbers distinct byte strings from 0, and keeps them end to end.
#[derive(Default)]
pub(crate) struct Interner {
    bytes: Vec<u8>,
    spans: Vec<std::ops::Range<usize>>,
    table: HashTable<u32>,
    hasher: RandomState,
}

impl Interner {
    #[inline]
    pub fn index(&mut self, name: &[u8]) -> u32 {
        let Self { bytes, spans, table, hasher } = self;
        let name_at = |index: &u32| &bytes[spans[*index as usize].clone()];
        let entry = table.entry(
            hasher.hash_one(name),
            |index| name_at(index) == name,
            |index| hasher.hash_one(name_at(index)),
        );
        let add = || {
            spans.push(bytes.len()..bytes.len() + name.len());
            bytes.extend_from_slice(name);
            spans.len() as u32 - 1
        };
        *entry.or_insert_with(add).get()
    }

    /// How many bytes the names take.
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.spans.clear();
        self.table.clear();
    }
}

impl Names for Interner {
    fn count(&self) -> usize {
        self.spans.len()
    }

    #[inline]
    fn name(&self, index: u32) -> &[u8] {
        &self.bytes[self.spans[index as usize].clone()]
    }
}
