//! The hot path of each job: Tally's command or route, and the peers' script in `baselines/`.

use std::{collections::HashSet, io::Write, ops::Range};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tally_benches::{
    data::{self, Ids, M},
    libraries::{ARTICLES, PAGES, VISITORS},
};
use xtask::Tally;

use crate::{
    contender::Contender,
    load::{Batches, Outcome, command},
    words,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Job {
    Order,
    Post,
    Vote,
    Page,
    Visit,
    HllVisit,
}

/// How requests reach Tally. A peer always gets its script over RESP.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Via {
    Resp,
    Http,
    /// A batch is one request.
    Ndjson,
}

/// A job, and the data that it is given.
#[derive(Clone, Copy)]
pub struct Work {
    pub job: Job,
    pub ids: Ids,
    /// Whether all votes go to one article, and all visits to one page.
    pub is_hot: bool,
}

impl Job {
    pub const ALL: [Self; 6] =
        [Self::Order, Self::Post, Self::Vote, Self::Page, Self::Visit, Self::HllVisit];
    pub const MAIN: [Self; 3] = [Self::Order, Self::Vote, Self::Visit];

    pub fn name(self) -> &'static str {
        ["Order", "Post", "Vote", "Page of 25", "Exact visit", "HLL visit"][self as usize]
    }

    pub fn with(self, ids: Ids) -> Work {
        Work { job: self, ids, is_hot: false }
    }

    fn script(self) -> &'static str {
        match self {
            Self::Order => include_str!("../../../baselines/coupon.lua"),
            Self::Post => include_str!("../../../baselines/post.lua"),
            Self::Vote => include_str!("../../../baselines/vote.lua"),
            Self::Page => include_str!("../../../baselines/page.lua"),
            Self::Visit => include_str!("../../../baselines/visit.lua"),
            Self::HllVisit => include_str!("../../../baselines/visit-hll.lua"),
        }
    }
}

impl Work {
    pub fn prepare(self, server: &Contender) -> Result<()> {
        if let Some(tally) = server.as_tally() {
            let method = if self.job == Job::HllVisit { "hll" } else { "bitmap" };
            tally.call("PUT /v1/campaigns/c", xtask::campaign(100 * M))?;
            tally.call("PUT /v1/boards/b", json!({"orders": ["hot", "new"]}))?;
            tally.call("PUT /v1/sites/s", json!({"method": method}))?;
        } else {
            server.call::<()>(&words!["HSET", "c:stock", "new", 100 * M])?;
        }
        if matches!(self.job, Job::Vote | Job::Page) {
            Self { job: Job::Post, ..self }.send(server, Via::Resp, 0..ARTICLES, 20)?;
        }
        Ok(())
    }

    /// What differs from one request to the next.
    fn subject(self, number: u64) -> [String; 2] {
        let among = |count| if self.is_hot { 1 } else { count };
        match self.job {
            Job::Order => [self.ids.nth(number), self.ids.nth(100 * M - 1 - number)],
            Job::Post => [self.ids.nth(100 * M - 1 - number), data::group(number)],
            Job::Vote => {
                [(data::uniform(number, among(ARTICLES)) + 1).to_string(), self.ids.nth(number)]
            }
            Job::Page => Default::default(),
            Job::Visit | Job::HllVisit => {
                let visitor = self.ids.nth(data::uniform(number, VISITORS));
                [data::path(data::skewed(number, among(PAGES))), visitor]
            }
        }
    }

    fn command(self, number: u64) -> Vec<String> {
        let [a, b] = self.subject(number);
        match self.job {
            Job::Order => words!["COUPON.PAID", "c", a, b, "68.00", "new"],
            Job::Post => {
                words!["VOTE.POST", "b", a, data::title(number), data::link(number), "GROUP", b]
            }
            Job::Vote => words!["VOTE.CAST", "b", a, b],
            Job::Page => words!["VOTE.PAGE", "b"],
            Job::Visit | Job::HllVisit => words!["UV.VISIT", "s", a, b],
        }
    }

    fn script_call(self, number: u64, sha: &str) -> Vec<String> {
        let [a, b] = self.subject(number);
        match self.job {
            Job::Order => words!["EVALSHA", sha, 0, a, b, 6800, "new"],
            Job::Post => words!["EVALSHA", sha, 0, a, data::title(number), data::link(number), b],
            Job::Page => words!["EVALSHA", sha, 0],
            Job::Vote | Job::Visit | Job::HllVisit => words!["EVALSHA", sha, 0, a, b],
        }
    }

    fn route_and_body(self, number: u64) -> (&'static str, Value) {
        let [a, b] = self.subject(number);
        match self.job {
            Job::Order => {
                let order = json!({"user": a, "order": b, "amount": "68.00", "segment": "new"});
                ("campaigns/c/orders", order)
            }
            Job::Vote => ("boards/b/votes", json!({"article": a, "user": b})),
            Job::Visit | Job::HllVisit => ("sites/s/visits", json!({"path": a, "visitor": b})),
            Job::Post | Job::Page => unreachable!("only the main jobs are raced over HTTP"),
        }
    }

