//! A board of programmers' news, with three days of posts and votes.

use anyhow::Result;
use fastrand::Rng;
use kvengine::{Db, Id, Time};
use serde_json::{from_value, json};
use voting::{Boards, NewArticle, Side, Vote};

use super::{
    Call, Crowd,
    rhythm::{DAY, moments},
    weighted,
};

const NAME: &str = "news";

/// Each title with its groups, oldest first.
const STORIES: [(&str, &[&str]); 36] = [
    ("Notes from a year of running our own mail server", &["ops"]),
    ("A visual tour of B+ trees", &["databases", "algorithms"]),
    ("Why our checkout page has only one button", &["design", "web"]),
    ("Ask: how do you test what happens in a power cut?", &["ask", "databases"]),
    ("The borrow checker, explained with library books", &["rust"]),
    ("Show: a chess engine that fits in a QR code", &["show", "algorithms"]),
    ("Time zones are a political problem", &["web"]),
    ("We replaced our message queue with a table", &["databases", "ops"]),
    ("Reading a flame graph without fooling yourself", &["performance"]),
    ("布隆过滤器的十种用法", &["algorithms"]),
    ("Forms that work on a ten-year-old phone", &["web", "design"]),
    ("Ask: what is the oldest code you still run?", &["ask"]),
    ("Error messages are a user interface", &["design", "rust"]),
    ("Post-mortem: the day our certificates all expired", &["ops"]),
    ("Show: plain-text accounting for a bakery", &["show"]),
    ("Parsing a gigabyte a second with vector instructions", &["performance", "rust"]),
    ("Never keep money in a float", &["databases"]),
    ("A field guide to cache stampedes", &["performance", "ops"]),
    ("Dark mode is more than inverted colours", &["design"]),
    ("Ask: is anyone still happy with their monorepo?", &["ask"]),
    ("Writing a memory allocator over a weekend", &["rust", "performance"]),
    ("How to rank by rating when there are three votes", &["algorithms"]),
    ("The case for boring deployments", &["ops"]),
    ("Show: a tide clock made from an e-reader", &["show"]),
    ("Pagination is harder than it looks", &["databases", "web"]),
    ("Property tests found nine bugs in forty lines", &["rust"]),
    ("Analytics without cookies or consent banners", &["web"]),
    ("Ask: which paper changed how you program?", &["ask"]),
    ("One slow disk took down the whole cluster", &["ops", "databases"]),
    ("Compressed bitmaps, one chunk at a time", &["algorithms", "performance"]),
    ("Show: a terminal spreadsheet in 2,000 lines", &["show", "rust"]),
    ("Your retry loop is a denial of service", &["ops", "web"]),
    ("What fsync really promises", &["databases"]),
    ("Designing tables that people can read", &["design"]),
    ("Counting a billion things in twelve kilobytes", &["algorithms"]),
    ("Two orders, one gift: a race in three commands", &["databases", "performance"]),
];
const HANDLES: [&str; 8] =
    ["bitwise", "nullptr", "teapot", "lazy_eval", "offbyone", "heisenbug", "yakshaver", "qwerty"];

pub struct Readers {
    random: Rng,
}

pub fn fill(db: &Db) -> Result<Readers> {
    let board = Boards::new(db.clone()).board(NAME.parse()?);
    let orders = ["hot", "new", "top", "best", "controversial"];
    board.configure(from_value(json!({"downvotes": true, "orders": orders}))?)?;

    let (mut random, now) = (Rng::with_seed(432), db.now().seconds());
    let times = moments(&mut random, now - 3 * DAY..now, STORIES.len());
    for ((title, groups), at) in STORIES.into_iter().zip(times) {
        let words = title.split(|letter: char| !letter.is_ascii_alphanumeric());
        let slug = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
        let link = format!("https://{}.example/{}", groups[0], slug.to_lowercase());
        let poster = HANDLES[random.usize(..HANDLES.len())];
        let article = board.post(NewArticle {
            link: (groups[0] != "ask").then(|| link.parse()).transpose()?,
            groups: groups.iter().map(|group| group.parse()).collect::<Result<_, _>>()?,
            posted_at: Some(Time::from_seconds(at)?),
            ..NewArticle::new(poster.parse()?, title.parse()?)
        })?;
        let dissent = weighted(&mut random, &[(0.03, 4), (0.15, 2), (0.45, 1)]);
        for reader in 0..8 + (random.f64().powi(2) * 320.0) as u64 {
            let value = if random.f64() < dissent { Side::Down } else { Side::Up };
            board.vote(Vote { value, ..Vote::up(article.id.clone(), Id::from(reader)) })?;
        }
    }
    Ok(Readers { random })
}

impl Crowd for Readers {
    fn next_call(&mut self) -> Call {
        let random = &mut self.random;
        let article = STORIES.len() - (random.f64().powi(2) * STORIES.len() as f64) as usize;
        let value = weighted(random, &[(1, 9), (-1, 1)]);
        let vote = json!({"article": article, "user": random.u32(..100_000), "value": value});
        (format!("boards/{NAME}/votes"), vote)
    }
}
