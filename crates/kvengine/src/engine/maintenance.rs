//! Work that no request asks for, and the threads that do it.

use std::{
    collections::HashMap,
    sync::{Arc, atomic::Ordering::Relaxed},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use super::{Plain, Snapshot, contents::Contents, shared::Shared};
use crate::{
    disk::{OpenError, log::Log},
    keyspace::dispose,
};

const INTERVAL: Duration = Duration::from_millis(100);

/// Dropping it stops the threads and closes the log.
pub struct Threads {
    shared: Arc<Shared>,
    running: Vec<JoinHandle<()>>,
}

impl Threads {
    pub fn start(shared: &Arc<Shared>) -> Self {
        let spawn = |name: &str, work: fn(&Shared)| {
            let shared = Arc::clone(shared);
            let thread = thread::Builder::new().name(name.into());
            thread.spawn(move || work(&shared)).expect("the system can start a thread")
        };
        let flush: fn(&Shared) =
            |shared| shared.log.iter().for_each(|log| log.run(shared.options.background));
        let maintain: fn(&Shared) = |shared| {
            while !shared.stopping.load(Relaxed) {
                shared.maintain();
                thread::park_timeout(INTERVAL);
            }
        };
        let running = [
            shared.log.is_some().then(|| spawn("log", flush)),
            shared.options.background.then(|| spawn("maintenance", maintain)),
        ];
        Self { shared: Arc::clone(shared), running: running.into_iter().flatten().collect() }
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        self.shared.stopping.store(true, Relaxed);
        self.shared.log.iter().for_each(|log| log.stop());
        for running in self.running.drain(..) {
            running.thread().unpark();
            let _ = running.join();
        }
        // A failure has been logged, and nothing acknowledged depends on this.
        let _ = self.shared.log.as_ref().map(|log| log.close());
    }
}

impl Shared {
    pub fn maintain(&self) {
        self.expire();
        self.forget_emptied();
        let Some(log) = &self.log else { return };
        if log.healthy().is_err() {
            if let Err(error) = self.undo_unlogged(log) {
                tracing::error!(%error, "cannot read the data back");
                thread::park_timeout(INTERVAL * 100);
            }
        } else if self.files.lock().snapshot_is_due(log, self.options.log_allowance_bytes)
            && let Err(error) = self.take_snapshot()
        {
            tracing::error!(%error, "cannot write a snapshot; the log keeps growing");
            self.files.lock().snapshot_failed();
        }
    }

    /// Spends at most a quarter of the time, as requests want the same lock.
    fn expire(&self) {
        let deadline = Instant::now() + INTERVAL / 4;
        while Plain::lock(self).expire_some(self.options.clock.now().millis())
            && Instant::now() < deadline
        {
            thread::yield_now();
        }
    }

    fn forget_emptied(&self) {
        let acknowledged = self.log.as_ref().map_or(0, |log| log.acknowledged());
        let emptied = std::mem::take(&mut *self.emptied.lock());
        for partition in emptied {
            self.partitions.remove_if(&partition, |_, contents| {
                let contents = contents.lock();
                if contents.is_empty() && contents.position > acknowledged {
                    self.emptied.lock().push(partition.clone());
                }
                contents.is_empty() && contents.position <= acknowledged
            });
        }
    }

    fn take_snapshot(&self) -> Result<(), OpenError> {
        let mut snapshot = Snapshot::begin(self)?;
        while snapshot.step()? {
            if self.stopping.load(Relaxed) {
                return Ok(());
            }
        }
        snapshot.finish()
    }

    /// A partition with changes that the failed log never took can show nothing. This reloads
    /// those from disk, so that reads go on.
    fn undo_unlogged(&self, log: &Log) -> Result<(), OpenError> {
        let mut ahead = self.everything();
        ahead.retain(|(_, contents)| contents.lock().position > log.acknowledged());
        if ahead.is_empty() {
            return Ok(());
        }
        let mut reloaded: HashMap<_, _> =
            ahead.iter().map(|(name, _)| (&**name, Contents::default())).collect();
        self.open_files()?.replay(&mut |partition, effects| {
            reloaded.get_mut(partition).map_or(Ok(()), |contents| contents.replay(effects))
        })?;
        for (name, contents) in &ahead {
            let durable = reloaded.remove(&**name).unwrap_or_default();
            dispose(std::mem::replace(&mut *contents.lock(), durable));
        }
        Ok(())
    }
}
