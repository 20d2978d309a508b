//! The state behind every clone of an engine, and the path of a transaction through it.

use std::{
    cell::Cell,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use dashmap::DashMap;
use parking_lot::Mutex;

use super::{Options, contents::Contents, plain::PlainState, snapshot::Files};
use crate::{
    disk::{Ticket, log::Log},
    keyspace::Keyspace,
    store::{Job, Partition, StoreError, Writes},
};

/// The plain keyspace's name in the files. No [`Partition`] has it, as theirs hold a slash.
pub const PLAIN: &str = "";

/// Callers who do not wait are made to once the log has this much unwritten.
const BACKLOG_BYTES_MAX: u64 = 32 << 20;

thread_local! {
    static WRITES: Cell<Option<Box<Writes>>> = const { Cell::new(None) };
}

pub struct Shared {
    pub options: Options,
    pub partitions: DashMap<Partition, Arc<Mutex<Contents>>, ahash::RandomState>,
    /// Partitions that were emptied. Each stays in the map until that is durable.
    pub emptied: Mutex<Vec<Partition>>,
    pub plain: Arc<Mutex<Contents>>,
    /// Locked after `plain`.
    pub plain_state: Mutex<PlainState>,
    pub log: Option<Arc<Log>>,
    pub files: Mutex<Files>,
    /// Held while the set of files may change.
    pub snapshot_turn: Mutex<()>,
    pub memory_full: AtomicBool,
    pub stopping: AtomicBool,
}

impl Shared {
    pub fn new(options: Options) -> Self {
        Self {
            options,
            partitions: DashMap::default(),
            emptied: Mutex::default(),
            plain: Arc::default(),
            plain_state: Mutex::default(),
            log: None,
            files: Mutex::default(),
            snapshot_turn: Mutex::default(),
            memory_full: AtomicBool::new(false),
            stopping: AtomicBool::new(false),
        }
    }

    #[inline]
    pub fn submit(&self, partition: &Partition, job: &mut dyn Job) -> Result<Ticket, StoreError> {
        let mut writes = WRITES.take().unwrap_or_default();
        let position = self.transact(partition, job, &mut writes);
        WRITES.set(Some(writes));
        Ok(self.ticket(position?))
    }

    #[inline]
    fn transact(
        &self,
        partition: &Partition,
        job: &mut dyn Job,
        writes: &mut Writes,
    ) -> Result<u64, StoreError> {
        let found = match self.partitions.get(partition) {
            Some(found) => found,
            None => {
                // Only a write makes a partition, so that mistyped names cost no memory.
                job.run(&Keyspace::default(), writes);
                if writes.is_empty() {
                    return Ok(0);
                }
                self.writable(writes.frees_memory())?;
                self.partitions.entry(partition.clone()).or_default().downgrade()
            }
        };
        let mut contents = found.lock();
        job.run(&contents.databases[0], writes);
        if !writes.is_empty() {
            self.writable(writes.frees_memory())?;
            if !matches!(
                catch_unwind(AssertUnwindSafe(|| contents.apply(writes.encoded()))),
                Ok(Ok(()))
            ) {
                abort_half_applied();
            }
            self.append(partition.as_str(), &mut contents, writes);
            if contents.is_empty() {
                self.emptied.lock().push(partition.clone());
            }
        }
        Ok(contents.position)
    }

    #[inline]
    pub fn writable(&self, frees_memory: bool) -> Result<(), StoreError> {
        if let Some(log) = &self.log {
            log.healthy()?;
        }
        if self.memory_full.load(Relaxed) && !frees_memory {
            Err(StoreError::MemoryFull)
        } else {
            Ok(())
        }
    }

    #[inline]
    pub fn append(&self, partition: &str, contents: &mut Contents, writes: &Writes) {
        if let Some(log) = &self.log {
            contents.position = log.append(partition, writes.encoded());
        }
    }

    /// Call it with no lock held, as it may flush.
    #[inline]
    pub fn ticket(&self, position: u64) -> Ticket {
        let Some(log) = &self.log else { return Ticket::default() };
        if position > log.acknowledged() + BACKLOG_BYTES_MAX {
            // The ticket reports any failure.
            let _ = log.wait(position);
        }
        Ticket::new(log, position)
    }

    pub fn replay(&self, partition: &str, effects: &[u8]) -> Result<(), StoreError> {
        if partition == PLAIN {
            return self.plain.lock().replay(effects);
        }
        let partition = Partition::parse(partition)
            .ok_or_else(|| StoreError::damaged::<Partition>(partition))?;
        self.partitions.entry(partition).or_default().lock().replay(effects)
    }

    /// The partitions that hold anything, and a ticket for showing them.
    pub fn listing(&self) -> (Vec<Partition>, Ticket) {
        let (mut listed, mut position) = (Vec::new(), 0);
        for found in &self.partitions {
            let contents = found.lock();
            position = contents.position.max(position);
            if !contents.is_empty() {
                listed.push(found.key().clone());
            }
        }
        listed.sort_unstable();
        (listed, self.ticket(position))
    }

    /// Every partition and the plain keyspace, by their names in the files.
    pub fn everything(&self) -> Vec<(String, Arc<Mutex<Contents>>)> {
        let partitions =
            self.partitions.iter().map(|found| (found.key().to_string(), Arc::clone(&found)));
        let mut all: Vec<_> = partitions.chain([(PLAIN.into(), Arc::clone(&self.plain))]).collect();
        all.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
        all
    }
}

/// Memory now holds part of a transaction, which no one may see. The log holds none of it.
#[cold]
pub fn abort_half_applied() -> ! {
    tracing::error!(
        "a transaction failed while it was being applied; stopping, so that a restart undoes it"
    );
    std::process::abort()
}
