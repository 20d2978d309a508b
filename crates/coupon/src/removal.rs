//! Deleting a campaign. It vanishes in one transaction, and its data is then removed in steps.

use kvengine::{Id, Key, Read, Row, StoreError, Ticket, Writes, row};
use serde::{Deserialize, Serialize};

use crate::{
    Campaign, CouponId, Error, Shop,
    journal::{Position, What, entry_at},
    rows::{
        COUNTS, CampaignNumber, Customer, DELIVERIES, NAMES, NUMBERS, ORDER_COUPONS, TO_REMOVE,
        TO_SERVE, Table, rules_key,
    },
    wallet::{History, Stage},
};

const ROWS_PER_STEP: usize = 512;
/// About as many entries.
const CHUNKS_PER_STEP: usize = 4;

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
            Ok(drop_stake(&Id::from_bytes(user)?, campaign, read, writes)?)
        })?;
        self.drop_packs(campaign, chunks)?;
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

    /// Takes the campaign out of the row of everyone whom its journal's `chunks` show a grant for.
    fn drop_packs(&self, campaign: CampaignNumber, chunks: u64) -> Result<(), Error> {
        let mut ticket = Ticket::default();
        for first in (0..chunks).step_by(CHUNKS_PER_STEP) {
            let step = self.transact(move |read, writes| {
                writes.mark_freeing();
                for chunk in (first..chunks).take(CHUNKS_PER_STEP) {
                    let mut position = Position::of_chunk(chunk);
                    while position.chunk() == chunk
                        && let Some((entry, next)) = entry_at(campaign, position, read)?
                    {
                        if let What::Granted(_) = entry.what {
                            drop_stake(&entry.user, campaign, read, writes)?;
                        }
                        position = next;
                    }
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

fn drop_stake(
    user: &Id,
    campaign: CampaignNumber,
    read: &dyn Read,
    writes: &mut Writes,
) -> Result<(), StoreError> {
    let mut customer = Customer::load(user, read)?;
    customer.set_stake(campaign, None);
    customer.save(user, writes);
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::{Order, Segment, Shop, rows::CUSTOMERS};

    #[test]
    fn a_deleted_campaign_leaves_nothing_of_those_who_got_a_pack_or_waited() {
        let shop = Shop::new(xtask::test_db());
        let campaign = shop.campaign("c".parse().unwrap());
        campaign.configure(serde_json::from_value(xtask::campaign(900)).unwrap()).unwrap();
        let order = |number: u64| {
            let (user, amount) = (number % 1000, "68".parse().unwrap());
            campaign.submit_order(Order::new(user.into(), number.into(), amount, Segment::New))
        };
        let orders: Vec<_> = (0..1100).map(order).collect();
        assert!(orders.into_iter().all(|order| order.wait().is_ok()));
        let customers = || shop.transact(|read, _| Ok(read.hash_len(CUSTOMERS))).wait().unwrap();
        assert_eq!(customers(), 1000);
        campaign.delete().unwrap();
        assert_eq!(customers(), 0);
    }
}
