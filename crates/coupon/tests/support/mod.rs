//! A shop with a stopped clock, and requests written as JSON.

use coupon::{Campaign, Settings, Shop, Time};
use kvengine::Clock;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// 2015-12-12T12:00:00+08:00, when the clock starts.
pub const NOON: i64 = 1_449_892_800;

pub fn from<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

/// `base` with the fields of `changes`.
pub fn with(mut base: Value, changes: Value) -> Value {
    base.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    base
}

pub fn settings(stock: u64, changes: Value) -> Settings {
    let coupons = json!([{"off": "5", "min_spend": "30"}, {"percent": 15, "cap": "20"}]);
    let pack = json!({"id": "p", "stock": stock, "valid_days": 1, "coupons": coupons});
    let base = json!({
        "currency": "CNY", "starts": "2015-12-11T10:00:00+08:00", "ends": "2016-12-14T10:00:00+08:00",
        "min_amount": "68", "one_pack_per": ["device"], "packs": {"new": pack, "old": pack},
    });
    from(with(base, changes))
}

pub fn shop(stock: u64) -> (Shop, Campaign, Clock) {
    let clock = Clock::stopped_at(Time::from_seconds(NOON).unwrap());
    let shop = Shop::new(xtask::test_db_with(clock.clone()));
    let campaign = shop.campaign(from(json!("gift")));
    campaign.configure(settings(stock, json!({}))).unwrap();
    (shop, campaign, clock)
}
