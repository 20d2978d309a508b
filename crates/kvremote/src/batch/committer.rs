//! Takes one partition's batches through their round trips.
//!
//! Invariant: an operation is answered, even with a refusal, only from a commit that was the
//! partition's last at some moment after the operation was submitted, and that is durable.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use kvengine::{Partition, StoreError};

use super::{
    base::Base,
    cache::Cache,
    run::{Run, Waiting},
};
use crate::{
    Error,
    protocol::{
        Head, Keys, Mark, Steps, Turn,
        exchange::{self, Commit, Outcome, Reply, Request},
        registry,
    },
    remote::Client,
};

/// A cache that outgrows this is emptied before the next batch.
const CACHE_BYTES_MAX: usize = 16 << 20;
/// After this many round trips, those operations that lack nothing go ahead of the rest.
const PATIENT_TRIPS: u32 = 6;
/// For how many batches after another client's commit the cache is taken to be out of date.
const WARY_BATCHES: u8 = 4;
const CONFLICTS_MAX: u32 = 16;
const SPARE_TIME_MAX: Duration = Duration::from_millis(1);

/// On what terms a partition is used.
pub enum Access {
    /// Unless it is half moved.
    Serve,
    /// By a migration: if it has the mark `from`, and is either half moved or empty. Each commit
    /// leaves the mark `to`.
    Move { from: Mark, to: Mark },
}

pub struct Committer {
    client: Arc<Client>,
    partition: Partition,
    keys: Keys,
    pub access: Access,
    cache: Cache,
    /// The last commit that is known to be durable.
    confirmed: String,
    wary_batches: u8,
    turn: Turn,
    /// How long the last turn took to come, from the answer before it.
    turn_wait: Duration,
    answered_at: Option<Instant>,
    /// Whether the partition has been seen with work for [`registry::tidy`].
    pub is_untidy: bool,
}

/// How far a batch has come.
#[derive(Default)]
struct Progress {
    trips: u32,
    conflicts: u32,
    /// Whether the cache's head has been seen since the operations were submitted.
    is_current: bool,
    /// Whether the next round trip reads afresh all that the batch reads.
    must_refetch: bool,
    /// Why the store takes no writes.
    refusal: Option<StoreError>,
}

type Verdicts = Vec<Result<(), StoreError>>;

impl Committer {
    pub fn new(client: Arc<Client>, partition: Partition) -> Self {
        Self {
            keys: Keys::new(&client.options.prefix, &partition),
            client,
            partition,
            access: Access::Serve,
            cache: Cache::default(),
            confirmed: String::new(),
            wary_batches: 0,
            turn: Turn::default(),
            turn_wait: Duration::ZERO,
            answered_at: None,
            is_untidy: false,
        }
    }

    pub fn cached_bytes(&self) -> usize {
        self.cache.bytes()
    }

    /// Answers the first of `jobs`, at least one, and leaves the rest; on an error, answers all
    /// with it. `top_up` adds any that have come while the batch waited for its turn.
    pub fn commit(
        &mut self,
        jobs: &mut Vec<Waiting>,
        top_up: impl FnOnce(&mut Vec<Waiting>),
    ) -> Result<(), Error> {
        let decided = self.decide(jobs, top_up);
        let verdicts = match &decided {
            Ok(verdicts) => verdicts,
            Err(error) => &vec![Err(error.clone().into()); jobs.len()],
        };
        for (waiting, verdict) in jobs.drain(..verdicts.len()).zip(verdicts) {
            waiting.job.finish(verdict.clone());
        }
        if decided.is_err() || self.turn == Turn::Claimed {
            self.release();
        }
        if self.cache.bytes() > CACHE_BYTES_MAX {
            self.cache.empty();
        }
        decided.map(drop)
    }

    /// If the last commit kept a place in the store's queue, how long its turn is unlikely to come
    /// for. After that, either [`commit`](Self::commit) or [`release`](Self::release) at once.
    pub fn spare_time(&self) -> Option<Duration> {
        (self.turn == Turn::Queued).then(|| SPARE_TIME_MAX.min(self.turn_wait / 3))
    }

    /// Gives up any turn, or place in the queue.
    pub fn release(&mut self) {
        if std::mem::take(&mut self.turn).has_place() {
            exchange::release(&self.client, &self.keys);
        }
    }

    fn decide(
        &mut self,
        jobs: &mut Vec<Waiting>,
        top_up: impl FnOnce(&mut Vec<Waiting>),
    ) -> Result<Verdicts, Error> {
        let mut progress = Progress { must_refetch: self.wary_batches > 0, ..Progress::default() };
        self.wary_batches = self.wary_batches.saturating_sub(1);
        let (mut top_up, mut len) = (Some(top_up), usize::MAX);
        loop {
            let admitted = self.cache.head.as_ref().map_or(Ok(()), |head| self.admit(head));
            let run = match admitted {
                Err(error) if progress.is_current => return Err(error),
                Err(_) => Run::default(),
                Ok(()) => {
                    let (base, len) =
                        (Base::new(&self.cache, progress.must_refetch), len.min(jobs.len()));
                    Run::of(&mut jobs[..len], base, progress.refusal.as_ref())
                }
            };
            if progress.trips >= PATIENT_TRIPS && (1..run.verdicts.len()).contains(&run.informed) {
                len = run.informed;
                continue;
            }
            let writes = !run.overlay.is_empty() || self.must_mark();
            if !writes && run.queries.len() == 0 && progress.is_current && self.is_confirmed() {
                return Ok(run.verdicts);
            }
            let since = self.answered_at.map_or(jobs[0].since, |at| at.max(jobs[0].since));
            if let Some(verdicts) = self.round_trip(run, writes, &mut progress, since)? {
                return Ok(verdicts);
            }
            if let Some(top_up) = top_up.take_if(|_| self.turn.has_place() && writes) {
                let before = jobs.len();
                top_up(jobs);
                progress.is_current &= jobs.len() == before;
            }
        }
    }

