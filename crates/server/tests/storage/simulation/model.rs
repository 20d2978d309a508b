//! What can be done, and what should then be stored, in the standard collections.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

pub const USERS: u8 = 24;
pub const STOCK: usize = 12;
pub const PAGES: u8 = 3;
pub const ARTICLES: u8 = 3;

#[derive(Clone, Debug)]
pub enum Action {
    Order {
        user: u8,
    },
    Vote {
        article: u8,
        user: u8,
        value: i8,
    },
    Visit {
        page: u8,
        user: u8,
    },
    /// Adds to a hash's field and takes as much from a sorted set's member, in one transaction.
    Transfer {
        user: u8,
        amount: i64,
    },
    /// Adds enough to a set that a snapshot takes several steps over it.
    Grow {
        first: u32,
    },
    Remove {
        member: u32,
    },
    Delete {
        key: &'static str,
    },
}

impl Action {
    pub fn random(rng: &mut Rng) -> Self {
        let user = rng.u8(..USERS);
        match rng.u8(..40) {
            0..8 => Self::Order { user },
            8..18 => Self::Vote { article: rng.u8(..ARTICLES), user, value: rng.i8(-1..=1) },
            18..28 => Self::Visit { page: rng.u8(..PAGES), user },
            28..35 => Self::Transfer { user, amount: rng.i64(1..99) },
            35 => Self::Grow { first: rng.u32(..999) },
            36..39 => Self::Remove { member: rng.u32(..999) },
            _ => Self::Delete { key: rng.choice(["hash", "zset", "set"]).unwrap() },
        }
    }
}

/// The members that [`Action::Grow`] adds.
pub fn growth(first: u32) -> std::ops::Range<u32> {
    first..first + 400
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Model {
    pub with_pack: BTreeSet<u8>,
    pub waiting: BTreeSet<u8>,
    /// The campaign's own counts of those two.
    pub stats: (usize, usize),
    pub votes: BTreeMap<(u8, u8), i8>,
    pub totals: [i64; ARTICLES as usize],
    pub visitors: BTreeSet<(u8, u8)>,
    pub views: [u64; PAGES as usize],
    pub keys: BTreeMap<&'static str, BTreeMap<u32, i64>>,
}

impl Model {
    pub fn after(&self, action: &Action) -> Self {
        let mut next = self.clone();
        match *action {
            Action::Order { user } if self.with_pack.contains(&user) => {}
            Action::Order { user } if self.with_pack.len() < STOCK => {
                _ = next.with_pack.insert(user)
            }
            Action::Order { user } => _ = next.waiting.insert(user),
            Action::Vote { article, user, value } => {
                let earlier = next.votes.insert((article, user), value).unwrap_or(0);
                next.totals[usize::from(article)] += i64::from(value - earlier);
            }
            Action::Visit { page, user } => {
                next.visitors.insert((page, user));
                next.views[usize::from(page)] += 1;
            }
            Action::Transfer { user, amount } => {
                *next.key("hash").entry(user.into()).or_default() += amount;
                *next.key("zset").entry(user.into()).or_default() -= amount;
            }
            Action::Grow { first } => {
                next.key("set").extend(growth(first).map(|member| (member, 1)))
            }
            Action::Remove { member } => _ = next.key("set").remove(&member),
            Action::Delete { key } => next.key(key).clear(),
        }
        next.stats = (next.with_pack.len(), next.waiting.len());
        next.votes.retain(|_, value| *value != 0);
        next.keys.retain(|_, elements| !elements.is_empty());
        next
    }

    pub fn key(&mut self, key: &'static str) -> &mut BTreeMap<u32, i64> {
        self.keys.entry(key).or_default()
    }
}
