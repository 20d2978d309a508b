//! How much a server's resident memory grows for each element that it is given.

use std::{thread, time::Duration};

use anyhow::Result;
use tally_benches::data::{self, Ids, K, M};

use crate::{
    Bench,
    contender::{Contender, Mode},
    job::{Job, Via},
    report::{self, Table},
    words,
};

/// Time for an allocator to hand back what was freed.
const SETTLING: Duration = Duration::from_secs(3);

/// A name, how many elements it has, and how a server gets them.
type Row = (&'static str, u64, fn(&Contender, u64) -> Result<()>);

#[rustfmt::skip]
const TYPES: &[Row] = &[
    ("Set of 2M random 32-bit ids", 2 * M, |to, count| to.fill_key(["SADD", "k"], count, |n| [data::uniform(n, 1 << 32).to_string()])),
    ("Set of 2M consecutive ids", 2 * M, |to, count| to.fill_key(["SADD", "k"], count, |n| [n.to_string()])),
    ("Set of 2M text ids of 12 bytes", 2 * M, |to, count| to.fill_key(["SADD", "k"], count, |n| [Ids::Text.nth(n)])),
    ("Hash of 2M ids to small counts", 2 * M, counts),
    ("Sorted set of 1M members like `article:92617`", M, scores),
    ("The hash and the sorted set above, deleted", 3 * M, deleted),
    ("200,000 sets of 10 ids", 2 * M, |to, count| to.fill(0..count, |n| words!["SADD", format!("voted:{}", n / 10), data::uniform(n, 10 * M)])),
    ("100 page bitmaps, 10,000 of 100M users each", M, |to, count| to.fill(0..count, |n| words!["SETBIT", format!("uv:{}", n % 100), data::uniform(n, 100 * M), 1])),
    ("10,000 page bitmaps, 100 of 10M users each (peers: hashes)", M, small_pages),
    ("15 bitmaps with half of 100M ids, per 8 ids", 15 * 12_500 * K, dense_bitmaps),
    ("5,000 HLLs of 4,000, per HLL", 5 * K, |to, count| sketches(to, count, 4 * K)),
    ("20,000 HLLs of 100, per HLL", 20 * K, |to, count| sketches(to, count, 100)),
];

#[rustfmt::skip]
const JOBS: &[Row] = &[
    ("A granted user with four coupons", M, |to, count| job(to, Job::Order, count)),
    ("An article in one group", 500 * K, |to, count| job(to, Job::Post, count)),
    ("A vote, among 10,000 articles", 2 * M, |to, count| job(to, Job::Vote, count)),
    ("A visit: 10,000 numeric ids a page", 10 * M, |to, count| visits(to, count, 10 * K, Ids::Numeric)),
    ("A visit: 100 numeric ids a page", M, |to, count| visits(to, count, 100, Ids::Numeric)),
    ("A visit: 10 numeric ids a page", M, |to, count| visits(to, count, 10, Ids::Numeric)),
    ("A visit: 10,000 text ids a page", 2 * M, |to, count| visits(to, count, 10 * K, Ids::Text)),
    ("A visit: 100 text ids a page", M, |to, count| visits(to, count, 100, Ids::Text)),
    ("A visit: 10 text ids a page", M, |to, count| visits(to, count, 10, Ids::Text)),
];

fn counts(to: &Contender, count: u64) -> Result<()> {
    to.fill_key(["HSET", "counts"], count, |n| [Ids::Numeric.nth(n), "1".into()])
}

fn scores(to: &Contender, count: u64) -> Result<()> {
    to.fill_key(["ZADD", "scores"], count, |n| {
        [data::uniform(n, M).to_string(), format!("article:{n}")]
    })
}

fn deleted(to: &Contender, count: u64) -> Result<()> {
    counts(to, count * 2 / 3)?;
    scores(to, count / 3)?;
    to.call(&["DEL", "counts", "scores"])
}

fn small_pages(to: &Contender, count: u64) -> Result<()> {
    let name = if to.as_tally().is_some() { "SETBIT" } else { "HSET" };
    to.fill(0..count, |n| words![name, format!("uv:{}", n % (10 * K)), data::uniform(n, 10 * M), 1])
}

fn dense_bitmaps(to: &Contender, bytes: u64) -> Result<()> {
    const EACH: u64 = 12_500 * K;
    (0..bytes / EACH).try_for_each(|day| to.fill_bits(&format!("day{day}"), EACH, day))
}

fn sketches(to: &Contender, count: u64, size: u64) -> Result<()> {
    to.fill(0..count * size / 100, |n| {
        let members = (n * 100..(n + 1) * 100).map(|member| member.to_string());
        words!["PFADD", format!("k{}", n % count)].into_iter().chain(members).collect()
    })
}

fn job(to: &Contender, job: Job, count: u64) -> Result<()> {
    let work = job.with(Ids::Numeric);
    work.prepare(to)?;
    work.send(to, Via::Resp, 0..count, 20)?;
    work.check(to, count)
}

/// Each visitor sees ten pages. A peer keeps only a hash for each page.
fn visits(to: &Contender, count: u64, per_page: u64, ids: Ids) -> Result<()> {
    Job::Visit.with(ids).prepare(to)?;
    to.fill(0..count, |n| {
        let page = data::distinct(n, count) / per_page;
        let (path, visitor) = (data::path(page), ids.nth(n / 10));
        match to.as_tally() {
            Some(_) => words!["UV.VISIT", "s", path, visitor],
            None => words!["HSET", format!("uv:2015-12-12:{path}"), visitor, 1],
        }
    })
}

pub fn measure(bench: &Bench) -> Result<Vec<Table>> {
    let mut tables = Vec::new();
    for (title, rows) in [("Bytes an element", TYPES), ("Bytes for each", JOBS)] {
        let mut table = Table::new(&[title, "Tally", "Redis", "Valkey", "Tally's part"]);
        for (name, count, fill) in rows.iter().filter(|(name, ..)| bench.wants(name)) {
            // Huge pages would round the growth to 2 MiB, which is all of it in some rows.
            let servers = Contender::all_with(bench, Mode::Memory, &[("MIMALLOC_ALLOW_THP", "0")])?;
            let settled = || {
                thread::sleep(SETTLING);
                servers.iter().map(Contender::resident_bytes).collect::<Result<Vec<_>>>()
            };
            // What fifty connections cost is not the data's.
            servers.iter().try_for_each(|to| to.fill(0..2000, |n| words!["ECHO", n]))?;
            let before = settled()?;
            servers.iter().try_for_each(|server| fill(server, *count))?;
            let after = settled()?;
            let each = [0, 1, 2].map(|index| (after[index] - before[index]) / *count as f64);
            let part = format!("{}%", report::figure(100.0 * each[0] / each[1].min(each[2])));
            table.row([[name.to_string()].as_slice(), &each.map(report::figure), &[part]].concat());
        }
        tables.push(table);
    }
    Ok(tables)
}
