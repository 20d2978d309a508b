//! How far each campaign's events have been delivered. Sending them is the caller's job.
//!
//! Events go in order and none is given up on, so each arrives at least once.

use std::time::Duration;

use kvengine::{Name, Read, Row, StoreError, Text, Time};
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
}

impl Row for Outbox {
    const VERSION: u8 = 1;
}

impl Outbox {
    pub fn load(campaign: &Name, read: &dyn Read) -> Result<Self, StoreError> {
        Ok(read.row(DELIVERIES, campaign.as_bytes())?.unwrap_or_default())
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
    /// The place after each event.
    bookmarks: Vec<Bookmark>,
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
    /// The next events for the webhook, unless there are none or a retry is not yet due.
    pub fn due_delivery(&self) -> Result<Option<Delivery>, Error> {
        let due = self.transact(|ledger, _| {
            let outbox = Outbox::load(&ledger.rules.identity.name, ledger.read)?;
            let Some((url, key)) =
                ledger.rules.webhook.clone().filter(|_| outbox.retry_at <= Some(ledger.now))
            else {
                return Ok(None);
            };
            let (events, bookmarks): (Vec<_>, _) =
                ledger.events_from(outbox.delivered, EVENTS_PER_DELIVERY)?.into_iter().unzip();
            Ok((!events.is_empty()).then_some(Delivery {
                url,
                key,
                events,
                campaign: ledger.number(),
                bookmarks,
            }))
        });
        due.wait()
    }

    /// Notes that the first `sent` events of a delivery arrived, and the `failure` of the next, if
    /// any. Each failure in a row doubles the wait, from a second up to ten minutes.
    pub fn record_delivery(
        &self,
        delivery: Delivery,
        sent: usize,
        failure: Option<String>,
    ) -> Result<(), Error> {
        let reached = delivery.bookmarks.into_iter().take(sent).next_back();
        let recorded = self.transact(move |ledger, writes| {
            let name = &ledger.rules.identity.name;
            let mut outbox = Outbox::load(name, ledger.read)?;
            if let Some(delivered) =
                reached.filter(|reached| reached.passed > outbox.delivered.passed)
            {
                outbox = Outbox { delivered, ..Outbox::default() };
            }
            if failure.is_some() {
                let wait = Duration::from_secs(1 << outbox.failures.min(16)).min(BACKOFF_MAX);
                outbox.retry_at = Some(ledger.now.saturating_add(wait));
                (outbox.failures, outbox.last_error) =
                    (outbox.failures.saturating_add(1), failure.clone());
            }
            // The name may have gone to a new campaign meanwhile.
            if ledger.number() == delivery.campaign {
                writes.mark_freeing();
                writes.put_row(DELIVERIES, name.as_bytes(), &outbox);
            }
            Ok(())
        });
        recorded.wait()
    }
}

impl Ledger<'_> {
    pub fn backlog(&self) -> Result<Option<Backlog>, StoreError> {
        let Outbox { delivered, failures, retry_at, last_error } =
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
