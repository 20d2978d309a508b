//! Which lists a board keeps, and keeping them current.
//!
//! Invariant: each served list, whole and for each group, holds exactly the articles that are not
//! hidden, at their present scores. A list being built holds those up to its cursor, and some
//! later ones. One that ignores age is kept for each week too. Slots are never used again, so
//! a cursor cannot outlive its list.

use std::iter::once;

use kvengine::{Id, Read, Row, StoreError, Writes, row};
use serde::{Deserialize, Serialize};

use crate::{
    Order, Settings,
    ranking::Ranking,
    rows::{GROUP_NAMES, GROUP_SIZES, LAYOUT, Sequence, Standing, list_key, week_key},
    weeks::Week,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct List {
    pub slot: u32,
    pub ranking: Ranking,
}

impl List {
    /// Kept whatever the settings say, since `since` is answered from it.
    pub const NEW: Self = Self { slot: 0, ranking: Ranking::New };

    /// Puts an article in the whole list, in each of its groups', and in its week's.
    #[inline]
    pub fn put(self, article: &Standing, writes: &mut Writes) {
        let (member, score) = (article.sequence.member(), self.ranking.score(article));
        for group in scopes(article) {
            writes.zset_put(&list_key(self.slot, group), &member, score);
        }
        if self.ranking.ignores_age() {
            writes.zset_put(&week_key(self.slot, Week::of(article.posted_at)), &member, score);
        }
    }
}

/// The whole board, then each of the article's groups.
#[inline]
fn scopes(article: &Standing) -> impl Iterator<Item = Option<&Id>> {
    once(None).chain(article.groups.iter().map(Some))
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Layout {
    pub settings: Settings,
    pub served: Vec<List>,
    pub building: Option<Building>,
    pub retiring: Vec<Retiring>,
    pub next_slot: u32,
}

/// Settings that take effect once their lists are whole.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Building {
    pub settings: Settings,
    /// Only those that are not served already.
    pub lists: Vec<List>,
    pub filled_through: Sequence,
}

/// A list whose keys are being deleted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Retiring {
    pub slot: u32,
    pub cleared_through: Option<Id>,
}

impl Row for Layout {
    const VERSION: u8 = 2;
}

impl Layout {
    #[inline]
    pub fn load(read: &dyn Read) -> Result<Option<&Self>, StoreError> {
        read.document(LAYOUT)
            .map(|document| document.decoded(|bytes| row::decode(bytes)))
            .transpose()
    }

    pub fn save(&self, writes: &mut Writes) {
        writes.put_document(LAYOUT, &row::encode(self));
    }

    /// The list that serves `order`, if the settings name it.
    #[inline]
    pub fn list(&self, order: Order) -> Option<List> {
        let ranking = Ranking::of(order, &self.settings);
        let named = self.settings.orders.contains(&order);
        self.served.iter().find(|list| named && list.ranking == ranking).copied()
    }

    #[inline]
    pub fn hot_score(&self, article: &Standing) -> f64 {
        Ranking::of(Order::Hot, &self.settings).score(article)
    }

    #[inline]
    pub fn kept(&self) -> impl Iterator<Item = &List> {
        self.served.iter().chain(self.building.iter().flat_map(|building| &building.lists))
    }

    /// The lists that a vote changes.
    #[inline]
    pub fn rescored(&self) -> impl Iterator<Item = &List> {
        self.kept().filter(|list| list.ranking != Ranking::New)
    }

    /// Follows a change of an article's votes.
    #[inline]
    pub fn rescore(&self, article: &Standing, writes: &mut Writes) {
        if !article.hidden {
            self.rescored().for_each(|list| list.put(article, writes));
        }
    }

    /// Follows any other change: a posting, an edit or a deletion.
    pub fn relist(
        &self,
        old: Option<&Standing>,
        new: Option<&Standing>,
        read: &dyn Read,
        writes: &mut Writes,
    ) {
        let (old, new) = (old.filter(|old| !old.hidden), new.filter(|new| !new.hidden));
        let is_in = |article: Option<&Standing>, scope| {
            article.is_some_and(|it| scopes(it).any(|its| its == scope))
        };
        if let Some(old) = old {
            let member = old.sequence.member();
            for scope in scopes(old).filter(|scope| !is_in(new, *scope)) {
                // Retiring lists too: they are deleted by group and week, which may be about to go.
                for slot in self
                    .kept()
                    .map(|list| list.slot)
                    .chain(self.retiring.iter().map(|list| list.slot))
                {
                    writes.zset_remove(&list_key(slot, scope), &member);
                    if scope.is_none() {
                        writes.zset_remove(&week_key(slot, Week::of(old.posted_at)), &member);
                    }
                }
                scope.inspect(|group| resize_group(group, -1, read, writes));
            }
        }
        if let Some(new) = new {
            self.kept().for_each(|list| list.put(new, writes));
            for group in new.groups.iter().filter(|group| !is_in(old, Some(group))) {
                resize_group(group, 1, read, writes);
            }
        }
    }
}

fn resize_group(group: &Id, change: i64, read: &dyn Read, writes: &mut Writes) {
    let name = group.as_bytes();
    let before = read.number(GROUP_SIZES, name).unwrap_or(0);
    match before.saturating_add_signed(change) {
        0 => {
            writes.hash_remove(GROUP_SIZES, name);
            writes.zset_remove(GROUP_NAMES, name);
        }
        size => {
            writes.put_number(GROUP_SIZES, name, size);
            if before == 0 {
                writes.zset_put(GROUP_NAMES, name, 0.0);
            }
        }
    }
}
