//! Serving the waiting list, in steps. Whatever makes a pack available marks the campaign in the
//! same transaction, so the work is found again after a crash.

use kvengine::{Direction, Id, Start, StoreError, Ticket, Writes};

use crate::{
    Campaign, Error, Segment,
    gift::ARRIVAL_BYTES,
    ledger::Ledger,
    rows::{Entry, Progress, TO_SERVE, Table, missing},
};

const GRANTS_PER_STEP: usize = 256;

impl Campaign {
    /// Grants to everyone who waits and can now have a pack, earliest payment first.
    pub(crate) fn serve_waiting(&self) -> Result<(), Error> {
        let mut ticket = Ticket::default();
        while self.transact(|ledger, writes| Ok(ledger.serve_some(writes)?)).step(&mut ticket)? {
            std::thread::yield_now();
        }
        Ok(ticket.wait()?)
    }
}

impl Ledger<'_> {
    fn in_stock(&self, segment: Segment) -> bool {
        !self.rules.paused && self.counts.stock_left(self.rules, segment) != Some(0)
    }

    /// Notes that the list needs serving, if it does.
    pub fn mark_for_serving(&self, writes: &mut Writes) {
        if Segment::BOTH
            .into_iter()
            .any(|segment| self.counts.queued[segment] > 0 && self.in_stock(segment))
        {
            writes.set_add(TO_SERVE, self.rules.identity.name.as_bytes());
        }
    }

    /// Says whether there may be more to serve.
    fn serve_some(&mut self, writes: &mut Writes) -> Result<bool, StoreError> {
        let mut first = Vec::new();
        for segment in Segment::BOTH.into_iter().filter(|segment| self.in_stock(*segment)) {
            let queue = self.number().key(Table::queue(segment));
            self.read.zset_range(
                &queue,
                Direction::Ascending,
                Start::Rank(0),
                GRANTS_PER_STEP,
                &mut |member, paid_at| {
                    first.push((paid_at as u64, member.to_vec()));
                },
            );
        }
        let name = self.rules.identity.name.as_bytes();
        if first.is_empty() {
            if self.read.set_contains(TO_SERVE, name) {
                writes.set_remove(TO_SERVE, name);
            }
            return Ok(false);
        }
        first.sort_unstable();
        let user_in = |member: &[u8]| Id::from_bytes(member.get(ARRIVAL_BYTES..)?).ok();
        let users: Vec<_> =
            first.iter().take(GRANTS_PER_STEP).filter_map(|(_, member)| user_in(member)).collect();
        let people = users.iter().map(|user| self.person(user)).collect::<Result<Vec<_>, _>>()?;
        for mut person in people {
            let Progress::Waiting(entry) = std::mem::take(&mut person.entrant.progress) else {
                return Err(missing::<Entry>());
            };
            if !self.in_stock(entry.segment) {
                continue;
            }
            self.unlist(person.user, &entry, false, writes);
            let granted = self.grant_unless_suspect(&mut person, *entry, writes)?.is_some();
            person.save(self.number(), writes);
            // A new flag changes the user's other campaigns, which a transaction can do only once.
            if !granted && person.customer.stakes.len() > 1 {
                break;
            }
        }
        self.save(writes);
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::{Campaign, Order, Outcome, Segment, Settings, Shop};

    fn settings(stock: u64) -> Settings {
        let pack = json!({"id": "p", "stock": stock, "valid_days": 1, "coupons": [{"off": "5"}]});
        let settings = json!({"currency": "EUR", "starts": 0, "ends": "2999-01-01T00:00:00Z", "packs": {"new": pack, "old": pack}});
        serde_json::from_value(settings).unwrap()
    }

    fn order(campaign: &Campaign, user: u64) -> Outcome {
        campaign
            .order(Order::new(user.into(), user.into(), "9".parse().unwrap(), Segment::New))
            .unwrap()
            .outcome
    }

    #[test]
    fn a_restock_cut_short_keeps_newcomers_back_and_is_served_after_a_restart() {
        let dir = tempfile::tempdir().unwrap();
        let open = || Shop::open(dir.path()).unwrap().campaign("c".parse().unwrap());
        let campaign = open();
        campaign.configure(settings(0)).unwrap();
        assert_eq!([1, 2].map(|user| order(&campaign, user)), [Outcome::SoldOut; 2]);
        campaign.store_settings(settings(3)).unwrap();
        assert_eq!([3, 4].map(|user| order(&campaign, user)), [Outcome::Granted, Outcome::SoldOut]);
        drop(campaign);

        let campaign = open();
        assert_eq!(
            [1, 2, 4].map(|user| order(&campaign, user)),
            [Outcome::Granted, Outcome::Granted, Outcome::SoldOut]
        );
    }
}
