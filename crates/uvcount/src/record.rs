//! Writes page views into a site.
//!
//! Under the exact methods every visitor has a number. A canonical decimal below
//! 2³² is its own; any other id gets the next number from 2³² up, from the site's
//! dictionary. Invariant: a number is never given out twice, even after forgetting.

use kvengine::{Hll, Read, Writes, row};

use crate::cell::{Cell, Mark, Row, WHOLE_SITE};
use crate::client::ClientHash;
use crate::config::{Config, Source};
use crate::names::Names;
use crate::{Day, Method, keys};

const LOOKUPS_AT_ONCE: usize = 32;
const FIRST_GIVEN: Mark = 1 << 32;
/// These tags are not UTF-8, so no caller's id starts with one.
const CLIENT_TAG: u8 = 0xff;
const LONG_ID_TAG: u8 = 0xfe;

/// The id of a visitor known only by address and user agent.
#[inline]
pub(crate) fn client_id(hash: ClientHash) -> [u8; 13] {
    let mut id = [CLIENT_TAG; 13];
    id[1..].copy_from_slice(&hash);
    id
}

/// One page view. The page and the visitor are indexes into their [`Names`].
#[derive(Clone, Copy)]
pub(crate) struct Hit {
    pub day: Day,
    pub page: u32,
    pub visitor: u32,
    /// Which line of its block it came from.
    pub line: u32,
}

/// What an operation has found out about a visitor.
#[derive(Clone, Copy)]
struct Seen {
    mark: Mark,
    /// A day on which the site is known to have them.
    site_day: Day,
    /// Which of the operation's cells, counted from 1, they were last added to.
    cell: u32,
}

/// Records one page view.
#[inline]
pub(crate) fn record_one(
    read: &dyn Read,
    writes: &mut Writes,
    config: &Config,
    (day, page, visitor): (Day, &[u8], &[u8]),
) {
    let mut numbering = Numbering { config, given: None };
    let (mark, site_day) = numbering.mark(read, writes, visitor, day, None);
    let new_to_site = Some(mark).filter(|_| site_day != day);
    for (page, marks) in [(page, &[mark][..]), (WHOLE_SITE, new_to_site.as_slice())] {
        let cell = Cell::new(config.settings().method, day, page);
        cell.add(cell.row(read), writes, 1, marks);
    }
    numbering.save(writes);
    config.note(Source::Live, writes);
}

/// Records a log's `hits`, which are sorted by day and then by page.
pub(crate) fn record_all(
    read: &dyn Read,
    writes: &mut Writes,
    config: &Config,
    hits: &[Hit],
    (pages, visitors): (&Names, &Names),
) {
    let method = config.settings().method;
    let mut numbering = Numbering { config, given: None };
    let mut last_days = vec![Day::MIN; visitors.len()];
    hits.iter().for_each(|hit| last_days[hit.visitor as usize] = hit.day);
    let (mut seen, mut marks) = (Vec::with_capacity(visitors.len()), Vec::new());
    let ids: Vec<_> = visitors.iter().collect();
    for (ids, last_days) in ids.chunks(LOOKUPS_AT_ONCE).zip(last_days.chunks(LOOKUPS_AT_ONCE)) {
        // A client's id is short, and so is its own field.
        let entries = read.values(keys::DICTIONARY, if method == Method::Hll { &[] } else { ids });
        for (at, (id, &day)) in ids.iter().zip(last_days).enumerate() {
            // One without a hit is on lines that were imported before.
            let (mark, site_day) = match day {
                Day::MIN => (0, day),
                _ => numbering.mark(read, writes, id, day, entries.get(at).copied()),
            };
            seen.push(Seen { mark, site_day, cell: 0 });
        }
    }
    let mut cells = 0;
    for of_day in hits.chunk_by(|a, b| a.day == b.day) {
        let day = of_day[0].day;
        for hit in of_day {
            let visitor = &mut seen[hit.visitor as usize];
            if std::mem::replace(&mut visitor.site_day, day) != day {
                marks.push(visitor.mark);
            }
        }
        let site = Cell::new(method, day, WHOLE_SITE);
        site.add(site.row(read), writes, of_day.len() as u64, &marks);
        marks.clear();

        let by_page = of_day.chunk_by(|a, b| a.page == b.page);
        let paths: Vec<_> = by_page.clone().map(|of_page| pages.get(of_page[0].page)).collect();
        for ((of_page, path), row) in
            by_page.zip(&paths).zip(read.values(&keys::pages(day), &paths))
        {
            cells += 1;
            for hit in of_page {
                let visitor = &mut seen[hit.visitor as usize];
                if std::mem::replace(&mut visitor.cell, cells) != cells {
                    marks.push(visitor.mark);
                }
            }
            let row = row.map_or_else(Row::default, Row::decode);
            Cell::new(method, day, path).add(row, writes, of_page.len() as u64, &marks);
            marks.clear();
        }
        config.note(Source::Log, writes);
    }
    numbering.save(writes);
}

