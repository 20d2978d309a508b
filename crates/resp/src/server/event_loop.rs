//! One thread's connections.
//!
//! Invariant: a turn runs what the ready connections have sent, waits for the log once, and only
//! then writes. So one sync covers them all, and no reply shows what a crash could undo. A full
//! turn leaves the waiting to the log's thread, so that its sync overlaps the next turn's work.

use std::{
    collections::VecDeque,
    io::{self, ErrorKind, Write},
    pin::Pin,
    sync::{
        Arc,
        atomic::{
            AtomicBool,
            Ordering::{AcqRel, Relaxed},
        },
    },
    task::{self, Wake, Waker},
    time::{Duration, Instant},
};

use crossbeam::queue::SegQueue;
use kvengine::{StoreError, Ticket};
use mio::{
    Events, Interest, Poll, Token,
    net::{TcpListener, TcpStream},
};
use socket2::{SockRef, TcpKeepalive};

use super::{Client, Shared, connection::Connection};
use crate::run::Turn;

const INBOX: Token = Token(usize::MAX);
const LISTENER: Token = Token(usize::MAX - 1);
/// The most that one connection is read in a turn.
const READ_BYTES_MAX: usize = 128 << 10;
/// A turn that has taken this long is full. Shorter ones would cost more in syncs than they overlap.
const FULL_TURN: Duration = Duration::from_millis(1);
const SWEEP_INTERVAL: Duration = Duration::from_millis(250);
/// How long a shutdown waits for clients to take their replies.
const FAREWELL: Duration = Duration::from_secs(5);
const KEEPALIVE: Duration = Duration::from_secs(300);
const BACKLOG: i32 = 4096;

/// How other threads reach an event loop: with a connection, or to say that a result is ready.
pub struct Inbox {
    streams: SegQueue<(u64, TcpStream)>,
    bell: mio::Waker,
    /// Spares all but the first of many results a system call.
    has_rung: AtomicBool,
}

impl Inbox {
    pub fn new(poll: &Poll) -> io::Result<Arc<Self>> {
        let bell = mio::Waker::new(poll.registry(), INBOX)?;
        Ok(Arc::new(Self { streams: SegQueue::new(), bell, has_rung: AtomicBool::new(false) }))
    }

    pub fn ring(&self) {
        if !self.has_rung.swap(true, AcqRel) {
            // The next sweep makes up for a failure.
            let _ = self.bell.wake();
        }
    }
}

impl Wake for Inbox {
    fn wake(self: Arc<Self>) {
        self.ring();
    }
}

pub struct EventLoop {
    shared: Arc<Shared>,
    inbox: Arc<Inbox>,
    poll: Poll,
    /// The first loop has it, and deals connections to all.
    listener: Option<TcpListener>,
    /// By token.
    connections: Vec<Option<Connection>>,
    vacant: Vec<usize>,
    /// The connections to serve in the coming turns.
    ready: VecDeque<usize>,
    /// Full turns whose replies wait for the log, oldest first. Their connections count as
    /// scheduled, so they take no other turn meanwhile.
    held: Vec<(Ticket, Vec<usize>)>,
    /// Those that wait for a result from another thread.
    waiting: Vec<usize>,
}

impl EventLoop {
    pub fn new(
        shared: &Arc<Shared>,
        index: usize,
        poll: Poll,
        listener: Option<std::net::TcpListener>,
    ) -> io::Result<Self> {
        let register = |listener: std::net::TcpListener| {
            listener.set_nonblocking(true)?;
            // The standard library's backlog drops some of a pool that connects all at once.
            SockRef::from(&listener).listen(BACKLOG)?;
            let mut listener = TcpListener::from_std(listener);
            poll.registry().register(&mut listener, LISTENER, Interest::READABLE).map(|()| listener)
        };
        Ok(Self {
            shared: Arc::clone(shared),
            inbox: Arc::clone(&shared.inboxes[index]),
            listener: listener.map(register).transpose()?,
            poll,
            connections: Vec::new(),
            vacant: Vec::new(),
            ready: VecDeque::new(),
            held: Vec::new(),
            waiting: Vec::new(),
        })
    }

    pub fn run(mut self) {
        let mut turn = Turn::new(&self.shared, Waker::from(Arc::clone(&self.inbox)));
        let (mut events, mut scratch) = (Events::with_capacity(1024), vec![0; READ_BYTES_MAX]);
        let (mut swept, mut stopped) = (Instant::now(), None);
        loop {
            let timeout = if self.ready.is_empty() { SWEEP_INTERVAL } else { Duration::ZERO };
            if let Err(error) = self.poll.poll(&mut events, Some(timeout))
                && error.kind() != ErrorKind::Interrupted
            {
                return tracing::error!(%error, "cannot wait for RESP connections");
            }
            let now = Instant::now();
            for event in &events {
                match event.token() {
                    INBOX => self.open_inbox(now),
                    LISTENER => self.accept(),
                    Token(token) => self.schedule(token, |connection| connection.notice(event)),
                }
            }
            if now >= swept + SWEEP_INTERVAL {
                swept = now;
                self.sweep(now);
                (self.shared.config.tidy)();
            }
            if stopped.is_none() && self.shared.stopping.load(Relaxed) {
                self.listener = None;
                (0..self.connections.len())
                    .for_each(|token| self.schedule(token, Connection::stop));
                stopped = Some(now);
            }
            self.take_turn(&mut turn, &mut scratch, now);
            let is_empty = self.vacant.len() == self.connections.len();
            if stopped.is_some_and(|stopped| is_empty || now >= stopped + FAREWELL) {
                return (0..self.connections.len()).for_each(|token| self.close(token));
            }
        }
    }

