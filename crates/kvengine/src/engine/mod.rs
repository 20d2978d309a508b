//! The embedded store: partitions in memory, each behind its own lock, and a log under them.
//!
//! Invariant: a transaction is applied and appended to the log under its partition's lock, and
//! whoever sees a partition gets a ticket for the last transaction in it.

mod contents;
mod dump;
mod maintenance;
mod plain;
mod shared;
mod snapshot;

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    path::Path,
    sync::{Arc, atomic::Ordering::Relaxed},
};

pub use contents::DATABASES;
pub use dump::Dump;
pub use plain::Plain;
pub use snapshot::Snapshot;

use crate::{
    disk::{Backup, Durability, Folder, OpenError, OsFolder, Ticket, recovery},
    keyspace::Keyspace,
    store::{Job, Partition, Store, StoreError},
    values::{Clock, Name, Time},
};
use maintenance::Threads;
use shared::Shared;

/// How an engine runs.
#[derive(Clone, Debug)]
pub struct Options {
    /// What a reply promises. An engine without a folder ignores it.
    pub durability: Durability,
    /// A snapshot is taken when the log is larger than both this and the last snapshot.
    pub log_allowance_bytes: u64,
    /// Whether threads call [`Engine::maintain`] and sync once a second. Off in simulations.
    pub background: bool,
    /// What keys expire by.
    pub clock: Clock,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            durability: Durability::default(),
            log_allowance_bytes: 256 << 20,
            background: true,
            clock: Clock::default(),
        }
    }
}

/// Figures for an operator.
#[derive(Clone, Debug, Default)]
pub struct Stats {
    /// How often the log has been synced.
    pub syncs: u64,
    /// How long that took in all.
    pub sync_micros: u64,
    /// What a restart would replay after the snapshot.
    pub log_bytes: u64,
    /// The size of the snapshot.
    pub snapshot_bytes: u64,
    /// When this process last finished one.
    pub last_snapshot: Option<Time>,
    /// Why writes are refused, if they are.
    pub refusal: Option<StoreError>,
}

/// The embedded store. Clones share it; dropping the last one syncs and closes the files.
#[derive(Clone)]
pub struct Engine {
    shared: Arc<Shared>,
    _threads: Arc<Threads>,
}

impl Engine {
    /// Keeps everything in memory, and writes no file.
    pub fn in_memory() -> Self {
        Self::in_memory_with(Options::default())
    }

    /// The same, with options.
    pub fn in_memory_with(options: Options) -> Self {
        Self::start(Shared::new(options))
    }

    /// Opens or creates a durable store in the folder `dir`.
    pub fn open(dir: impl AsRef<Path>) -> Result<Self, OpenError> {
        Self::open_with(Arc::new(OsFolder::create(dir.as_ref())?), Options::default())
    }

    /// The same on any folder, with options.
    pub fn open_with(folder: Arc<dyn Folder>, options: Options) -> Result<Self, OpenError> {
        let durability = options.durability;
        let mut shared = Shared::new(options);
        let (log, sizes) = recovery::recover(folder, durability, &mut |partition, effects| {
            shared.replay(partition, effects)
        })?;
        shared.partitions.retain(|_, contents| !contents.lock().is_empty());
        shared.log = Some(Arc::new(log));
        shared.files.get_mut().recovered(sizes);
        Ok(Self::start(shared))
    }

    fn start(shared: Shared) -> Self {
        let shared = Arc::new(shared);
        Self { _threads: Arc::new(Threads::start(&shared)), shared }
    }

    /// The clock in the options.
    pub fn clock(&self) -> &Clock {
        &self.shared.options.clock
    }

    /// Whether it has a folder, rather than only memory.
    pub fn keeps_files(&self) -> bool {
        self.shared.log.is_some()
    }

    /// Locks the plain keyspace, which is used directly rather than through operations.
    #[inline]
    pub fn plain(&self) -> Plain<'_> {
        Plain::lock(&self.shared)
    }

    /// While `full`, transactions are refused unless they only read or are there to free memory.
    pub fn set_memory_full(&self, full: bool) {
        self.shared.memory_full.store(full, Relaxed);
    }

    /// Every partition that holds anything, in order, apart from the plain keyspace.
    pub fn all_partitions(&self) -> Vec<Partition> {
        self.shared.listing().0
    }

    /// Roughly how many bytes each partition that holds anything takes, judged from samples. The
    /// plain keyspace is `None`.
    pub fn memory_by_partition(&self) -> Vec<(Option<Partition>, usize)> {
        let sizes = self.shared.everything().into_iter().filter_map(|(name, contents)| {
            let contents = contents.lock();
            let bytes = contents.databases.iter().map(Keyspace::memory_estimate).sum();
            (!contents.is_empty()).then(|| (Partition::parse(&name), bytes))
        });
        sizes.collect()
    }

    /// Walks a partition as the writes that would rebuild it.
    pub fn dump(&self, partition: &Partition) -> Dump {
        Dump::new(
            self.shared
                .partitions
                .get(partition)
                .map(|found| Arc::clone(&found))
                .unwrap_or_default(),
        )
    }

    /// Starts a snapshot, once any other has ended. They are also taken unasked.
    pub fn begin_snapshot(&self) -> Result<Snapshot<'_>, OpenError> {
        Snapshot::begin(&self.shared)
    }

    /// A consistent backup that holds all that has been acknowledged, read while the engine runs.
    pub fn backup(&self) -> Result<Backup, OpenError> {
        self.shared.open_files().map(Backup::of)
    }

    /// One round of background work: expiry, a snapshot if one is due, and, after the log has
    /// failed, going back to what is on disk so that reads can go on.
    pub fn maintain(&self) {
        self.shared.maintain();
    }

    /// Syncs all that has been committed, whatever the durability, and leaves the files as dropping
    /// the last clone would. The engine stays usable.
    pub fn sync(&self) -> Result<(), StoreError> {
        self.shared.log.as_ref().map_or(Ok(()), |log| log.close())
    }

    /// Present figures.
    pub fn stats(&self) -> Stats {
        let refusal = self.shared.writable(false).err();
        let Some(log) = &self.shared.log else { return Stats { refusal, ..Stats::default() } };
        let files = self.shared.files.lock();
        Stats {
            syncs: log.syncs.load(Relaxed),
            sync_micros: log.sync_micros.load(Relaxed),
            log_bytes: files.log_bytes(log),
            snapshot_bytes: files.snapshot_bytes,
            last_snapshot: files.last_snapshot,
            refusal,
        }
    }
}

impl Store for Engine {
    #[inline]
    fn submit(&self, partition: &Partition, job: &mut dyn Job) -> Result<Ticket, StoreError> {
        self.shared.submit(partition, job)
    }

    fn prefetch(&self, partition: &Partition, hints: &dyn Fn(&Keyspace)) {
        if let Some(found) = self.shared.partitions.get(partition) {
            // The operations that follow meet the same fault, and report it.
            let _ = catch_unwind(AssertUnwindSafe(|| hints(&found.lock().databases[0])));
        }
    }

    fn partitions(&self, kind: &str) -> Result<Vec<Name>, StoreError> {
        let (partitions, ticket) = self.shared.listing();
        ticket.wait()?;
        Ok(partitions.iter().filter_map(|partition| partition.name_in(kind)).collect())
    }
}
