//! The chunks of a large bitmap, by key: an offset without its low 16 bits.
//!
//! A page covers 2³² offsets, and is a sorted array of groups. So a lookup takes
//! a few steps, and an insertion moves at most 1,024 groups.
//!
//! Invariant: no group or page is empty, and `len` is exact.

use std::collections::BTreeMap;

use super::chunk::{Chunk, ChunkRef};
use super::group::Group;
use crate::types::storage::size_class;

#[derive(Clone, Default)]
pub struct Chunks {
    pages: BTreeMap<u32, Vec<Group>>,
    len: u64,
}

/// A key's page, its group there, and its bit in that group's mask.
#[inline]
fn address(key: u64) -> (u32, u16, u64) {
    ((key >> 16) as u32, key as u16 >> 6, 1 << (key % 64))
}

#[inline]
fn search(groups: &[Group], number: u16) -> Result<usize, usize> {
    match groups.get(usize::from(number)) {
        // Ids tend to fill a page from its start.
        Some(group) if group.number == number => Ok(number.into()),
        _ => groups.binary_search_by_key(&number, |group| group.number),
    }
}

impl Chunks {
    #[inline]
    pub fn len(&self) -> u64 {
        self.len
    }

    /// A key's group, and its bit there.
    #[inline]
    fn group(&self, key: u64) -> Option<(&Group, u64)> {
        let (page, number, bit) = address(key);
        let groups = self.pages.get(&page)?;
        Some((&groups[search(groups, number).ok()?], bit))
    }

    #[inline]
    pub fn get(&self, key: u64) -> Option<ChunkRef<'_>> {
        self.group(key).and_then(|(group, bit)| group.get(bit))
    }

    #[inline]
    pub fn prefetch(&self, key: u64, low: u16) {
        self.group(key).inspect(|(group, bit)| group.prefetch(*bit, low));
    }

    #[inline]
    pub fn insert(&mut self, key: u64, low: u16) -> bool {
        self.update_group(key, |group, bit| group.insert(bit, low))
    }

    /// Changes a chunk, which is empty if it was absent and may be left empty.
    #[inline]
    pub fn update<T>(&mut self, key: u64, change: impl FnOnce(&mut Chunk) -> T) -> T {
        self.update_group(key, |group, bit| group.update(bit, change))
    }

    #[inline]
    fn update_group<T>(&mut self, key: u64, change: impl FnOnce(&mut Group, u64) -> T) -> T {
        let (page, number, bit) = address(key);
        let groups = match self.pages.get_mut(&page) {
            Some(groups) => groups,
            None => self.pages.entry(page).or_default(),
        };
        let at = search(groups, number).unwrap_or_else(|at| {
            insert_tightly(groups, at, Group::new(number));
            at
        });
        let group = &mut groups[at];
        let (before, result, after) = (group.len(), change(group, bit), group.len());
        self.len = self.len - before + after;
        if after == 0 {
            remove_tightly(groups, at);
            if groups.is_empty() {
                self.pages.remove(&page);
            }
        }
        result
    }

    /// The groups from the one that would hold `key`, each with its first key.
    fn groups_from(&self, key: u64) -> impl Iterator<Item = (u64, &Group)> {
        let (first_page, number, _) = address(key);
        self.pages.range(first_page..).flat_map(move |(&page, groups)| {
            let skip = if page == first_page { search(groups, number) } else { Ok(0) };
            (groups[skip.unwrap_or_else(|at| at)..].iter())
                .map(move |group| (u64::from(page) << 16 | u64::from(group.number) << 6, group))
        })
    }

    /// The chunks in order, from `key` on.
    pub fn iter_from(&self, key: u64) -> impl Iterator<Item = (u64, ChunkRef<'_>)> {
        (self.groups_from(key))
            .flat_map(move |(base, group)| group.iter_from(base, 1 << key.saturating_sub(base)))
    }

    pub fn last(&self) -> Option<(u64, ChunkRef<'_>)> {
        let (&page, groups) = self.pages.last_key_value()?;
        self.iter_from(u64::from(page) << 16 | u64::from(groups.last()?.number) << 6).last()
    }

    /// How many ones the chunks before `key` have.
    pub fn len_before(&self, key: u64) -> u64 {
        let first = key & !63;
        let groups = self.groups_from(0).take_while(|&(base, _)| base < first);
        let chunks = self.iter_from(first).take_while(|&(found, _)| found < key);
        groups.map(|(_, group)| group.len()).sum::<u64>()
            + chunks.map(|(_, chunk)| chunk.len() as u64).sum::<u64>()
    }

    /// The offset that has `rank` ones below it.
    pub fn select(&self, mut rank: u64) -> Option<u64> {
        let mut holds_rank = |len| rank.checked_sub(len).map(|rest| rank = rest).is_none();
        let (base, group) = self.groups_from(0).find(|(_, group)| holds_rank(group.len()))?;
        let (key, chunk) = group.iter_from(base, 1).find(|(_, c)| holds_rank(c.len() as u64))?;
        Some(key << 16 | u64::from(chunk.view().select(rank as usize)?))
    }
}

#[inline(never)]
fn insert_tightly<T>(items: &mut Vec<T>, at: usize, item: T) {
    if items.len() == items.capacity() {
        let capacity = size_class((items.len() + 1) * size_of::<T>()) / size_of::<T>();
        items.reserve_exact(capacity - items.len());
    }
    items.insert(at, item);
}

#[inline(never)]
fn remove_tightly<T>(items: &mut Vec<T>, at: usize) {
    items.remove(at);
    if items.len() * 2 < items.capacity() {
        items.shrink_to_fit();
    }
}
