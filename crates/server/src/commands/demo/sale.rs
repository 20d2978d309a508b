//! The Double 12 campaign: three days long, and over half gone.

use std::time::Duration;

use anyhow::Result;
use coupon::{Hold, Order, Shop};
use fastrand::Rng;
use kvengine::{Clock, Db, Engine, Id, ListQuery, Time};
use serde_json::{Value, from_value, json};

use super::{
    Call, Crowd,
    rhythm::{DAY, HOUR, midnight, moments},
    weighted,
};

const NAME: &str = "double12";
const PAST_ORDERS: usize = 4000;
const FIRST_USER: u64 = 1001;

pub struct Buyers {
    random: Rng,
    clock: Clock,
    users: u64,
    orders: u64,
}

fn settings(starts: i64) -> Value {
    let pack = |id, stock, min_spends: [&str; 4]| {
        let terms = ["5", "15", "20", "28"].into_iter().zip(min_spends);
        let coupons = terms.map(|(off, min_spend)| json!({"off": off, "min_spend": min_spend}));
        json!({"id": id, "stock": stock, "valid_days": 30, "coupons": Vec::from_iter(coupons)})
    };
    let image = |name| format!("https://shop.example/banners/{name}.png");
    json!({
        "currency": "CNY", "starts": starts, "ends": starts + 3 * DAY, "utc_offset": "+08:00",
        "min_amount": "68", "channels": ["app"], "one_pack_per": ["device"],
        "pay_methods": [{"id": 5, "sources": [3, 4, 6, 7]}, {"id": 6}, {"id": 7}, {"id": 10}, {"id": 11}],
        "packs": {
            "new": pack("gift-new", 3000, ["30", "129", "188", "269"]),
            // Just too few, so that there is a waiting list to serve by restocking.
            "old": pack("gift-old", 800, ["99", "179", "269", "359"]),
        },
        "banners": {"received": image("received"), "gone": image("gone"), "advert": image("advert")},
    })
}

/// A grant is dated by the clock, so the past is played on one that is wound back.
pub fn fill(engine: &Engine) -> Result<Buyers> {
    let now = engine.clock().now().seconds();
    let starts = midnight(now - 46 * HOUR) + 10 * HOUR;
    let clock = Clock::stopped_at(Time::from_seconds(starts - HOUR)?);
    let shop = Shop::new(Db::with_clock(engine.clone(), clock.clone()));
    let campaign = shop.campaign(NAME.parse()?);
    campaign.configure(from_value(settings(starts))?)?;

    let mut random = Rng::with_seed(12);
    let mut buyers = Buyers { random: random.fork(), clock: clock.clone(), users: 0, orders: 0 };
    for at in moments(&mut random, starts - HOUR..now, PAST_ORDERS) {
        clock.advance(Duration::from_secs((at - clock.now().seconds()).unsigned_abs()));
        let order: Order = from_value(buyers.order())?;
        let receipt = campaign.order(order.clone())?;
        match random.u32(..100) {
            0..2 => {
                let refund =
                    json!({"user": order.user, "order": order.order, "refunded": order.amount});
                campaign.refund(from_value(refund)?)?;
            }
            2..26 => {
                let channels = [("wechat", 6), ("moments", 3), ("weibo", 2), ("qq", 1)];
                let channel = weighted(&mut random, &channels);
                let share =
                    json!({"user": order.user, "banner": receipt.banner, "channel": channel});
                campaign.share(from_value(share)?)?;
            }
            26..50 => buyers.spend_a_coupon(&shop)?,
            _ => {}
        }
    }
    Ok(Buyers { clock: engine.clock().clone(), ..buyers })
}

impl Buyers {
    fn earlier_user(&mut self) -> u64 {
        FIRST_USER + self.random.u64(..self.users.max(1))
    }

    fn order_id(&mut self) -> String {
        self.orders += 1;
        format!("D{}", 120_000 + self.orders)
    }

    fn order(&mut self) -> Value {
        let user = if self.random.u32(..100) < 10 {
            self.earlier_user()
        } else {
            self.users += 1;
            FIRST_USER + self.users - 1
        };
        let device = if self.random.u32(..100) < 2 { self.earlier_user() } else { user };
        let (order, random) = (self.order_id(), &mut self.random);
        let yuan = 48 + (random.f64().powf(1.3) * 380.0) as u32;
        json!({
            "user": user, "order": order, "amount": format!("{yuan}.{}0", random.u8(..10)),
            "segment": if user % 3 == 0 { "old" } else { "new" },
            "paid_at": self.clock.now().whole_second(),
            "channel": weighted(random, &[("app", 93), ("web", 7)]),
            "pay_method": weighted(random, &[(5, 20), (6, 40), (7, 30), (10, 5), (11, 3), (1, 2)]),
            "source": weighted(random, &[(3, 5), (4, 4), (1, 1)]),
            "risk": weighted(random, &[("clear", 994), ("suspected", 4), ("confirmed", 2)]),
            "fingerprints": {"device": format!("phone-{device}")},
        })
    }

    fn spend_a_coupon(&mut self, shop: &Shop) -> Result<()> {
        let user = Id::from(self.earlier_user());
        let coupons = shop.coupons(user.clone(), ListQuery::default())?.coupons;
        let Some(coupon) = self.random.choice(coupons) else { return Ok(()) };
        let order: Id = self.order_id().parse()?;
        let hold =
            Hold { user, order: order.clone(), amount: coupon.terms.min_spend, currency: None };
        match shop.hold(coupon.id, hold) {
            Err(coupon::Error::CouponUnavailable { .. }) => {}
            held => _ = shop.commit(held?.id, order)?,
        }
        Ok(())
    }
}

impl Crowd for Buyers {
    fn next_call(&mut self) -> Call {
        if self.random.u32(..3) == 0 {
            return (format!("campaigns/{NAME}/orders"), self.order());
        }
        let user = self.earlier_user();
        let share = json!({"user": user, "banner": "received", "channel": "wechat"});
        (format!("campaigns/{NAME}/shares"), share)
    }
}
