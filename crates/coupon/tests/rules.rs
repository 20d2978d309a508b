//! The rules of the gift and the wallet, one at a time.

mod support;

use std::{collections::BTreeSet, sync::Barrier, thread, time::Duration};

use coupon::{
    Campaign, Change, Coded, CouponId, Error, Id, Limit, ListQuery, Outcome, Receipt, RecordsQuery,
    Risk, Shop, State, Status,
};
use serde_json::{Value, json};
use support::{NOON, from, settings, shop, with};

const MINUTE: Duration = Duration::from_secs(60);

fn id(text: &str) -> Id {
    text.parse().unwrap()
}

fn try_order(
    campaign: &Campaign,
    user: &str,
    order: &str,
    changes: Value,
) -> Result<Receipt, Error> {
    campaign.order(from(with(
        json!({"user": user, "order": order, "amount": "70", "segment": "new"}),
        changes,
    )))
}

/// The outcome of the order that has the user's own name.
fn outcome(campaign: &Campaign, user: &str, changes: Value) -> Outcome {
    try_order(campaign, user, user, changes).unwrap().outcome
}

fn refund(campaign: &Campaign, user: &str, refunded: &str) -> u32 {
    campaign
        .refund(from(json!({"user": user, "order": user, "refunded": refunded})))
        .unwrap()
        .voided
}

fn coupons(shop: &Shop, user: &str) -> Vec<CouponId> {
    shop.coupons(id(user), ListQuery::default())
        .unwrap()
        .coupons
        .iter()
        .map(|coupon| coupon.id)
        .collect()
}

fn hold(shop: &Shop, coupon: CouponId, order: &str) -> Result<coupon::Coupon, Error> {
    shop.hold(coupon, from(json!({"user": "ann", "order": order, "amount": "100"})))
}

fn code<T: std::fmt::Debug>(result: Result<T, Error>) -> &'static str {
    result.unwrap_err().code().name
}

fn at_once<T: Send>(threads: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let (start, work) = (&Barrier::new(threads), &work);
    thread::scope(|scope| {
        let spawn = |thread| scope.spawn(move || (start.wait(), work(thread)).1);
        (0..threads)
            .map(spawn)
            .collect::<Vec<_>>()
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    })
}

#[test]
fn sixty_four_simultaneous_orders_of_one_user_give_one_pack_and_agree_with_the_record() {
    let (shop, campaign, _) = shop(100);
    let receipts =
        at_once(64, |order| try_order(&campaign, "ann", &order.to_string(), json!({})).unwrap());
    let grants = campaign.grants(RecordsQuery::default()).unwrap().grants;
    assert_eq!((grants.len(), coupons(&shop, "ann").len()), (1, 2));
    for (order, receipt) in (0..).map(Id::from).zip(receipts) {
        let earned = grants[0].order.as_ref() == Some(&order);
        assert_eq!(receipt.outcome, if earned { Outcome::Granted } else { Outcome::NotFirst });
        assert_eq!(receipt.outcome, campaign.order_record(order).unwrap().outcome);
        assert_eq!(receipt.grant.as_ref(), Some(&grants[0]));
    }
}

#[test]
fn ten_thousand_buyers_of_a_hundred_packs_get_exactly_a_hundred() {
    let (_, campaign, _) = shop(100);
    let winners = at_once(50, |thread| {
        let buyers = (0..200).map(|buyer| format!("{thread}-{buyer}"));
        buyers
            .filter(|user| outcome(&campaign, user, json!({})) == Outcome::Granted)
            .collect::<Vec<_>>()
    });
    let grants = campaign
        .grants(RecordsQuery { limit: Some(Limit::MAX), ..Default::default() })
        .unwrap()
        .grants;
    assert_eq!(grants.len(), 100);
    assert_eq!(
        BTreeSet::from_iter(winners.concat()),
        grants.iter().map(|grant| grant.user.to_string()).collect()
    );
    assert_eq!(campaign.describe().unwrap().stats.waiting, 9_900);
}

