//! Hashing under secret keys, so that nobody can choose collisions.

use std::hash::{BuildHasher, Hasher as _};
use std::sync::LazyLock;

use ahash::RandomState;

static PROCESS: LazyLock<RandomState> = LazyLock::new(RandomState::new);

/// For what is too small, or too seldom walked in order, to need keys of its own.
#[inline(always)]
pub fn hash(bytes: &[u8]) -> u32 {
    hash_with(&PROCESS, bytes)
}

#[inline(always)]
fn hash_with(keys: &RandomState, bytes: &[u8]) -> u32 {
    let mut hasher = keys.build_hasher();
    hasher.write(bytes);
    hasher.finish() as u32
}

/// One table's keys, so that its order says nothing about another's.
#[derive(Clone)]
pub struct Hasher {
    /// Gives the same keys in another process.
    pub seed: u64,
    keys: RandomState,
}

impl Hasher {
    pub fn random() -> Self {
        Self::with_seed(PROCESS.hash_one(fastrand::u64(..)))
    }

    pub fn with_seed(seed: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let [a, b, c, d] = [(); 4].map(|()| rng.u64(..));
        Self { seed, keys: RandomState::with_seeds(a, b, c, d) }
    }

    #[inline(always)]
    pub fn hash(&self, bytes: &[u8]) -> u32 {
        hash_with(&self.keys, bytes)
    }
}
