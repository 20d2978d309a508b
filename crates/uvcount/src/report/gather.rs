//! Unites the visitors of many cells, in steps short enough that visits keep flowing.
//!
//! A step copies or unites a bounded amount under the site's lock. What the
//! steps return is united outside it.

use std::sync::Arc;

use kvengine::{Bitmap, Hll, Key, Read, Ticket};

use crate::cell::{Cell, Mark};
use crate::{Day, Error, Method, Site};

const CELLS_PER_STEP: usize = 256;
/// About how many visitors of a bitmap a step may handle, beyond its last cell.
const WORK_PER_STEP: u64 = 200_000;
const FIELDS_PER_SCAN: usize = 4096;
/// What a field of a hash, and a whole sketch, cost in visitors of a bitmap.
const FIELD_WORK: u64 = 16;
const SKETCH_WORK: u64 = 2000;

/// One page on some days. The empty page is the whole site.
pub(super) struct Group {
    pub page: Vec<u8>,
    pub days: Vec<Day>,
}

/// Whether a report needs to know who a group's visitors are.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Need {
    HowMany,
    Who,
}

/// The views and visitors of a group. Only one of the three kinds of visitor is in use.
#[derive(Default)]
pub(super) struct Crowd {
    pub views: u64,
    pub members: Bitmap,
    sketch: Option<Hll>,
    /// The size of a lone cell, which needs no union.
    counted: u64,
}

impl Crowd {
    pub fn visitors(&self) -> u64 {
        // An estimate can overshoot, but no one visits without a view.
        let estimate = self.sketch.as_ref().map_or(0, Hll::count);
        (self.counted + self.members.len() + estimate).min(self.views)
    }

    fn absorb(&mut self, other: Self) {
        if self.views == 0 {
            *self = other;
            return;
        }
        self.views += other.views;
        self.members.union_with(&other.members);
        if let Some(sketch) = &other.sketch {
            self.sketch.get_or_insert_default().union_with(sketch);
        }
    }
}

/// The cells of one group that a step has met. Uniting them at once is far quicker than in turn.
#[derive(Default)]
struct Cells<'a> {
    crowd: Crowd,
    marks: Vec<Mark>,
    bitmaps: Vec<&'a Bitmap>,
    sketches: Vec<&'a Hll>,
}

impl<'a> Cells<'a> {
    /// Adds a cell from `cursor` on. Gives the work that it makes, and the cursor if there is more.
    fn add(
        &mut self,
        read: &'a dyn Read,
        method: Method,
        cell: &Cell,
        cursor: u64,
        is_lone: bool,
    ) -> (u64, u64) {
        let (row, key) = (cell.row(read), &cell.key());
        if cursor == 0 {
            self.crowd.views += row.views;
        }
        match method {
            Method::Bitmap if is_lone => {
                self.crowd.counted =
                    read.bitmap(key).map_or(0, Bitmap::len) + row.listed().count() as u64;
            }
            Method::Bitmap => {
                self.marks.extend(row.listed());
                if let Some(bitmap) = read.bitmap(key) {
                    self.bitmaps.push(bitmap);
                    return (bitmap.len(), 0);
                }
            }
            Method::Hash if is_lone => self.crowd.counted = read.hash_len(key),
            Method::Hash => {
                let before = self.marks.len();
                let next = read.hash_scan(key, cursor, FIELDS_PER_SCAN, &mut |field, _| {
                    self.marks.extend(Key::split_number(field).map(|(mark, _)| mark));
                });
                return ((self.marks.len() - before) as u64 * FIELD_WORK, next);
            }
            Method::Hll => {
                if let Some(sketch) = read.hll(key) {
                    self.sketches.push(sketch);
                    return (SKETCH_WORK, 0);
                }
            }
        }
        (0, 0)
    }

    fn unite(self) -> Crowd {
        let listed = Bitmap::from(self.marks);
        Crowd {
            members: Bitmap::union_of(self.bitmaps.into_iter().chain([&listed])),
            sketch: (!self.sketches.is_empty()).then(|| Hll::union_of(self.sketches)),
            ..self.crowd
        }
    }
}

/// Where the next step starts.
#[derive(Clone, Copy, Default)]
struct Position {
    group: usize,
    day: usize,
    cursor: u64,
}

/// Calls `each` with every group's index and crowd, in order. Holds few crowds at a time.
pub(super) fn gather(
    site: &Site,
    ticket: &mut Ticket,
    groups: Vec<Group>,
    need: Need,
    mut each: impl FnMut(usize, Crowd),
) -> Result<(), Error> {
    let groups = Arc::new(groups);
    let (mut from, mut unfinished) = (Position::default(), Crowd::default());
    while from.group < groups.len() {
        let groups = Arc::clone(&groups);
        let next_step = site.transact(move |config, read, _| {
            Ok(step(read, config.settings().method, &groups, need, from))
        });
        let (crowds, next) = next_step.step(ticket)?;
        for (group, crowd) in (from.group..).zip(crowds) {
            unfinished.absorb(crowd);
            if group < next.group {
                each(group, std::mem::take(&mut unfinished));
            }
        }
        from = next;
    }
    Ok(())
}

/// Gives a crowd for each group that it touches.
fn step(
    read: &dyn Read,
    method: Method,
    groups: &[Group],
    need: Need,
    mut at: Position,
) -> (Vec<Crowd>, Position) {
    let (mut crowds, mut met) = (Vec::new(), Cells::default());
    let (mut cells, mut work) = (0, 0);
    while let Some(group) = groups.get(at.group) {
        let Some(&day) = group.days.get(at.day) else {
            crowds.push(std::mem::take(&mut met).unite());
            at = Position { group: at.group + 1, ..Position::default() };
            continue;
        };
        if cells == CELLS_PER_STEP || work >= WORK_PER_STEP {
            crowds.push(met.unite());
            break;
        }
        let is_lone = need == Need::HowMany && group.days.len() == 1;
        let cell = Cell::new(method, day, &group.page);
        let (done, cursor) = met.add(read, method, &cell, at.cursor, is_lone);
        (cells, work) = (cells + 1, work + done);
        at = Position { day: at.day + usize::from(cursor == 0), cursor, ..at };
    }
    (crowds, at)
}
