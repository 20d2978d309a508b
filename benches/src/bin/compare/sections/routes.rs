//! Each route, one request at a time, on little data and on a thousand times as much.

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tally_benches::data::{Ids, K, M};
use xtask::{Program, Tally};

use super::typical_seconds;
use crate::{
    Bench,
    contender::{Contender, Mode},
    job::{Job, Via},
    report::{self, Table},
};

const CALLS: u64 = 9;

/// Requests and their bodies. `$n` is the call's number; `$user` has a pack, earned by `$order`,
/// in which is `$coupon`.
#[rustfmt::skip]
const ROUTES: &[(&str, &str)] = &[
    ("POST /v1/campaigns/c/orders", r#"{"user": "new$n", "order": "new$n", "amount": "68", "segment": "new"}"#),
    ("GET /v1/campaigns", ""),
    ("GET /v1/campaigns/c/users/$user", ""),
    ("GET /v1/campaigns/c/users/$user/why", ""),
    ("GET /v1/campaigns/c/orders/$order", ""),
    ("POST /v1/campaigns/c/shares", r#"{"user": "$user", "banner": "received"}"#),
    ("GET /v1/campaigns/c/grants", ""),
    ("GET /v1/campaigns/c/events", ""),
    ("GET /v1/campaigns/c/hours", ""),
    ("GET /v1/users/$user/coupons", ""),
    ("POST /v1/users/$user/quote", r#"{"currency": "CNY", "lines": [{"id": 1, "amount": "300"}]}"#),
    ("POST /v1/coupons/$coupon/hold", r#"{"user": "$user", "order": "o$n", "amount": "300"}"#),
    ("POST /v1/coupons/$coupon/commit", r#"{"order": "o$n"}"#),
    ("GET /v1/campaigns/c/redemptions", ""),
    ("POST /v1/coupons/$coupon/restore", r#"{"order": "o$n"}"#),
    ("PUT /v1/flags/$user", r#"{"risk": "suspected"}"#),
    ("DELETE /v1/flags/$user", ""),
    ("POST /v1/campaigns/c/refunds", r#"{"user": "$user", "order": "$order", "refunded": "68"}"#),
    ("POST /v1/boards/b/articles", r#"{"poster": "$user", "title": "Hello", "groups": ["group1"]}"#),
    ("POST /v1/boards/b/votes", r#"{"article": "1$n", "user": "$user"}"#),
    ("GET /v1/boards/b/articles?viewer=$user", ""),
    ("GET /v1/boards/b/articles?order=new&group=group1&page=2", ""),
    ("GET /v1/boards/b/articles?since=1", ""),
    ("GET /v1/boards/b/groups", ""),
    ("PATCH /v1/boards/b/articles/1$n", r#"{"groups": ["moved"]}"#),
    ("DELETE /v1/boards/b/articles/1$n", ""),
    ("DELETE /v1/boards/b/voters/$user", ""),
    ("POST /v1/sites/s/visits", r#"{"path": "/item/1", "visitor": "$user"}"#),
    ("GET /v1/sites", ""),
    ("GET /v1/sites/s/count", ""),
    ("GET /v1/sites/s/series?from=2015-01-01&by=month", ""),
    ("GET /v1/sites/s/pages", ""),
    ("GET /v1/sites/s/visited?visitor=$user", ""),
    ("GET /v1/sites/s/overlap?path=/item/0&path=/item/1", ""),
    ("GET /v1/sites/s/retention", ""),
    ("DELETE /v1/sites/s/visitors/$user", ""),
    ("GET /v1/server", ""),
    ("GET /metrics", ""),
];

/// Gives the server `size` each of orders, articles and visits, and times each route.
fn time_routes(server: &Contender, size: u64) -> Result<Vec<f64>> {
    let tally = server.as_tally().context("it is Tally")?;
    for work in [Job::Order, Job::Post, Job::Visit].map(|job| job.with(Ids::Uuid)) {
        work.prepare(server)?;
        work.send(server, Via::Resp, 0..size, 20)?;
    }
    let subjects = (0..CALLS).map(|call| subject(tally, call)).collect::<Result<Vec<_>>>()?;
    let time = |(route, body): &(&str, &str)| {
        typical_seconds(CALLS, |call| {
            let [route, body] = [route, body].map(|text| {
                let fill = |text: String, (name, value): &(&str, String)| text.replace(name, value);
                subjects[call as usize].iter().fold(text.to_string(), fill)
            });
            let reply = tally.send(&route, &[], body)?;
            ensure!(reply.status == 200, "{route} gave {reply:?}");
            Ok(())
        })
    };
    ROUTES.iter().map(time).collect()
}

fn subject(tally: &Tally, call: u64) -> Result<[(&'static str, String); 4]> {
    let user = Ids::Uuid.nth(call);
    let text = |path: String, pointer| {
        let reply = tally.call(&format!("GET /v1/{path}"), Value::Null)?;
        reply.pointer(pointer).and_then(Value::as_str).map(String::from).context("no pack")
    };
    let coupon = text(format!("users/{user}/coupons"), "/coupons/0/id")?;
    let order = text(format!("campaigns/c/users/{user}"), "/grant/order")?;
    Ok([("$n", call.to_string()), ("$user", user), ("$order", order), ("$coupon", coupon)])
}

pub fn measure(bench: &Bench) -> Result<Vec<Table>> {
    let embedded = |size| {
        let dir = tempfile::tempdir()?;
        time_routes(&Contender::tally(bench, &["--data", &dir.path().to_string_lossy()])?, size)
    };
    let valkey = Contender::peer(Program::Valkey, Mode::Synced)?;
    let on_valkey =
        Contender::tally(bench, &["--store", &format!("redis://{}", valkey.address())])?;
    let columns = [embedded(K)?, embedded(M)?, time_routes(&on_valkey, 100 * K)?];
    let mut table = Table::new(&["Route", "1,000", "1M", "100,000 on Valkey"]);
    for (row, (route, _)) in ROUTES.iter().enumerate() {
        let times = columns.iter().map(|column| report::time(column[row]));
        table.row([format!("`{route}`")].into_iter().chain(times));
    }
    Ok(vec![table])
}
