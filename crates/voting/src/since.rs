//! Pages of recent articles, such as the top of this week.
//!
//! There are three ways to find them: walk the list and skip the old articles; walk the lists of
//! the recent weeks and skip other groups' articles; or rank all the recent ones. The one that
//! promises to be cheapest is taken, and a walk gives up once it has cost as much as ranking would.
//! So old articles never make a page slower than the last two ways, which do not meet them.

use std::{collections::BTreeSet, sync::Arc};

use kvengine::{Key, Read, Ticket, Time};

use crate::{
    Board, Error, Page,
    lists::{Layout, List},
    page::{Keys, Position, Request, keep_first, positions},
    ranking::seconds,
    rows::{list_key, week_key},
    weeks::Week,
};

const ARTICLES_PER_STEP: usize = 2048;
/// Reading so many neighbours in a list costs as much as looking one article up.
const READS_PER_LOOKUP: u64 = 4;

/// One way through the articles in the order asked for.
struct Walk {
    keys: Keys,
    /// An article belongs on the page if it is recent in any of these parts of the `new` list.
    dated_by: Keys,
    /// How many articles it is likely to meet before the page is full.
    length: u64,
}

impl Walk {
    /// In lookups.
    fn cost(&self) -> u64 {
        let lookups = self.dated_by.len() as u64 + self.keys.len() as u64 / READS_PER_LOOKUP;
        self.length.saturating_mul(lookups)
    }
}

/// What one look at the board says about a request.
struct Plan {
    list: List,
    after: Option<Position>,
    /// How many articles could be on the page, with those in several groups counted for each.
    recent: u64,
    /// None if ranking them all is likely to be cheaper.
    walk: Option<Walk>,
}

impl Plan {
    fn of(request: &Request, since: Time, layout: &Layout, read: &dyn Read) -> Result<Self, Error> {
        let (list, after) = request.resolve(layout)?;
        let (asked, whole) =
            (request.keys(List::NEW), Keys::from([list_key(List::NEW.slot, None)]));
        let count = |keys: &Keys, min| keys.iter().map(|key| read.zset_count(key, min)).sum();
        let (recent, wanted): (u64, _) = (count(&asked, seconds(since)), wanted(request) as u64);
        let length_among = |all: u64| wanted.max(wanted.saturating_mul(all) / recent.max(1));
        let mut walk = Walk { keys: request.keys(list), dated_by: whole, length: wanted };
        if list.ranking.ignores_age() {
            walk.length = length_among(count(&asked, f64::NEG_INFINITY));
            let first = Week::of(since);
            let by_week = Walk {
                keys: first.onwards(read).map(|week| week_key(list.slot, week)).collect(),
                length: length_among(count(&walk.dated_by, first.start())),
                dated_by: asked,
            };
            walk = std::cmp::min_by_key(by_week, walk, Walk::cost);
        }
        let walk = Some(walk).filter(|walk| list == List::NEW || walk.cost() < recent);
        Ok(Self { list, after, recent, walk })
    }
}

/// The articles to skip, those of the page, and one more.
fn wanted(request: &Request) -> usize {
    request.skipped as usize + request.limit + 1
}

struct Search<'a> {
    board: &'a Board,
    request: Arc<Request>,
    since: f64,
    ticket: Ticket,
}

impl Board {
    pub(crate) fn page_since(&self, request: Request, since: Time) -> Result<Page, Error> {
        let (request, ticket) = (Arc::new(request), Ticket::default());
        let mut search = Search { board: self, request, since: seconds(since), ticket };
        loop {
            let request = Arc::clone(&search.request);
            let plan =
                self.transact(move |layout, read, _| Plan::of(&request, since, layout, read));
            let plan = plan.step(&mut search.ticket)?;
            if let Some(page) = search.follow(plan)? {
                search.ticket.wait()?;
                return Ok(page);
            }
        }
    }
}

