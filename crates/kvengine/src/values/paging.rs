//! What every list takes: how many items, and where to resume.

use std::fmt;

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::Invalid;

/// Which page of a list to give.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
pub struct ListQuery {
    pub limit: Option<Limit>,
    pub cursor: Option<Cursor>,
}

/// How many items a list gives at most: 1 to 1,000.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "u64")]
pub struct Limit(u16);

#[cfg(feature = "openapi")]
impl utoipa::PartialSchema for Limit {
    fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
        let integer =
            utoipa::openapi::ObjectBuilder::new().schema_type(utoipa::openapi::Type::Integer);
        integer.minimum(Some(1)).maximum(Some(Self::MAX.0)).into()
    }
}

#[cfg(feature = "openapi")]
impl utoipa::ToSchema for Limit {}

impl Limit {
    /// The longest page.
    pub const MAX: Self = Self(1000);

    /// The number of items in `limit`, or `default` when it was left out.
    pub fn or(limit: Option<Self>, default: usize) -> usize {
        limit.map_or(default, |limit| limit.0.into())
    }
}

impl TryFrom<u64> for Limit {
    type Error = Invalid;

    fn try_from(count: u64) -> Result<Self, Invalid> {
        match u16::try_from(count) {
            Ok(count) if (1..=Self::MAX.0).contains(&count) => Ok(Self(count)),
            _ => Err(Invalid::value(format!("is {count}; give 1 to 1,000"))),
        }
    }
}

/// A position in one list: opaque, safe in a URL, and refused by any other list.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Cursor(String);

impl Cursor {
    /// Wraps `position`. `list` is whatever tells this list from all others.
    pub fn seal(list: &impl Serialize, position: &impl Serialize) -> Self {
        let mut bytes = to_bytes(position);
        bytes.extend(checksum(list, &bytes));
        Self(URL_SAFE_NO_PAD.encode(bytes))
    }

    /// The position that [`seal`](Self::seal) wrapped for the same `list`.
    pub fn open<T: DeserializeOwned>(&self, list: &impl Serialize) -> Result<T, Invalid> {
        let bytes = URL_SAFE_NO_PAD.decode(&self.0).unwrap_or_default();
        let config = bincode::config::standard().with_limit::<65_536>();
        bytes
            .split_last_chunk()
            .filter(|(position, sum)| checksum(list, position) == **sum)
            .and_then(|(position, _)| bincode::serde::decode_from_slice(position, config).ok())
            .map(|(position, _)| position)
            .ok_or_else(|| {
                Invalid::new("cursor", "is damaged or from another list; start again without it")
            })
    }
}

impl From<String> for Cursor {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

fn to_bytes(value: &impl Serialize) -> Vec<u8> {
    bincode::serde::encode_to_vec(value, bincode::config::standard()).expect("plain data encodes")
}

fn checksum(list: &impl Serialize, position: &[u8]) -> [u8; 4] {
    crc32fast::hash(&to_bytes(&(list, position))).to_le_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cursor_opens_only_whole_and_for_its_own_list() {
        let cursor = Cursor::seal(&"hot", &(7u64, "x"));
        assert_eq!(cursor.open(&"hot"), Ok((7u64, "x".to_owned())));
        assert!(cursor.open::<(u64, String)>(&"new").is_err());
        assert!(Cursor::from(cursor.0[1..].to_owned()).open::<(u64, String)>(&"hot").is_err());
    }
}
