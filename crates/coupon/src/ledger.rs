//! One campaign as a transaction works on it: its rules, and counts that are saved once at the end.

use kvengine::{Id, Read, Row, StoreError, Time, Writes};
use serde::{Deserialize, Serialize};

use crate::{
    BySegment, Error, Outcome, Segment,
    journal::{Head, Logged, Position, What},
    money::Minor,
    rows::{COUNTS, CampaignNumber, Customer, Entrant, OrderRow, Progress, Table},
    rules::Rules,
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Counts {
    pub journal: Head,
    pub granted: BySegment<u64>,
    /// Those who wait and are not flagged.
    pub queued: BySegment<u64>,
    /// Those who wait and are.
    pub flagged: u64,
    pub arrivals: u64,
    /// Orders by their final outcome, in the order of [`Outcome::FINAL`].
    pub outcomes: [u64; Outcome::FINAL.len()],
    /// Packs that a refund took back.
    pub revoked: u64,
    pub shares: u64,
    pub coupons_used: u64,
    pub coupons_voided: u64,
    pub money_given: Minor,
    /// The hour of the latest grant, counted from 1970, and how many it has had.
    pub hour: (u64, u64),
}

impl Row for Counts {
    const VERSION: u8 = 1;
}

impl Counts {
    #[inline(always)]
    pub fn load(campaign: CampaignNumber, read: &dyn Read) -> Result<Self, StoreError> {
        Ok(read.row(COUNTS, &campaign.field())?.unwrap_or_default())
    }

    #[inline]
    pub fn add_outcome(&mut self, outcome: Outcome, change: i64) {
        if let Some(count) = self.outcomes.get_mut(outcome as usize) {
            *count = count.saturating_add_signed(change);
        }
    }

    /// `None` if unlimited.
    #[inline]
    pub fn stock_left(&self, rules: &Rules, segment: Segment) -> Option<u64> {
        rules.offers[segment].stock.0.map(|stock| stock.saturating_sub(self.granted[segment]))
    }
}

/// A transaction does not see its own writes, so it opens at most one ledger for each campaign.
pub struct Ledger<'a> {
    pub rules: &'a Rules,
    pub counts: Counts,
    pub read: &'a dyn Read,
    pub now: Time,
    /// The fingerprints that got a pack in this transaction.
    pub fresh_prints: Vec<[u8; 16]>,
}

/// One user's two rows, as a transaction works on them.
pub struct Person<'a> {
    pub user: &'a Id,
    pub customer: Customer,
    pub entrant: Entrant,
    has_entrant_row: bool,
}

impl<'a> Person<'a> {
    #[inline(always)]
    pub fn load(
        user: &'a Id,
        campaign: CampaignNumber,
        read: &dyn Read,
    ) -> Result<Self, StoreError> {
        let stored = read.row(&campaign.key(Table::Entrants), user.as_bytes())?;
        let (has_entrant_row, customer) = (stored.is_some(), Customer::load(user, read)?);
        let entrant = stored.unwrap_or_else(|| {
            let granted = |grant| Progress::Granted { grant, refunded: false };
            let progress = customer.grant_in(campaign).map_or(Progress::Unseen, granted);
            Entrant { progress, later_orders: 0 }
        });
        Ok(Self { user, customer, entrant, has_entrant_row })
    }

    /// After a grant, the customer must be saved too.
    #[inline]
    pub fn save_entrant(&self, campaign: CampaignNumber, writes: &mut Writes) {
        let (key, user) = (&campaign.key(Table::Entrants), self.user.as_bytes());
        match self.entrant {
            Entrant { progress: Progress::Granted { refunded: false, .. }, later_orders: 0 } => {
                if self.has_entrant_row {
                    writes.hash_remove(key, user);
                }
            }
            _ => writes.put_row(key, user, &self.entrant),
        }
    }

    #[inline]
    pub fn save(&self, campaign: CampaignNumber, writes: &mut Writes) {
        self.save_entrant(campaign, writes);
        self.customer.save(self.user, writes);
    }
}

impl<'a> Ledger<'a> {
    #[inline(always)]
    pub fn open(rules: &'a Rules, read: &'a dyn Read, now: Time) -> Result<Self, StoreError> {
        Ok(Self {
            rules,
            counts: Counts::load(rules.number(), read)?,
            read,
            now,
            fresh_prints: Vec::new(),
        })
    }

    #[inline]
    pub fn save(&self, writes: &mut Writes) {
        writes.put_row(COUNTS, &self.number().field(), &self.counts);
    }

    #[inline]
    pub fn number(&self) -> CampaignNumber {
        self.rules.number()
    }

    #[inline(always)]
    pub fn person<'u>(&self, user: &'u Id) -> Result<Person<'u>, StoreError> {
        Person::load(user, self.number(), self.read)
    }

    /// What is stored of `order`, which must be `user`'s.
    #[inline(always)]
    pub fn order_of(&self, user: &Id, order: &Id) -> Result<Option<OrderRow>, Error> {
        match self.read.row::<OrderRow>(&self.number().key(Table::Orders), order.as_bytes())? {
            None => Ok(None),
            Some(row) if row.user == *user => Ok(Some(row)),
            Some(_) => Err(Error::OrderConflict { order: order.clone(), field: "user" }),
        }
    }

    #[inline]
    pub fn log(&mut self, user: &Id, what: What, writes: &mut Writes) -> Position {
        let entry = Logged { at: self.counts.journal.stamp(self.now), user: user.clone(), what };
        self.counts.journal.append(self.rules.number(), &entry, writes)
    }
}
