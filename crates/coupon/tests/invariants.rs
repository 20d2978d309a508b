//! Repeated, reordered and simultaneous orders, refunds, flags, restocks and checkouts, after which
//! the shop's promises must hold.

mod support;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Mutex,
    thread,
    time::Duration,
};

use coupon::{
    Campaign, Change, Coded, Coupon, Id, Limit, ListQuery, Outcome, Risk, Segment, Shop, State,
};
use fastrand::Rng;
use kvengine::{Class, Clock};
use serde_json::json;
use support::{NOON, from, settings, shop};

const USERS: u64 = 40;
/// Order n is user n % USERS's, and is the same whenever it is sent.
const ORDERS: u64 = 3 * USERS;

fn device(user: u64) -> u64 {
    1 + user % 30
}

struct World {
    shop: Shop,
    campaigns: [Campaign; 2],
    clock: Clock,
    /// Each campaign's stock, which only grows, and whether it is paused.
    stock: Mutex<[(u64, bool); 2]>,
    cleared: Mutex<BTreeSet<u64>>,
}

impl World {
    fn new() -> Self {
        let (shop, first, clock) = shop(2);
        let second = shop.campaign(from(json!("second")));
        second.configure(settings(2, json!({}))).unwrap();
        Self {
            shop,
            campaigns: [first, second],
            clock,
            stock: Mutex::new([(2, false); 2]),
            cleared: Mutex::default(),
        }
    }

    fn wallet(&self, user: u64) -> Vec<Coupon> {
        self.shop.coupons(user.into(), ListQuery::default()).unwrap().coupons
    }

    fn act(&self, rng: &mut Rng) -> Result<(), coupon::Error> {
        let (order, which) = (rng.u64(..ORDERS), rng.usize(..2));
        let (user, campaign, shop) = (order % USERS, &self.campaigns[which], &self.shop);
        match rng.u8(..100) {
            0..35 => drop(campaign.order(from(json!({
                "user": user, "order": order, "amount": (60 + order % 7 * 5).to_string(),
                "segment": if user % 3 == 0 { "old" } else { "new" }, "paid_at": NOON - (order * 7 % 50) as i64,
                "risk": if order % 37 == 0 { "suspected" } else { "clear" }, "fingerprints": {"device": device(user)},
            })))?),
            35..41 => drop(campaign.refund(from(json!({"user": user, "order": order, "refunded": rng.u8(..25).to_string()})))?),
            41..43 => drop(shop.flag(user.into(), if rng.bool() { Risk::Suspected } else { Risk::Confirmed })?),
            43..46 => {
                self.cleared.lock().unwrap().insert(user);
                shop.clear_flag(user.into())?;
            }
            46..50 => {
                let mut stock = self.stock.lock().unwrap();
                stock[which] = (stock[which].0 + rng.u64(..3), rng.u8(..4) == 0);
                campaign.configure(settings(stock[which].0, json!({"paused": stock[which].1})))?;
            }
            50..52 => self.clock.advance(Duration::from_secs(rng.u64(..6000))),
            _ => (0..3).try_for_each(|_| self.check_out(user, rng))?,
        }
        Ok(())
    }

    fn check_out(&self, user: u64, rng: &mut Rng) -> Result<(), coupon::Error> {
        let Some(Coupon { id, order, .. }) = rng.choice(self.wallet(user)) else { return Ok(()) };
        let order =
            order.filter(|_| rng.u8(..4) > 0).unwrap_or_else(|| Id::from(user * 10 + rng.u64(..3)));
        match rng.u8(..8) {
            0..3 => drop(
                self.shop.hold(id, from(json!({"user": user, "order": order, "amount": "100"})))?,
            ),
            3..5 => drop(self.shop.commit(id, order)?),
            5 => drop(self.shop.release(id, order)?),
            6 => drop(self.shop.restore(id, order)?),
            _ => {
                let lines: Vec<_> = (0..rng.u8(1..6)).map(|id| json!({"id": id, "amount": format!("{}.{:02}", rng.u8(..40), rng.u8(..100))})).collect();
                if let Some(best) = self
                    .shop
                    .quote(user.into(), from(json!({"currency": "CNY", "lines": lines})))?
                    .best
                {
                    let fen = |money: coupon::Money| {
                        money.to_string().replace('.', "").parse::<u64>().unwrap()
                    };
                    assert_eq!(
                        best.lines.iter().map(|line| fen(line.discount)).sum::<u64>(),
                        fen(best.discount)
                    );
                }
            }
        }
        Ok(())
    }

