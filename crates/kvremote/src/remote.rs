//! The public handle, and what all of its parts share.

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use kvengine::{Name, Partition, Store, StoreError, Ticket, store::Job};

use crate::{
    Error,
    lanes::Lanes,
    net::{Address, Nodes},
    protocol::registry,
};

/// How to use a store.
#[derive(Clone, Debug)]
pub struct Options {
    /// Whether a result waits until a replica or the synced append-only file has what it saw and
    /// did. On by default; a store with neither then refuses writes.
    pub durable: bool,
    /// What every key starts with, before a colon: `tally` by default. Installations with
    /// different prefixes can share a store.
    pub prefix: Name,
    /// For how long a call is tried again while the store is away: 5 seconds by default.
    pub patience: Duration,
    /// The certificates, in PEM, to trust for TLS in place of the system's.
    pub root_certificates: Option<Vec<u8>>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            durable: true,
            prefix: Name::new("tally").expect("it is a valid name"),
            patience: Duration::from_secs(5),
            root_certificates: None,
        }
    }
}

/// The store as one process's client of it.
pub(crate) struct Client {
    pub options: Options,
    pub nodes: Nodes,
    /// Tells this client from every other, past or present.
    pub id: String,
    serial: AtomicU64,
}

impl Client {
    /// A number above all that were given before.
    pub fn next_serial(&self) -> u64 {
        self.serial.fetch_add(1, Relaxed)
    }

    /// Text that no client has made before.
    pub fn unique(&self) -> String {
        format!("{}.{}", self.id, self.next_serial())
    }

    /// When to give up a call that has made no progress since `start`.
    pub fn deadline(&self, start: Instant) -> Instant {
        const PATIENCE_MAX: Duration = Duration::from_secs(86_400);
        start + self.options.patience.min(PATIENCE_MAX)
    }
}

/// A [`Store`] on Valkey or Redis. Clones share its connections and threads; dropping the last one
/// waits for what has been submitted.
#[derive(Clone)]
pub struct Remote {
    pub(crate) client: Arc<Client>,
    lanes: Arc<Lanes>,
}

impl Remote {
    /// Connects to `redis://[[USER]:PASSWORD@]HOST[:PORT][/DB]`, or to a cluster through any of the
    /// nodes in `redis+cluster://[[USER]:PASSWORD@]HOST:PORT[,HOST:PORT…]`. For TLS, write `rediss`
    /// in place of `redis`.
    ///
    /// Fails if the store cannot be reached, refuses the credentials, or may evict keys.
    pub fn connect(url: &str, options: Options) -> Result<Self, Error> {
        let nodes = Nodes::connect(Address::parse(url)?, &options)?;
        let mut id = [0; 16];
        getrandom::fill(&mut id).expect("the system gives random bytes");
        let id = format!("{:032x}", u128::from_le_bytes(id));
        let client = Arc::new(Client { options, nodes, id, serial: AtomicU64::new(1) });
        let remote = Self { lanes: Arc::new(Lanes::new(Arc::clone(&client))), client };
        match remote.survey(|_| true) {
            // The rest of a cluster can be served meanwhile.
            Err(error @ Error::Unreachable { .. }) if remote.client.nodes.is_cluster() => {
                tracing::warn!(%error, "part of the store is away");
            }
            surveyed => drop(surveyed?),
        }
        Ok(remote)
    }

    /// The partitions that are served among those `wanted`. Resumes any deletion that a crash cut
    /// short.
    fn survey(&self, wanted: impl Fn(&Partition) -> bool) -> Result<Vec<Partition>, Error> {
        let mut served = Vec::new();
        for (partition, head) in registry::list(&self.client, wanted)? {
            if head.is_untidy() {
                self.lanes.tidy(&partition);
            }
            if head.holds_data && !head.mark.is_moving() {
                served.push(partition);
            }
        }
        Ok(served)
    }
}

impl Store for Remote {
    fn submit(&self, partition: &Partition, job: &mut dyn Job) -> Result<Ticket, StoreError> {
        self.lanes.submit(partition, job.detach());
        Ok(Ticket::default())
    }

    fn partitions(&self, kind: &str) -> Result<Vec<Name>, StoreError> {
        let served = self.survey(|partition| partition.name_in(kind).is_some())?;
        Ok(served.iter().filter_map(|partition| partition.name_in(kind)).collect())
    }
}

/// The store's URL without its credentials.
impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.client.nodes.address().fmt(f)
    }
}

impl fmt::Debug for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Remote({self})")
    }
}
