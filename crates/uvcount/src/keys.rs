//! The keys of a site's partition.
//!
//! | Key | Type | Holds |
//! | --- | --- | --- |
//! | `s` | document | settings, the key for hashing, the kinds of visit seen |
//! | `d` | hash | day → the whole site's [row](crate::cell::Row) |
//! | `p` day | hash | page → its row |
//! | `v` day page | by method | the visitors; the whole site's page is empty |
//! | `i` | hash | visitor → their number and a recent day of theirs |
//! | `n` | hash | how many numbers have been given out |
//! | `c` | hash | unfinished chore → its cursor |
//! | `f` hash | string | a stretch of an imported file |
//! | `o` hash | string | an imported line that had no line end |
//!
//! A page is named by its path, so a visit needs no read to find its keys, and a
//! day that expires leaves nothing behind.

use kvengine::{Key, Read};

use crate::Day;

pub const SITE: &[u8] = b"s";
pub const DAYS: &[u8] = b"d";
pub const DICTIONARY: &[u8] = b"i";
pub const COUNTERS: &[u8] = b"n";
pub const NUMBERS_GIVEN: &[u8] = b"v";
pub const CHORES: &[u8] = b"c";

#[inline]
pub fn pages(day: Day) -> [u8; 4] {
    let [low, middle, high] = day.to_bytes();
    [b'p', low, middle, high]
}

/// The visitors of a page, on the day whose key is `pages`.
#[inline(always)]
pub fn visitors([_, low, middle, high]: [u8; 4], page: &[u8]) -> Key {
    Key::default().bytes([b'v', low, middle, high]).bytes(page)
}

pub fn stretch(chain: u64) -> Key {
    Key::new(b'f').bytes(chain.to_le_bytes())
}

pub fn open_line(chain: u64) -> Key {
    Key::new(b'o').bytes(chain.to_le_bytes())
}

/// The days that have visits, in order, each with the site's views. There are
/// only so many days since 1970, so one step reads them all.
pub fn stored_days(read: &dyn Read) -> Vec<(Day, u64)> {
    let mut days = Vec::new();
    let mut cursor = 0;
    loop {
        cursor = read.hash_scan(DAYS, cursor, 4096, &mut |field, row| {
            let day = field.try_into().ok().map(Day::from_bytes);
            days.extend(day.map(|day| (day, crate::cell::Row::decode(row).views)));
        });
        if cursor == 0 {
            days.sort_unstable();
            days.dedup_by_key(|(day, _)| *day);
            return days;
        }
    }
}