#[test]
fn an_order_gets_the_first_outcome_that_applies() {
    let (_, campaign, _) = shop(9);
    campaign
        .configure(settings(
            9,
            json!({"channels": ["app"], "pay_methods": [{"id": 5, "sources": [3]}]}),
        ))
        .unwrap();
    let mut order = json!({"paid_at": NOON - 999_999, "amount": "67.99", "channel": "web", "pay_method": 5, "source": 1});
    for (expected, mended) in [
        (Outcome::OutsideWindow, json!({"paid_at": "2015-12-11T02:00:00Z"})),
        (Outcome::BelowMinimum, json!({"amount": "68"})),
        (Outcome::WrongChannel, json!({"channel": "app"})),
        (Outcome::WrongPayMethod, json!({"source": "3"})),
        (Outcome::Granted, json!({})),
        (Outcome::NotFirst, json!({})),
    ] {
        assert_eq!(
            try_order(&campaign, "ann", &format!("{expected:?}"), order.clone()).unwrap().outcome,
            expected
        );
        assert_eq!(
            campaign.explain(id("ann")).unwrap().outcome,
            Some(if expected == Outcome::NotFirst { Outcome::Granted } else { expected })
        );
        order = with(order, mended);
    }
    assert_eq!(campaign.status(id("ann"), None).unwrap().status, Status::Nothing);
    assert_eq!(campaign.status(id("ann"), Some(id("Granted"))).unwrap().status, Status::NewPack);
    assert_eq!(
        code(try_order(&campaign, "bo", "x", json!({"channel": "app", "pay_method": 5}))),
        "invalid"
    );
    assert_eq!(code(try_order(&campaign, "bo", "Granted", order)), "order_conflict");
}

#[test]
fn those_who_wait_are_served_by_time_of_payment_when_unpaused_restocked_or_cleared() {
    let (shop, campaign, _) = shop(0);
    campaign.configure(settings(1, json!({"paused": true}))).unwrap();
    shop.flag(id("first"), Risk::Suspected).unwrap();
    let outcomes = || {
        [("third", 1), ("second", 2), ("first", 3)]
            .map(|(user, ago)| outcome(&campaign, user, json!({"paid_at": NOON - ago})))
    };
    assert_eq!(outcomes(), [Outcome::Paused, Outcome::Paused, Outcome::Flagged]);
    assert_eq!(campaign.status(id("third"), None).unwrap().status, Status::Nothing);
    campaign.configure(settings(1, json!({}))).unwrap();
    assert_eq!(outcomes(), [Outcome::SoldOut, Outcome::Granted, Outcome::Flagged]);
    shop.clear_flag(id("first")).unwrap();
    campaign.configure(settings(2, json!({}))).unwrap();
    assert_eq!(outcomes(), [Outcome::SoldOut, Outcome::Granted, Outcome::Granted]);
}

#[test]
fn a_fingerprint_gets_one_pack_even_within_one_restock_unless_it_is_blank_or_cleared() {
    let (shop, campaign, _) = shop(0);
    let people = [
        ("a", "d1"),
        ("twin", " d1"),
        ("c", "0000-0000"),
        ("d", "0000-0000"),
        ("e", ""),
        ("f", ""),
    ];
    let outcomes = || {
        people.map(|(user, device)| {
            outcome(&campaign, user, json!({"fingerprints": {"device": device, "ip": 1}}))
                == Outcome::Granted
        })
    };
    assert_eq!(outcomes(), [false; 6]);
    campaign.configure(settings(9, json!({}))).unwrap();
    assert_eq!(outcomes(), [true, false, true, true, true, true]);
    assert_eq!(shop.flag_of(id("twin")).unwrap().kind, Some(id("device")));
    shop.clear_flag(id("twin")).unwrap();
    assert_eq!(outcomes(), [true; 6]);
}

