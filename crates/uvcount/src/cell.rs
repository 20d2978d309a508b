//! One page on one day: its views and its visitors, in each of the three methods.
//!
//! Most pages have few visitors, and a key costs more than they do. So under
//! `bitmap` the first few are listed in the page's row, and all move to a bitmap
//! of their own when the row is full. Invariant: they are never in both.

use kvengine::{Key, Read, Writes};
use smallvec::SmallVec;

use crate::{Day, Method, keys};

/// How many bytes of a row may list visitors: about 25 of them.
const LISTED_BYTES_MAX: usize = 100;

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

#[inline]
fn leb128(number: u64) -> Key {
    Key::default().number(number)
}

/// Where the counts of one page and day are.
pub(crate) struct Cell<'a> {
    method: Method,
    page: &'a [u8],
    /// The day's hash of pages; after its tag, the day's field among the site's rows.
    pages: Key,
    pub visitors: Key,
}

impl<'a> Cell<'a> {
    #[inline]
    pub fn new(method: Method, day: Day, page: &'a [u8]) -> Self {
        Self { method, page, pages: keys::pages(day), visitors: keys::visitors(day, page) }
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

    /// Adds views, and visitors who differ from each other. Once for each cell and operation.
    #[inline]
    pub fn add(&self, read: &dyn Read, writes: &mut Writes, views: u64, marks: &[Mark]) {
        let row = self.row(read);
        let (key, field) = self.row_address();
        let views = leb128(row.views + views);
        if self.method == Method::Bitmap && (row.views == 0 || !row.listed.is_empty()) {
            let mut bytes = SmallVec::<[u8; LISTED_BYTES_MAX + 20]>::from_slice(&views);
            bytes.extend_from_slice(row.listed);
            let mut new = marks.iter().filter(|&&mark| row.listed().all(|listed| listed != mark));
            let fits = new.all(|&mark| {
                bytes.extend_from_slice(&leb128(mark));
                bytes.len() - views.len() <= LISTED_BYTES_MAX
            });
            if fits {
                return writes.hash_put(key, field, &bytes);
            }
            row.listed().for_each(|mark| writes.bit_set(&self.visitors, mark));
        }
        writes.hash_put(key, field, &views);
        // Adding is idempotent, and cheaper than first asking whether it is needed.
        for &mark in marks {
            match self.method {
                Method::Bitmap => writes.bit_set(&self.visitors, mark),
                Method::Hash => writes.hash_put(&self.visitors, &leb128(mark), b""),
                Method::Hll => writes.hll_raise(&self.visitors, ((mark >> 8) as u16, mark as u8)),
            }
        }
    }

    /// Whether a visitor came, under an exact method.
    pub fn contains(&self, read: &dyn Read, mark: Mark) -> bool {
        match self.method {
            Method::Hash => read.hash_get(&self.visitors, &leb128(mark)).is_some(),
            _ => {
                read.bit(&self.visitors, mark)
                    | self.row(read).listed().any(|listed| listed == mark)
            }
        }
    }

    /// Takes out a visitor, under an exact method, and says whether they were there. Views stay.
    pub fn remove(&self, read: &dyn Read, writes: &mut Writes, mark: Mark) -> bool {
        if !self.contains(read, mark) {
            return false;
        }
        let row = self.row(read);
        if self.method == Method::Hash {
            writes.hash_remove(&self.visitors, &leb128(mark));
        } else if row.listed.is_empty() {
            writes.bit_clear(&self.visitors, mark);
        } else {
            let (key, field) = self.row_address();
            let others = row.listed().filter(|&listed| listed != mark);
            writes.hash_put(key, field, &others.fold(leb128(row.views), Key::number));
        }
        true
    }

    /// Removes the views and the visitors.
    pub fn delete(&self, writes: &mut Writes) {
        let (key, field) = self.row_address();
        writes.hash_remove(key, field);
        writes.delete(&self.visitors);
    }
}
