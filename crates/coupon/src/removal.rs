//! Deleting a campaign. It vanishes in one transaction, and its data is then removed in steps.

use kvengine::{Id, Key, Read, Row, Ticket, Writes, row};
use serde::{Deserialize, Serialize};

use crate::{
    Campaign, CouponId, Error, Shop,
    rows::{
        COUNTS, CampaignNumber, Customer, DELIVERIES, NAMES, NUMBERS, ORDER_COUPONS, TO_REMOVE,
        TO_SERVE, Table, rules_key,
    },
    wallet::{History, Stage},
};

const ROWS_PER_STEP: usize = 512;

/// How many numbered keys a deleted campaign has.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Remains {
    campaign: CampaignNumber,
    chunks: u64,
    revisions: u32,
}

impl Row for Remains {
    const VERSION: u8 = 1;
}

impl Campaign {
    /// Removes the campaign with its orders, coupons and events. Flags stay.
    pub fn delete(&self) -> Result<(), Error> {
        let deleted = self.transact(|ledger, writes| {
            let (name, campaign) = (&ledger.rules.identity.name, ledger.number());
            let chunks = ledger.counts.journal.position.chunk() + 1;
            let remains = Remains { campaign, chunks, revisions: ledger.rules.next_revision };
            writes.mark_freeing();
            writes.delete(&rules_key(name));
            writes.zset_remove(NAMES, name.as_bytes());
            writes.set_remove(TO_SERVE, name.as_bytes());
            writes.hash_remove(DELIVERIES, name.as_bytes());
            writes.hash_remove(NUMBERS, &campaign.field());
            writes.hash_remove(COUNTS, &campaign.field());
            writes.put_row(TO_REMOVE, &campaign.field(), &remains);
            Ok(remains)
        });
        self.shop.remove(deleted.wait()?)
    }
}

impl Shop {
    /// Finishes the removals that a crash cut short.
    pub(crate) fn finish_removals(&self) -> Result<(), Error> {
        let rows = self.scan_all(|read, cursor, found| {
            read.hash_scan(TO_REMOVE, cursor, 1024, &mut |_, row| found(row))
        })?;
        rows.iter().try_for_each(|bytes| self.remove(row::decode(bytes)?))
    }

    fn remove(&self, Remains { campaign, chunks, revisions }: Remains) -> Result<(), Error> {
        self.sweep(campaign.key(Table::Entrants), move |user, _, read, writes| {
            let user = Id::from_bytes(user)?;
            let mut customer = Customer::load(&user, read)?;
            customer.set_stake(campaign, None);
            customer.save(&user, writes);
            Ok(())
        })?;
        self.sweep(campaign.key(Table::Coupons), move |_, history, read, writes| {
            if let Stage::Held { sale, .. } | Stage::Used(sale) =
                row::decode::<History>(history)?.stage
                && read
                    .row::<CouponId>(ORDER_COUPONS, sale.order.as_bytes())?
                    .is_some_and(|id| id.campaign == campaign)
            {
                writes.hash_remove(ORDER_COUPONS, sale.order.as_bytes());
            }
            Ok(())
        })?;
        let mut keys = (0..chunks)
            .map(|chunk| campaign.chunk_key(chunk))
            .chain((0..revisions).map(|revision| campaign.terms_key(revision)))
            .chain(Table::ALL.map(|table| campaign.key(table)))
            .peekable();
        let mut ticket = Ticket::default();
        while keys.peek().is_some() {
            let (some, are_last): (Vec<_>, _) =
                (keys.by_ref().take(ROWS_PER_STEP).collect(), keys.peek().is_none());
            let step = self.transact(move |_, writes| {
                writes.mark_freeing();
                some.iter().for_each(|key| writes.delete(key));
                if are_last {
                    writes.hash_remove(TO_REMOVE, &campaign.field());
                }
                Ok(())
            });
            step.step(&mut ticket)?;
        }
        Ok(ticket.wait()?)
    }

    /// Runs `tidy` on each field and value of a hash, in steps.
    fn sweep(
        &self,
        key: Key,
        tidy: impl Fn(&[u8], &[u8], &dyn Read, &mut Writes) -> Result<(), Error> + Copy + Send + 'static,
    ) -> Result<(), Error> {
        let (mut cursor, mut ticket) = (0, Ticket::default());
        loop {
            let key = key.clone();
            let step = self.transact(move |read, writes| {
                let mut rows = Vec::new();
                let next = read.hash_scan(&key, cursor, ROWS_PER_STEP, &mut |field, value| {
                    rows.push((field.to_vec(), value.to_vec()))
                });
                writes.mark_freeing();
                rows.iter().try_for_each(|(field, value)| tidy(field, value, read, writes))?;
                Ok(next)
            });
            cursor = step.step(&mut ticket)?;
            if cursor == 0 {
                return Ok(ticket.wait()?);
            }
        }
    }
}