#[test]
fn a_refund_counts_by_its_highest_total_and_never_earns_another_pack() {
    let (shop, campaign, _) = shop(1);
    outcome(&campaign, "ann", json!({"amount": "128.14"}));
    assert_eq!(
        ["60.14", "60.15", "60.14", "128.14"].map(|total| refund(&campaign, "ann", total)),
        [0, 2, 0, 0]
    );
    assert_eq!(shop.coupon(coupons(&shop, "ann")[0]).unwrap().state, State::Void);
    assert_eq!(try_order(&campaign, "ann", "again", json!({})).unwrap().outcome, Outcome::NotFirst);

    refund(&campaign, "early", "70");
    assert_eq!(outcome(&campaign, "early", json!({})), Outcome::Refunded);
    assert_eq!(try_order(&campaign, "early", "next", json!({})).unwrap().outcome, Outcome::SoldOut);
}

#[test]
fn a_coupon_lasts_through_its_last_day_at_the_campaigns_offset_whatever_is_edited_later() {
    let (shop, campaign, clock) = shop(9);
    outcome(&campaign, "ann", json!({}));
    let pack = json!({"id": "q", "stock": 9, "valid_days": 99, "coupons": [{"off": "1"}]});
    campaign
        .configure(settings(
            9,
            json!({"utc_offset": "-05:00", "packs": {"new": pack, "old": pack}}),
        ))
        .unwrap();
    let coupon = || shop.coupon(coupons(&shop, "ann")[0]).unwrap();
    assert_eq!(
        (coupon().expires_at.to_string(), coupon().terms.off),
        ("2015-12-13T16:00:00Z".into(), "5".parse().ok())
    );
    clock.advance(36 * 60 * MINUTE - Duration::from_secs(1));
    hold(&shop, coupon().id, "x").unwrap();
    clock.advance(Duration::from_secs(1));
    assert_eq!(shop.coupon(coupons(&shop, "ann")[1]).unwrap().state, State::Expired);
    assert_eq!(shop.commit(coupon().id, id("x")).unwrap().coupon.state, State::Used);
}

#[test]
fn a_lapsed_hold_commits_only_if_neither_the_coupon_nor_the_order_has_moved_on() {
    let (shop, campaign, clock) = shop(9);
    outcome(&campaign, "ann", json!({}));
    let [small, big] = coupons(&shop, "ann")[..] else { panic!() };
    hold(&shop, small, "x").unwrap();
    assert_eq!(
        (code(hold(&shop, big, "x")), code(hold(&shop, small, "y"))),
        ("order_has_coupon", "coupon_unavailable")
    );
    clock.advance(30 * MINUTE);
    assert_eq!(hold(&shop, big, "x").unwrap().discount, "15".parse().ok());
    assert_eq!(code(shop.commit(small, id("x"))), "coupon_unavailable");
    clock.advance(30 * MINUTE);
    hold(&shop, big, "y").unwrap();
    shop.release(big, id("y")).unwrap();
    assert_eq!(code(shop.commit(big, id("x"))), "coupon_unavailable");
    assert!(shop.commit(small, id("x")).unwrap().changed);
    assert_eq!(shop.restore(small, id("x")).unwrap().coupon.state, State::Available);
    assert_eq!(code(hold(&shop, small, "x")), "coupon_unavailable");
}

#[test]
fn a_held_coupon_of_a_refunded_pack_is_void_once_its_hold_lapses_and_an_event_says_so() {
    let (shop, campaign, clock) = shop(9);
    outcome(&campaign, "ann", json!({}));
    let held = coupons(&shop, "ann")[0];
    let until = hold(&shop, held, "x").unwrap().held_until;
    assert_eq!(refund(&campaign, "ann", "70"), 1);
    let cursor = Some(campaign.events(ListQuery::default()).unwrap().next);
    clock.advance(29 * MINUTE);
    assert_eq!(hold(&shop, held, "x").unwrap().held_until, until);
    clock.advance(MINUTE);
    assert_eq!(code(shop.commit(held, id("x"))), "coupon_unavailable");
    shop.maintain().unwrap();
    let events = campaign.events(ListQuery { cursor, limit: None }).unwrap().events;
    assert_eq!(
        events.into_iter().map(|event| event.change).collect::<Vec<_>>(),
        [Change::Voided { user: id("ann"), coupon: held, reason: None }]
    );
}

