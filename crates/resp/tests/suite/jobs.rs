//! The commands for coupons, voting and visitors.

use kvengine::{Db, Engine};
use resp::Config;
use serde_json::{from_value, json};

use crate::Running;

pub fn set_up(db: &Db) {
    let pack = json!({"id": "gift", "stock": 1, "valid_days": 7, "coupons": [{"off": "5", "min_spend": "10"}]});
    let campaign = json!({
        "currency": "CNY", "starts": "2015-12-11T00:00:00Z", "ends": "2015-12-13T00:00:00Z",
        "min_amount": "10", "one_pack_per": ["device"], "packs": {"new": pack, "old": pack},
    });
    let name = |name: &str| name.parse().unwrap();
    coupon::Shop::new(db.clone())
        .campaign(name("sale"))
        .configure(from_value(campaign).unwrap())
        .unwrap();
    let board = from_value(json!({"downvotes": true, "voting_days": "forever"})).unwrap();
    voting::Boards::new(db.clone()).board(name("news")).configure(board).unwrap();
    uvcount::Sites::new(db.clone())
        .site(name("shop"))
        .configure(from_value(json!({})).unwrap())
        .unwrap();
}

fn running() -> Running {
    let config = Config::new(Engine::in_memory());
    set_up(&config.db);
    Running::with(config)
}

#[test]
fn orders_give_their_status() {
    running().client().check(
        "COUPON.PAID sale ann o1 68.00 new AT 1449892800 FINGERPRINT device d1 => :1
        COUPON.PAID sale bo o2 68.00 NEW at 2015-12-12T00:00:00Z CURRENCY CNY => :4
        COUPON.PAID sale cy o3 68.00 old AT 1449892800 FINGERPRINT device d1 => :3
        COUPON.PAID sale di o4 68.00 old AT 1449892800 RISK clear CHANNEL app METHOD 1 SOURCE web => :2
        COUPON.STATUS sale ann => :1
        COUPON.STATUS sale ann o9 => :5
        COUPON.PAID sale ann o1 69.00 new AT 1449892800 => -ORDER_CONFLICT …
        COUPON.PAID sale ann o5 lots new => -INVALID amount: …
        COUPON.PAID sale ann o5 68 young => -INVALID segment: …
        COUPON.PAID sale ann o5 68 new AT => -INVALID AT: …
        COUPON.PAID sale ann o5 68 new AT 1 AT 2 => -INVALID AT: is given twice…
        COUPON.PAID sale ann o5 68 new COLOUR red => -INVALID COLOUR: …
        COUPON.STATUS none ann => -NOT_FOUND …",
    );
}

#[test]
fn articles_are_posted_voted_on_and_listed() {
    running().client().check(
        r#"VOTE.POST news ann Hello "" GROUP rust AT 1700000000 => 1
        VOTE.POST news bo Again https://example.com/ ID x AT 1600000000 => x
        VOTE.CAST news 1 bo => :2
        VOTE.CAST news 1 bo -1 AT 1700000001 => :0
        VOTE.CAST news 1 bo 0 => :1
        VOTE.CAST news 1 bo 2 => -INVALID value: …
        VOTE.PAGE news GROUP rust => [[id 1 title Hello link $-1 poster ann posted_at 2023-11-14T22:13:20Z ups :1 downs :0 votes :1 score 1700000432 groups [rust]]]
        HELLO 3 => %[server …
        VOTE.PAGE news ORDER new LIMIT 1 PAGE 2 => [%[id x title Again link https://example.com/ poster bo posted_at 2020-09-13T12:26:40Z ups :1 downs :0 votes :1 score ,1600000432 groups []]]
        VOTE.PAGE news LIMIT 0 => -INVALID LIMIT: …"#,
    );
}

#[test]
fn a_count_in_a_pipeline_sees_the_visits_before_it_and_none_after() {
    let running = running();
    let mut client = running.client();
    let round = |visitor| {
        format!(
            "UV.VISIT shop /a {visitor} AT 1449889200\nUV.COUNT shop 2015-12-12 2015-12-12 PATH /a\nPING\n"
        )
    };
    client.send((1..=100).map(round).collect::<String>());
    for visitors in 1..=100 {
        let replies = [(); 3].map(|()| client.read().to_string());
        assert_eq!(replies, ["+OK", &format!(":{visitors}"), "+PONG"]);
    }
}

#[test]
fn the_jobs_stay_out_of_transactions_and_of_flushall() {
    running().client().check(
        "UV.VISIT shop / ann AT 1449889200 => +OK
        MULTI => +OK
        UV.VISIT shop / bo AT 1449889200 => -ERR Command not allowed inside a transaction
        EXEC => -EXECABORT …
        FLUSHALL => +OK
        UV.COUNT shop 2015-12-12 2015-12-12 => :1",
    );
}
