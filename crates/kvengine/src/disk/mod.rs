//! The files of a store: a log in numbered segments, and the latest snapshot.
//!
//! Snapshot N, then segments N, N+1, … replayed over it, give the data. `docs/format.md` has the
//! bytes.

mod backup;
mod check;
mod error;
mod folder;
mod format;
mod frames;
pub(crate) mod log;
pub(crate) mod recovery;
mod segment;
pub(crate) mod snapshot;
mod ticket;

pub use backup::{Backup, restore};
pub use check::{Report, check, salvage};
pub(crate) use error::At;
pub use error::OpenError;
pub use folder::{File, Folder, OsFolder};
pub use format::FORMAT_VERSION;
pub use ticket::Ticket;

/// What has happened to a change by the time its caller is answered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Durability {
    /// It is synced to disk, and survives a power cut.
    #[default]
    Always,
    /// It is handed to the kernel, and survives the process. A power cut can take the last second.
    EverySecond,
}
