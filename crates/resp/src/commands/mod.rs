//! The commands. Each module declares its own in rows, and the one [`Table`] made of them drives
//! dispatch, arity, `COMMAND` and the reference.

mod args;
mod bitfield;
mod bitmaps;
mod client;
mod config;
mod connection;
mod expiry;
mod hashes;
mod hyperloglogs;
mod info;
mod introspection;
mod jobs;
mod keyspace;
mod lcs;
mod random;
mod reference;
mod scan;
mod sets;
mod sorted_sets;
mod strings;
mod table;
mod transactions;
mod unsupported;
mod usage;

pub use config::Settings;
pub use jobs::Handles;
pub use reference::reference;
pub use table::{Command, Table};
pub use usage::Element;

use crate::{
    error::Result,
    keys::Keys,
    run::Context,
    wire::{Reply, Written},
};

/// What follows a command's name. A handler gets as many as its usage requires.
pub type Args<'a> = &'a [&'a [u8]];

type KeysHandler = fn(&mut Keys, Args, &mut Reply) -> Result<Written>;
type ContextHandler = fn(&mut Context, Args) -> Result<Written>;

/// Readies the cache for a run of one command, given the name that they share and their arguments.
type Hint = fn(&mut Handles, &[u8], &[Args]) -> Result<(), kvengine::Invalid>;

#[derive(Clone, Copy)]
pub enum Handler {
    /// Works on the plain keyspace.
    Keys(KeysHandler),
    /// Works on the connection or the server.
    Session(ContextHandler),
    /// Works on a campaign, board or site.
    Job(ContextHandler),
    /// Only has subcommands.
    Container,
    /// Belongs to this part of Redis, which is left out.
    Unsupported(&'static str),
}

/// Who may run a command, and when.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// Even before `AUTH`.
    Open,
    Read,
    Write,
    /// A write that is allowed while memory is full.
    Free,
    /// Changes no data, but is not for the read-only token.
    Admin,
}

impl Access {
    #[inline]
    pub fn writes(self) -> bool {
        matches!(self, Self::Write | Self::Free)
    }
}

/// A command as it is declared.
#[derive(Clone, Copy)]
struct Row {
    /// Its name and arguments, in the notation of [`usage`].
    usage: &'static str,
    summary: &'static str,
    access: Access,
    handler: Handler,
    /// It runs at once, even after `MULTI`.
    is_immediate: bool,
    /// It is refused after `MULTI`.
    is_lone: bool,
    hint: Option<Hint>,
}

impl Row {
    const fn new(
        usage: &'static str,
        summary: &'static str,
        access: Access,
        handler: Handler,
    ) -> Self {
        Self { usage, summary, access, handler, is_immediate: false, is_lone: false, hint: None }
    }

    const fn access(self, access: Access) -> Self {
        Self { access, ..self }
    }

    const fn lone(self) -> Self {
        Self { is_lone: true, ..self }
    }

    const fn hinted(self, hint: Hint) -> Self {
        Self { hint: Some(hint), ..self }
    }

    const fn immediate(self) -> Self {
        Self { is_immediate: true, ..self }
    }
}

const fn read(usage: &'static str, summary: &'static str, handler: KeysHandler) -> Row {
    Row::new(usage, summary, Access::Read, Handler::Keys(handler))
}

const fn write(usage: &'static str, summary: &'static str, handler: KeysHandler) -> Row {
    read(usage, summary, handler).access(Access::Write)
}

const fn free(usage: &'static str, summary: &'static str, handler: KeysHandler) -> Row {
    read(usage, summary, handler).access(Access::Free)
}

const fn session(usage: &'static str, summary: &'static str, handler: ContextHandler) -> Row {
    Row::new(usage, summary, Access::Read, Handler::Session(handler))
}

/// A section of the reference.
struct Group {
    /// As `COMMAND DOCS` has it.
    name: &'static str,
    title: &'static str,
    rows: &'static [&'static [Row]],
}

const GROUPS: &[Group] = &[
    Group { name: "tally", title: "Coupons, voting and visitors", rows: &[jobs::ROWS] },
    Group { name: "string", title: "Strings", rows: &[strings::ROWS, lcs::ROWS] },
    Group { name: "hash", title: "Hashes", rows: &[hashes::ROWS] },
    Group { name: "set", title: "Sets", rows: &[sets::ROWS] },
    Group { name: "sorted-set", title: "Sorted sets", rows: sorted_sets::ROWS },
    Group { name: "bitmap", title: "Bitmaps", rows: &[bitmaps::ROWS, bitfield::ROWS] },
    Group { name: "hyperloglog", title: "HyperLogLogs", rows: &[hyperloglogs::ROWS] },
    Group { name: "generic", title: "Keys and expiry", rows: &[keyspace::ROWS, expiry::ROWS] },
    Group { name: "transactions", title: "Transactions", rows: &[transactions::ROWS] },
    Group { name: "connection", title: "Connections", rows: &[connection::ROWS, client::ROWS] },
    Group {
        name: "server",
        title: "The server",
        rows: &[info::ROWS, config::ROWS, introspection::ROWS],
    },
];
