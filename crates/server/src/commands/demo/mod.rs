//! `tally demo`: a throwaway server, with a made-up past and present for each job.

mod forum;
mod rhythm;
mod sale;
mod shoppers;

use std::{net::SocketAddr, thread, time::Duration};

use anyhow::{Context, Result};
use clap::Args;
use fastrand::Rng;
use kvengine::{Db, Engine};
use serde_json::Value;

use super::serve;

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    ports: serve::Ports,
    /// Callers must show this. An address other than loopback needs one
    #[arg(long, env = "TALLY_TOKEN", hide_env_values = true)]
    token: Option<String>,
}

/// A path under `/v1`, and what to post to it.
type Call = (String, Value);

/// The people behind one job's traffic.
trait Crowd: Send {
    /// What one of them does next.
    fn next_call(&mut self) -> Call;
}

pub fn run(options: Options) -> Result<()> {
    let token = options.token.clone();
    serve::run(&serve::Options::throwaway(options.ports, options.token), |engine, http| {
        let crowds = fill(engine.context("the demo runs on its own engine")?)?;
        thread::Builder::new().name("demo".into()).spawn(move || keep_busy(crowds, http, token))?;
        eprintln!("This is a demo, filled with made-up data. Open http://{http}/ in a browser.");
        Ok(())
    })
}

fn fill(engine: &Engine) -> Result<[Box<dyn Crowd>; 3]> {
    let db = Db::new(engine.clone());
    thread::scope(|scope| {
        let shoppers = scope.spawn(|| shoppers::fill(&db));
        let (sale, forum) = (sale::fill(engine)?, forum::fill(&db)?);
        let shoppers = shoppers.join().expect("filling does not panic")?;
        Ok([Box::new(sale) as Box<dyn Crowd>, Box::new(forum), Box::new(shoppers)])
    })
}

/// Calls over HTTP, as real clients would, so that the server's own figures move too.
fn keep_busy(mut crowds: [Box<dyn Crowd>; 3], http: SocketAddr, token: Option<String>) {
    let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    let (bearer, mut random) = (format!("Bearer {}", token.unwrap_or_default()), Rng::new());
    loop {
        thread::sleep(Duration::from_millis(random.u64(100..900)));
        let (path, body) = crowds[random.usize(..crowds.len())].next_call();
        let request = agent.post(format!("http://{http}/v1/{path}"));
        // Whoever tries the demo may lock or delete what the crowd is using.
        if let Ok(reply) = request.header("authorization", &bearer).send(body.to_string()) {
            // Reading it keeps the connection.
            let _ = reply.into_body().read_to_vec();
        }
    }
}

/// One of `choices`, each as likely as its weight.
fn weighted<T: Copy>(random: &mut Rng, choices: &[(T, u32)]) -> T {
    let mut left = random.u32(..choices.iter().map(|(_, weight)| weight).sum::<u32>());
    for &(choice, weight) in choices {
        if left < weight {
            return choice;
        }
        left -= weight;
    }
    unreachable!("the draw is below the sum of the weights")
}
