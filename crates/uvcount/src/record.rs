//! Writes page views into a site. One visit and a block of a log take this same path.
//!
//! Under the exact methods every visitor has a number. A canonical decimal below
//! 2³² is its own; any other id gets the next number from 2³² up, from the site's
//! dictionary. Invariant: a number is never given out twice, even after forgetting.

use kvengine::{Hll, Read, Writes, keyspace::PREFETCH_LEN, row};
use smallvec::{SmallVec, smallvec};

use crate::cell::{Cell, Mark, WHOLE_SITE};
use crate::client::ClientHash;
use crate::config::{Config, Source};
use crate::{Day, Method, keys};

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

/// One page view. The page and the visitor are indexes into the caller's [`Names`].
#[derive(Clone, Copy)]
pub(crate) struct Hit {
    pub day: Day,
    pub page: u32,
    pub visitor: u32,
    /// Which line of its block it came from.
    pub line: u32,
}

/// Distinct pages or visitors, by index.
pub(crate) trait Names {
    fn count(&self) -> usize;
    fn name(&self, index: u32) -> &[u8];
}

impl Names for [u8] {
    fn count(&self) -> usize {
        1
    }

    fn name(&self, _: u32) -> &[u8] {
        self
    }
}

/// Records `hits`, which are sorted by day, then page, then visitor.
#[inline]
pub(crate) fn record<N: Names + ?Sized>(
    read: &dyn Read,
    writes: &mut Writes,
    config: &Config,
    source: Source,
    hits: &[Hit],
    (pages, visitors): (&N, &N),
) {
    let method = config.settings().method;
    let mut numbering = Numbering { config, given: None };
    // Each visitor's mark, and a day on which the site is known to have them.
    let mut known: SmallVec<[Option<(Mark, Day)>; 1]> = smallvec![None; visitors.count()];
    let mut on_page = SmallVec::<[Mark; 2]>::new();
    let mut on_site = SmallVec::<[Mark; 2]>::new();
    // Latest first, so that a visitor is first met on their last day.
    for of_day in hits.chunk_by(|a, b| a.day == b.day).rev() {
        let day = of_day[0].day;
        let (mut runs, mut done, mut prefetched) = (of_day.chunks(PREFETCH_LEN), 0, 0);
        for of_page in of_day.chunk_by(|a, b| a.page == b.page) {
            for of_visitor in of_page.chunk_by(|a, b| a.visitor == b.visitor) {
                while hits.len() > 1
                    && prefetched <= done
                    && let Some(run) = runs.next()
                {
                    prefetch(read, run, (pages, visitors));
                    prefetched += run.len();
                }
                done += of_visitor.len();
                let index = of_visitor[0].visitor;
                let (mark, site_day) = known[index as usize]
                    .get_or_insert_with(|| numbering.mark(read, writes, visitors.name(index), day));
                on_page.push(*mark);
                if std::mem::replace(site_day, day) != day {
                    on_site.push(*mark);
                }
            }
            Cell::new(method, day, pages.name(of_page[0].page)).add(
                read,
                writes,
                of_page.len() as u64,
                &on_page,
            );
            on_page.clear();
        }
        Cell::new(method, day, WHOLE_SITE).add(read, writes, of_day.len() as u64, &on_site);
        on_site.clear();
        config.note(source, writes);
    }
    if let Some(given) = numbering.given {
        writes.put_number(keys::COUNTERS, keys::NUMBERS_GIVEN, given);
    }
}

/// Starts loading the rows and numbers that a run of one day's hits will read.
fn prefetch<N: Names + ?Sized>(read: &dyn Read, run: &[Hit], (pages, visitors): (&N, &N)) {
    read.hash_prefetch(keys::DICTIONARY, &mut run.iter().map(|hit| visitors.name(hit.visitor)));
    let of_pages = run.chunk_by(|a, b| a.page == b.page);
    read.hash_prefetch(&keys::pages(run[0].day), &mut of_pages.map(|of| pages.name(of[0].page)));
}

struct Numbering<'a> {
    config: &'a Config,
    /// How many numbers have been given out, once this operation has given one.
    given: Option<u64>,
}

impl Numbering<'_> {
    /// The mark of a visitor who came on `day`, and `day` again if the site already has them then.
    #[inline]
    fn mark(&mut self, read: &dyn Read, writes: &mut Writes, id: &[u8], day: Day) -> (Mark, Day) {
        if self.config.settings().method == Method::Hll {
            let (index, rank) = Hll::register_of(id);
            return (Mark::from(index) << 8 | Mark::from(rank), Day::MIN);
        }
        if let Some(mark) = own_number(id) {
            return (mark, Day::MIN);
        }
        let hashed = &mut [0; 16];
        let field = dictionary_field(self.config, id, hashed);
        let mark = match read.hash_get(keys::DICTIONARY, field).and_then(Known::decode) {
            Some(Known { mark, last_day }) if last_day == day => return (mark, day),
            Some(Known { mark, last_day }) if last_day > day => return (mark, Day::MIN),
            Some(Known { mark, .. }) => mark,
            None => {
                let stored = || read.number(keys::COUNTERS, keys::NUMBERS_GIVEN).unwrap_or(0);
                let given = self.given.get_or_insert_with(stored);
                *given += 1;
                FIRST_GIVEN + *given - 1
            }
        };
        Known { mark, last_day: day }.write(writes, field);
        (mark, Day::MIN)
    }
}

/// An entry of the dictionary. The last day says when `keep_days` lets it go.
pub(crate) struct Known {
    mark: Mark,
    pub last_day: Day,
}

impl Known {
    /// The day, and then which number was given, without its high zeros.
    #[inline]
    fn write(&self, writes: &mut Writes, field: &[u8]) {
        let (serial, mut bytes) = (self.mark - FIRST_GIVEN, [0; 11]);
        bytes[..3].copy_from_slice(&self.last_day.to_bytes());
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
            last_day: Day::from_bytes(*day),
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
