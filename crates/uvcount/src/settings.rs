//! A site's settings, as users write them.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::Timezone;

#[rustfmt::skip]
const PRIVATE_RANGES: [&str; 6] =
    ["127.0.0.0/8", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "::1/128", "fc00::/7"];

/// How a site counts. Every field has a default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = SiteSettings))]
pub struct Settings {
    /// What is kept for each page and day. Fixed once the site has visits.
    pub method: Method,
    /// Where days begin and end. Fixed once the site has visits.
    pub timezone: Timezone,
    /// Which query parameters are part of a page: `"keep"`, `"drop"`, or a list of names.
    #[cfg_attr(feature = "openapi", schema(value_type = Value))]
    pub query: QueryRule,
    /// Whether `/docs/` and `/docs` are two pages.
    pub trailing_slash: TrailingSlash,
    /// The origins, like `https://shop.example`, whose pages may report visits; `*` is any.
    pub origins: Vec<String>,
    /// The addresses and ranges whose word for a forwarded address counts.
    pub trusted_proxies: Vec<String>,
    /// Paths, with what lies below them, and addresses or ranges that are not counted.
    pub exclude: Vec<String>,
    /// For how many days after its end a day is kept; for ever if none.
    #[serde(deserialize_with = "days_or_forever")]
    pub keep_days: Option<u32>,
    /// Whether the site takes both logs and live visits.
    pub mixed: bool,
    /// How many pages a day may have before browsers can add no more.
    pub new_pages_per_day: u32,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            method: Method::default(),
            timezone: Timezone::default(),
            query: QueryRule::default(),
            trailing_slash: TrailingSlash::default(),
            origins: Vec::new(),
            trusted_proxies: PRIVATE_RANGES.map(String::from).into(),
            exclude: Vec::new(),
            keep_days: None,
            mixed: false,
            new_pages_per_day: 10_000,
        }
    }
}

/// What is kept for each page and day.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub enum Method {
    /// A hash of visitors. Exact.
    Hash,
    /// A compressed bitmap, in which no two visitors share a bit. Exact.
    #[default]
    Bitmap,
    /// A HyperLogLog of at most 12 KiB, with a standard error of 0.81%.
    Hll,
}

/// Whether a slash at the end of a path is part of the page.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub enum TrailingSlash {
    #[default]
    Keep,
    Drop,
}

/// Which query parameters are part of a page.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum QueryRule {
    /// All but those that track or hold secrets.
    #[default]
    Keep,
    /// None.
    Drop,
    /// Exactly these, whatever they hold.
    Only(Vec<String>),
}

impl Serialize for QueryRule {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Keep => to.serialize_str("keep"),
            Self::Drop => to.serialize_str("drop"),
            Self::Only(names) => names.serialize(to),
        }
    }
}

impl<'de> Deserialize<'de> for QueryRule {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(QueryRuleVisitor)
    }
}

struct QueryRuleVisitor;

impl<'de> de::Visitor<'de> for QueryRuleVisitor {
    type Value = QueryRule;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(r#""keep", "drop", or a list of the parameters to keep"#)
    }

    fn visit_str<E: de::Error>(self, word: &str) -> Result<QueryRule, E> {
        match word {
            "keep" => Ok(QueryRule::Keep),
            "drop" => Ok(QueryRule::Drop),
            _ => Err(E::invalid_value(de::Unexpected::Str(word), &self)),
        }
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, names: A) -> Result<QueryRule, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(names)).map(QueryRule::Only)
    }
}

fn days_or_forever<'de, D: Deserializer<'de>>(from: D) -> Result<Option<u32>, D::Error> {
    let value = serde_json::Value::deserialize(from)?;
    if value.is_null() || value == "forever" {
        return Ok(None);
    }
    u32::deserialize(value)
        .map(Some)
        .map_err(|_| de::Error::custom(r#"give a whole number of days, or "forever""#))
}
