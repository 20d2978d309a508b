//! Kills a loaded server again and again, and checks what each restart finds.
//!
//! Each client works through numbered steps, each an order, a vote, a visit and a plain transaction,
//! on an article, a page and keys of its own. Snapshots run meanwhile.

use std::{
    path::Path,
    process::Command,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    thread,
    time::Duration,
};

use anyhow::{Result, ensure};
use redis::{Connection, Pipeline};
use serde_json::{Value, json};

use crate::{Tally, campaign, wait_until};

/// How many steps each of the clients sends at a time.
const DEPTHS: [u64; 4] = [1, 1, 8, 64];
const DAY: &str = "2015-12-12";

struct Client {
    name: String,
    acknowledged: u64,
    sent: u64,
}

/// Kills `binary` `rounds` times on one folder, and gives how many steps were acknowledged.
pub fn kill_under_load(binary: &Path, rounds: usize) -> Result<u64> {
    let dir = tempfile::tempdir()?;
    let start = || Tally::spawn(Command::new(binary).arg("--data").arg(dir.path()));
    let mut tally = start()?;
    tally.call("PUT /v1/campaigns/c", campaign(u32::MAX.into()))?;
    tally.call("PUT /v1/boards/b", json!({}))?;
    tally.call("PUT /v1/sites/s", json!({}))?;
    let (mut acknowledged, mut sent) = (0, 0);
    for round in 0..rounds {
        let clients = load_and_kill(tally, round)?;
        tally = start()?;
        for client in &clients {
            client.verify(&tally)?;
            (acknowledged, sent) = (acknowledged + client.acknowledged, sent + client.sent);
        }
        // Every order has now been repeated, so this covers the earlier rounds too.
        let stats = tally.call("GET /v1/campaigns/c", Value::Null)?["stats"].take();
        ensure!(stats["granted"]["new"] == sent && stats["events"] == sent, "{sent} gave {stats}");
    }
    Ok(acknowledged)
}

fn load_and_kill(tally: Tally, round: usize) -> Result<Vec<Client>> {
    let progress = &AtomicU64::new(0);
    thread::scope(|scope| {
        let mut running = Vec::new();
        for (number, depth) in DEPTHS.into_iter().enumerate() {
            let name = format!("{round}-{number}");
            tally.call(
                "POST /v1/boards/b/articles",
                json!({"id": name, "poster": 0, "title": "t"}),
            )?;
            let (client, connection) =
                (Client { name, acknowledged: 0, sent: 0 }, tally.connect()?);
            running.push(scope.spawn(move || client.run(connection, depth, progress)));
        }
        wait_until("the load runs", || progress.load(Relaxed) > 0)?;
        if round % 2 == 1 {
            redis::cmd("BGSAVE").exec(&mut tally.connect()?)?;
        }
        thread::sleep(Duration::from_micros(fastrand::u64(..150_000)));
        drop(tally);
        Ok(running.into_iter().map(|client| client.join().expect("it does not panic")).collect())
    })
}

impl Client {
    fn run(mut self, mut connection: Connection, depth: u64, progress: &AtomicU64) -> Self {
        loop {
            let mut steps = redis::pipe();
            for step in self.sent..self.sent + depth {
                let (name, user) = (&self.name, self.user(step));
                self.order(step, &mut steps).cmd("VOTE.CAST").arg(("b", name, &user));
                steps.cmd("UV.VISIT").arg(("s", name, &user, "AT", format!("{DAY}T12:00:00Z")));
                steps.cmd("MULTI").incr(name, 1).sadd(format!("{name}-set"), step).cmd("EXEC");
            }
            self.sent += depth;
            if steps.exec(&mut connection).is_err() {
                return self;
            }
            self.acknowledged = self.sent;
            progress.fetch_add(1, Relaxed);
        }
    }

    fn user(&self, step: u64) -> String {
        format!("{}-{step}", self.name)
    }

    fn order<'a>(&self, step: u64, steps: &'a mut Pipeline) -> &'a mut Pipeline {
        steps.cmd("COUPON.PAID").arg(("c", self.user(step), self.user(step), "68", "new"))
    }

    fn verify(&self, tally: &Tally) -> Result<()> {
        let (name, mut connection) = (&self.name, tally.connect()?);
        let (mut statuses, mut repeats) = (redis::pipe(), redis::pipe());
        for step in 0..self.sent {
            statuses.cmd("COUPON.STATUS").arg(("c", self.user(step)));
            self.order(step, &mut repeats).cmd("VOTE.CAST").arg(("b", name, self.user(step)));
        }
        let statuses: Vec<u8> = statuses.query(&mut connection)?;
        let orders = statuses.iter().take_while(|status| **status == 1).count() as u64;
        let number = |request: String, field: &str| {
            anyhow::Ok(tally.call(&request, Value::Null)?[field].as_u64().unwrap_or(0))
        };
        let votes = || {
            Ok::<_, anyhow::Error>(
                number(format!("GET /v1/boards/b/articles/{name}"), "votes")? - 1,
            )
        };
        let page = format!("GET /v1/sites/s/count?from={DAY}&to={DAY}&path=/{name}");
        let (visitors, views) = (number(page.clone(), "visitors")?, number(page, "views")?);
        let (counter, members): (u64, u64) =
            redis::pipe().incr(name, 0).scard(format!("{name}-set")).query(&mut connection)?;

        let (found, due) = ([orders, votes()?, visitors, counter], self.acknowledged..=self.sent);
        ensure!(found.iter().all(|kept| due.contains(kept)), "{name}: {found:?} is not in {due:?}");
        ensure!(visitors == views && counter == members, "{name}: a write is half applied");
        // Had a vote been counted without its voter, or the reverse, repeating them would show it.
        repeats.exec(&mut connection)?;
        ensure!(votes()? == self.sent, "{name}: a vote is half applied");
        Ok(())
    }
}