    /// Sends what a run lacks, with its writes if they may stand. Gives its verdicts if they did.
    fn round_trip(
        &mut self,
        run: Run,
        writes: bool,
        progress: &mut Progress,
        since: Instant,
    ) -> Result<Option<Verdicts>, Error> {
        progress.trips += 1;
        if progress.conflicts > 0 || (progress.must_refetch && writes) {
            self.turn.claim();
        }
        let confirms = self.client.options.durable && !writes;
        let reply = match self.send(&run, writes, confirms, progress, self.client.deadline(since)) {
            Err(error @ (Error::NotDurable { .. } | Error::Store(StoreError::MemoryFull)))
                if writes && progress.refusal.is_none() && matches!(self.access, Access::Serve) =>
            {
                progress.refusal = Some(error.into());
                return Ok(None);
            }
            reply => reply?,
        };
        let answered_before = self.answered_at.replace(Instant::now());
        if let Some(before) = answered_before.filter(|_| progress.trips == 1) {
            self.turn_wait = before.elapsed();
        }
        self.is_untidy |= reply.head.has_garbage;
        if reply.outcome != Outcome::Read {
            self.is_untidy |= reply.head.is_untidy();
            self.confirmed.clone_from(&reply.head.id);
            match reply.outcome {
                // Others commit before the next turn, so the cache is of no more use advanced.
                _ if self.turn == Turn::Queued => self.wary_batches = WARY_BATCHES,
                // The commit stands even if its reply cannot be read: that only empties the cache.
                Outcome::Committed => _ = self.cache.advance(&run.queries, reply, run.overlay),
                _ => self.cache = Cache::default(),
            }
            return Ok(Some(run.verdicts));
        }
        if confirms {
            self.confirmed.clone_from(&reply.head.id);
        }
        let is_stale = self.cache.head.is_some() && !self.cache.is_at(&reply.head);
        if is_stale {
            self.wary_batches = WARY_BATCHES;
        }
        if is_stale && !progress.must_refetch {
            // The old cache stays for one more run, to tell what the batch will read.
            (progress.must_refetch, progress.is_current) = (true, false);
            progress.conflicts += 1;
            if progress.conflicts > CONFLICTS_MAX {
                let cause = format!("other processes kept changing {}", self.partition);
                return Err(StoreError::Unreachable { cause }.into());
            }
        } else {
            (progress.must_refetch, progress.is_current) = (false, true);
            self.cache.learn(&run.queries, reply)?;
        }
        Ok(None)
    }

    fn send(
        &mut self,
        run: &Run,
        writes: bool,
        confirms: bool,
        progress: &Progress,
        deadline: Instant,
    ) -> Result<Reply, Error> {
        let may_stand = writes && run.is_sound_guess && !progress.must_refetch;
        let head = self.cache.head.as_ref().filter(|_| may_stand);
        if head.is_some_and(|head| !head.holds_data) {
            registry::register(&self.client, &self.partition, deadline)?;
        }
        let encode = &|steps: &mut Steps| run.overlay.encode(steps);
        let commit = head.map(|head| {
            let mark = match &self.access {
                Access::Serve => &head.mark,
                Access::Move { to, .. } => to,
            };
            Commit { expected: &head.id, mark, frees_memory: !run.grows, encode }
        });
        let request = Request {
            keys: &self.keys,
            queries: &run.queries,
            commit,
            confirmed: confirms.then_some(&self.confirmed),
            conflicts: progress.conflicts,
        };
        request.send(&self.client, &mut self.turn, deadline)
    }

    fn admit(&self, head: &Head) -> Result<(), Error> {
        let partition = || self.partition.clone();
        match &self.access {
            Access::Serve if head.mark.is_moving() => Err(Error::Moving { partition: partition() }),
            Access::Move { from, .. }
                if head.mark != *from || (head.holds_data && !from.is_moving()) =>
            {
                Err(Error::Occupied { partition: partition() })
            }
            _ => Ok(()),
        }
    }

    fn must_mark(&self) -> bool {
        let Access::Move { from, to } = &self.access else { return false };
        from != to
    }

    fn is_confirmed(&self) -> bool {
        let is_known = |head: &Head| head.id.is_empty() || head.id == self.confirmed;
        !self.client.options.durable || self.cache.head.as_ref().is_some_and(is_known)
    }
}
