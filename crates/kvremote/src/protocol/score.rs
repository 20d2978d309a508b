//! A score's two forms. The store speaks decimal text. A batch may change one score many times, so
//! until it is sent a score is its bits.

/// Text that reads back exactly.
pub fn text(score: f64) -> String {
    format!("{score:?}")
}

pub fn parse(text: &[u8]) -> Option<f64> {
    str::from_utf8(text).ok()?.parse().ok()
}

/// The score as the value of an element.
pub fn value(score: f64) -> [u8; 8] {
    score.to_le_bytes()
}

pub fn from_value(value: &[u8]) -> Option<f64> {
    value.try_into().ok().map(f64::from_le_bytes)
}
