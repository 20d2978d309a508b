//! The server's handle, and what its threads share.

mod clients;
mod connection;
mod direct;
mod event_loop;
mod limits;
mod workers;

use std::{
    io,
    net::TcpListener,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    thread::{self, JoinHandle},
    time::Instant,
};

use kvengine::{Db, Engine, Tokens};
use parking_lot::Mutex;

pub use clients::{Activity, Client, Clients};
pub use direct::Direct;
pub use limits::Limits;
pub use workers::Workers;

use crate::{commands::Settings, keys::Watches};
use event_loop::{EventLoop, Inbox};

/// What a server serves, and to whom.
#[derive(Clone)]
pub struct Config {
    /// Where campaigns, boards and sites are.
    pub db: Db,
    /// Where plain keys are. Without it their commands answer with an error.
    pub engine: Option<Engine>,
    /// What `AUTH` accepts.
    pub tokens: Tokens,
    /// How many event loops to run.
    pub threads: usize,
    /// What `INFO` reports and `CONFIG SET maxmemory` changes.
    pub memory: Arc<Memory>,
    /// Each event loop calls it a few times a second, for an allocator that keeps memory by thread.
    pub tidy: fn(),
}

impl Config {
    /// Serves everything from `engine`, on one thread, to anyone who connects.
    pub fn new(engine: Engine) -> Self {
        Self {
            db: Db::with_clock(engine.clone(), engine.clock().clone()),
            engine: Some(engine),
            tokens: Tokens::default(),
            threads: 1,
            memory: Arc::default(),
            tidy: || (),
        }
    }
}

/// The process's memory in bytes. Its owner keeps `used` fresh, and tells the engine when it is full.
#[derive(Debug, Default)]
pub struct Memory {
    /// What the process holds now.
    pub used: AtomicU64,
    /// Past this, writes are refused. 0 is no limit.
    pub max: AtomicU64,
}

/// Running figures of a server.
#[derive(Debug, Default)]
pub struct Stats {
    pub(crate) commands: AtomicU64,
    pub(crate) connections: AtomicU64,
    pub(crate) accepted: AtomicU64,
    pub(crate) refused: AtomicU64,
    busy_nanos: AtomicU64,
    port: u16,
}

impl Stats {
    /// The port that it listens on.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// How many commands have been answered.
    pub fn commands(&self) -> u64 {
        self.commands.load(Relaxed)
    }

    /// How many connections are open.
    pub fn connections(&self) -> u64 {
        self.connections.load(Relaxed)
    }

    /// How long the event loops have spent on requests, waiting for the log included.
    pub fn busy_micros(&self) -> u64 {
        self.busy_nanos.load(Relaxed) / 1000
    }
}

pub struct Shared {
    pub config: Config,
    pub limits: Limits,
    pub settings: Settings,
    pub stats: Arc<Stats>,
    /// What `INFO` takes off its counts.
    pub totals_at_reset: Mutex<[u64; 3]>,
    pub clients: Clients,
    /// Locked after the plain keyspace.
    pub watches: Mutex<Watches>,
    pub workers: Workers,
    pub started: Instant,
    /// Random, to tell this server from any other.
    pub run_id: String,
    /// Whether there is an engine that keeps files.
    pub is_logged: bool,
    /// Whether a snapshot that a client asked for is under way.
    pub is_saving: Arc<AtomicBool>,
    inboxes: Vec<Arc<Inbox>>,
    stopping: AtomicBool,
}

impl Shared {
    fn new(
        config: Config,
        limits: Limits,
        port: u16,
        workers: Workers,
        inboxes: Vec<Arc<Inbox>>,
    ) -> Self {
        Self {
            is_logged: config.engine.as_ref().is_some_and(|engine| engine.plain().is_logged()),
            is_saving: Arc::default(),
            config,
            settings: Settings::new(&limits),
            limits,
            stats: Arc::new(Stats { port, ..Stats::default() }),
            totals_at_reset: Mutex::default(),
            clients: Clients::default(),
            watches: Mutex::default(),
            workers,
            started: Instant::now(),
            run_id: std::iter::repeat_with(|| fastrand::digit(16)).take(40).collect(),
            inboxes,
            stopping: AtomicBool::new(false),
        }
    }
}

/// A running server. Dropping it shuts it down.
pub struct Server {
    shared: Arc<Shared>,
    threads: Vec<JoinHandle<()>>,
}

impl Server {
    /// Starts serving `listener` on threads of its own.
    pub fn start(listener: TcpListener, config: Config) -> io::Result<Self> {
        Self::start_with(listener, config, Limits::default())
    }

    /// The same, with other limits than the usual ones.
    pub fn start_with(listener: TcpListener, config: Config, limits: Limits) -> io::Result<Self> {
        let count = config.threads.max(1);
        let polls = (0..count).map(|_| mio::Poll::new()).collect::<io::Result<Vec<_>>>()?;
        let inboxes = polls.iter().map(Inbox::new).collect::<io::Result<_>>()?;
        let (port, workers) = (listener.local_addr()?.port(), Workers::start(count + 1)?);
        let shared = Arc::new(Shared::new(config, limits, port, workers, inboxes));
        let (mut server, mut listener) = (Self { shared, threads: Vec::new() }, Some(listener));
        for (index, poll) in polls.into_iter().enumerate() {
            let event_loop = EventLoop::new(&server.shared, index, poll, listener.take())?;
            let thread = thread::Builder::new().name(format!("resp-{index}"));
            server.threads.push(thread.spawn(move || event_loop.run())?);
        }
        Ok(server)
    }

    /// Figures that go on counting while the server runs.
    pub fn stats(&self) -> Arc<Stats> {
        Arc::clone(&self.shared.stats)
    }

    /// Stops accepting, answers what is in flight, and waits for the threads.
    pub fn shutdown(self) {}
}

impl Drop for Server {
    fn drop(&mut self) {
        self.shared.stopping.store(true, Relaxed);
        self.shared.inboxes.iter().for_each(|inbox| inbox.ring());
        for thread in self.threads.drain(..) {
            let _ = thread.join();
        }
    }
}
