//! The store that the conformance suite and the domain crates' tests run on.

use kvengine::{Clock, Db, Engine, Name};
use kvremote::{Options, Remote};

/// Holds the URL of a store to test on. It is not `TALLY_STORE`, which may name one in real use.
pub const TEST_STORE_VARIABLE: &str = "TALLY_TEST_STORE";

/// An empty store: in memory, or under a prefix of its own at `$TALLY_TEST_STORE` if that is set.
pub fn test_db() -> Db {
    test_db_with(Clock::default())
}

/// The same, with any clock.
pub fn test_db_with(clock: Clock) -> Db {
    let Ok(url) = std::env::var(TEST_STORE_VARIABLE) else {
        return Db::with_clock(Engine::in_memory(), clock);
    };
    let prefix = Name::new(&format!("test-{:x}", fastrand::u64(..))).expect("it is a valid name");
    // A loaded machine is no outage.
    let options = Options { prefix, patience: crate::server::PATIENCE, ..Options::default() };
    Db::with_clock(Remote::connect(&url, options).expect("the store to test on is there"), clock)
}
