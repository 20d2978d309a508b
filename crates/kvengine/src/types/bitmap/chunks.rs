//! The chunks of a large bitmap, by key: an offset without its low 16 bits.
//!
//! A page covers 2³² offsets, and is a sorted array of groups. A group covers
//! 64 chunks, and finds one by counting bits in a mask of those it has. So a
//! lookup takes a few steps, and an insertion moves at most 1,024 groups.
//!
//! Invariant: no chunk, group or page is empty, and every count is exact.

use std::collections::BTreeMap;

use super::chunk::Chunk;
use crate::types::storage::size_class;

#[derive(Clone, Default)]
pub struct Chunks {
    pages: BTreeMap<u32, Vec<Group>>,
    len: u64,
}

#[derive(Clone, Default)]
struct Group {
    number: u16,
    len: u32,
    mask: u64,
    chunks: Vec<Chunk>,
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

impl Group {
    #[inline]
    fn position(&self, bit: u64) -> usize {
        (self.mask & (bit - 1)).count_ones() as usize
    }

    /// The chunks from the one at `bit`, given the key of the group's first.
    fn iter_from(&self, base: u64, bit: u64) -> impl Iterator<Item = (u64, &Chunk)> {
        let mut mask = self.mask & !(bit - 1);
        self.chunks[self.position(bit)..].iter().map(move |chunk| {
            let key = base + u64::from(mask.trailing_zeros());
            mask &= mask - 1;
            (key, chunk)
        })
    }
}

impl Chunks {
    #[inline]
    pub fn len(&self) -> u64 {
        self.len
    }

    #[inline]
    pub fn get(&self, key: u64) -> Option<&Chunk> {
        let (page, number, bit) = address(key);
        let groups = self.pages.get(&page)?;
        let group = &groups[search(groups, number).ok()?];
        (group.mask & bit != 0).then(|| &group.chunks[group.position(bit)])
    }

    /// Changes a chunk, which is empty if it was absent and may be left empty.
    #[inline]
    pub fn update<T>(&mut self, key: u64, change: impl FnOnce(&mut Chunk) -> T) -> T {
        let (page, number, bit) = address(key);
        let groups = match self.pages.get_mut(&page) {
            Some(groups) => groups,
            None => self.pages.entry(page).or_default(),
        };
        let group_at = search(groups, number).unwrap_or_else(|at| {
            insert_tightly(groups, at, Group { number, ..Group::default() });
            at
        });
        let group = &mut groups[group_at];
        let at = group.position(bit);
        if group.mask & bit == 0 {
            group.mask |= bit;
            insert_tightly(&mut group.chunks, at, Chunk::default());
        }
        let chunk = &mut group.chunks[at];
        let (before, result, after) = (chunk.len(), change(chunk), chunk.len());
        group.len = group.len - before as u32 + after as u32;
        self.len = self.len - before as u64 + after as u64;
        if after == 0 {
            group.mask ^= bit;
            remove_tightly(&mut group.chunks, at);
            if group.mask == 0 {
                remove_tightly(groups, group_at);
            }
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
    pub fn iter_from(&self, key: u64) -> impl Iterator<Item = (u64, &Chunk)> {
        (self.groups_from(key))
            .flat_map(move |(base, group)| group.iter_from(base, 1 << key.saturating_sub(base)))
    }

    pub fn last(&self) -> Option<(u64, &Chunk)> {
        let (&page, groups) = self.pages.last_key_value()?;
        self.iter_from(u64::from(page) << 16 | u64::from(groups.last()?.number) << 6).last()
    }

    /// How many ones the chunks before `key` have.
    pub fn len_before(&self, key: u64) -> u64 {
        let first = key & !63;
        let groups = self.groups_from(0).take_while(|&(base, _)| base < first);
        let chunks = self.iter_from(first).take_while(|&(found, _)| found < key);
        groups.map(|(_, group)| u64::from(group.len)).sum::<u64>()
            + chunks.map(|(_, chunk)| chunk.len() as u64).sum::<u64>()
    }

    /// The offset that has `rank` ones below it.
    pub fn select(&self, mut rank: u64) -> Option<u64> {
        let mut holds_rank = |len| rank.checked_sub(len).map(|rest| rank = rest).is_none();
        let (base, group) = self.groups_from(0).find(|(_, group)| holds_rank(group.len.into()))?;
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
