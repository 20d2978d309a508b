//! The three jobs as libraries, in memory.

use anyhow::Result;
use coupon::{Campaign, Order, Segment, Shop};
use kvengine::{Db, Id};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use uvcount::{Site, Sites, Visit};
use voting::{Board, Boards, NewArticle, Vote};

use crate::data::{self, Ids, K, M};

/// How many articles are open to votes, how many pages a site has, and how many people visit it.
pub const ARTICLES: u64 = 10 * K;
pub const PAGES: u64 = K;
pub const VISITORS: u64 = M;

/// A request, from the JSON that the API would take.
pub fn from_json<T: DeserializeOwned>(request: Value) -> T {
    serde_json::from_value(request).expect("the benchmark's requests are valid")
}

pub fn id(text: &str) -> Id {
    Id::new(text).expect("the benchmark's ids are valid")
}

pub fn campaign(db: &Db, name: &str) -> Result<Campaign> {
    let campaign = Shop::new(db.clone()).campaign(name.parse()?);
    campaign.configure(from_json(xtask::campaign(100 * M)))?;
    Ok(campaign)
}

/// A board with the lists `hot` and `new`, and [`ARTICLES`] articles.
pub fn board(db: &Db, name: &str) -> Result<Board> {
    let board = Boards::new(db.clone()).board(name.parse()?);
    board.configure(from_json(json!({"orders": ["hot", "new"]})))?;
    (0..ARTICLES).try_for_each(|number| board.post(article(number)).map(drop))?;
    Ok(board)
}

pub fn site(db: &Db, name: &str, method: &str) -> Result<Site> {
    let site = Sites::new(db.clone()).site(name.parse()?);
    site.configure(from_json(json!({"method": method})))?;
    Ok(site)
}

/// A new user's first order.
pub fn order(number: u64) -> Order {
    let amount = "68".parse().expect("it is an amount");
    Order::new(id(&Ids::Numeric.nth(number)), number.into(), amount, Segment::New)
}

pub fn article(number: u64) -> NewArticle {
    let text = |text: String| text.parse().expect("it is short");
    NewArticle {
        link: Some(text(data::link(number))),
        groups: vec![id(&data::group(number))],
        ..NewArticle::new(id("poster"), text(data::title(number)))
    }
}

/// A new user's vote.
pub fn vote(number: u64) -> Vote {
    Vote::up((data::uniform(number, ARTICLES) + 1).into(), id(&Ids::Numeric.nth(number)))
}

pub fn visit(number: u64) -> Visit {
    let visitor = Ids::Numeric.nth(data::uniform(number, VISITORS));
    Visit::new(&data::path(data::skewed(number, PAGES)), &visitor).expect("it is valid")
}
