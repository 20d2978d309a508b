//! A growing shop's site, with 90 days of visitors, some of whom come back.

use anyhow::Result;
use fastrand::Rng;
use kvengine::{Db, Id, Time};
use serde_json::{from_value, json};
use uvcount::{Sites, Visit};

use super::{
    Call, Crowd,
    rhythm::{DAY, midnight, moments},
    weighted,
};

const NAME: &str = "shop";
const DAYS: i64 = 90;
/// Each wave of sessions began so many days ago and goes on until now, so that they pile up.
const WAVES: [(i64, usize); 5] = [(DAYS - 1, 16_000), (66, 2400), (45, 1800), (24, 1200), (2, 300)];
const PAGES: [(&str, u32); 14] = [
    ("/", 300),
    ("/deals", 170),
    ("/c/tea", 120),
    ("/c/kitchen", 90),
    ("/item/jasmine-pearls", 80),
    ("/cart", 70),
    ("/item/cast-iron-wok", 55),
    ("/search?q=gift", 42),
    ("/checkout", 36),
    ("/item/clay-teapot", 28),
    ("/guides/brewing-oolong", 20),
    ("/c/年货", 14),
    ("/help/returns", 9),
    ("/about", 5),
];

pub struct Shoppers {
    random: Rng,
    /// How many have come so far. They are numbered in that order.
    seen: u64,
}

pub fn fill(db: &Db) -> Result<Shoppers> {
    let site = Sites::new(db.clone()).site(NAME.parse()?);
    let settings = json!({"timezone": "Asia/Shanghai", "origins": ["https://shop.example"]});
    site.configure(from_value(settings)?)?;

    let (mut random, now) = (Rng::with_seed(90), db.now().seconds());
    let mut shoppers = Shoppers { random: random.fork(), seen: 0 };
    let mut sessions = WAVES
        .map(|(days, count)| moments(&mut random, midnight(now) - days * DAY..now, count))
        .concat();
    sessions.sort_unstable();
    for at in sessions {
        let (visitor, at) = (shoppers.visitor(), Time::from_seconds(at)?);
        for _ in 0..weighted(&mut random, &[(1, 5), (2, 3), (4, 2)]) {
            let path = weighted(&mut random, &PAGES).parse()?;
            site.visit(Visit { path, visitor: visitor.clone(), at: Some(at) })?;
        }
    }
    Ok(shoppers)
}

impl Shoppers {
    /// A newcomer, or someone who came before: the more lately, the likelier.
    fn visitor(&mut self) -> Id {
        let back = (self.random.f64().powi(2) * 9000.0) as u64;
        if self.random.bool() && back < self.seen {
            return Id::from(self.seen - back);
        }
        self.seen += 1;
        Id::from(self.seen)
    }
}

impl Crowd for Shoppers {
    fn next_call(&mut self) -> Call {
        let visit = json!({"visitor": self.visitor(), "path": weighted(&mut self.random, &PAGES)});
        (format!("sites/{NAME}/visits"), visit)
    }
}
