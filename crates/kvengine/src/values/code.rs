//! Stable error codes, the same in the libraries and on every port.

use std::fmt;

/// What kind of failure a [`Code`] is, which tells a caller what to do about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// The request could not be parsed.
    Malformed,
    /// The token is missing or wrong.
    Unauthorized,
    /// The caller may not do this.
    Forbidden,
    /// The thing named does not exist.
    NotFound,
    /// The request disagrees with what is stored.
    Conflict,
    /// The request is past a size limit.
    TooLarge,
    /// A value breaks a rule.
    Invalid,
    /// The caller is past a limit on rate.
    RateLimited,
    /// Storage failed. The outcome may be open, and the call is worth repeating.
    Unavailable,
}

/// A failure's stable name, such as `not_found`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Code {
    /// The kind of failure.
    pub class: Class,
    /// The name that programs match on.
    pub name: &'static str,
}

impl Code {
    pub const MALFORMED: Self = Self { class: Class::Malformed, name: "malformed" };
    pub const UNAUTHORIZED: Self = Self { class: Class::Unauthorized, name: "unauthorized" };
    pub const FORBIDDEN: Self = Self { class: Class::Forbidden, name: "forbidden" };
    pub const NOT_FOUND: Self = Self { class: Class::NotFound, name: "not_found" };
    pub const TOO_LARGE: Self = Self { class: Class::TooLarge, name: "too_large" };
    pub const INVALID: Self = Self { class: Class::Invalid, name: "invalid" };
    pub const RATE_LIMITED: Self = Self { class: Class::RateLimited, name: "rate_limited" };
    pub const UNAVAILABLE: Self = Self { class: Class::Unavailable, name: "unavailable" };
    /// A change of settings would falsify stored data.
    pub const IMMUTABLE: Self = Self::conflict("immutable");

    /// A conflict that is particular to one job.
    pub const fn conflict(name: &'static str) -> Self {
        Self { class: Class::Conflict, name }
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// An error with a stable code.
pub trait Coded: std::error::Error {
    /// The code that programs match on.
    fn code(&self) -> Code;
}

/// Calls `call` on every item, even after a failure, and passes over those that are not found,
/// having been deleted since they were listed.
pub fn each_found<I, T, E: Coded>(
    items: impl IntoIterator<Item = I>,
    call: impl FnMut(I) -> Result<T, E>,
) -> Result<Vec<T>, E> {
    let mut results: Vec<_> = items.into_iter().map(call).collect();
    results.retain(|result| !result.as_ref().is_err_and(|error| error.code() == Code::NOT_FOUND));
    results.into_iter().collect()
}

/// A value that breaks a rule.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{}{problem}", .field, if .field.is_empty() { "" } else { ": " })]
pub struct Invalid {
    /// Where the value stood; empty until a caller that knows says so.
    pub field: String,
    /// What is wrong, and the remedy.
    pub problem: String,
}

impl Invalid {
    /// A fault in a named field.
    pub fn new(field: impl Into<String>, problem: impl Into<String>) -> Self {
        Self { field: field.into(), problem: problem.into() }
    }

    /// A fault in a value whose field is not known here.
    pub fn value(problem: impl Into<String>) -> Self {
        Self::new("", problem)
    }

    /// Names the field that held the value.
    pub fn in_field(self, field: impl Into<String>) -> Self {
        Self::new(field, self.problem)
    }
}

impl Coded for Invalid {
    fn code(&self) -> Code {
        Code::INVALID
    }
}
