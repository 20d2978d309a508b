//! Runs a connection's requests in order, a batch at a time.
//!
//! Invariant: a run of plain commands shares one lock, one reading of the clock and one log record.
//! That lock is never held across a call to one of the three jobs, nor while waiting for the log.
//! A batch of nothing but such calls shares one reading too.

mod dispatch;
mod prefetch;
mod session;

use std::{
    sync::atomic::Ordering::Relaxed,
    task::{Poll, Waker},
};

use kvengine::{Clock, Coded, Pending, Ticket};

pub use session::{Session, Transaction};

use crate::{
    commands::{Command, Handles, Table},
    error::{Error, Result},
    keys::Keys,
    server::Shared,
    wire::{
        Reply, Written,
        parser::{Parsed, Parser, ProtocolError},
    },
};

const BATCH_LEN_MAX: usize = kvengine::types::PREFETCH_LEN;
/// After this many, other connections get their turn.
const REQUESTS_PER_TURN: usize = 4096;

/// What an event loop lends to the connections that it serves.
pub struct Turn {
    /// Covers all that the turn's replies show.
    ticket: Ticket,
    pub commands: u64,
    pub handles: Handles,
    waker: Waker,
    /// Empty, and kept for their allocations.
    words: Vec<&'static [u8]>,
    requests: Vec<Request>,
}

impl Turn {
    pub fn new(shared: &Shared, waker: Waker) -> Self {
        let (ticket, handles) = (Ticket::default(), Handles::new(&shared.config.db));
        Self { ticket, commands: 0, handles, waker, words: Vec::new(), requests: Vec::new() }
    }

    /// Gives the ticket that the turn's replies must wait for.
    pub fn finish(&mut self, shared: &Shared) -> Ticket {
        shared.stats.commands.fetch_add(std::mem::take(&mut self.commands), Relaxed);
        std::mem::take(&mut self.ticket)
    }
}

/// Why a connection's input was not run any further.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    NeedsInput,
    /// The next command waits for the results of earlier ones.
    Awaiting,
    /// The client has too many replies to read.
    Unread,
    /// It has had its share of this turn.
    Yielded,
}

/// A request in a batch.
struct Request {
    command: Option<&'static Command>,
    /// Its place among the batch's words, the command's name included.
    words: std::ops::Range<usize>,
    /// Where it ends in the stream.
    end: usize,
}

/// All that a command can reach.
pub struct Context<'a> {
    pub shared: &'a Shared,
    pub turn: &'a mut Turn,
    pub session: &'a mut Session,
    pub out: &'a mut Reply,
    /// How much the connection had sent and not yet run, at the start of its turn.
    pub input_bytes: usize,
    /// How much of `out` has been sent.
    sent: usize,
    locked: Option<Keys<'a>>,
}

impl<'a> Context<'a> {
    pub fn new(
        shared: &'a Shared,
        turn: &'a mut Turn,
        session: &'a mut Session,
        out: &'a mut Reply,
        sent: usize,
    ) -> Self {
        Self { shared, turn, session, out, input_bytes: 0, sent, locked: None }
    }

    /// Runs requests from the front of `stream`, and says how many bytes they took.
    pub fn serve(mut self, stream: &[u8]) -> (usize, Stop) {
        self.input_bytes = stream.len();
        self.collect_results();
        let mut words: Vec<&[u8]> = std::mem::take(&mut self.turn.words);
        let mut requests = std::mem::take(&mut self.turn.requests);
        let (mut done, mut stop) = (0, None);
        for _ in 0..REQUESTS_PER_TURN / BATCH_LEN_MAX {
            stop = self.serve_batch(stream, &mut done, &mut words, &mut requests);
            self.unlock();
            words.clear();
            requests.clear();
            if stop.is_some() {
                break;
            }
        }
        words.shrink_to(BATCH_LEN_MAX * 64);
        // Collecting in place keeps the allocation while ending its borrow.
        self.turn.words = words.into_iter().map(|_| &[][..]).collect();
        self.turn.requests = requests;
        // This also asks to be woken for the first result that is not ready.
        if self.collect_results() && stop == Some(Stop::Awaiting) {
            stop = None;
        }
        (done, stop.unwrap_or(Stop::Yielded))
    }

