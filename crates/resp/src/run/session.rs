//! What a connection remembers between commands.

use std::{collections::VecDeque, sync::Arc, task::Poll, time::Instant};

use hashbrown::HashMap;
use kvengine::Role;
use parking_lot::MutexGuard;

use crate::{
    commands::{Args, Command},
    keys::{Watch, Watches},
    server::{Activity, Client, Shared},
    wire::{
        Reply, Written,
        parser::{Bounds, Parser},
    },
};

/// Enough for `HELLO` with all its options.
const ANONYMOUS_BOUNDS: Bounds = Bounds { arguments: 10, argument_bytes: 16 << 10 };
const ANONYMOUS_BUFFER_BYTES_MAX: usize = 256 << 10;
/// How many operations a connection may have under way in another store.
const AWAITED_MAX: usize = 4096;

/// Writes a reply once its result has come.
type Awaited = Box<dyn FnMut(&mut std::task::Context, &mut Reply) -> Poll<Written> + Send>;

pub struct Session {
    pub client: Arc<Client>,
    /// `None` until the client authenticates.
    pub role: Option<Role>,
    role_since: Instant,
    pub database: u8,
    pub transaction: Option<Transaction>,
    /// How many commands' replies `CLIENT REPLY` drops, from the present one on.
    pub muted: u64,
    /// By database and key.
    pub watched: HashMap<(u8, Box<[u8]>), Watch, ahash::RandomState>,
    /// Nothing more is run, and the connection ends once its replies are sent.
    pub is_closing: bool,
    /// Replies whose results other threads have yet to give, in order.
    pub awaited: VecDeque<Awaited>,
    pub(super) awaits_worker: bool,
    /// How many replies this turn has written.
    pub replies: usize,
    pub(super) parser: Parser,
    /// The name of the latest command.
    pub command: &'static str,
}

/// The commands queued since `MULTI`.
#[derive(Default)]
pub struct Transaction {
    /// Each with how many arguments it has.
    commands: Vec<(&'static Command, usize)>,
    /// All the arguments, and where each ends.
    bytes: Vec<u8>,
    ends: Vec<usize>,
    /// One was refused, so none will run.
    pub is_doomed: bool,
}

impl Transaction {
    pub(super) fn push(&mut self, command: &'static Command, args: Args) {
        self.commands.push((command, args.len()));
        for arg in args {
            self.bytes.extend_from_slice(arg);
            self.ends.push(self.bytes.len());
        }
    }

    pub fn commands(&self) -> impl ExactSizeIterator<Item = &'static Command> {
        self.commands.iter().map(|(command, _)| *command)
    }

    /// Visits each command with its arguments.
    pub fn for_each(&self, mut visit: impl FnMut(&'static Command, Args)) {
        let (mut start, mut args) = (0, Vec::new());
        let mut all =
            self.ends.iter().map(|&end| &self.bytes[std::mem::replace(&mut start, end)..end]);
        for &(command, count) in &self.commands {
            args.clear();
            args.extend(all.by_ref().take(count));
            visit(command, &args);
        }
    }
}

impl Session {
    pub fn new(client: Arc<Client>, shared: &Shared) -> Self {
        Self {
            role: shared.config.tokens.anonymous(),
            role_since: client.connected,
            client,
            database: 0,
            transaction: None,
            muted: 0,
            watched: HashMap::default(),
            is_closing: false,
            awaited: VecDeque::new(),
            awaits_worker: false,
            replies: 0,
            parser: Parser::default(),
            command: "NULL",
        }
    }

    /// Goes back to the role of a client that has shown no token.
    pub fn sign_out(&mut self, shared: &Shared) {
        if self.role.is_some() {
            (self.role, self.role_since) = (shared.config.tokens.anonymous(), Instant::now());
        }
    }

    pub fn anonymous_since(&self) -> Option<Instant> {
        self.role.is_none().then_some(self.role_since)
    }

    pub fn unwatch(&mut self, watches: &mut Watches) {
        self.watched.drain().for_each(|((database, key), _)| watches.release(database, &key));
    }

    #[inline]
    pub(super) fn is_held_up(&self) -> bool {
        self.awaits_worker || self.awaited.len() >= AWAITED_MAX
    }

    pub(super) fn bounds(&self, shared: &Shared) -> Bounds {
        let (arguments, argument_bytes) =
            (shared.limits.arguments, shared.settings.argument_bytes());
        self.role.map_or(ANONYMOUS_BOUNDS, |_| Bounds { arguments, argument_bytes })
    }

    pub fn query_bytes_max(&self, shared: &Shared) -> usize {
        self.role.map_or(ANONYMOUS_BUFFER_BYTES_MAX, |_| shared.settings.query_bytes())
    }

    #[inline]
    pub fn unread_bytes_max(&self, shared: &Shared) -> usize {
        self.role.map_or(ANONYMOUS_BUFFER_BYTES_MAX, |_| shared.limits.unread_bytes)
    }

    pub fn queued_bytes(&self) -> usize {
        self.transaction.as_ref().map_or(0, |queued| {
            queued.bytes.len() + size_of_val(&*queued.ends) + size_of_val(&*queued.commands)
        })
    }

    /// Brings up to date what `CLIENT LIST` shows.
    pub fn publish(&self, out: &Reply) -> MutexGuard<'_, Activity> {
        let mut activity = self.client.activity.lock();
        (activity.command, activity.database) = (self.command, self.database);
        activity.resp3 = out.resp3;
        activity.queued = self.transaction.as_ref().map(|queued| queued.commands.len());
        activity
    }
}
