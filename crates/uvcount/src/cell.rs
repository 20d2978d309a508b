//! One page on one day: its views and its visitors, in each of the three methods.
//!
//! Most pages have few visitors, and a key costs more than they do. So under
//! `bitmap` the first few are listed in the page's row, and all move to a bitmap
//! of their own when the row is full. Invariant: they are never in both.

use kvengine::store::Effect;
use kvengine::{Bitmap, Key, Read, Writes};

use crate::{Day, Method, keys};

/// How many bytes of a row may list visitors: about 40 of them.
const LISTED_BYTES_MAX: usize = 160;
/// From this many on, visitors take less time and log as a block than one by one.
const BLOCK_MARKS_MIN: usize = 16;

/// Stands for the whole site where a page is expected.
pub(crate) const WHOLE_SITE: &[u8] = b"";

/// A visitor as a cell takes them: their number, or under `hll` their register above its rank.
pub(crate) type Mark = u64;

/// The count of views and then any listed marks, each as a LEB128 number.
#[derive(Clone, Copy, Default)]
pub(crate) struct Row<'a> {
    pub views: u64,
    listed: &'a [u8],
}

impl<'a> Row<'a> {
    #[inline]
    pub fn decode(bytes: &'a [u8]) -> Self {
        Key::split_number(bytes)
            .map_or_else(Self::default, |(views, listed)| Self { views, listed })
    }

    /// Compares bytes rather than decoding: a number starts where another has ended.
    #[inline]
    fn lists(self, mark: Mark) -> bool {
        let (number, listed) = (encoded(mark), self.listed);
        memchr::memchr_iter(number[0], listed)
            .any(|at| (at == 0 || listed[at - 1] < 0x80) && listed[at..].starts_with(&number))
    }

    #[inline]
    pub fn listed(self) -> impl Iterator<Item = Mark> + use<'a> {
        let mut rest = self.listed;
        std::iter::from_fn(move || {
            let mark;
            (mark, rest) = Key::split_number(rest)?;
            Some(mark)
        })
    }
}

/// One number as a row or a field has it.
#[inline(always)]
fn encoded(number: u64) -> Key {
    Key::default().number(number)
}

/// Where the counts of one page and day are.
pub(crate) struct Cell<'a> {
    method: Method,
    page: &'a [u8],
    /// The day's hash of pages; after its tag, the day's field among the site's rows.
    pages: [u8; 4],
}

impl<'a> Cell<'a> {
    #[inline]
    pub fn new(method: Method, day: Day, page: &'a [u8]) -> Self {
        Self { method, page, pages: keys::pages(day) }
    }

    /// The key of the visitors.
    #[inline(always)]
    pub fn key(&self) -> Key {
        keys::visitors(self.pages, self.page)
    }

    #[inline]
    fn row_address(&self) -> (&[u8], &[u8]) {
        if self.page.is_empty() { (keys::DAYS, &self.pages[1..]) } else { (&self.pages, self.page) }
    }

    /// The row, which has no views if there is none.
    #[inline]
    pub fn row<'r>(&self, read: &'r dyn Read) -> Row<'r> {
        let (key, field) = self.row_address();
        read.hash_get(key, field).map_or_else(Row::default, Row::decode)
    }

    /// Adds to its `row` views, and visitors who differ from each other. Once for each operation.
    #[inline]
    pub fn add(&self, row: Row, writes: &mut Writes, views: u64, marks: &[Mark]) {
        let (key, field) = self.row_address();
        let views = encoded(row.views + views);
        if self.method == Method::Bitmap && (row.views == 0 || !row.listed.is_empty()) {
            let fitting =
                |new_row: Key| (new_row.len() <= views.len() + LISTED_BYTES_MAX).then_some(new_row);
            let mut unlisted = marks.iter().filter(|&&mark| !row.lists(mark));
            let old_row = views.clone().bytes(row.listed);
            if let Some(new_row) = unlisted.try_fold(old_row, |it, &mark| fitting(it.number(mark)))
            {
                return writes.hash_put(key, field, &new_row);
            }
        }
        writes.hash_put(key, field, &views);
        // Adding is idempotent, and cheaper than first asking whether it is needed.
        let key = &self.key();
        match self.method {
            Method::Bitmap if !row.listed.is_empty() || marks.len() >= BLOCK_MARKS_MIN => {
                put_blocks(writes, key, row.listed().chain(marks.iter().copied()).collect());
            }
            Method::Bitmap => marks.iter().for_each(|&mark| writes.bit_set(key, mark)),
            Method::Hash => {
                marks.iter().for_each(|&mark| writes.hash_put(key, &encoded(mark), b""))
            }
            Method::Hll => marks
                .iter()
                .for_each(|&mark| writes.hll_raise(key, ((mark >> 8) as u16, mark as u8))),
        }
    }

    /// Whether a visitor came, under an exact method.
    pub fn contains(&self, read: &dyn Read, mark: Mark) -> bool {
        match self.method {
            Method::Hash => read.hash_get(&self.key(), &encoded(mark)).is_some(),
            _ => read.bit(&self.key(), mark) | self.row(read).lists(mark),
        }
    }

    /// Takes out a visitor, under an exact method, and says whether they were there. Views stay.
    pub fn remove(&self, read: &dyn Read, writes: &mut Writes, mark: Mark) -> bool {
        if !self.contains(read, mark) {
            return false;
        }
        let row = self.row(read);
        if self.method == Method::Hash {
            writes.hash_remove(&self.key(), &encoded(mark));
        } else if row.listed.is_empty() {
            writes.bit_clear(&self.key(), mark);
        } else {
            let (key, field) = self.row_address();
            let others = row.listed().filter(|&listed| listed != mark);
            writes.hash_put(key, field, &others.fold(encoded(row.views), Key::number));
        }
        true
    }

    /// Removes the views and the visitors.
    pub fn delete(&self, writes: &mut Writes) {
        let (key, field) = self.row_address();
        writes.hash_remove(key, field);
        writes.delete(&self.key());
    }
}

fn put_blocks(writes: &mut Writes, key: &[u8], marks: Vec<Mark>) {
    let marks = Bitmap::from(marks);
    let (mut block, mut from) = (Vec::new(), 0);
    while let Some(next) = marks.encode_block(from, &mut block) {
        writes.push(Effect::BitBlock { key, block: &block });
        block.clear();
        from = next;
    }
}

#[cfg(test)]
mod tests {
    use kvengine::keyspace::Keyspace;

    use super::*;

    #[test]
    fn a_row_that_lists_too_much_can_still_be_changed() {
        let (cell, mut keys) = (Cell::new(Method::Bitmap, Day::MIN, b"/"), Keyspace::default());
        let (key, field) = cell.row_address();
        keys.apply(Effect::HashPut { key, field, value: &[[7; 229].as_slice(), &[8]].concat() })
            .unwrap();
        let mut writes = Writes::default();
        assert!(cell.remove(&keys, &mut writes.clone(), 7));
        cell.add(cell.row(&keys), &mut writes, 1, &[9]);
        writes.effects().for_each(|effect| keys.apply(effect.unwrap()).unwrap());
        assert_eq!(cell.row(&keys).views, 8);
        assert!([7, 8, 9].into_iter().all(|mark| cell.contains(&keys, mark)));
    }
}
