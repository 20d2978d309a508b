//! The record that says which state a partition is in.

use kvengine::{Name, Partition};
use redis::{Cmd, FromRedisValue, ParsingError, Value, cmd};

/// The names from which the scripts derive all of a partition's keys.
#[derive(Clone)]
pub struct Keys {
    /// What every key starts with. No key has just this name.
    pub stem: String,
    pub head: String,
}

impl Keys {
    pub fn new(prefix: &Name, partition: &Partition) -> Self {
        let stem = format!("{prefix}:{{{partition}}}:");
        Self { head: format!("{stem}head"), stem }
    }

    /// The keys to declare to a script. A cluster refuses a call that names a missing key while
    /// its slot is moving, so the stem keeps a script off a partition that is on two servers.
    pub fn declared(&self) -> [&str; 2] {
        [&self.head, &self.stem]
    }

    /// The command whose reply is a [`Head`].
    pub fn read_head(&self) -> Cmd {
        let mut read = cmd("HMGET");
        read.arg(&self.head).arg(&["id", "live", "mark", "generation", "swept"]);
        read
    }
}

/// How far a migration has come with a partition, and the digest of what it copies. Empty if none
/// has touched it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Mark(pub String);

impl Mark {
    pub fn moving(digest: u128) -> Self {
        Self(format!("moving {digest:032x}"))
    }

    pub fn moved(digest: u128) -> Self {
        Self(format!("moved {digest:032x}"))
    }

    pub fn is_moving(&self) -> bool {
        self.0.starts_with("moving")
    }
}

#[derive(Clone, Debug, Default)]
pub struct Head {
    /// The last commit, or empty. Not a counter: after a failover a count could come back with
    /// other contents.
    pub id: String,
    pub holds_data: bool,
    pub mark: Mark,
    /// Whether a cleared generation is still to be swept away.
    pub has_garbage: bool,
}

impl Head {
    /// Whether, for a registered partition, there is work for [`tidy`](super::registry::tidy).
    pub fn is_untidy(&self) -> bool {
        self.has_garbage || !(self.holds_data || self.mark.is_moving())
    }
}

impl FromRedisValue for Head {
    fn from_redis_value(reply: Value) -> Result<Self, ParsingError> {
        type Fields = (Option<String>, Option<u8>, Option<String>, Option<u64>, Option<u64>);
        let (id, live, mark, generation, swept) = Fields::from_redis_value(reply)?;
        Ok(Self {
            id: id.unwrap_or_default(),
            holds_data: live == Some(1),
            mark: Mark(mark.unwrap_or_default()),
            has_garbage: swept.unwrap_or(0) < generation.unwrap_or(0),
        })
    }
}
