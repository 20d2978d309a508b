//! What is kept in the store, and the scripts that read and change it. They hold no rule of any
//! job: only data types, versions and turns.
//!
//! | Key | Type | Holds |
//! | --- | --- | --- |
//! | `tally:{partitions}` | hash | every partition that may hold anything |
//! | `tally:{P}:head` | hash | partition P's [`Head`] |
//! | `tally:{P}:G` | hash | the [`Kind`] of each key in generation G |
//! | `tally:{P}:G:` kind, key | by kind | a value |
//! | `tally:{P}:did:` client | string | the client's last commit, for a minute |
//! | `tally:{P}:queue`, `lease`, `wake:` client | | whose turn it is, while clients contend |
//!
//! Clearing a partition starts a new generation, and the old one is swept away in steps.

pub mod blocks;
pub mod exchange;
mod head;
mod place;
pub mod query;
pub mod registry;
pub mod score;
mod turn;

pub use head::{Head, Keys, Mark};
pub use place::{Kind, Place, Steps};
pub use turn::Turn;