#[test]
fn a_confirmed_sock_puppet_can_neither_quote_nor_hold() {
    let (shop, campaign, _) = shop(9);
    outcome(&campaign, "ann", json!({}));
    let quote = || {
        shop.quote(
            id("ann"),
            from(json!({"currency": "CNY", "lines": [{"id": 1, "amount": "12.30"}]})),
        )
        .unwrap()
    };
    shop.flag(id("ann"), Risk::Suspected).unwrap();
    assert_eq!(quote().best.unwrap().discount.to_string(), "1.85");
    try_order(&campaign, "ann", "2", json!({"risk": "confirmed"})).unwrap();
    try_order(&campaign, "ann", "3", json!({"risk": "clear"})).unwrap();
    assert_eq!(
        (quote().best, code(hold(&shop, coupons(&shop, "ann")[0], "x"))),
        (None, "coupon_unavailable")
    );
}

#[test]
fn support_can_grant_within_stock_and_void_with_a_recorded_reason() {
    let (shop, campaign, _) = shop(1);
    let grant = |user| {
        campaign
            .grant_by_hand(from(json!({"user": user, "segment": "old", "reason": "lost callback"})))
    };
    assert!(grant("ann").unwrap().changed && !grant("ann").unwrap().changed);
    assert_eq!(
        (code(grant("bo")), outcome(&campaign, "ann", json!({}))),
        ("sold_out", Outcome::NotFirst)
    );
    assert_eq!(
        campaign.explain(id("ann")).unwrap().grant.unwrap().reason.unwrap(),
        "lost callback"
    );
    assert_eq!(
        shop.void(coupons(&shop, "ann")[0], from(json!("resold"))).unwrap().coupon.state,
        State::Void
    );
}

#[test]
fn the_grants_of_a_period_come_each_once_and_are_counted_by_hour() {
    let (_, campaign, clock) = shop(9999);
    for user in 0..1500 {
        outcome(&campaign, &user.to_string(), json!({}));
        // Many share one second, across several chunks of the journal.
        clock.advance(if user % 500 == 499 { 12 * 60 * MINUTE } else { Duration::ZERO });
    }
    let walk = |period: Value| {
        let (mut query, mut users): (RecordsQuery, _) =
            (from(with(json!({"limit": 7}), period)), Vec::new());
        loop {
            let page = campaign.grants(query.clone()).unwrap();
            users.extend(page.grants.iter().map(|grant| grant.user.parse::<u32>().unwrap()));
            query.cursor = page.next;
            if query.cursor.is_none() {
                return users;
            }
        }
    };
    assert_eq!(walk(json!({})), Vec::from_iter(0..1500));
    assert_eq!(walk(json!({"from": "2015-12-13", "to": "2015-12-13"})), Vec::from_iter(500..1500));
    assert_eq!(walk(json!({"from": NOON + 1, "to": NOON + 43_200})), Vec::from_iter(500..1000));
    assert_eq!(
        campaign.hours().unwrap().hours.iter().map(|hour| hour.grants).collect::<Vec<_>>(),
        [500; 3]
    );
}

