//! Pages of recent articles, such as the top of this week.
//!
//! There are two ways to find them: walk the list and skip the old articles, or rank all the
//! recent ones. The first is tried only while it promises to be the cheaper, so a page never costs
//! more than twice the recent articles, however many old ones there are.

use std::{collections::BTreeSet, sync::Arc};

use kvengine::{Read, Ticket, Time};

use crate::{
    Board, Error, Page,
    lists::List,
    page::{Position, Request, keep_first},
    ranking::seconds,
    rows::list_key,
};

const ARTICLES_PER_STEP: usize = 2048;

struct Search<'a> {
    board: &'a Board,
    request: Arc<Request>,
    since: f64,
    list: List,
    after: Option<Position>,
    /// The articles to skip, those of the page, and one more.
    wanted: usize,
    ticket: Ticket,
}

impl Board {
    pub(crate) fn page_since(&self, request: Request, since: Time) -> Result<Page, Error> {
        let (request, since) = (Arc::new(request), seconds(since));
        loop {
            let mut ticket = Ticket::default();
            let surveyed = Arc::clone(&request);
            let survey = self.transact(move |layout, read, _| {
                let count = |min| {
                    surveyed.keys(List::NEW).map(|key| read.zset_count(&key, min)).sum::<u64>()
                };
                Ok((surveyed.resolve(layout)?, count(since), count(f64::NEG_INFINITY)))
            });
            let ((list, after), recent, all) = survey.step(&mut ticket)?;
            let wanted = request.skipped as usize + request.limit + 1;
            let search = Search {
                board: self,
                request: Arc::clone(&request),
                since,
                list,
                after,
                wanted,
                ticket,
            };
            if let Some(page) = search.run(recent, all)? {
                return Ok(page);
            }
        }
    }
}

impl Search<'_> {
    /// `None` if the list was replaced meanwhile.
    fn run(mut self, recent: u64, all: u64) -> Result<Option<Page>, Error> {
        let likely_walk = (self.wanted as u64).saturating_mul(all) / recent.max(1);
        let walked =
            if self.list == List::NEW || likely_walk < recent { self.walk(recent)? } else { None };
        let mut found = walked.map_or_else(|| self.rank_recent(), Ok)?;
        let (request, list) = (self.request, self.list);
        found.drain(..found.len().min(request.skipped as usize));
        let page = self.board.transact(move |layout, read, _| {
            layout
                .served
                .contains(&list)
                .then(|| request.page(list, &found, layout, read))
                .transpose()
        });
        let page = page.step(&mut self.ticket)?;
        self.ticket.wait()?;
        Ok(page)
    }

    /// Walks the list itself, and gives up after `budget` articles.
    fn walk(&mut self, budget: u64) -> Result<Option<Vec<Position>>, Error> {
        let (since, mut after, mut found, mut walked) = (self.since, self.after, Vec::new(), 0);
        while walked <= budget {
            let count = (self.wanted + walked as usize).min(ARTICLES_PER_STEP);
            let if_recent = move |position, read: &dyn Read| {
                position_in(List::NEW, position, read)
                    .filter(|posted| posted.score >= since)
                    .map(|_| position)
            };
            after = self.step(self.list, after, count, if_recent, &mut found)?;
            // One that was voted down between two steps is met twice.
            let mut seen = BTreeSet::new();
            found.retain(|position| seen.insert(position.sequence));
            if after.is_none() || found.len() >= self.wanted {
                return Ok(Some(found));
            }
            walked += count as u64;
        }
        Ok(None)
    }

    /// Walks the recent articles, and keeps those that stand first in the list.
    fn rank_recent(&mut self) -> Result<Vec<Position>, Error> {
        let (list, cursor, mut after, mut found) = (self.list, self.after, None, Vec::new());
        let ranked = move |posted, read: &dyn Read| {
            position_in(list, posted, read)
                .filter(|position| cursor.is_none_or(|cursor| cursor.in_list(position).is_lt()))
        };
        loop {
            after = self.step(List::NEW, after, ARTICLES_PER_STEP, ranked, &mut found)?;
            keep_first(&mut found, self.wanted);
            if after.is_none() {
                return Ok(found);
            }
        }
    }

    /// Adds to `found` what `pick` makes of the next `count` in `walked`, and says where to resume.
    fn step(
        &mut self,
        walked: List,
        after: Option<Position>,
        count: usize,
        pick: impl Fn(Position, &dyn Read) -> Option<Position> + Send + 'static,
        found: &mut Vec<Position>,
    ) -> Result<Option<Position>, Error> {
        let (request, since) = (Arc::clone(&self.request), self.since);
        let step = self.board.transact(move |_, read, _| {
            let mut positions = request.positions(walked, after, 0, count, read);
            positions.retain(|position| walked != List::NEW || position.score >= since);
            let picked: Vec<_> =
                positions.iter().filter_map(|position| pick(*position, read)).collect();
            Ok((picked, positions.get(count - 1).copied()))
        });
        let (picked, resume) = step.step(&mut self.ticket)?;
        found.extend(picked);
        Ok(resume)
    }
}

/// Where the same article stands in `list`.
fn position_in(
    list: List,
    Position { sequence, .. }: Position,
    read: &dyn Read,
) -> Option<Position> {
    read.zset_score(&list_key(list.slot, None), &sequence.member())
        .map(|score| Position { score, sequence })
}
