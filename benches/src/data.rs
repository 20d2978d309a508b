//! Made-up data. Each item is a function of its number, so every contender gets the same.

use fastrand::Rng;

pub const K: u64 = 1_000;
pub const M: u64 = 1_000_000;

/// A number below `limit` that looks random.
pub fn uniform(number: u64, limit: u64) -> u64 {
    Rng::with_seed(number).u64(..limit)
}

/// The same, with each about as likely as one over its rank (Zipf's law).
pub fn skewed(number: u64, limit: u64) -> u64 {
    (limit as f64 + 1.0).powf(Rng::with_seed(!number).f64()) as u64 - 1
}

/// A different number below `limit` for each `number` below it, in no order.
pub fn distinct(number: u64, limit: u64) -> u64 {
    const PRIME: u128 = 11_400_714_819_323_198_549;
    (u128::from(number) * PRIME % u128::from(limit)) as u64
}

/// What a shop's ids look like.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ids {
    /// Numbers below 100 million.
    Numeric,
    /// Twelve bytes, like `user00000007`.
    Text,
    Uuid,
}

impl Ids {
    /// A different id for each number below 100 million.
    pub fn nth(self, number: u64) -> String {
        match self {
            Self::Numeric => distinct(number, 100 * M).to_string(),
            Self::Text => format!("user{:08}", distinct(number, 100 * M)),
            Self::Uuid => {
                let hex = format!("{:032x}", Rng::with_seed(number).u128(..));
                [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
            }
        }
    }
}

pub fn title(number: u64) -> String {
    format!("Article {number}: a title of the usual length")
}

pub fn link(number: u64) -> String {
    format!("https://example.com/stories/{number}")
}

pub fn group(number: u64) -> String {
    format!("group{}", uniform(number, 20))
}

pub fn path(page: u64) -> String {
    format!("/item/{page}")
}
