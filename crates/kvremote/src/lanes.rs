//! A queue for each partition, and the few threads that serve them all.
//!
//! Invariant: a partition is with one thread at a time, and goes to the back of the line after
//! each batch. One that is idle costs only its cache, and all of those together are bounded.

use std::{
    collections::VecDeque,
    sync::Arc,
    thread::{self, JoinHandle},
    time::Instant,
};

use ahash::AHashMap;
use kvengine::{Partition, StoreError, store::DetachedJob};
use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::{
    batch::{BATCH_LEN_MAX, Committer, Waiting},
    protocol::registry,
    remote::Client,
};

/// Threads are started as partitions are busy at once, up to this many. They mostly wait.
const THREADS_MAX: usize = 32;
const IDLE_BYTES_MAX: usize = 64 << 20;
/// What an idle partition costs besides its cache.
const IDLE_LANE_BYTES: usize = 1024;

/// A partition that has work.
struct Lane {
    queue: VecDeque<Waiting>,
    /// Away while a thread has the partition.
    committer: Option<Committer>,
    must_tidy: bool,
}

#[derive(Default)]
struct State {
    busy: AHashMap<Partition, Lane>,
    /// The busy partitions that no thread has.
    ready: VecDeque<Partition>,
    idle: AHashMap<Partition, Committer>,
    idle_bytes: usize,
    threads: Vec<JoinHandle<()>>,
    sleeping: usize,
    is_closing: bool,
}

struct Shared {
    client: Arc<Client>,
    state: Mutex<State>,
    work_came: Condvar,
}

/// Dropping it waits for all that has been submitted.
pub struct Lanes(Arc<Shared>);

impl Lanes {
    pub fn new(client: Arc<Client>) -> Self {
        Self(Arc::new(Shared { client, state: Mutex::default(), work_came: Condvar::new() }))
    }

    pub fn submit(&self, partition: &Partition, job: Box<dyn DetachedJob>) {
        let waiting = Waiting { job, since: Instant::now() };
        self.give(partition, |lane| lane.queue.push_back(waiting));
    }

    /// Has the partition [tidied](registry::tidy), between its batches.
    pub fn tidy(&self, partition: &Partition) {
        self.give(partition, |lane| lane.must_tidy = true);
    }

    fn give(&self, partition: &Partition, work: impl FnOnce(&mut Lane)) {
        let mut state = self.0.state.lock();
        if let Some(lane) = state.busy.get_mut(partition) {
            return work(lane);
        }
        let committer = (state.wake(partition))
            .unwrap_or_else(|| Committer::new(Arc::clone(&self.0.client), partition.clone()));
        let mut lane =
            Lane { queue: VecDeque::new(), committer: Some(committer), must_tidy: false };
        work(&mut lane);
        state.busy.insert(partition.clone(), lane);
        state.ready.push_back(partition.clone());
        if state.ready.len() > state.sleeping && state.threads.len() < THREADS_MAX {
            let shared = Arc::clone(&self.0);
            match thread::Builder::new().name("kvremote".into()).spawn(move || shared.serve()) {
                Ok(thread) => state.threads.push(thread),
                Err(error) => tracing::warn!(%error, "cannot start a thread for the store"),
            }
        }
        // With no thread at all, dropping the work fails its caller rather than leaving it to hang.
        let orphans = state.threads.is_empty().then(|| std::mem::take(&mut *state));
        drop((state, orphans));
        self.0.work_came.notify_one();
    }
}

impl Drop for Lanes {
    fn drop(&mut self) {
        let threads = {
            let mut state = self.0.state.lock();
            state.is_closing = true;
            std::mem::take(&mut state.threads)
        };
        self.0.work_came.notify_all();
        // An operation can hold the last handle, and is dropped on one of these threads.
        for thread in threads.into_iter().filter(|its| its.thread().id() != thread::current().id())
        {
            let _ = thread.join();
        }
    }
}

