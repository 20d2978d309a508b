//! Each call on a shop of 100,000 users, of 10 million, and with a thousand old campaigns.

use anyhow::{Result, ensure};
use coupon::{Campaign, Shop};
use kvengine::{Db, Id, ListQuery};
use serde_json::json;
use tally_benches::{
    data::{self, Ids, K, M},
    libraries::{campaign, from_json, id, order},
};

use crate::{
    report::{self, Table},
    sections::{seconds, typical_seconds},
};

const CALLS: u64 = 2 * K;

/// Times the calls on a shop of `users`, each on a user whom no cache is likely to hold.
fn time_calls(shop: &Shop, campaign: &Campaign, users: u64) -> Result<Vec<(&'static str, f64)>> {
    let number = |call| data::distinct(call, users);
    let user = |call| id(&Ids::Numeric.nth(number(call)));
    let checkout = |call: u64| id(&format!("checkout-{call}"));
    let coupons =
        (0..CALLS).map(|call| Ok(shop.coupons(user(call), ListQuery::default())?.coupons[0].id));
    let coupons = coupons.collect::<Result<Vec<_>>>()?;
    let mut times = Vec::new();
    let mut time = |name, call: &dyn Fn(u64) -> Result<()>| {
        typical_seconds(CALLS, call).map(|took| times.push((name, took)))
    };
    let basket: coupon::Basket =
        from_json(json!({"currency": "CNY", "lines": [{"id": 1, "amount": "300"}]}));
    let amount = "68".parse()?;
    time("New order", &|call| Ok(campaign.order(order(users + call)).map(drop)?))?;
    time("Repeated order", &|call| Ok(campaign.order(order(number(CALLS + call))).map(drop)?))?;
    time("Status", &|call| Ok(campaign.status(user(2 * CALLS + call), None).map(drop)?))?;
    time("Wallet", &|call| {
        Ok(shop.coupons(user(3 * CALLS + call), ListQuery::default()).map(drop)?)
    })?;
    time("Quote", &|call| Ok(shop.quote(user(4 * CALLS + call), basket.clone()).map(drop)?))?;
    time("Hold", &|call| {
        let hold = coupon::Hold { user: user(call), order: checkout(call), amount, currency: None };
        Ok(shop.hold(coupons[call as usize], hold).map(drop)?)
    })?;
    time("Commit", &|call| Ok(shop.commit(coupons[call as usize], checkout(call)).map(drop)?))?;
    time("Refund", &|call| {
        let (user, order) = (user(5 * CALLS + call), Id::from(number(5 * CALLS + call)));
        Ok(campaign.refund(coupon::Refund { user, order, refunded: amount }).map(drop)?)
    })?;
    time("Flag", &|call| {
        Ok(shop.flag(user(6 * CALLS + call), coupon::Risk::Suspected).map(drop)?)
    })?;
    time("Clear a flag", &|call| Ok(shop.clear_flag(user(6 * CALLS + call))?))?;
    time("Stats", &|_| Ok(campaign.describe().map(drop)?))?;
    time("100 grants", &|_| Ok(campaign.grants(Default::default()).map(drop)?))?;
    Ok(times)
}

fn time_shop(users: u64, old_campaigns: u64) -> Result<Vec<(&'static str, f64)>> {
    let db = Db::in_memory();
    for old in 0..old_campaigns {
        let campaign = campaign(&db, &format!("old{old}"))?;
        (0..300).try_for_each(|n| {
            campaign.order(order(data::distinct(old * 300 + n, users))).map(drop)
        })?;
    }
    let campaign = campaign(&db, "c")?;
    (0..users).try_for_each(|number| campaign.order(order(number)).map(drop))?;
    time_calls(&Shop::new(db), &campaign, users)
}

/// The seconds in which a restock serves a million who wait.
fn time_restock() -> Result<f64> {
    let campaign = campaign(&Db::in_memory(), "c")?;
    campaign.configure(from_json(xtask::campaign(0)))?;
    (0..M).try_for_each(|number| campaign.order(order(number)).map(drop))?;
    seconds(|| {
        let stats = campaign.configure(from_json(xtask::campaign(M)))?.stats;
        ensure!(stats.granted.new == M, "not all were served");
        Ok(())
    })
}

pub fn measure() -> Result<Vec<Table>> {
    let shops = [time_shop(100 * K, 0)?, time_shop(10 * M, 0)?, time_shop(100 * K, K)?];
    let mut calls =
        Table::new(&["Call", "10^5 users", "10^7 users", "10^5 users, 1,000 earlier campaigns"]);
    for (row, (name, _)) in shops[0].iter().enumerate() {
        let times = shops.iter().map(|shop| report::time(shop[row].1));
        calls.row([name.to_string()].into_iter().chain(times));
    }
    let mut restock = Table::new(&["", "Measured"]);
    restock.row(["A restock that serves 1M who wait", &report::time(time_restock()?)]);
    Ok(vec![calls, restock])
}
