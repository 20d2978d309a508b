//! The store that these tests run on.

use kvengine::{Clock, Db, Engine};

pub fn db_with(clock: Clock) -> Db {
    Db::with_clock(Engine::in_memory(), clock)
}