impl Shared {
    fn serve(&self) {
        let mut state = self.state.lock();
        loop {
            let Some(partition) = state.ready.pop_front() else {
                if state.is_closing {
                    return;
                }
                state.sleeping += 1;
                self.work_came.wait(&mut state);
                state.sleeping -= 1;
                continue;
            };
            let lane = state.lane(&partition);
            let mut committer = lane.committer.take().expect("no thread has a ready partition");
            committer.is_untidy |= std::mem::take(&mut lane.must_tidy);
            let mut jobs = Vec::new();
            lane.fill(&mut jobs);
            MutexGuard::unlocked(&mut state, || self.work(&partition, &mut committer, &mut jobs));

            let lane = state.lane(&partition);
            jobs.into_iter().rev().for_each(|left| lane.queue.push_front(left));
            if lane.queue.is_empty() && !lane.must_tidy && !committer.is_untidy {
                state.busy.remove(&partition);
                state.rest(partition, committer);
            } else {
                lane.committer = Some(committer);
                state.ready.push_back(partition);
            }
        }
    }

    /// One batch, and one step of tidying.
    fn work(&self, partition: &Partition, committer: &mut Committer, jobs: &mut Vec<Waiting>) {
        let top_up = |jobs: &mut _| self.state.lock().lane(partition).fill(jobs);
        if !jobs.is_empty()
            && let Err(error) = committer.commit(jobs, top_up)
        {
            return self.fail_overdue(partition, &error.into());
        }
        if committer.is_untidy {
            committer.is_untidy = registry::tidy(&self.client, partition).unwrap_or_else(|error| {
                tracing::warn!(%error, %partition, "deleted data stays until it is next listed");
                false
            });
        }
        if let Some(spare_time) = committer.spare_time() {
            // The callers who were just answered come back, and their reads go in one round trip.
            thread::sleep(spare_time);
            let mut state = self.state.lock();
            let has_work = !(jobs.is_empty() && state.lane(partition).queue.is_empty());
            let is_next = has_work && state.ready.is_empty();
            drop(state);
            if !is_next {
                committer.release();
            }
        }
    }

    /// Keeps the wait bounded for those behind a batch that failed, however many they are.
    fn fail_overdue(&self, partition: &Partition, error: &StoreError) {
        let (mut state, now) = (self.state.lock(), Instant::now());
        let queue = &mut state.lane(partition).queue;
        let count = queue.partition_point(|waiting| self.client.deadline(waiting.since) <= now);
        let overdue: Vec<_> = queue.drain(..count).collect();
        drop(state);
        overdue.into_iter().for_each(|waiting| waiting.job.finish(Err(error.clone())));
    }
}

impl Lane {
    fn fill(&mut self, jobs: &mut Vec<Waiting>) {
        jobs.extend(self.queue.drain(..self.queue.len().min(BATCH_LEN_MAX - jobs.len())));
    }
}

impl State {
    fn lane(&mut self, partition: &Partition) -> &mut Lane {
        self.busy.get_mut(partition).expect("a partition is busy until its thread says otherwise")
    }

    fn wake(&mut self, partition: &Partition) -> Option<Committer> {
        let committer = self.idle.remove(partition)?;
        self.idle_bytes -= idle_bytes(&committer);
        Some(committer)
    }

    fn rest(&mut self, partition: Partition, committer: Committer) {
        while self.idle_bytes > IDLE_BYTES_MAX {
            // A partition that is in use is soon cached again, so chance picks well enough.
            for (_, evicted) in self.idle.extract_if(|_, _| fastrand::u8(..4) == 0) {
                self.idle_bytes -= idle_bytes(&evicted);
            }
        }
        self.idle_bytes += idle_bytes(&committer);
        self.idle.insert(partition, committer);
    }
}

fn idle_bytes(committer: &Committer) -> usize {
    IDLE_LANE_BYTES + committer.cached_bytes()
}
