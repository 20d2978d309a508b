//! Serde for a setting that is a whole number or one word, such as `7` or `"forever"`.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Writes `number`, or `word` for `None`.
pub fn serialize<S: Serializer>(number: Option<u64>, word: &str, to: S) -> Result<S::Ok, S::Error> {
    match number {
        _ if !to.is_human_readable() => number.serialize(to),
        Some(number) => to.serialize_u64(number),
        None => to.serialize_str(word),
    }
}

/// Reads a number, or `word` as `None`.
pub fn deserialize<'de, D: Deserializer<'de>>(
    word: &str,
    from: D,
) -> Result<Option<u64>, D::Error> {
    if from.is_human_readable() {
        from.deserialize_any(NumberOr(word))
    } else {
        Option::deserialize(from)
    }
}

/// The same for OpenAPI.
#[cfg(feature = "openapi")]
pub fn schema(word: &str) -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
    use utoipa::openapi::{ObjectBuilder, OneOfBuilder, Schema, Type};
    let number = ObjectBuilder::new().schema_type(Type::Integer).minimum(Some(0));
    let word = ObjectBuilder::new().schema_type(Type::String).enum_values(Some([word]));
    Schema::OneOf(OneOfBuilder::new().item(number).item(word).build()).into()
}

struct NumberOr<'a>(&'a str);

impl de::Visitor<'_> for NumberOr<'_> {
    type Value = Option<u64>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a whole number from 0 up, or \"{}\"", self.0)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Option<u64>, E> {
        Ok(Some(number))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Option<u64>, E> {
        number
            .try_into()
            .map(Some)
            .map_err(|_| E::invalid_value(de::Unexpected::Signed(number), &self))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Option<u64>, E> {
        if text == self.0 {
            Ok(None)
        } else {
            Err(E::invalid_value(de::Unexpected::Str(text), &self))
        }
    }
}
