//! Pages of a list: by number or by cursor, of the whole board or of some groups.

use std::{cmp::Ordering, num::NonZeroU64};

use kvengine::{Cursor, Direction, Id, Invalid, Key, Limit, Name, Pending, Read, Start, Time};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::{
    Article, Board, Error, Order,
    lists::{Layout, List},
    rows::{Sequence, each_article, list_key},
};

const MERGED_GROUPS_MAX: usize = 200;
/// With `since` or several groups, the articles before a numbered page have to be found and skipped.
const SKIPPED_MAX: u64 = 1000;

/// Which page of which list to give.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
pub struct PageQuery {
    pub order: Order,
    /// None for the whole board. Several, up to 200, are merged, and each article comes once.
    pub group: Vec<Id>,
    /// The earliest `posted_at`.
    pub since: Option<Time>,
    /// Gives each article this user's vote.
    pub viewer: Option<Id>,
    /// 25 when left out.
    pub limit: Option<Limit>,
    /// From 1. Not with `cursor`.
    #[cfg_attr(feature = "openapi", param(value_type = Option<u64>, minimum = 1))]
    pub page: Option<NonZeroU64>,
    pub cursor: Option<Cursor>,
}

/// A page of articles.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = ArticlePage))]
pub struct Page {
    pub articles: Vec<Article>,
    /// Resumes after the last of them; null at the end.
    pub next: Option<Cursor>,
}

/// Sorted sets that are read as one list.
pub(crate) type Keys = SmallVec<[Key; 1]>;

/// Where an article stands in a list.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Position {
    pub score: f64,
    pub sequence: Sequence,
}

impl Position {
    /// The order of a list: the higher score first, and of equals the one stored later.
    pub fn in_list(&self, other: &Self) -> Ordering {
        other.score.total_cmp(&self.score).then(other.sequence.cmp(&self.sequence))
    }
}

/// A query that has been checked.
#[derive(Debug)]
pub(crate) struct Request {
    board: Name,
    pub query: PageQuery,
    pub limit: usize,
    pub skipped: u64,
}

impl Board {
    /// A page of a list.
    pub fn page(&self, query: PageQuery) -> Result<Page, Error> {
        self.submit_page(query).wait()
    }

    /// Starts [`page`](Self::page) without waiting for it. A query with `since` can take many
    /// steps, and blocks until they are done.
    pub fn submit_page(&self, query: PageQuery) -> Pending<Page, Error> {
        match Request::checked(self.name(), query) {
            Err(invalid) => Pending::ready(Err(invalid.into())),
            Ok(request) => match request.query.since {
                Some(since) => Pending::ready(self.page_since(request, since)),
                None => self.transact(move |layout, read, _| {
                    let (list, after) = request.resolve(layout)?;
                    let keys = request.keys(list);
                    let found = positions(&keys, after, request.skipped, request.limit + 1, read);
                    request.page(list, &found, layout, read)
                }),
            },
        }
    }
}

impl Request {
    fn checked(board: &Name, mut query: PageQuery) -> Result<Self, Invalid> {
        query.group.sort_unstable();
        query.group.dedup();
        if query.group.len() > MERGED_GROUPS_MAX {
            return Err(Invalid::new(
                "group",
                format!("one page merges at most {MERGED_GROUPS_MAX} groups"),
            ));
        }
        if query.page.is_some() && query.cursor.is_some() {
            return Err(Invalid::new("page", "give page or cursor, not both"));
        }
        let limit = Limit::or(query.limit, 25);
        let skipped = query.page.map_or(0, |page| (page.get() - 1).saturating_mul(limit as u64));
        if skipped > SKIPPED_MAX && (query.since.is_some() || query.group.len() > 1) {
            return Err(Invalid::new(
                "page",
                "with since or several groups, go past 1,000 articles by cursor",
            ));
        }
        Ok(Self { board: board.clone(), query, limit, skipped })
    }

    /// What a cursor is sealed to. `since` is left out, as "this week" moves between two pages.
    fn identity(&self, list: List) -> impl Serialize {
        (&self.board, list.slot, &self.query.group)
    }

    /// The list that is asked for, and the position to resume after.
    pub fn resolve(&self, layout: &Layout) -> Result<(List, Option<Position>), Invalid> {
        let order = self.query.order;
        let not_kept = || {
            Invalid::new(
                "order",
                format!("this board keeps no \"{order}\" list; add it to its orders"),
            )
        };
        let list = layout.list(order).ok_or_else(not_kept)?;
        Ok((
            list,
            self.query
                .cursor
                .as_ref()
                .map(|cursor| cursor.open(&self.identity(list)))
                .transpose()?,
        ))
    }

    /// The keys of `list` for the groups asked for.
    pub fn keys(&self, list: List) -> Keys {
        let whole = self.query.group.is_empty().then_some(None);
        let scopes = whole.into_iter().chain(self.query.group.iter().map(Some));
        scopes.map(|group| list_key(list.slot, group)).collect()
    }

    /// The page of the articles `found`, of which one more than the limit means that more follow.
    pub fn page(
        &self,
        list: List,
        found: &[Position],
        layout: &Layout,
        read: &dyn Read,
    ) -> Result<Page, Error> {
        let shown = &found[..found.len().min(self.limit)];
        let mut articles = Vec::with_capacity(shown.len());
        each_article(shown.iter().map(|it| it.sequence), read, |content, standing| {
            if !standing.hidden {
                let my_vote =
                    self.query.viewer.as_ref().map(|viewer| standing.side_of(viewer, read));
                articles.push(Article { my_vote, ..Article::new(content, standing, layout) });
            }
        })?;
        let next = (found.len() > self.limit)
            .then(|| Cursor::seal(&self.identity(list), &found[self.limit - 1]));
        Ok(Page { articles, next })
    }
}

/// Up to `count` positions in `keys`: those after `after`, or else after the first `skipped`.
pub(crate) fn positions(
    keys: &[Key],
    after: Option<Position>,
    skipped: u64,
    count: usize,
    read: &dyn Read,
) -> Vec<Position> {
    let merging = keys.len() > 1;
    let (rank, dropped) = if merging { (0, skipped as usize) } else { (skipped, 0) };
    let member = after.map(|after| after.sequence.member()).unwrap_or_default();
    let start = after
        .map_or(Start::Rank(rank), |after| Start::After { score: after.score, member: &member });
    let mut found = Vec::with_capacity(count);
    for key in keys {
        read.zset_range(
            key,
            Direction::Descending,
            start,
            dropped + count,
            &mut |member, score| {
                found.push(Position { score, sequence: Sequence::from_member(member) });
            },
        );
        if merging {
            keep_first(&mut found, dropped + count);
        }
    }
    found.drain(..dropped.min(found.len()));
    found
}

/// Leaves the first `count` distinct positions, in the order of a list.
pub(crate) fn keep_first(positions: &mut Vec<Position>, count: usize) {
    positions.sort_by(Position::in_list);
    positions.dedup();
    positions.truncate(count);
}
