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
        let (number, listed) = (Numbers::of(mark), self.listed);
        memchr::memchr_iter(number.bytes[0], listed).any(|at| {
            (at == 0 || listed[at - 1] < 0x80) && listed[at..].starts_with(number.as_bytes())
        })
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

/// The bytes of a row or of a field, built in place: this is every visit's hot path.
struct Numbers {
    /// Room for the views, a full list, and the mark that overfills it.
    bytes: [u8; LISTED_BYTES_MAX + 20],
    len: usize,
}

impl Numbers {
    #[inline(always)]
    fn of(number: u64) -> Self {
        let mut numbers = Self { bytes: [0; _], len: 0 };
        numbers.push(number);
        numbers
    }

    #[inline(always)]
    fn push(&mut self, mut number: u64) {
        while number >= 0x80 {
            self.bytes[self.len] = number as u8 | 0x80;
            (self.len, number) = (self.len + 1, number >> 7);
        }
        self.bytes[self.len] = number as u8;
        self.len += 1;
    }

    #[inline(always)]
    fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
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
        let mut new_row = Numbers::of(row.views + views);
        let views_len = new_row.len;
        let is_listing = row.views == 0 || (1..=LISTED_BYTES_MAX).contains(&row.listed.len());
        if self.method == Method::Bitmap && is_listing {
            new_row.len += row.listed.len();
            new_row.bytes[views_len..new_row.len].copy_from_slice(row.listed);
            let fits = marks.iter().filter(|&&mark| !row.lists(mark)).all(|&mark| {
                new_row.push(mark);
                new_row.len - views_len <= LISTED_BYTES_MAX
            });
            if fits {
                return writes.hash_put(key, field, new_row.as_bytes());
            }
        }
        writes.hash_put(key, field, &new_row.bytes[..views_len]);
        // Adding is idempotent, and cheaper than first asking whether it is needed.
        let key = &self.key();
        match self.method {
            Method::Bitmap if !row.listed.is_empty() || marks.len() >= BLOCK_MARKS_MIN => {
                put_blocks(writes, key, row.listed().chain(marks.iter().copied()).collect());
            }
            Method::Bitmap => marks.iter().for_each(|&mark| writes.bit_set(key, mark)),
            Method::Hash => marks
                .iter()
                .for_each(|&mark| writes.hash_put(key, Numbers::of(mark).as_bytes(), b"")),
            Method::Hll => marks
                .iter()
                .for_each(|&mark| writes.hll_raise(key, ((mark >> 8) as u16, mark as u8))),
        }
    }

    /// Whether a visitor came, under an exact method.
    pub fn contains(&self, read: &dyn Read, mark: Mark) -> bool {
        match self.method {
            Method::Hash => read.hash_get(&self.key(), Numbers::of(mark).as_bytes()).is_some(),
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
            writes.hash_remove(&self.key(), Numbers::of(mark).as_bytes());
        } else if row.listed.is_empty() {
            writes.bit_clear(&self.key(), mark);
        } else {
            let (key, field) = self.row_address();
            let others = row.listed().filter(|&listed| listed != mark);
            writes.hash_put(
                key,
                field,
                &others.fold(Key::default().number(row.views), Key::number),
            );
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
