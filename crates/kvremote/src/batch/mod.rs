//! Runs a partition's waiting operations together, and commits them as one.
//!
//! Operations run here, in order, on a [`Cache`](cache::Cache) of the partition as of one commit,
//! under an [`Overlay`](overlay::Overlay) of the batch's own writes. A read that the cache lacks
//! finds nothing and is noted. The reads and the writes then go to the store together. If the
//! partition is still at that commit and those reads do find nothing, as they do for a new vote
//! or a first order, the writes apply. Otherwise the answers come back and the batch runs again.

mod base;
mod cache;
mod change;
mod committer;
mod elements;
mod overlay;
mod run;
mod view;

pub use committer::{Access, Committer};
pub use overlay::{ones_of, sketch_of};
pub use run::{BATCH_LEN_MAX, Waiting};
