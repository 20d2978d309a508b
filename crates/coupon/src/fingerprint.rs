//! What gives away two accounts as one person: a device, a phone, a card.

use std::{collections::BTreeMap, fmt};

use kvengine::{Id, Invalid};
use serde::{Deserialize, Deserializer, Serialize, de};
use siphasher::sip128::SipHasher24;

use crate::rules::Rules;

const KINDS_MAX: usize = 16;

/// A fingerprint's value. It is stored only as a keyed hash, and never shown.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Fingerprint(String);

impl From<&str> for Fingerprint {
    fn from(value: &str) -> Self {
        Self(value.trim().into())
    }
}

impl Fingerprint {
    /// Phones that withhold their id give zeros, such as `00000000-0000-0000-0000-000000000000`.
    fn is_absent(&self) -> bool {
        self.0.chars().all(|symbol| symbol == '0' || !symbol.is_alphanumeric())
    }
}

impl fmt::Debug for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Fingerprint(..)")
    }
}

impl<'de> Deserialize<'de> for Fingerprint {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        match serde_json::Value::deserialize(from)? {
            serde_json::Value::Null => Ok(Self::default()),
            serde_json::Value::String(text) => Ok(text.as_str().into()),
            serde_json::Value::Number(number) if !number.is_f64() => Ok(Self(number.to_string())),
            _ => Err(de::Error::custom("a fingerprint is text or a whole number")),
        }
    }
}

kvengine::string_schema!(
    Fingerprint,
    "Blank and all-zero values count as absent.",
    "6D92078A-8246"
);

/// A fingerprint as it is stored.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Print {
    pub kind: Id,
    pub hash: [u8; 16],
}

/// Hashes every kind that is given, so that one added to `one_pack_per` later knows earlier packs.
#[inline]
pub fn prints(given: &BTreeMap<Id, Fingerprint>, rules: &Rules) -> Result<Vec<Print>, Invalid> {
    if given.len() > KINDS_MAX {
        return Err(Invalid::new("fingerprints", format!("give at most {KINDS_MAX} kinds")));
    }
    let print = |(kind, value): (&Id, &Fingerprint)| {
        let bytes =
            [&(kind.len() as u16).to_le_bytes(), kind.as_bytes(), value.0.as_bytes()].concat();
        Print {
            kind: kind.clone(),
            hash: SipHasher24::new_with_key(&rules.identity.secret).hash(&bytes).as_bytes(),
        }
    };
    Ok(given.iter().filter(|(_, value)| !value.is_absent()).map(print).collect())
}
