//! What `HRANDFIELD`, `SRANDMEMBER`, `SPOP` and `ZRANDMEMBER` share.

use hashbrown::HashSet;

use super::{
    Args,
    args::{integer_in, is},
};
use crate::{
    error::{Error, Result},
    wire::{Reply, Written},
};

/// Picks with repeats have no natural end, and the keyspace is locked meanwhile.
const REPEATS_MAX: u64 = 1 << 24;

/// How many to pick: distinct ones, or if negative, any.
pub struct Picks {
    count: i64,
    pub with_values: bool,
}

impl Picks {
    /// Reads `count [with]`.
    pub fn parse(args: Args, with: &str) -> Result<Self> {
        let count = integer_in(args[0], -i64::MAX..=i64::MAX)?;
        match args[1..] {
            [] => Ok(Self { count, with_values: false }),
            [option] if is(option, with) && count.abs() > i64::MAX / 2 => Err(Error::OUT_OF_RANGE),
            [option] if is(option, with) => Ok(Self { count, with_values: true }),
            _ => Err(Error::SYNTAX),
        }
    }

    /// Answers with elements of a collection of `len`, each with a value that `write` encodes.
    pub fn answer<E: AsRef<[u8]>, V>(
        &self,
        (len, all): (usize, impl Iterator<Item = (E, V)>),
        random: impl FnMut() -> Option<(E, V)>,
        write: impl Fn(&mut Reply, V) -> Written,
        out: &mut Reply,
    ) -> Result<Written> {
        let count = self.count.unsigned_abs();
        let (count, picks): (_, &mut dyn Iterator<Item = _>) = if self.count >= 0 || len == 0 {
            (len.min(count as usize), &mut distinct(count as usize, len, all, random).into_iter())
        } else if count <= REPEATS_MAX {
            (count as usize, &mut std::iter::from_fn(random).take(count as usize))
        } else {
            return Err(format!(
                "ERR value is out of range, pick at most {REPEATS_MAX} with repeats"
            )
            .into());
        };
        Ok(out.entries(count, picks, self.with_values.then_some(write)))
    }
}

/// Up to `count` different elements of the `len` in `all`.
pub fn distinct<E: AsRef<[u8]>, V>(
    count: usize,
    len: usize,
    all: impl Iterator<Item = (E, V)>,
    random: impl FnMut() -> Option<(E, V)>,
) -> Vec<(E, V)> {
    if count >= len / 3 {
        // Each is taken with the chance that leaves every subset equally likely.
        let (mut wanted, mut left) = (count, len);
        let is_taken = |_: &_| {
            let is_taken = fastrand::usize(..left) < wanted;
            (wanted, left) = (wanted - usize::from(is_taken), left - 1);
            is_taken
        };
        return all.filter(is_taken).collect();
    }
    let mut seen = HashSet::with_capacity_and_hasher(count, ahash::RandomState::new());
    let is_new = |(element, _): &(E, V)| seen.insert(super::sets::owned(element));
    std::iter::from_fn(random).filter(is_new).take(count).collect()
}