    /// Sends the requests with these `numbers`, `depth` at a time on each connection.
    pub fn send(
        self,
        server: &Contender,
        via: Via,
        numbers: Range<u64>,
        depth: u64,
    ) -> Result<Outcome> {
        let Some(tally) = server.as_tally() else {
            let sha: String = server.call(&["SCRIPT", "LOAD", self.job.script()])?;
            let batches = Batches::new(numbers, depth, |numbers, out| {
                numbers.for_each(|number| command(out, &self.script_call(number, &sha)));
            });
            return batches.send(&[server.address()]);
        };
        let address = if via == Via::Resp { &tally.resp } else { &tally.http };
        self.for_tally(via, numbers, depth).send(std::slice::from_ref(address))
    }

    pub fn for_tally(self, via: Via, numbers: Range<u64>, depth: u64) -> Batches {
        Batches::new(numbers, depth, |numbers, out| {
            if via == Via::Resp {
                return numbers.for_each(|number| command(out, &self.command(number)));
            }
            let (route, _) = self.route_and_body(0);
            let kind = if via == Via::Http { "json" } else { "x-ndjson" };
            let lines = numbers.map(|number| format!("{}\n", self.route_and_body(number).1));
            let body: String = lines.collect();
            let head = format!("POST /v1/{route} HTTP/1.1\r\nHost: localhost");
            let _ = write!(out, "{head}\r\nContent-Type: application/{kind}\r\n");
            let _ = write!(out, "Content-Length: {}\r\n\r\n{body}", body.len());
        })
    }

    /// Fails unless `server` holds the work of the first `count` requests.
    pub fn check(self, server: &Contender, count: u64) -> Result<()> {
        let found = match server.as_tally() {
            Some(tally) => self.found_in_tally(tally)?,
            None => server.call(&["EVAL", self.script_that_counts(), "0"])?,
        };
        let (due, tolerance) = match self.job {
            Job::Order | Job::Post => (count, 0),
            Job::Vote => (count + ARTICLES, 0),
            Job::Page => (25, 0),
            Job::Visit | Job::HllVisit => {
                let visitors = (0..count).map(|number| data::uniform(number, VISITORS));
                let visitors = visitors.collect::<HashSet<_>>().len() as u64;
                (visitors + count, if self.job == Job::Visit { 0 } else { visitors / 25 })
            }
        };
        ensure!(found.abs_diff(due) <= tolerance, "{}: found {found}, not {due}", self.job.name());
        Ok(())
    }

    fn found_in_tally(self, tally: &Tally) -> Result<u64> {
        let get = |path: &str| tally.call(&format!("GET /v1/{path}"), Value::Null);
        let number = |value: &Value| value.as_u64().unwrap_or(0);
        let each = |path: &str, list: &str| {
            anyhow::Ok(get(path)?[list].as_array().cloned().unwrap_or_default())
        };
        Ok(match self.job {
            Job::Order => number(&get("campaigns/c")?["stats"]["granted"]["new"]),
            Job::Post => number(&get("boards/b")?["stats"]["articles"]),
            Job::Vote => {
                let page =
                    |page| each(&format!("boards/b/articles?limit=1000&page={page}"), "articles");
                let pages = (1..=ARTICLES / 1000).map(page).collect::<Result<Vec<_>>>()?;
                pages.iter().flatten().map(|article| number(&article["votes"])).sum()
            }
            Job::Page => each("boards/b/articles", "articles")?.len() as u64,
            Job::Visit | Job::HllVisit => {
                let first_day = get("sites/s")?["stats"]["first_day"].take();
                let count =
                    get(&format!("sites/s/count?from={}", first_day.as_str().unwrap_or("")))?;
                number(&count["visitors"]) + number(&count["views"])
            }
        })
    }

    fn script_that_counts(self) -> &'static str {
        match self.job {
            Job::Order => "return redis.call('HLEN', 'c:grants')",
            Job::Post => "return redis.call('ZCARD', 'score')",
            Job::Vote => {
                "local n = 0 for id = 1, redis.call('ZCARD', 'score') do \
                 n = n + redis.call('HGET', 'article:' .. id, 'votes') end return n"
            }
            Job::Page => "return #redis.call('ZREVRANGE', 'score', 0, 24)",
            Job::Visit => {
                "local n = redis.call('HLEN', 'uv:day') \
                 for _, views in ipairs(redis.call('HVALS', 'views:day')) do n = n + views end return n"
            }
            Job::HllVisit => {
                "local n = redis.call('PFCOUNT', 'hll:day') \
                 for _, views in ipairs(redis.call('HVALS', 'hll:views:day')) do n = n + views end return n"
            }
        }
    }
}
