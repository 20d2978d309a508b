//! A small store that holds some of everything, and all that can be seen of it.

use coupon::Shop;
use kvengine::{Clock, Db, Engine, Time, engine::Options};
use resp::{Config, Direct};
use serde::Serialize;
use serde_json::{Value, json};
use uvcount::Sites;
use voting::Boards;

use crate::from_json;

pub const LOG: &str = concat!(
    r#"192.0.2.1 - - [11/Dec/2015:10:00:00 +0800] "GET /a?id=1 HTTP/1.1" 200 5 "-" "Mozilla/5.0""#,
    "\n",
    r#"10.0.0.1 - a b [12/Dec/2015:10:00:00 +0800] "GET /%E4%B8%AD HTTP/2.0" 304 0 "-" "Mozilla/\"5\"" "192.0.2.2, ::1""#,
    "\n",
);
const METHODS: [&str; 3] = ["bitmap", "hash", "hll"];

/// No threads, and a clock that stands at noon on 2015-12-12.
pub fn options() -> Options {
    let clock = Clock::stopped_at(Time::from_seconds(1_449_921_600).unwrap());
    Options { background: false, clock, ..Options::default() }
}

pub fn db(engine: &Engine) -> Db {
    Db::with_clock(engine.clone(), engine.clock().clone())
}

fn parse<T: std::str::FromStr<Err: std::fmt::Debug>>(text: &str) -> T {
    text.parse().unwrap()
}

/// Adds some of everything. `part` makes its names differ from another part's.
pub fn fill(engine: &Engine, part: &str) {
    fill_shop(&Shop::new(db(engine)), part);
    let board = Boards::new(db(engine)).board(parse(part));
    let orders = ["hot", "new", "top", "best", "controversial"];
    board.configure(from_json(json!({"downvotes": true, "orders": orders}))).unwrap();
    for id in ["1", "text", "gone", "hidden"] {
        let article = json!({"id": id, "poster": 7, "title": "中文", "link": "https://a.example/", "groups": ["g", id]});
        board.post(from_json(article)).unwrap();
    }
    for (user, value) in [("1", 1), ("ann", 1), ("bo", -1), ("1", 0)] {
        board.vote(from_json(json!({"article": "text", "user": user, "value": value}))).unwrap();
    }
    board.delete_article(parse("gone")).unwrap();
    board.edit(parse("hidden"), from_json(json!({"hidden": true, "locked": true}))).unwrap();

    for method in METHODS {
        let site = Sites::new(db(engine)).site(parse(&format!("{part}-{method}")));
        site.configure(from_json(
            json!({"method": method, "mixed": true, "timezone": "Asia/Shanghai"}),
        ))
        .unwrap();
        site.import_log(LOG.as_bytes(), &Default::default()).unwrap();
        let visitors =
            (0..40).map(|n| (n * n * n).to_string()).chain(["ann".into(), "x".repeat(40)]);
        let visit = |visitor| from_json(json!({"path": "/a?id=1", "visitor": visitor}));
        assert!(site.visit_all(visitors.map(visit)).iter().all(Result::is_ok));
    }
    let commands = "SET $s text EX 99\r\nAPPEND $s more\r\nHSET $h a 1 b 2\r\nHDEL $h b\r\nSADD $set 1 2 x\r\n\
        SREM $set 2\r\nZADD $z 1.5 a -inf b 3 c\r\nZREM $z c\r\nSETBIT $bits 100000 1\r\nSETBIT $bits 7 1\r\n\
        PFADD $hll a b c\r\nPFMERGE $merged $hll\r\nSET $gone 1\r\nDEL $gone\r\nSELECT 3\r\nSET $s other\r\n";
    let replies =
        Direct::new(Config::new(engine.clone())).send(commands.replace('$', part).as_bytes());
    assert!(!replies.contains(&b'-'));
}

