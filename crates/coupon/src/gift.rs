//! Deciding a user's one bid for a pack. Orders, claims and the waiting list all come through here.
//!
//! Invariant: whoever waits is either flagged or in their segment's queue, and counted as such.

use kvengine::{Key, StoreError, Text, Writes};

use crate::{
    Flag, FlagCause, Grant, Risk,
    journal::{Granted, What},
    ledger::{Ledger, Person},
    rows::{Entry, Progress, Stake, Table},
};

impl Ledger<'_> {
    /// Grants a newcomer's bid, or makes it wait.
    #[inline]
    pub fn enter(
        &mut self,
        person: &mut Person,
        mut entry: Entry,
        writes: &mut Writes,
    ) -> Result<Option<Grant>, StoreError> {
        // Those who wait already come first.
        let in_stock = (self.counts.stock_left(self.rules, entry.segment))
            .is_none_or(|left| left > self.counts.queued[entry.segment]);
        if person.customer.flag.is_none() && !self.rules.paused {
            if in_stock {
                return self.grant_unless_suspect(person, entry, writes);
            }
            entry.met_empty_stock = true;
        }
        self.start_waiting(person, entry, writes);
        Ok(None)
    }

    /// Grants a pack that is in stock, unless a fingerprint of the bid has had one.
    #[inline]
    pub fn grant_unless_suspect(
        &mut self,
        person: &mut Person,
        entry: Entry,
        writes: &mut Writes,
    ) -> Result<Option<Grant>, StoreError> {
        let mut checked = entry
            .prints
            .iter()
            .filter(|print| !entry.cleared && self.rules.one_pack_per.contains(&print.kind));
        let reused = checked.find(|print| {
            self.fresh_prints.contains(&print.hash)
                || self.read.set_contains(&self.number().key(Table::Prints), &print.hash)
        });
        let Some(reused) = reused else { return Ok(Some(self.grant(person, entry, None, writes))) };
        let flag = Flag {
            risk: Risk::Suspected,
            cause: FlagCause::Fingerprint,
            kind: Some(reused.kind.clone()),
            since: self.now,
        };
        person.entrant.progress = Progress::Unseen;
        self.raise_flag(person, flag, writes)?;
        self.start_waiting(person, entry, writes);
        Ok(None)
    }

    #[inline]
    pub fn grant(
        &mut self,
        person: &mut Person,
        entry: Entry,
        reason: Option<Text>,
        writes: &mut Writes,
    ) -> Grant {
        let (offer, at) = (&self.rules.offers[entry.segment], self.counts.journal.stamp(self.now));
        for print in &entry.prints {
            writes.set_add(&self.number().key(Table::Prints), &print.hash);
            self.fresh_prints.push(print.hash);
        }
        self.counts.granted[entry.segment] += 1;
        self.count_hourly_grant(at, writes);
        let granted = Granted {
            order: entry.order,
            segment: entry.segment,
            revision: offer.revision,
            reason,
        };
        let shown = Grant::new(at, person.user.clone(), granted.clone(), &offer.terms, self.rules);
        let grant = self.log(person.user, What::Granted(granted), writes);
        person.entrant.progress = Progress::Granted { grant, refunded: false };
        let last_day = (offer.terms.expiry(at).seconds() / 86_400) as u32;
        person.customer.set_stake(self.number(), Some(Stake::Pack { grant, last_day }));
        shown
    }

    fn start_waiting(&mut self, person: &mut Person, mut entry: Entry, writes: &mut Writes) {
        if entry.arrival == 0 {
            self.counts.arrivals += 1;
            entry.arrival = self.counts.arrivals;
        }
        self.enlist(person.user, &entry, person.customer.flag.is_some(), writes);
        person.entrant.progress = Progress::Waiting(Box::new(entry));
        person.customer.set_stake(self.number(), Some(Stake::Waiting));
    }

    pub fn enlist(&mut self, user: &str, entry: &Entry, flagged: bool, writes: &mut Writes) {
        if flagged {
            self.counts.flagged += 1;
        } else {
            self.counts.queued[entry.segment] += 1;
            let queue = self.number().key(Table::queue(entry.segment));
            writes.zset_put(&queue, &queue_member(user, entry), entry.paid_at.micros() as f64);
        }
    }

    pub fn unlist(&mut self, user: &str, entry: &Entry, flagged: bool, writes: &mut Writes) {
        let count =
            if flagged { &mut self.counts.flagged } else { &mut self.counts.queued[entry.segment] };
        *count = count.saturating_sub(1);
        if !flagged {
            writes.zset_remove(
                &self.number().key(Table::queue(entry.segment)),
                &queue_member(user, entry),
            );
        }
    }
}

/// How many bytes of a queue's member give its arrival. The user follows.
pub const ARRIVAL_BYTES: usize = 5;

fn queue_member(user: &str, entry: &Entry) -> Key {
    Key::default().bytes(&entry.arrival.to_be_bytes()[8 - ARRIVAL_BYTES..]).bytes(user)
}
