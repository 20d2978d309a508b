//! One socket and its buffers. A turn reads it at most once and writes it at most once.

use std::{
    io::{ErrorKind, Read, Write},
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Instant,
};

use kvengine::StoreError;
use mio::event::Event;

use super::{Client, Limits, Shared};
use crate::{
    error::Error,
    run::{Context, Session, Stop, Turn},
    wire::Reply,
};

/// An empty buffer keeps no more than this.
const KEPT_BYTES_MAX: usize = 64 << 10;
/// An output buffer that a whole turn's replies fit in is worth more.
const KEPT_REPLY_BYTES_MAX: usize = 1 << 20;

pub struct Connection {
    pub session: Session,
    pub is_scheduled: bool,
    pub is_listed_waiting: bool,
    /// What has been read, of which the first `executed` bytes have been run. While it is empty,
    /// requests are run from the event loop's own buffer.
    input: Vec<u8>,
    executed: usize,
    /// Why the input was not run to its end.
    stop: Stop,
    out: Reply,
    sent: usize,
    /// Where this turn's replies start.
    turn_start: usize,
    socket: Socket,
    /// When a byte last moved, in either direction.
    moved: Instant,
}

/// What is known of the socket, whose events come only when something changes.
#[derive(Default)]
struct Socket {
    is_readable: bool,
    is_full: bool,
    /// The peer has closed its side, so a short read does not mean that all has been seen.
    is_hung_up: bool,
    is_stopping: bool,
    /// Nothing more will be read.
    is_drained: bool,
    is_broken: bool,
}

impl Connection {
    /// Lists the client, until [`close`](Self::close).
    pub fn open(client: Client, shared: &Shared) -> Self {
        let client = Arc::new(client);
        shared.clients.lock().insert(client.id, Arc::clone(&client));
        Self {
            moved: client.connected,
            session: Session::new(client, shared),
            is_scheduled: false,
            is_listed_waiting: false,
            input: Vec::new(),
            executed: 0,
            stop: Stop::NeedsInput,
            out: Reply::default(),
            sent: 0,
            turn_start: 0,
            socket: Socket::default(),
        }
    }

    pub fn close(&mut self, shared: &Shared) {
        self.session.unwatch(&mut shared.watches.lock());
        shared.clients.lock().remove(&self.session.client.id);
        shared.stats.connections.fetch_sub(1, Relaxed);
    }

    pub fn notice(&mut self, event: &Event) {
        self.socket.is_hung_up |= event.is_read_closed() || event.is_error();
        self.socket.is_readable |= event.is_readable() || self.socket.is_hung_up;
        self.socket.is_full &= !(event.is_writable() || event.is_error());
    }

    /// Ends the connection once what has arrived is answered.
    pub fn stop(&mut self) {
        (self.socket.is_stopping, self.socket.is_readable) = (true, true);
    }

    /// Ends the connection with one attempt to say why.
    pub fn abandon(&mut self, error: &Error) {
        tracing::warn!(client = %self.session.client.address, reason = error.text(), "closing a RESP connection");
        self.out.error(error);
        (self.session.is_closing, self.socket.is_broken) = (true, true);
    }

    fn unread(&self) -> usize {
        self.out.bytes.len() - self.sent
    }

    /// Reads, and runs what can be run.
    pub fn receive(&mut self, shared: &Shared, turn: &mut Turn, scratch: &mut [u8], now: Instant) {
        let fresh = self.read(scratch, now);
        self.run(shared, turn, fresh);
    }

    /// Takes more input, and runs what can be run.
    #[inline]
    pub fn run(&mut self, shared: &Shared, turn: &mut Turn, fresh: &[u8]) {
        (self.turn_start, self.session.replies) = (self.out.bytes.len(), 0);
        let is_buffered = !self.input.is_empty();
        if is_buffered {
            self.input.extend_from_slice(fresh);
        }
        let stream = if is_buffered { &self.input[self.executed..] } else { fresh };
        let context = Context::new(shared, turn, &mut self.session, &mut self.out, self.sent);
        let executed;
        (executed, self.stop) = context.serve(stream);
        if is_buffered {
            self.executed += executed;
            compact(&mut self.input, &mut self.executed, KEPT_BYTES_MAX);
        } else {
            self.input.extend_from_slice(&fresh[executed..]);
        }
        let query_bytes = self.input.len() - self.executed;
        if query_bytes + self.session.queued_bytes() > self.session.query_bytes_max(shared) {
            self.abandon(&Error::new(
                "ERR too much input is waiting to run (client-query-buffer-limit); send less at once",
            ));
        }
        let mut activity = self.session.publish(&self.out);
        (activity.at, activity.query_bytes) = (self.moved, query_bytes);
        activity.unread_bytes = self.turn_start - self.sent;
    }

