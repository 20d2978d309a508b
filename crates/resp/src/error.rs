//! A command's failure, in the words that the client gets.

use std::borrow::Cow;

use kvengine::{Coded, Invalid, StoreError, types::InvalidHll};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error reply. Its first word is a code in capitals. Where Redis has the same error the text
/// is Redis's, as clients match on it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Cow<'static, str>);

impl Error {
    pub const SYNTAX: Self = Self::new("ERR syntax error");
    pub const WRONG_TYPE: Self =
        Self::new("WRONGTYPE Operation against a key holding the wrong kind of value");
    pub const NOT_INTEGER: Self = Self::new("ERR value is not an integer or out of range");
    pub const NOT_FLOAT: Self = Self::new("ERR value is not a valid float");
    pub const NOT_POSITIVE: Self = Self::new("ERR value is out of range, must be positive");
    pub const OUT_OF_RANGE: Self = Self::new("ERR value is out of range");
    pub const OVERFLOW: Self = Self::new("ERR increment or decrement would overflow");
    pub const NOT_FINITE: Self = Self::new("ERR increment would produce NaN or Infinity");
    pub const IN_TRANSACTION: Self = Self::new("ERR Command not allowed inside a transaction");
    pub const NO_SUCH_KEY: Self = Self::new("ERR no such key");

    pub const fn new(text: &'static str) -> Self {
        Self(Cow::Borrowed(text))
    }

    #[cold]
    pub fn arity(command: &str) -> Self {
        format!("ERR wrong number of arguments for '{command}' command").into()
    }

    /// A failure of one of the three jobs.
    #[cold]
    pub fn coded(error: &impl Coded) -> Self {
        format!("{} {error}", error.code().name.to_ascii_uppercase()).into()
    }

    /// The same failure as the reason why `EXEC` ran nothing.
    pub fn aborting(self) -> Self {
        let cause = self.0.trim_start_matches("ERR ");
        format!("EXECABORT Transaction discarded because of: {cause}").into()
    }

    pub fn text(&self) -> &str {
        &self.0
    }
}

impl From<String> for Error {
    fn from(text: String) -> Self {
        Self(text.into())
    }
}

impl From<Invalid> for Error {
    fn from(invalid: Invalid) -> Self {
        Self::coded(&invalid)
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::MemoryFull => {
                Self::new("OOM command not allowed when used memory > 'maxmemory'.")
            }
            error => Self::coded(&error),
        }
    }
}

impl From<InvalidHll> for Error {
    fn from(invalid: InvalidHll) -> Self {
        Self::new(match invalid {
            InvalidHll::NotHll => "WRONGTYPE Key is not a valid HyperLogLog string value.",
            InvalidHll::Corrupt => "INVALIDOBJ Corrupted HLL object detected",
        })
    }
}

/// The start of an argument, for quoting in an error. As in Redis, a zero byte ends it.
pub fn quoted(argument: &[u8]) -> Cow<'_, str> {
    let len = argument.iter().take(128).take_while(|byte| **byte != 0).count();
    String::from_utf8_lossy(&argument[..len])
}
