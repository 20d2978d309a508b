//! Names, ids and bounded text. Up to 24 bytes are held without an allocation.

use std::{borrow::Borrow, fmt, ops::Deref, str::FromStr};

use compact_str::CompactString;
use serde::{Deserialize, Deserializer, Serialize, de};

use super::Invalid;

macro_rules! checked_text {
    ($(#[$doc:meta])* $type:ident, $expecting:literal) => {
        $(#[$doc])*
        #[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
        #[serde(transparent)]
        pub struct $type(CompactString);

        impl $type {
            /// Checks `text` against the rule for this type.
            #[inline]
            pub fn new(text: &str) -> Result<Self, Invalid> {
                Self::check(text)?;
                Ok(Self(CompactString::new(text)))
            }

            /// The same for bytes, which must be UTF-8.
            #[inline]
            pub fn from_bytes(bytes: &[u8]) -> Result<Self, Invalid> {
                Self::new(str::from_utf8(bytes).map_err(|_| Invalid::value("must be UTF-8 text"))?)
            }

            /// The text.
            #[inline]
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl Deref for $type {
            type Target = str;
            #[inline]
            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $type {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $type {
            type Err = Invalid;
            #[inline]
            fn from_str(text: &str) -> Result<Self, Invalid> {
                Self::new(text)
            }
        }

        impl PartialEq<&str> for $type {
            fn eq(&self, other: &&str) -> bool {
                self.0 == *other
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl fmt::Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl<'de> Deserialize<'de> for $type {
            #[inline]
            fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                let visitor = TextVisitor { expecting: $expecting, parse: Self::new };
                if from.is_human_readable() {
                    from.deserialize_any(visitor)
                } else {
                    from.deserialize_str(visitor)
                }
            }
        }
    };
}

checked_text!(
    /// The name of a campaign, board or site: 1 to 64 of letters, digits, `.`, `_` and `-`.
    Name,
    "a name"
);
checked_text!(
    /// The id of a user, order, article, visitor or group: any text of 1 to 256 bytes.
    Id,
    "text or a whole number (put quotes around an id of more than 19 digits)"
);
checked_text!(
    /// A path, title or link: up to 2,048 bytes.
    #[derive(Default)]
    Text,
    "text"
);

impl Name {
    /// The longest name, in bytes.
    pub const LEN_MAX: usize = 64;

    #[inline]
    fn check(text: &str) -> Result<(), Invalid> {
        let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
        if (1..=Self::LEN_MAX).contains(&text.len()) && text.bytes().all(allowed) {
            return Ok(());
        }
        Err(Invalid::value("a name is 1 to 64 of letters, digits, '.', '_' and '-'"))
    }
}

impl Id {
    /// The longest id, in bytes.
    pub const LEN_MAX: usize = 256;

    #[inline]
    fn check(text: &str) -> Result<(), Invalid> {
        match text.len() {
            1..=Self::LEN_MAX => Ok(()),
            len => Err(Invalid::value(format!("an id is 1 to 256 bytes of text, not {len}"))),
        }
    }
}

impl From<u64> for Id {
    fn from(number: u64) -> Self {
        Self(itoa::Buffer::new().format(number).into())
    }
}

impl Text {
    /// The longest text, in bytes.
    pub const LEN_MAX: usize = 2048;

    /// Refuses all but an `http` or `https` URL, which a page can safely put in an `href`.
    pub fn check_web_url(&self) -> Result<(), Invalid> {
        let after = |scheme: &str| {
            let (start, rest) = self.split_at_checked(scheme.len())?;
            start.eq_ignore_ascii_case(scheme).then_some(rest)
        };
        let has_host = |rest: &str| rest.starts_with(|first: char| !"/\\?# ".contains(first));
        let has_control = self.bytes().fold(false, |found, byte| found | byte.is_ascii_control());
        if after("https://").or_else(|| after("http://")).is_some_and(has_host) && !has_control {
            return Ok(());
        }
        Err(Invalid::value("must be a URL on one line: http:// or https://, then a host"))
    }

    #[inline]
    fn check(text: &str) -> Result<(), Invalid> {
        match text.len() {
            ..=Self::LEN_MAX => Ok(()),
            len => Err(Invalid::value(format!("has {len} bytes; shorten it to 2,048 or fewer"))),
        }
    }
}

/// Reads text, or an integer as its decimal text.
struct TextVisitor<F> {
    expecting: &'static str,
    parse: F,
}

impl<T, F: FnOnce(&str) -> Result<T, Invalid>> de::Visitor<'_> for TextVisitor<F> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.expecting)
    }

    #[inline]
    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        (self.parse)(text).map_err(E::custom)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<T, E> {
        self.visit_str(itoa::Buffer::new().format(number))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<T, E> {
        self.visit_str(itoa::Buffer::new().format(number))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_integer_id_means_its_decimal_text() {
        assert_eq!(serde_json::from_str::<Id>("7").unwrap(), "7");
        assert_eq!(serde_json::from_str::<Id>("-7").unwrap(), "-7");
        assert_eq!(serde_json::from_str::<Id>("\"007\"").unwrap(), "007");
        assert!(serde_json::from_str::<Id>("7.5").is_err());
    }

    #[test]
    fn limits_count_bytes() {
        assert!(Id::new(&"x".repeat(256)).is_ok());
        assert!(Id::new(&"中".repeat(86)).is_err());
        assert!(Id::new("").is_err());
        assert!(Name::new("a/b").is_err());
        assert!(Text::new(&"x".repeat(2049)).is_err());
    }
}