#[test]
fn settings_that_cannot_be_meant_are_refused_by_field() {
    let (_, campaign, _) = shop(1);
    let packs = |coupons| {
        let pack = json!({"id": "p", "stock": 1, "valid_days": 1, "coupons": coupons});
        json!({"packs": {"new": pack, "old": pack}})
    };
    for (changes, field) in [
        (json!({"ends": "2015-12-11T02:00:00Z"}), "ends"),
        (json!({"channels": []}), "channels"),
        (json!({"currency": "JPY", "min_amount": "0.5"}), "min_amount"),
        (json!({"webhook": {"url": "https://shop.example/"}}), "webhook.secret"),
        (packs(json!([])), "packs.new.coupons"),
        (packs(json!([{"off": "1"}, {"percent": 10}])), "packs.new.coupons[1]"),
        (packs(json!([{"percent": 101, "cap": "1"}])), "packs.new.coupons[0].percent"),
    ] {
        let error = campaign.configure(settings(1, changes)).unwrap_err();
        assert!(matches!(&error, Error::Invalid(invalid) if invalid.field == field), "{error}");
    }
    outcome(&campaign, "ann", json!({}));
    assert_eq!(code(campaign.configure(settings(1, json!({"currency": "EUR"})))), "immutable");
}

#[test]
fn a_deleted_campaign_takes_its_coupons_and_leaves_its_name_free() {
    let (shop, campaign, _) = shop(1);
    outcome(&campaign, "ann", json!({}));
    let old = coupons(&shop, "ann")[0];
    hold(&shop, old, "x").unwrap();
    campaign.delete().unwrap();
    assert_eq!((coupons(&shop, "ann"), code(shop.coupon(old))), (vec![], "not_found"));
    campaign.configure(settings(1, json!({}))).unwrap();
    assert_eq!(
        (outcome(&campaign, "ann", json!({})), code(shop.coupon(old))),
        (Outcome::Granted, "not_found")
    );
    hold(&shop, coupons(&shop, "ann")[0], "x").unwrap();
}

#[test]
fn a_failed_delivery_is_retried_from_where_it_stopped_after_a_growing_wait() {
    let (_, campaign, clock) = shop(9);
    let webhook =
        json!({"url": "https://shop.example/hook", "secret": format!("whsec_{}", "A".repeat(32))});
    let described = campaign.configure(settings(9, json!({"webhook": webhook}))).unwrap();
    assert!(!format!("{}{described:?}", json!(described)).contains("AAAA"));
    for user in ["a", "b", "c"] {
        outcome(&campaign, user, json!({}));
    }
    for (sent, wait_seconds) in [(1, 1), (0, 2), (0, 4)] {
        campaign
            .record_delivery(campaign.due_delivery().unwrap().unwrap(), sent, Some("500".into()))
            .unwrap();
        clock.advance(Duration::from_secs(wait_seconds) - Duration::from_micros(1));
        assert!(campaign.due_delivery().unwrap().is_none());
        clock.advance(Duration::from_micros(1));
    }
    assert_eq!(campaign.describe().unwrap().stats.webhook.unwrap().backlog, 2);
    assert_eq!(campaign.due_delivery().unwrap().unwrap().events[0].sequence, 2);
}

#[test]
fn a_delivery_is_with_one_sender_until_its_lease_lapses() {
    let (_, campaign, clock) = shop(9);
    let webhook =
        json!({"url": "https://shop.example/hook", "secret": format!("whsec_{}", "A".repeat(32))});
    campaign.configure(settings(9, json!({"webhook": webhook}))).unwrap();
    for user in ["a", "b", "c"] {
        outcome(&campaign, user, json!({}));
    }
    let due = || campaign.due_delivery().unwrap();
    let first = due().unwrap();
    for _ in 0..3 {
        clock.advance(coupon::Delivery::LEASE / 2);
        assert!(due().is_none());
        assert!(campaign.renew_delivery(&first).unwrap());
    }
    clock.advance(coupon::Delivery::LEASE);
    let second = due().unwrap();
    assert_eq!(second.events, first.events);

    // The sender that lost the lease neither ends its successor's nor delays it.
    assert!(!campaign.renew_delivery(&first).unwrap());
    campaign.record_delivery(first, 1, Some("500".into())).unwrap();
    assert!(due().is_none());
    campaign.record_delivery(second, 2, None).unwrap();
    assert_eq!(due().unwrap().events[0].sequence, 3);
}