    fn take_turn(&mut self, turn: &mut Turn, scratch: &mut [u8], now: Instant) {
        if self.ready.is_empty() {
            return;
        }
        let (mut served, mut is_full) = (Vec::with_capacity(self.ready.len()), false);
        while !is_full && let Some(token) = self.ready.pop_front() {
            if let Some(connection) = &mut self.connections[token] {
                connection.receive(&self.shared, turn, scratch, now);
                served.push(token);
                is_full = now.elapsed() > FULL_TURN;
            }
        }
        let ticket = turn.finish(&self.shared);
        if is_full {
            self.held.push((ticket, served));
            self.answer_held(now);
        } else {
            self.answer(&served, ticket.wait(), now);
        }
        self.shared.stats.busy_nanos.fetch_add(now.elapsed().as_nanos() as u64, Relaxed);
    }

    /// Answers the held turns that are durable. The inbox rings when another is.
    fn answer_held(&mut self, now: Instant) {
        let waker = Waker::from(Arc::clone(&self.inbox));
        for (mut ticket, served) in std::mem::take(&mut self.held) {
            match Pin::new(&mut ticket).poll(&mut task::Context::from_waker(&waker)) {
                task::Poll::Ready(synced) => self.answer(&served, synced, now),
                task::Poll::Pending => self.held.push((ticket, served)),
            }
        }
    }

    fn answer(&mut self, served: &[usize], synced: Result<(), StoreError>, now: Instant) {
        for &token in served {
            let Some(connection) = &mut self.connections[token] else { continue };
            connection.send(&synced, now);
            if connection.is_finished() {
                self.close(token);
                continue;
            }
            if connection.starts_waiting() {
                self.waiting.push(token);
            }
            connection.is_scheduled = connection.has_work(&self.shared);
            if connection.is_scheduled {
                self.ready.push_back(token);
            }
        }
    }

    fn schedule(&mut self, token: usize, tell: impl FnOnce(&mut Connection)) {
        let Some(Some(connection)) = self.connections.get_mut(token) else { return };
        tell(connection);
        if !std::mem::replace(&mut connection.is_scheduled, true) {
            self.ready.push_back(token);
        }
    }

    fn open_inbox(&mut self, now: Instant) {
        self.inbox.has_rung.swap(false, AcqRel);
        // This comes first, as a result may have arrived for a connection while it was held.
        self.answer_held(now);
        while let Some(token) = self.waiting.pop() {
            self.schedule(token, |connection| connection.is_listed_waiting = false);
        }
        while let Some((id, stream)) = self.inbox.streams.pop() {
            if let Err(error) = self.adopt(id, stream) {
                self.shared.stats.connections.fetch_sub(1, Relaxed);
                tracing::debug!(%error, "cannot take on a RESP connection");
            }
        }
    }

    /// Ends the connections that have stood still for too long.
    fn sweep(&mut self, now: Instant) {
        // An earlier attempt may have found no file descriptor free.
        self.accept();
        self.open_inbox(now);
        for token in 0..self.connections.len() {
            let connection = self.connections[token].as_ref();
            // Replies that wait for the log are not the client's to read yet.
            if let Some(error) = connection.and_then(|it| it.overdue(&self.shared.limits, now))
                && !self.held.iter().any(|(_, served)| served.contains(&token))
            {
                self.schedule(token, |connection| connection.abandon(&error));
            }
        }
    }

    fn accept(&mut self) {
        let (Some(listener), stats) = (&self.listener, &self.shared.stats) else { return };
        loop {
            let mut stream = match listener.accept() {
                Ok((stream, _)) => stream,
                Err(error) if error.kind() == ErrorKind::WouldBlock => return,
                Err(error) if error.kind() == ErrorKind::ConnectionAborted => continue,
                Err(error) => return tracing::warn!(%error, "cannot accept a RESP connection"),
            };
            if stats.connections() >= self.shared.limits.connections {
                stats.refused.fetch_add(1, Relaxed);
                let _ = stream.write(b"-ERR max number of clients reached\r\n");
                continue;
            }
            stats.connections.fetch_add(1, Relaxed);
            let id = stats.accepted.fetch_add(1, Relaxed) + 1;
            let inbox = &self.shared.inboxes[id as usize % self.shared.inboxes.len()];
            inbox.streams.push((id, stream));
            inbox.ring();
        }
    }

    fn adopt(&mut self, id: u64, mut stream: TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        SockRef::from(&stream).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE))?;
        let token = self.vacant.last().copied().unwrap_or(self.connections.len());
        let interest = Interest::READABLE | Interest::WRITABLE;
        self.poll.registry().register(&mut stream, Token(token), interest)?;
        let client = Client::new(id, stream)?;
        if self.vacant.pop().is_none() {
            self.connections.push(None);
        }
        self.connections[token] = Some(Connection::open(client, &self.shared));
        Ok(())
    }

    fn close(&mut self, token: usize) {
        let Some(mut connection) = self.connections[token].take() else { return };
        self.vacant.push(token);
        connection.close(&self.shared);
    }
}
