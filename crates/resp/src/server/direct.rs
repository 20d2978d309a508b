//! A connection with no socket and no thread, for imports, fuzzers and simulations.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    task::{Wake, Waker},
};

use crossbeam::sync::{Parker, Unparker};

use super::{Client, Config, Limits, Shared, Workers, connection::Connection};
use crate::run::Turn;

/// A client in the same process: bytes in and bytes out, through the parser, checks and commands
/// that a socket's bytes go through.
///
/// ```
/// let mut client = resp::Direct::new(resp::Config::new(kvengine::Engine::in_memory()));
/// assert_eq!(client.send(b"SADD voters ann bo\r\nSCA"), b":2\r\n");
/// assert_eq!(client.send(b"RD voters\r\n"), b":2\r\n");
/// assert_eq!(client.another().send(b"EXISTS voters\r\n"), b":1\r\n");
/// ```
pub struct Direct {
    shared: Arc<Shared>,
    connection: Connection,
    turn: Turn,
    parker: Parker,
}

struct Bell(Unparker);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

impl Direct {
    /// The first client of a server that has no port.
    pub fn new(config: Config) -> Self {
        Self::with_limits(config, Limits::default())
    }

    /// The same, with other limits than the usual ones.
    pub fn with_limits(config: Config, limits: Limits) -> Self {
        Self::join(Arc::new(Shared::new(config, limits, 0, Workers::default(), Vec::new())))
    }

    /// One more client of the same server, whose writes this one's `WATCH` sees.
    pub fn another(&self) -> Self {
        Self::join(Arc::clone(&self.shared))
    }

    fn join(shared: Arc<Shared>) -> Self {
        let (parker, id) = (Parker::new(), shared.stats.accepted.fetch_add(1, Relaxed) + 1);
        shared.stats.connections.fetch_add(1, Relaxed);
        let turn = Turn::new(&shared, Waker::from(Arc::new(Bell(parker.unparker().clone()))));
        Self {
            connection: Connection::open(Client::unconnected(id), &shared),
            shared,
            turn,
            parker,
        }
    }

    /// Runs the requests that `bytes` complete, and gives their replies once they are durable.
    pub fn send(&mut self, mut bytes: &[u8]) -> Vec<u8> {
        let mut replies = Vec::new();
        while !self.is_closed() {
            self.connection.run(&self.shared, &mut self.turn, std::mem::take(&mut bytes));
            let synced = self.turn.finish(&self.shared).wait();
            self.connection.hand_over(&synced, &mut replies);
            self.shared.workers.run_queued();
            if self.connection.has_work(&self.shared) {
                continue;
            } else if self.connection.session.awaited.is_empty() {
                break;
            }
            self.parker.park();
        }
        replies
    }

    /// Whether the server has hung up, as after `QUIT` or a protocol error. Nothing more is run.
    pub fn is_closed(&self) -> bool {
        self.connection.is_finished()
    }
}

impl Drop for Direct {
    fn drop(&mut self) {
        self.connection.close(&self.shared);
    }
}
