//! Hashing under secret keys, so that nobody can choose collisions.

use std::hash::{BuildHasher, Hasher as _};
use std::sync::LazyLock;

use ahash::RandomState;

static PROCESS: LazyLock<RandomState> = LazyLock::new(RandomState::new);

/// A quick hash of a key's length and ends, for where a collision costs only a comparison more.
#[inline(always)]
pub fn glance(key: &[u8]) -> u8 {
    let ends = match (key.first_chunk(), key.last_chunk()) {
        (Some(first), Some(last)) => {
            u64::from_le_bytes(*first).rotate_left(29) ^ u64::from_le_bytes(*last)
        }
        _ => match (key.first_chunk(), key.last_chunk()) {
            (Some(first), Some(last)) => {
                u64::from(u32::from_le_bytes(*first)) << 32 | u64::from(u32::from_le_bytes(*last))
            }
            _ => key.iter().fold(0, |word, byte| word << 8 | u64::from(*byte)),
        },
    };
    let product = u128::from(ends ^ key.len() as u64) * 0x9e37_79b9_7f4a_7c15;
    ((product as u64 ^ (product >> 64) as u64) >> 56) as u8 ^ (product >> 64) as u8
}

/// For what is never walked in the order of its hashes, and so needs no keys of its own.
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
