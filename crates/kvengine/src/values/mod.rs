//! The values that every job's requests and replies share, each valid by construction.

mod access;
mod clock;
mod code;
pub mod number_or;
mod paging;
mod text;
mod time;

pub use access::{Role, Tokens};
pub use clock::Clock;
pub use code::{Class, Code, Coded, Invalid, each_found};
pub use paging::{Cursor, Limit, ListQuery};
pub use text::{Id, Name, Text};
pub use time::{OffsetTime, Time};

/// Describes a type to OpenAPI as a string, if the calling crate's `openapi` feature is on.
#[macro_export]
macro_rules! string_schema {
    ($type:ty, $description:literal, $example:literal) => {
        #[cfg(feature = "openapi")]
        impl utoipa::PartialSchema for $type {
            fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
                utoipa::openapi::ObjectBuilder::new()
                    .schema_type(utoipa::openapi::Type::String)
                    .description(Some($description))
                    .examples([$example])
                    .into()
            }
        }
        #[cfg(feature = "openapi")]
        impl utoipa::ToSchema for $type {}
    };
}

string_schema!(Name, "1 to 64 of letters, digits, `.`, `_` and `-`.", "news");
string_schema!(Id, "Any text of 1 to 256 bytes. An integer means its decimal text.", "42");
string_schema!(Text, "Up to 2,048 bytes.", "https://example.com/");
string_schema!(Time, "RFC 3339 with an offset, or Unix seconds.", "2015-12-11T02:00:00Z");
string_schema!(
    OffsetTime,
    "RFC 3339 with an offset, or Unix seconds.",
    "2015-12-11T10:00:00+08:00"
);
string_schema!(Cursor, "Opaque: the `next` of an earlier reply.", "AQIDBAUG");