    fn serve_batch<'s>(
        &mut self,
        stream: &'s [u8],
        done: &mut usize,
        words: &mut Vec<&'s [u8]>,
        requests: &mut Vec<Request>,
    ) -> Option<Stop> {
        if let stop @ Some(_) = self.obstacle() {
            return stop;
        }
        let ending = self.parse_batch(stream, *done, words, requests);
        let only_jobs = requests.iter().all(|request| request.command.is_some_and(Command::is_job));
        let mut run = || self.run_batch(requests, words, done);
        if let stop @ Some(_) = if only_jobs { Clock::read_once_for(run) } else { run() } {
            return stop;
        }
        match ending {
            Ok(Parsed::Request { .. }) => None,
            Ok(Parsed::Incomplete) => Some(Stop::NeedsInput),
            Ok(Parsed::Quoted { len, arguments }) => {
                let words: Vec<_> = arguments.iter().map(Vec::as_slice).collect();
                let stop = self.attempt(Table::get().find(words[0]), &words);
                *done += if stop.is_none() { len } else { 0 };
                stop
            }
            // The requests before it may have changed the bounds, so it is parsed again.
            Err(_) if !requests.is_empty() => {
                self.session.parser = Parser::default();
                None
            }
            Err(error) => {
                self.refuse_stream(error);
                Some(Stop::NeedsInput)
            }
        }
    }

    fn run_batch(
        &mut self,
        requests: &[Request],
        words: &[&[u8]],
        done: &mut usize,
    ) -> Option<Stop> {
        if requests.len() > 1 {
            self.prefetch(requests, words);
        }
        for request in requests {
            if let stop @ Some(_) = self.attempt(request.command, &words[request.words.clone()]) {
                // The parser has run ahead, to a request that is no longer the next.
                self.session.parser = Parser::default();
                return stop;
            }
            *done = request.end;
        }
        None
    }

    /// Fills the batch, and gives what ended it.
    #[inline]
    fn parse_batch<'s>(
        &mut self,
        stream: &'s [u8],
        mut end: usize,
        words: &mut Vec<&'s [u8]>,
        requests: &mut Vec<Request>,
    ) -> Result<Parsed, ProtocolError> {
        let (table, bounds) = (Table::get(), self.session.bounds(self.shared));
        let mut last: (&[u8], _) = (&[], None);
        loop {
            let first = words.len();
            let parsed = self.session.parser.parse(&stream[end..], bounds, words)?;
            let Parsed::Request { len } = parsed else { return Ok(parsed) };
            end += len;
            let name = words.get(first).copied().unwrap_or_default();
            if name != last.0 {
                last = (name, table.find(name));
            }
            requests.push(Request { command: last.1, words: first..words.len(), end });
            if requests.len() == BATCH_LEN_MAX {
                return Ok(parsed);
            }
        }
    }

    fn refuse_stream(&mut self, error: ProtocolError) {
        let text = match (error, self.session.role) {
            (ProtocolError::ArgumentCount, None) => "unauthenticated multibulk length".into(),
            (ProtocolError::ArgumentLength, None) => "unauthenticated bulk length".into(),
            _ => error.to_string(),
        };
        tracing::debug!(client = %self.session.client.address, %error, "closing a RESP connection");
        self.fail(format!("ERR Protocol error: {text}").into());
        self.session.is_closing = true;
    }

    /// What keeps any command from running now.
    #[inline]
    fn obstacle(&self) -> Option<Stop> {
        if self.session.is_closing {
            Some(Stop::NeedsInput)
        } else if self.out.bytes.len() - self.sent > self.session.unread_bytes_max(self.shared) {
            Some(Stop::Unread)
        } else if self.session.is_held_up() {
            Some(Stop::Awaiting)
        } else {
            None
        }
    }

    /// The plain keyspace, which stays locked to the end of the batch, and the output.
    #[inline]
    pub fn keys(&mut self) -> Result<(&mut Keys<'a>, &mut Reply)> {
        const ELSEWHERE: Error = Error::new(
            "ERR this server keeps its data in another store (--store); \
             send plain Redis commands to that store itself",
        );
        let keys = match &mut self.locked {
            Some(keys) => keys,
            vacant => {
                let engine = self.shared.config.engine.as_ref().ok_or(ELSEWHERE)?;
                vacant.insert(Keys::lock(
                    engine,
                    &self.shared.watches,
                    self.shared.settings.argument_bytes(),
                ))
            }
        };
        Ok((keys, self.out))
    }

    /// Ends all of this connection's watches.
    pub fn unwatch(&mut self) {
        match &mut self.locked {
            Some(keys) => self.session.unwatch(keys.watches()),
            None => self.session.unwatch(&mut self.shared.watches.lock()),
        }
    }

    #[inline]
    fn unlock(&mut self) {
        if self.locked.is_some()
            && let Some(keys) = self.locked.take()
        {
            self.turn.ticket.merge(keys.commit());
        }
    }

    /// Answers with the result of an operation: now if it is known, or else in its turn.
    #[inline]
    pub fn answer<T: Send + 'static, E: Coded + From<kvengine::StoreError> + Send + 'static>(
        &mut self,
        pending: Pending<T, E>,
        write: impl Fn(&mut Reply, T) -> Written + Send + 'static,
    ) -> Result<Written> {
        if !(self.session.awaited.is_empty() && pending.is_decided()) {
            let result = async { pending.await.map_err(|error| Error::coded(&error)) };
            return Ok(self.answer_later(result, write));
        }
        let (result, ticket) = pending.decided();
        self.turn.ticket.merge(ticket);
        Ok(write(self.out, result.map_err(|error| Error::coded(&error))?))
    }

    /// Answers with the result of `work`, which runs on another thread. Later commands wait for it.
    pub fn answer_from_worker<T: Send + 'static>(
        &mut self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
        write: impl Fn(&mut Reply, T) -> Written + Send + 'static,
    ) -> Written {
        // The work must find the earlier commands in the log.
        self.unlock();
        self.session.awaits_worker = true;
        self.answer_later(self.shared.workers.run(work), write)
    }

    fn answer_later<T>(
        &mut self,
        result: impl Future<Output = Result<T>> + Send + 'static,
        write: impl Fn(&mut Reply, T) -> Written + Send + 'static,
    ) -> Written {
        let mut result = Box::pin(result);
        self.session.awaited.push_back(Box::new(move |context, out| {
            result.as_mut().poll(context).map(|result| match result {
                Ok(value) => write(out, value),
                Err(error) => out.error(&error),
            })
        }));
        Written
    }

    /// Answers with an error, behind any replies that are still awaited.
    fn fail(&mut self, error: Error) {
        if self.session.awaited.is_empty() {
            self.out.error(&error);
            self.session.replies += 1;
        } else {
            self.answer_later(async { Err(error) }, |_, written| written);
        }
    }

    /// Writes the awaited replies that are ready, and says whether there were any.
    #[inline]
    fn collect_results(&mut self) -> bool {
        let before = self.session.replies;
        let mut context = std::task::Context::from_waker(&self.turn.waker);
        while let Some(next) = self.session.awaited.front_mut()
            && let Poll::Ready(Written) = next(&mut context, self.out)
        {
            self.session.awaited.pop_front();
            self.session.replies += 1;
        }
        self.session.awaits_worker &= !self.session.awaited.is_empty();
        self.session.replies > before
    }
}