fn fill_shop(shop: &Shop, part: &str) {
    let (campaign, mut settings) = (shop.campaign(parse(part)), xtask::campaign(3));
    settings["one_pack_per"] = json!(["device"]);
    settings["packs"]["old"]["coupons"] = json!([{"percent": 10, "cap": "8"}]);
    settings["webhook"] =
        json!({"url": "https://a.example/", "secret": format!("whsec_{}", "A".repeat(32))});
    campaign.configure(from_json(settings)).unwrap();
    let user = |number: u8| format!("{part}{number}");
    for (number, device, amount, segment) in [
        (0, "a", "68", "new"),
        (1, "a", "68", "new"),
        (2, "b", "99", "new"),
        (3, "c", "68", "new"),
        (4, "d", "68", "new"),
        (5, "e", "1", "new"),
        (6, "f", "68", "old"),
    ] {
        let mut order =
            json!({"user": user(number), "order": number, "amount": amount, "segment": segment});
        order["fingerprints"] = json!({"device": device});
        campaign.order(from_json(order)).unwrap();
    }
    campaign.refund(from_json(json!({"user": user(2), "order": 2, "refunded": "50"}))).unwrap();
    campaign
        .share(from_json(json!({"user": user(0), "banner": "received", "channel": "chat"})))
        .unwrap();
    let coupons = shop.coupons(parse(&user(0)), Default::default()).unwrap().coupons;
    let order = |index| format!("{part}-checkout-{index}");
    for (index, coupon) in coupons.iter().enumerate().take(3) {
        let hold = json!({"user": user(0), "order": order(index), "amount": "300"});
        shop.hold(coupon.id, from_json(hold)).unwrap();
    }
    (0..2).for_each(|index| _ = shop.commit(coupons[index].id, parse(&order(index))).unwrap());
    shop.restore(coupons[1].id, parse(&order(1))).unwrap();
    shop.void(coupons[3].id, parse("by mistake")).unwrap();
}

fn shown<E: ToString>(result: Result<impl Serialize, E>) -> Value {
    result.map_or_else(|error| json!({"error": error.to_string()}), |found| json!(found))
}

/// What every kind of call answers about a part. The last ones write, and show what is remembered.
pub fn observe(engine: &Engine, part: &str) -> Vec<Value> {
    let shop = Shop::new(db(engine));
    let campaign = shop.campaign(parse(part));
    let mut seen = vec![
        shown(campaign.describe()),
        shown(campaign.events(Default::default())),
        shown(campaign.redemptions(Default::default())),
    ];
    for user in (0..7).map(|number| format!("{part}{number}")) {
        seen.push(shown(campaign.explain(parse(&user))));
        seen.push(shown(shop.coupons(parse(&user), Default::default())));
    }
    let puppet = json!({"user": format!("{part}9"), "order": 9, "amount": "68", "segment": "old", "fingerprints": {"device": "f"}});
    seen.push(shown(campaign.order(from_json(puppet))));

    let board = Boards::new(db(engine)).board(parse(part));
    for order in ["hot", "new", "top", "best", "controversial"] {
        seen.push(shown(
            board.page(from_json(json!({"order": order, "group": ["g"], "viewer": "bo"}))),
        ));
    }
    seen.push(shown(board.page(from_json(json!({"order": "top", "since": 1_000_000_000})))));
    seen.push(shown(board.groups(Default::default())));
    seen.push(shown(board.article(parse("hidden"), None)));
    seen.push(shown(board.vote(from_json(json!({"article": "text", "user": "ann"})))));
    seen.push(shown(board.post(from_json(json!({"poster": 1, "title": "next"})))));

    for method in METHODS {
        let site = Sites::new(db(engine)).site(parse(&format!("{part}-{method}")));
        let days = || json!({"from": "2015-12-11"});
        seen.push(shown(site.describe()));
        seen.push(shown(site.import_log(LOG.as_bytes(), &Default::default())));
        seen.push(shown(
            site.visit(from_json(json!({"path": "/a?id=1", "visitor": "x".repeat(40)}))),
        ));
        seen.push(shown(site.series(from_json(days()))));
        seen.push(shown(site.pages(from_json(days()))));
    }
    let commands = "GET $s\r\nTTL $s\r\nHGETALL $h\r\nSMISMEMBER $set 1 2 x\r\nZRANGE $z 0 -1 WITHSCORES\r\n\
        STRLEN $bits\r\nBITCOUNT $bits\r\nBITPOS $bits 1 1\r\nPFCOUNT $hll\r\nPFCOUNT $merged\r\nEXISTS $gone\r\nSELECT 3\r\nGET $s\r\n";
    let replies =
        Direct::new(Config::new(engine.clone())).send(commands.replace('$', part).as_bytes());
    seen.push(String::from_utf8_lossy(&replies).into());
    seen
}