    fn check(&self) {
        self.shop.maintain().unwrap();
        let coupons: Vec<_> = (0..USERS).flat_map(|user| self.wallet(user)).collect();
        let orders: Vec<_> = coupons.iter().filter_map(|coupon| coupon.order.as_ref()).collect();
        assert_eq!(orders.len(), BTreeSet::from_iter(&orders).len(), "an order has two coupons");
        for (campaign, (stock, paused)) in self.campaigns.iter().zip(*self.stock.lock().unwrap()) {
            self.check_grants(campaign, stock, paused);
            self.check_events(
                campaign,
                coupons.iter().filter(|coupon| coupon.campaign == *campaign.name()),
            );
        }
    }

    fn check_grants(&self, campaign: &Campaign, stock: u64, paused: bool) {
        let (grants, stats) =
            (campaign.grants(from(json!({}))).unwrap().grants, campaign.describe().unwrap().stats);
        let (mut users, mut devices) = (BTreeSet::new(), BTreeSet::new());
        for user in grants.iter().map(|grant| grant.user.parse::<u64>().unwrap()) {
            assert!(users.insert(user), "user {user} has two packs");
            assert!(
                devices.insert(device(user)) || self.cleared.lock().unwrap().contains(&user),
                "a device has two packs"
            );
        }
        let records: Vec<_> =
            (0..ORDERS).filter_map(|order| campaign.order_record(order.into()).ok()).collect();
        for segment in [Segment::New, Segment::Old] {
            let granted = grants.iter().filter(|grant| grant.segment == segment).count() as u64;
            assert!(granted <= stock && granted == stats.granted[segment]);
            let any_waits = records
                .iter()
                .any(|record| record.segment == segment && record.outcome == Outcome::SoldOut);
            assert!(
                !any_waits || (granted == stock && !paused),
                "someone waits while there is stock"
            );
        }
        for (outcome, count) in stats.outcomes {
            assert_eq!(
                records.iter().filter(|record| record.outcome == outcome).count() as u64,
                count,
                "{outcome:?}"
            );
        }
    }

    /// Replays the events, which must never spend a coupon twice or revive one, and compares.
    fn check_events<'a>(&self, campaign: &Campaign, coupons: impl Iterator<Item = &'a Coupon>) {
        let (mut replayed, mut revoked) = (BTreeMap::new(), BTreeSet::new());
        for event in
            campaign.events(ListQuery { limit: Some(Limit::MAX), cursor: None }).unwrap().events
        {
            let mut change =
                |coupon, from, to| assert_eq!(replayed.insert(coupon, to), from, "{event:?}");
            let free = (State::Available, None);
            match event.change.clone() {
                Change::Granted { coupons, .. } => {
                    coupons.iter().for_each(|coupon| change(coupon.id, None, free.clone()))
                }
                Change::Revoked { user, .. } => assert!(revoked.insert(user)),
                Change::Voided { coupon, .. } => change(coupon, Some(free), (State::Void, None)),
                Change::Redeemed { coupon, order, .. } => {
                    change(coupon, Some(free), (State::Used, Some(order)))
                }
                Change::Restored { coupon, order, .. } => {
                    change(coupon, Some((State::Used, Some(order))), free)
                }
            }
        }
        for coupon in coupons {
            let was_refunded =
                campaign.explain(coupon.user.clone()).unwrap().outcome == Some(Outcome::Refunded);
            assert_eq!(was_refunded, revoked.contains(&coupon.user));
            assert!(
                !was_refunded || coupon.state != State::Available,
                "a refunded pack is spendable"
            );
            // Holding and expiring are not events.
            let settled = matches!(coupon.state, State::Used | State::Void);
            let stored = if settled {
                (coupon.state, coupon.order.clone())
            } else {
                (State::Available, None)
            };
            assert_eq!(replayed.remove(&coupon.id), Some(stored), "{coupon:?}");
        }
        assert_eq!(replayed, BTreeMap::new());
    }
}

#[test]
fn the_shops_promises_hold_whatever_comes_in_whatever_order() {
    for seed in 0..12 {
        println!("seed {seed}");
        let (world, mut rng) = (&World::new(), Rng::with_seed(seed));
        for _ in 0..10 {
            // Even seeds replay exactly; odd ones race.
            let threads = if seed % 2 == 0 { 1 } else { 4 };
            thread::scope(|scope| {
                for mut rng in (0..threads).map(|_| rng.fork()) {
                    scope.spawn(move || {
                        let refusals = (0..120 / threads).filter_map(|_| world.act(&mut rng).err());
                        refusals.for_each(|error| {
                            assert_eq!(error.code().class, Class::Conflict, "{error}")
                        });
                    });
                }
            });
            world.check();
        }
        let stats = world.campaigns[0].describe().unwrap().stats;
        assert!(
            stats.granted.new > 0 && stats.events > stats.granted.new + stats.granted.old,
            "{stats:?}"
        );
    }
}
