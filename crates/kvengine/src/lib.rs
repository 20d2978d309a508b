#![doc = include_str!("../README.md")]

pub mod disk;
pub mod engine;
pub mod keyspace;
pub mod store;
pub mod types;
pub mod values;

pub use disk::{Durability, OpenError, Ticket};
pub use engine::Engine;
pub use store::{
    Db, Direction, Document, Key, Op, Partition, Pending, Read, Row, Start, Store, StoreError,
    Writes, row,
};
pub use types::{Bitmap, Hash, Hll, Set, ZSet};
pub use values::{
    Class, Clock, Code, Coded, Cursor, Id, Invalid, Limit, ListQuery, Name, OffsetTime, Role, Text,
    Time, Tokens,
};
