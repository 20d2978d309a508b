//! How far each campaign's events have been delivered. Sending them is the caller's job.
//!
//! Events go in order and none is given up on, so each arrives at least once. Whoever takes a delivery
//! has a short lease on the campaign's webhook, so of the processes on one store only one sends.

use std::time::Duration;

use kvengine::{Name, Read, Row, StoreError, Text, Time, Writes};
use serde::{Deserialize, Serialize};

use crate::{
    Campaign, Error, Event, Shop,
    events::Bookmark,
    ledger::Ledger,
    rows::{CampaignNumber, DELIVERIES},
};

const EVENTS_PER_DELIVERY: usize = 100;
const BACKOFF_MAX: Duration = Duration::from_secs(600);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outbox {
    delivered: Bookmark,
    failures: u32,
    pub retry_at: Option<Time>,
    last_error: Option<String>,
    /// How many deliveries have been taken. The last of them has the lease.
    taken: u64,
    leased_until: Option<Time>,
}

impl Row for Outbox {
    const VERSION: u8 = 1;
}

impl Outbox {
    pub fn load(campaign: &Name, read: &dyn Read) -> Result<Self, StoreError> {
        Ok(read.row(DELIVERIES, campaign.as_bytes())?.unwrap_or_default())
    }

    fn lease(&mut self, ledger: &Ledger, writes: &mut Writes) {
        self.leased_until = Some(ledger.now.saturating_add(Delivery::LEASE));
        self.save(ledger, writes);
    }

    fn save(&self, ledger: &Ledger, writes: &mut Writes) {
        // Events go out even while memory is full.
        writes.mark_freeing();
        writes.put_row(DELIVERIES, ledger.rules.identity.name.as_bytes(), self);
    }
}

/// What a webhook has yet to take.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Backlog {
    /// Events not yet delivered.
    pub backlog: u64,
    /// Failed attempts in a row.
    pub failures: u32,
    pub retry_at: Option<Time>,
    pub last_error: Option<String>,
}

/// Events that are due to be sent, in order.
pub struct Delivery {
    pub url: Text,
    /// The key to sign them with.
    pub key: Vec<u8>,
    pub events: Vec<Event>,
    campaign: CampaignNumber,
    /// Which of the campaign's deliveries it is.
    serial: u64,
    /// The place after each event.
    bookmarks: Vec<Bookmark>,
}

impl Delivery {
    /// For how long no one else gets these events, unless it is [renewed](Campaign::renew_delivery).
    pub const LEASE: Duration = Duration::from_secs(5);
}

impl Shop {
    /// The campaigns that have or have had a webhook.
    pub fn campaigns_with_webhooks(&self) -> Result<Vec<Name>, Error> {
        self.names_in(|read, cursor, found| {
            read.hash_scan(DELIVERIES, cursor, 1024, &mut |name, _| found(name))
        })
    }
}

impl Campaign {
    /// Takes the next events for the webhook, unless there are none, a retry is not yet due, or
    /// another delivery has the [lease](Delivery::LEASE).
    pub fn due_delivery(&self) -> Result<Option<Delivery>, Error> {
        let due = self.transact(|ledger, writes| {
            let mut outbox = Outbox::load(&ledger.rules.identity.name, ledger.read)?;
            let is_due = outbox.retry_at.max(outbox.leased_until) <= Some(ledger.now);
            let Some((url, key)) = ledger.rules.webhook.clone().filter(|_| is_due) else {
                return Ok(None);
            };
            let (events, bookmarks): (Vec<_>, _) =
                ledger.events_from(outbox.delivered, EVENTS_PER_DELIVERY)?.into_iter().unzip();
            if events.is_empty() {
                return Ok(None);
            }
            outbox.taken += 1;
            outbox.lease(ledger, writes);
            let (campaign, serial) = (ledger.number(), outbox.taken);
            Ok(Some(Delivery { url, key, events, campaign, serial, bookmarks }))
        });
        due.wait()
    }

    /// Extends a delivery's lease. False if it had lapsed and another has taken over: stop sending.
    pub fn renew_delivery(&self, delivery: &Delivery) -> Result<bool, Error> {
        let (campaign, serial) = (delivery.campaign, delivery.serial);
        let renewed = self.transact(move |ledger, writes| {
            let mut outbox = Outbox::load(&ledger.rules.identity.name, ledger.read)?;
            let has_lease = (ledger.number(), outbox.taken) == (campaign, serial);
            if has_lease {
                outbox.lease(ledger, writes);
            }
            Ok(has_lease)
        });
        renewed.wait()
    }

    /// Notes that the first `sent` events of a delivery arrived, and the `failure` of the next, if
    /// any, and ends its lease. Each failure in a row doubles the wait, from a second up to ten
    /// minutes.
    pub fn record_delivery(
        &self,
        delivery: Delivery,
        sent: usize,
        failure: Option<String>,
    ) -> Result<(), Error> {
        let reached = delivery.bookmarks.into_iter().take(sent).next_back();
        let recorded = self.transact(move |ledger, writes| {
            let mut outbox = Outbox::load(&ledger.rules.identity.name, ledger.read)?;
            if let Some(delivered) =
                reached.filter(|reached| reached.passed > outbox.delivered.passed)
            {
                outbox =
                    Outbox { delivered, failures: 0, retry_at: None, last_error: None, ..outbox };
            }
            let has_lease = outbox.taken == delivery.serial;
            outbox.leased_until.take_if(|_| has_lease);
            if has_lease && failure.is_some() {
                let wait = Duration::from_secs(1 << outbox.failures.min(16)).min(BACKOFF_MAX);
                outbox.retry_at = Some(ledger.now.saturating_add(wait));
                (outbox.failures, outbox.last_error) =
                    (outbox.failures.saturating_add(1), failure.clone());
            }
            // The name may have gone to a new campaign meanwhile.
            if ledger.number() == delivery.campaign {
                outbox.save(ledger, writes);
            }
            Ok(())
        });
        recorded.wait()
    }
}

impl Ledger<'_> {
    pub fn backlog(&self) -> Result<Option<Backlog>, StoreError> {
        let Outbox { delivered, failures, retry_at, last_error, .. } =
            Outbox::load(&self.rules.identity.name, self.read)?;
        let backlog = self.counts.journal.count.saturating_sub(delivered.passed);
        Ok(self.rules.webhook.is_some().then_some(Backlog {
            backlog,
            failures,
            retry_at,
            last_error,
        }))
    }
}
