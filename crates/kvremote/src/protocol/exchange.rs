//! One round trip of a batch: some reads, and perhaps a commit.
//!
//! Invariant: a commit whose reply was lost is sent again unchanged until the store says either
//! that it has it, or that the partition is not as the commit expects. In the second case no copy
//! that is still on its way can apply, so the batch may run again.

use std::{
    sync::LazyLock,
    time::{Duration, Instant},
};

use kvengine::StoreError;
use redis::{Cmd, Value, cmd};

use super::{Head, Keys, Mark, Steps, Turn, query::Queries};
use crate::{
    Error,
    net::{Link, Script},
    remote::Client,
};

/// How long the store remembers a client's last commit, and the head of an emptied partition.
pub const MEMORY: Duration = Duration::from_secs(60);
/// How long a client waits to be woken before it looks whether a lease has lapsed.
const WAKE_TIMEOUT_SECONDS: f64 = 0.1;
/// How long a client that has died holds up the others.
const LEASE_MS: u64 = 250;

const SOURCE: &str = include_str!("exchange.lua");
static GROWING: LazyLock<Script> = LazyLock::new(|| Script::new("", SOURCE));
/// For reads, and for writes that free memory.
static SPARING: LazyLock<Script> = LazyLock::new(|| Script::new("allow-oom", SOURCE));

// The script's statuses, after 0 for a plain read.
const TOUCHED: u8 = 1;
const COMMITTED: u8 = 2;
const REPEATED: u8 = 3;
const BUSY: u8 = 4;
/// Committed, and in the queue again.
const REQUEUED: u8 = 5;

/// Writes that apply if the head is as expected and every read of the request finds nothing.
pub struct Commit<'a> {
    pub expected: &'a str,
    pub mark: &'a Mark,
    pub frees_memory: bool,
    pub encode: &'a dyn Fn(&mut Steps),
}

pub struct Request<'a> {
    pub keys: &'a Keys,
    pub queries: &'a Queries,
    pub commit: Option<Commit<'a>>,
    /// If given, any head but this one, which is known to be durable, is made so before the reply.
    pub confirmed: Option<&'a str>,
    /// How often the batch has lost to another client. Each loss doubles its lease.
    pub conflicts: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    /// Nothing was written, and the replies are as of the head.
    Read,
    /// The replies are as of just before the commit, and the head as of just after it.
    Committed,
    /// An earlier copy had committed. There are no replies.
    Repeated,
}

pub struct Reply {
    pub outcome: Outcome,
    pub head: Head,
    pub replies: Vec<Value>,
    /// The [run](Link::run) of the server that answered.
    pub run: u64,
}

impl Request<'_> {
    /// Sends the request until it is answered. It first waits for a `turn` that is claimed or
    /// queued for, and keeps that up to date.
    pub fn send(
        &self,
        client: &Client,
        turn: &mut Turn,
        deadline: Instant,
    ) -> Result<Reply, Error> {
        let (serial, started) = (client.next_serial(), Instant::now());
        let mut is_in_doubt = false;
        let result = client.nodes.call(&self.keys.head, deadline, |link| {
            let attempt = match self.attempt(client, link, serial, turn, deadline) {
                // A replica that was just promoted may soon have one of its own, and can then say.
                Err(Error::NotDurable { .. }) if is_in_doubt => {
                    Err(link.unreachable("it has no replica or synced file to confirm the write"))
                }
                attempt => attempt,
            };
            is_in_doubt |=
                self.commit.is_some() && matches!(attempt, Err(Error::Unreachable { .. }));
            attempt
        });
        let left_open = |cause: String| Err(StoreError::Unreachable { cause }.into());
        match result {
            // A refusal of this copy says nothing of the earlier one.
            Err(error) if is_in_doubt => left_open(error.to_string()),
            Ok(Reply { outcome: Outcome::Read, .. })
                if is_in_doubt && started.elapsed() > MEMORY / 2 =>
            {
                left_open("it was away too long to tell whether it has the write".into())
            }
            result => result,
        }
    }

    fn attempt(
        &self,
        client: &Client,
        link: &mut Link,
        serial: u64,
        turn: &mut Turn,
        deadline: Instant,
    ) -> Result<Reply, Error> {
        let grows = self.commit.as_ref().is_some_and(|commit| !commit.frees_memory);
        let script = if grows { &GROWING } else { &SPARING };
        let must_confirm = client.options.durable && self.commit.is_some();
        let confirmation = must_confirm.then(|| link.confirmation()).transpose()?;
        loop {
            let sleep = (*turn == Turn::Queued).then(|| {
                let wake = format!("{}wake:{}", self.keys.stem, client.id);
                cmd("BLPOP").arg(wake).arg(WAKE_TIMEOUT_SECONDS).take()
            });
            let wish = match *turn {
                Turn::Unneeded => "",
                // Whoever passes the turn starts a lease of the usual length.
                Turn::Queued if self.conflicts <= 1 => "woken",
                _ => "take",
            };
            if sleep.is_some() {
                *turn = Turn::Claimed;
            }
            let call = self.encode(script, client, serial, wish, link.run);
            let ((status, head, replies), confirmed) =
                link.eval(script, (sleep.as_ref(), &call, confirmation.as_ref()))?;
            let outcome = match status {
                BUSY => {
                    *turn = Turn::Queued;
                    if Instant::now() > deadline {
                        return Err(link.unreachable("other processes kept the partition busy"));
                    }
                    continue;
                }
                COMMITTED | REQUEUED => Outcome::Committed,
                REPEATED => Outcome::Repeated,
                _ => Outcome::Read,
            };
            if status == TOUCHED {
                link.confirm()?;
            } else if outcome != Outcome::Read {
                *turn = if status == REQUEUED { Turn::Queued } else { Turn::Unneeded };
                if must_confirm {
                    link.check_confirmed(confirmed)?;
                }
            }
            return Ok(Reply { outcome, head, replies, run: link.run });
        }
    }

    fn encode(&self, script: &Script, client: &Client, serial: u64, turn: &str, run: u64) -> Cmd {
        let mut call = script.call(&self.keys.declared());
        call.arg(&client.id);
        match &self.commit {
            Some(commit) => call.arg(commit.expected).arg(serial).arg(&commit.mark.0),
            None => call.arg(&[""; 3]),
        };
        call.arg(turn).arg(LEASE_MS << self.conflicts.saturating_sub(1).min(4));
        call.arg(self.confirmed.unwrap_or("*")).arg(MEMORY.as_millis() as u64);
        self.queries.encode(run, &mut Steps(&mut call));
        call.arg("END");
        if let Some(commit) = &self.commit {
            (commit.encode)(&mut Steps(&mut call));
            call.arg("END");
        }
        call
    }
}

/// Gives up a turn, or a place in the queue, without a commit. If this fails, the lease lapses.
pub fn release(client: &Client, keys: &Keys) {
    let queries = &Queries::default();
    let request = Request { keys, queries, commit: None, confirmed: None, conflicts: 0 };
    let call = request.encode(&SPARING, client, 0, "release", 0);
    let _ = client
        .nodes
        .call(&keys.head, Instant::now(), |link| link.eval::<()>(&SPARING, (None, &call, None)));
}