impl Search<'_> {
    /// `None` if the list was replaced meanwhile.
    fn follow(&mut self, Plan { list, after, recent, walk }: Plan) -> Result<Option<Page>, Error> {
        let walked = walk.map(|walk| self.walk(walk, list, after, recent)).transpose()?.flatten();
        let mut found = walked.map_or_else(|| self.rank_recent(list, after), Ok)?;
        let request = Arc::clone(&self.request);
        found.drain(..found.len().min(request.skipped as usize));
        let page = self.board.transact(move |layout, read, _| {
            let is_served = layout.served.contains(&list);
            is_served.then(|| request.page(list, &found, layout, read)).transpose()
        });
        page.step(&mut self.ticket)
    }

    /// Gives up after `budget` lookups.
    fn walk(
        &mut self,
        Walk { keys, dated_by, length }: Walk,
        list: List,
        mut after: Option<Position>,
        budget: u64,
    ) -> Result<Option<Vec<Position>>, Error> {
        let (since, mut found, mut walked) = (self.since, Vec::new(), 0);
        let (keys, dated_by) = (Arc::new(keys), Arc::new(dated_by));
        let oldest = if list == List::NEW { since } else { f64::NEG_INFINITY };
        while walked * dated_by.len() as u64 <= budget {
            let count = ((length + walked) as usize).min(ARTICLES_PER_STEP);
            let dated_by = Arc::clone(&dated_by);
            let if_recent = move |position: Position, read: &dyn Read| {
                let mut posted = dated_by.iter().filter_map(|key| moved(position, key, read));
                posted.next().filter(|posted| posted.score >= since).map(|_| position)
            };
            after = self.step((&keys, oldest), after, count, if_recent, &mut found)?;
            // One that was voted down between two steps is met twice.
            if walked > 0 {
                let mut seen = BTreeSet::new();
                found.retain(|position| seen.insert(position.sequence));
            }
            if after.is_none() || found.len() >= wanted(&self.request) {
                return Ok(Some(found));
            }
            walked += count as u64;
        }
        Ok(None)
    }

    /// Walks the recent articles, and keeps those that stand first in `list` after `cursor`.
    fn rank_recent(
        &mut self,
        list: List,
        cursor: Option<Position>,
    ) -> Result<Vec<Position>, Error> {
        let (keys, mut after, mut found) =
            (Arc::new(self.request.keys(List::NEW)), None, Vec::new());
        loop {
            let whole = list_key(list.slot, None);
            let ranked = move |posted, read: &dyn Read| {
                moved(posted, &whole, read)
                    .filter(|position| cursor.is_none_or(|cursor| cursor.in_list(position).is_lt()))
            };
            after = self.step((&keys, self.since), after, ARTICLES_PER_STEP, ranked, &mut found)?;
            keep_first(&mut found, wanted(&self.request));
            if after.is_none() {
                return Ok(found);
            }
        }
    }

    /// Adds to `found` what `pick` makes of the next `count` in `keys` that score `min` or more,
    /// and says where to resume.
    fn step(
        &mut self,
        (keys, min): (&Arc<Keys>, f64),
        after: Option<Position>,
        count: usize,
        pick: impl Fn(Position, &dyn Read) -> Option<Position> + Send + 'static,
        found: &mut Vec<Position>,
    ) -> Result<Option<Position>, Error> {
        let keys = Arc::clone(keys);
        let step = self.board.transact(move |_, read, _| {
            let mut met = positions(&keys, after, 0, count, read);
            met.retain(|position| position.score >= min);
            let picked: Vec<_> = met.iter().filter_map(|position| pick(*position, read)).collect();
            Ok((picked, met.get(count - 1).copied()))
        });
        let (picked, resume) = step.step(&mut self.ticket)?;
        found.extend(picked);
        Ok(resume)
    }
}

/// Where the same article stands in the sorted set `key`.
fn moved(Position { sequence, .. }: Position, key: &Key, read: &dyn Read) -> Option<Position> {
    read.zset_score(key, &sequence.member()).map(|score| Position { score, sequence })
}