    fn read<'a>(&mut self, scratch: &'a mut [u8], now: Instant) -> &'a [u8] {
        let socket = &mut self.socket;
        let (Some(stream), true, false) =
            (&self.session.client.stream, socket.is_readable, socket.is_drained)
        else {
            return &[];
        };
        let len = match (&*stream).read(scratch) {
            Ok(len @ 1..) => len,
            Err(error) if error.kind() == ErrorKind::Interrupted => return &[],
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                (socket.is_readable, socket.is_drained) = (false, socket.is_stopping);
                return &[];
            }
            Ok(0) | Err(_) => {
                socket.is_drained = true;
                return &[];
            }
        };
        self.moved = now;
        socket.is_readable = len == scratch.len() || socket.is_hung_up;
        socket.is_drained = socket.is_stopping && !socket.is_readable;
        // Reading on while closing keeps the kernel from resetting over the last reply.
        if self.session.is_closing { &[] } else { &scratch[..len] }
    }

    /// After a failure of the log, each of this turn's replies becomes that error.
    #[inline]
    fn retract(&mut self, synced: &Result<(), StoreError>) {
        if let Err(failure) = synced {
            let error = &Error::coded(failure);
            self.out.bytes.truncate(self.turn_start);
            self.out.each(0..self.session.replies, |out, _| out.error(error));
        }
    }

    /// Moves the replies to a client that has no socket.
    pub fn hand_over(&mut self, synced: &Result<(), StoreError>, replies: &mut Vec<u8>) {
        self.retract(synced);
        replies.append(&mut self.out.bytes);
    }

    /// Writes replies.
    pub fn send(&mut self, synced: &Result<(), StoreError>, now: Instant) {
        self.retract(synced);
        let (Some(stream), 1.., false) =
            (&self.session.client.stream, self.unread(), self.socket.is_full)
        else {
            return;
        };
        match (&*stream).write(&self.out.bytes[self.sent..]) {
            Ok(len) => {
                (self.sent, self.moved) = (self.sent + len, now);
                compact(&mut self.out.bytes, &mut self.sent, KEPT_REPLY_BYTES_MAX);
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => self.socket.is_full = true,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(_) => self.socket.is_broken = true,
        }
    }

    pub fn is_finished(&self) -> bool {
        let is_exhausted = self.socket.is_drained && self.stop == Stop::NeedsInput;
        let is_answered = self.unread() == 0 && self.session.awaited.is_empty();
        self.socket.is_broken || (is_answered && (self.session.is_closing || is_exhausted))
    }

    /// Whether it needs a turn when a result arrives, and is not yet listed for one.
    pub fn starts_waiting(&mut self) -> bool {
        !self.session.awaited.is_empty() && !std::mem::replace(&mut self.is_listed_waiting, true)
    }

    /// Whether another turn would get further without a new event.
    pub fn has_work(&self, shared: &Shared) -> bool {
        let can_run = match self.stop {
            Stop::NeedsInput | Stop::Awaiting => false,
            Stop::Unread => self.unread() <= self.session.unread_bytes_max(shared),
            Stop::Yielded => true,
        };
        can_run
            || (self.socket.is_readable && !self.socket.is_drained)
            || (self.unread() > 0 && !self.socket.is_full)
    }

    /// Why the connection should be given up, if it should.
    pub fn overdue(&self, limits: &Limits, now: Instant) -> Option<Error> {
        let is_still = now > self.moved + limits.patience && self.session.awaited.is_empty();
        let anonymous_since = self.session.anonymous_since();
        if anonymous_since.is_some_and(|since| now > since + limits.patience) {
            Some(Error::new("NOAUTH timed out waiting for AUTH"))
        } else if is_still && self.unread() > 0 {
            Some(Error::new("ERR timed out waiting for the client to read its replies"))
        } else if is_still && !self.input.is_empty() {
            Some(Error::new("ERR timed out waiting for the rest of a request"))
        } else {
            None
        }
    }
}

/// Drops the `used` bytes at the front once they are the greater part, so each moves about once.
#[inline]
fn compact(buffer: &mut Vec<u8>, used: &mut usize, kept_bytes_max: usize) {
    if *used * 2 >= buffer.len() {
        buffer.drain(..std::mem::take(used));
        buffer.shrink_to(kept_bytes_max.max(buffer.len() * 2));
    }
}
