//! Transactions: what a job's rules are written against, whichever store holds the data.
//!
//! An [`Op`] reads one [`Partition`], decides, and hands over [`Writes`] that apply wholly or not
//! at all. Operations on one partition take effect one at a time, in the order submitted.

mod db;
mod document;
mod effect;
mod error;
pub(crate) mod field;
mod job;
mod key;
mod partition;
mod pending;
mod read;
pub mod row;
mod short;
mod writes;

pub use db::Db;
pub use document::Document;
pub use effect::{Effect, Effects};
pub use error::StoreError;
pub use job::{DetachedJob, Job};
pub use key::Key;
pub use partition::Partition;
pub use pending::Pending;
pub use read::{Direction, Read, Start};
pub use row::Row;
pub use writes::Writes;

use crate::{disk::Ticket, keyspace::Keyspace, values::Name};

/// One transaction on one partition.
///
/// It must be pure, and so carries its own time and randomness. A store may run it several times,
/// and on all but the last run reads may wrongly find nothing; only the last run counts.
/// It does not see its own writes.
pub trait Op: Send + 'static {
    /// What the caller gets.
    type Out: Send + 'static;
    /// Why it may be refused. The writes of a refused operation are dropped.
    type Error: From<StoreError> + Send + 'static;

    /// Reads, decides and writes.
    fn run(&self, read: &dyn Read, writes: &mut Writes) -> Result<Self::Out, Self::Error>;
}

/// Where partitions live. Programs reach one through a [`Db`].
pub trait Store: Send + Sync + 'static {
    /// Either runs `job` and commits its writes before returning, with a ticket for when all that
    /// it saw and did is durable; or [detaches](Job::detach) it, to finish it later.
    fn submit(&self, partition: &Partition, job: &mut dyn Job) -> Result<Ticket, StoreError>;

    /// Lends a partition's keys to `hints`, if they are in this process's memory.
    fn prefetch(&self, _partition: &Partition, _hints: &dyn Fn(&Keyspace)) {}

    /// The names of the partitions of `kind` that hold anything, in order.
    fn partitions(&self, kind: &str) -> Result<Vec<Name>, StoreError>;
}
