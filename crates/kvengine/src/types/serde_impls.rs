//! Serde support. Each collection is a sequence of its logical elements, never
//! its layout, and a HyperLogLog is Redis's string.

use std::fmt;

use serde::de::{self, SeqAccess, Visitor};
use serde::ser::SerializeSeq;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Bitmap, Hash, Hll, Set, Table, ZSet};

/// A byte string, which formats meant for people show as text if it is UTF-8.
struct Bytes<T>(T);

impl<T: AsRef<[u8]>> AsRef<[u8]> for Bytes<T> {
    fn as_ref(&self) -> &[u8] {
        self.0.as_ref()
    }
}

impl<T: AsRef<[u8]>> Serialize for Bytes<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match str::from_utf8(self.as_ref()) {
            Ok(text) if serializer.is_human_readable() => serializer.serialize_str(text),
            _ => serializer.serialize_bytes(self.as_ref()),
        }
    }
}

type OwnedBytes = Bytes<Vec<u8>>;

impl<'de> Deserialize<'de> for OwnedBytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            deserializer.deserialize_any(BytesVisitor).map(Bytes)
        } else {
            deserializer.deserialize_byte_buf(BytesVisitor).map(Bytes)
        }
    }
}

struct BytesVisitor;

impl<'de> Visitor<'de> for BytesVisitor {
    type Value = Vec<u8>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string or bytes")
    }

    fn visit_str<E>(self, text: &str) -> Result<Vec<u8>, E> {
        Ok(text.into())
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Vec<u8>, E> {
        Ok(bytes.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, bytes: A) -> Result<Vec<u8>, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(bytes))
    }
}

/// Like `collect_seq`, but with the length that binary formats need first.
fn sequence<S: Serializer>(
    serializer: S,
    len: usize,
    mut elements: impl Iterator<Item: Serialize>,
) -> Result<S::Ok, S::Error> {
    let mut sequence = serializer.serialize_seq(Some(len))?;
    elements.try_for_each(|element| sequence.serialize_element(&element))?;
    sequence.end()
}

macro_rules! as_sequence {
    ($($type:ident $(<$value:ident>)? of $element:ty, $wrap:expr;)*) => {$(
        impl<$($value: Serialize)?> Serialize for $type<$($value)?> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                sequence(serializer, self.len() as usize, self.iter().map($wrap))
            }
        }

        impl<'de, $($value: Deserialize<'de>)?> Deserialize<'de> for $type<$($value)?> {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                Vec::<$element>::deserialize(deserializer).map(Self::from_iter)
            }
        }
    )*};
}

as_sequence! {
    Table<V> of (OwnedBytes, V), |(key, value)| (Bytes(key), value);
    Hash of (OwnedBytes, OwnedBytes), |(field, value)| (Bytes(field), Bytes(value));
    Set of OwnedBytes, Bytes;
    ZSet of (OwnedBytes, f64), |(member, score)| (Bytes(member), score);
    Bitmap of u64, std::convert::identity;
}

impl Serialize for Hll {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.to_bytes())
    }
}

impl<'de> Deserialize<'de> for Hll {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_bytes(&OwnedBytes::deserialize(deserializer)?.0).map_err(de::Error::custom)
    }
}
