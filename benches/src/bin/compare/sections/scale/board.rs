//! Pages of a board of a million articles and 50 million votes, beside those of a board of 1,000.

use std::num::NonZeroU64;

use anyhow::{Result, ensure};
use kvengine::{Db, Time};
use serde_json::json;
use tally_benches::{
    data::{self, K, M},
    libraries::{article, from_json, id},
    resident_bytes,
};
use voting::{Board, Boards, NewArticle, Order, PageQuery, Side, Vote};

use crate::{
    report::{self, Table},
    sections::typical_seconds,
};

const ORDERS: [Order; 5] = [Order::Hot, Order::New, Order::Top, Order::Best, Order::Controversial];
/// 500 articles a day, so a million take five and a half years.
const SECONDS_APART: u64 = 173;
const VOTES_EACH: u64 = 50;

/// A board whose last article is from `now`, and the bytes that each of its votes took.
fn fill(articles: u64, now: Time) -> Result<(Board, f64)> {
    let board = Boards::new(Db::in_memory()).board("b".parse()?);
    let keep = |orders: &[Order]| {
        let settings = json!({"orders": orders, "downvotes": true, "voting_days": "forever"});
        board.configure(from_json(settings))
    };
    // Building the other lists after the votes gives the same lists, several times sooner.
    keep(&[Order::New])?;
    for number in 0..articles {
        let age = (articles - number) * SECONDS_APART;
        let posted_at = Some(Time::from_seconds(now.seconds() - age as i64)?);
        board.post(NewArticle { posted_at, ..article(number) })?;
    }
    let (before, mut cast) = (resident_bytes(std::process::id())?, 0);
    for number in 1..=articles {
        for _ in 0..data::uniform(number, 2 * VOTES_EACH + 1) {
            let value = if data::uniform(!cast, 5) == 0 { Side::Down } else { Side::Up };
            board.vote(Vote {
                value,
                ..Vote::up(number.into(), data::uniform(cast, 10 * M).into())
            })?;
            cast += 1;
        }
    }
    let vote_bytes = (resident_bytes(std::process::id())? - before) / cast as f64;
    keep(&ORDERS)?;
    Ok((board, vote_bytes))
}

fn time_page(board: &Board, query: impl Fn(u64) -> PageQuery) -> Result<f64> {
    typical_seconds(2 * K, |call| {
        ensure!(board.page(query(call))?.articles.len() == 25, "the page is short");
        Ok(())
    })
}

/// The same for each page of a walk by cursor, which starts again at its end.
fn time_walk(board: &Board, query: PageQuery) -> Result<f64> {
    let mut cursor = None;
    typical_seconds(2 * K, |_| {
        cursor = board.page(PageQuery { cursor: cursor.take(), ..query.clone() })?.next;
        Ok(())
    })
}

pub fn measure() -> Result<Vec<Table>> {
    let now = Db::in_memory().now();
    let (large, vote_bytes) = fill(M, now)?;
    let ((small, _), (month_old, _)) = (fill(K, now)?, fill(15 * K, now)?);
    let header = [
        "Order",
        "First page of 1,000",
        "First page of 1M",
        "Any page of 1M",
        "Any page of a group",
        "Three groups, by cursor",
    ];
    let mut pages = Table::new(&header);
    for order in ORDERS {
        let first = PageQuery { order, ..PageQuery::default() };
        let deep = |call, pages| PageQuery {
            page: NonZeroU64::new(data::uniform(call, pages) + 1),
            ..first.clone()
        };
        let groups = |count| (0..count).map(|group| id(&format!("group{group}"))).collect();
        let times = [
            time_page(&small, |_| first.clone())?,
            time_page(&large, |_| first.clone())?,
            time_page(&large, |call| deep(call, M / 25))?,
            time_page(&large, |call| PageQuery { group: groups(1), ..deep(call, 1900) })?,
            time_walk(&large, PageQuery { group: groups(3), ..first.clone() })?,
        ];
        pages.row([format!("`{order}`")].into_iter().chain(times.map(report::time)));
    }
    let since = Some(Time::from_seconds(now.seconds() - 7 * 86_400)?);
    let week = |_| PageQuery { order: Order::Top, since, ..PageQuery::default() };
    let mut rest = Table::new(&["", "Measured"]);
    rest.row([
        "Top of this week, on a board a month old",
        &report::time(time_page(&month_old, week)?),
    ]);
    for (age, articles) in [("a year", 182 * K), ("three years", 547 * K)] {
        let took = time_page(&fill(articles, now)?.0, week)?;
        rest.row([format!("The same after {age}"), report::time(took)]);
    }
    rest.row(["The same after five years", &report::time(time_page(&large, week)?)]);
    rest.row(["Bytes a vote", &report::figure(vote_bytes)]);
    Ok(vec![pages, rest])
}