struct Numbering<'a> {
    config: &'a Config,
    /// How many numbers have been given out, once this operation has given one.
    given: Option<u64>,
}

impl Numbering<'_> {
    /// The mark of a visitor who came on `day`, and a day on which the site already has them.
    /// `looked_up` is what the dictionary has for them, if the caller has asked it.
    #[inline(always)]
    fn mark(
        &mut self,
        read: &dyn Read,
        writes: &mut Writes,
        id: &[u8],
        day: Day,
        looked_up: Option<Option<&[u8]>>,
    ) -> (Mark, Day) {
        if self.config.settings().method == Method::Hll {
            let (index, rank) = Hll::register_of(id);
            return (Mark::from(index) << 8 | Mark::from(rank), Day::MIN);
        }
        if let Some(mark) = own_number(id) {
            return (mark, Day::MIN);
        }
        let hashed = &mut [0; 16];
        let field = dictionary_field(self.config, id, hashed);
        let entry = looked_up.unwrap_or_else(|| read.hash_get(keys::DICTIONARY, field));
        let mark = match entry.and_then(Known::decode) {
            Some(Known { mark, came_on }) if day <= came_on.plus(Known::LAG_DAYS) => {
                return (mark, came_on);
            }
            Some(Known { mark, .. }) => mark,
            None => {
                let stored = || read.number(keys::COUNTERS, keys::NUMBERS_GIVEN).unwrap_or(0);
                let given = self.given.get_or_insert_with(stored);
                *given += 1;
                FIRST_GIVEN + *given - 1
            }
        };
        Known { mark, came_on: day }.write(writes, field);
        (mark, Day::MIN)
    }

    #[inline]
    fn save(self, writes: &mut Writes) {
        if let Some(given) = self.given {
            writes.put_number(keys::COUNTERS, keys::NUMBERS_GIVEN, given);
        }
    }
}

/// An entry of the dictionary. Its day says when `keep_days` may let it go.
pub(crate) struct Known {
    pub mark: Mark,
    pub came_on: Day,
}

impl Known {
    /// The visitor came on no day later than this after `came_on`. So a regular's entry is
    /// rewritten once a week rather than daily.
    pub const LAG_DAYS: i32 = 7;

    /// The day, and then which number was given, without its high zeros.
    #[inline]
    pub fn write(&self, writes: &mut Writes, field: &[u8]) {
        let (serial, mut bytes) = (self.mark - FIRST_GIVEN, [0; 11]);
        bytes[..3].copy_from_slice(&self.came_on.to_bytes());
        bytes[3..].copy_from_slice(&serial.to_le_bytes());
        writes.hash_put(
            keys::DICTIONARY,
            field,
            &bytes[..11 - serial.leading_zeros() as usize / 8],
        );
    }

    #[inline]
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let (day, serial) = bytes.split_first_chunk()?;
        Some(Self {
            mark: FIRST_GIVEN + row::decode_number(serial),
            came_on: Day::from_bytes(*day),
        })
    }
}

/// The number of a visitor, if they have one.
pub(crate) fn number_of(read: &dyn Read, config: &Config, id: &[u8]) -> Option<Mark> {
    let given = || {
        Known::decode(read.hash_get(keys::DICTIONARY, dictionary_field(config, id, &mut [0; 16]))?)
    };
    own_number(id).or_else(|| given().map(|known| known.mark))
}

/// A visitor's field in the dictionary. `hashed` is room for that of a long id.
#[inline]
pub(crate) fn dictionary_field<'a>(
    config: &Config,
    id: &'a [u8],
    hashed: &'a mut [u8; 16],
) -> &'a [u8] {
    if id.len() <= hashed.len() {
        return id;
    }
    *hashed = config.stored.secret.hash(id);
    hashed[0] = LONG_ID_TAG;
    hashed
}

#[inline]
pub(crate) fn own_number(id: &[u8]) -> Option<Mark> {
    if id.len() > 10 || matches!(id, [] | [b'0', _, ..]) {
        return None;
    }
    let digit = |number: Mark, byte: &u8| {
        byte.is_ascii_digit().then(|| number * 10 + Mark::from(byte - b'0'))
    };
    id.iter().try_fold(0, digit).filter(|&number| number < FIRST_GIVEN)
}
