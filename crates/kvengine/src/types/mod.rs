//! The data types, usable alone like the standard collections.
//!
//! Each type changes its encoding as it grows, and no encoding changes what a
//! caller sees. An empty collection owns no memory, and none grows or shrinks
//! by rebuilding itself whole.
//!
//! # Scanning
//!
//! `scan` visits a collection in steps, between which it may change. Start at
//! cursor 0 and pass each result back until it is 0 again. Whatever is present
//! throughout is seen at least once. Any `u64` is a safe cursor. A step visits
//! about `count` elements, or the whole of a small collection.

mod bitmap;
mod hash;
mod hll;
mod probe;
mod serde_impls;
mod set;
mod storage;
mod table;
mod zset;

pub use bitmap::{Bitmap, BitmapIter, InvalidBlock};
pub use hash::Hash;
pub use hll::{Hll, InvalidHll};
pub use probe::{PREFETCH_LEN, Probe};
pub use set::{Member, Set};
pub use storage::CACHED_LEN_MAX;
pub(crate) use storage::{key::same, map::Arrangement};
pub use table::Table;
pub use zset::{ZSet, ZSetIter};
