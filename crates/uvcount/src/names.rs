//! Distinct byte strings, numbered from 0.

use std::hash::{BuildHasher, Hasher};

use ahash::RandomState;
use hashbrown::HashTable;

/// Kept end to end.
#[derive(Default)]
pub(crate) struct Names {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Names {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// How many bytes they take.
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    #[inline]
    pub fn get(&self, index: u32) -> &[u8] {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before as usize]);
        &self.bytes[start..self.ends[index as usize]]
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.len() as u32).map(|index| self.get(index))
    }

    /// Becomes a copy of `other`, in the memory that it has.
    pub fn copy_from(&mut self, other: &Self) {
        self.bytes.clone_from(&other.bytes);
        self.ends.clone_from(&other.ends);
    }
}

/// Gives out the numbers.
#[derive(Default)]
pub(crate) struct Interner {
    pub names: Names,
    table: HashTable<u32>,
    hasher: RandomState,
}

impl Interner {
    #[inline(always)]
    pub fn index(&mut self, name: &[u8]) -> u32 {
        let Self { names, table, hasher } = self;
        let hash_of = |name: &[u8]| {
            let mut hasher = hasher.build_hasher();
            hasher.write(name);
            hasher.finish()
        };
        let hash = hash_of(name);
        if let Some(index) = table.find(hash, |index| names.get(*index) == name) {
            return *index;
        }
        let index = names.len() as u32;
        table.insert_unique(hash, index, |index| hash_of(names.get(*index)));
        names.bytes.extend_from_slice(name);
        names.ends.push(names.bytes.len());
        index
    }

    pub fn clear(&mut self) {
        self.names.bytes.clear();
        self.names.ends.clear();
        self.table.clear();
    }
}
