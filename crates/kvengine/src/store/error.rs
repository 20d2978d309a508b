//! Why a store could not carry out an operation.

use std::fmt::Display;

use crate::values::{Code, Coded};

/// A fault of the store rather than of the request.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StoreError {
    /// The log could not be written or synced. The kernel may have dropped those pages, so the
    /// engine takes no more writes.
    #[error("the log could not be written ({cause}); free space or mend the disk, then restart")]
    WriteFailed { cause: String },
    /// Memory is at its limit.
    #[error("memory is at its limit, so nothing more is stored; delete data or raise the limit")]
    MemoryFull,
    /// A store in another process is away. The outcome of a write is open.
    #[error("the store is unavailable ({cause}); repeat the call")]
    Unreachable { cause: String },
    /// Stored bytes do not decode.
    #[error("a stored {what} cannot be read ({cause}); it is damaged or from a newer release")]
    Damaged { what: &'static str, cause: String },
    /// The operation panicked while deciding.
    #[error("the operation met a bug and changed nothing; please report it")]
    Panicked,
}

impl StoreError {
    /// A stored `T` does not decode.
    #[cold]
    pub fn damaged<T>(cause: impl Display) -> Self {
        Self::Damaged { what: std::any::type_name::<T>(), cause: cause.to_string() }
    }
}

impl Coded for StoreError {
    fn code(&self) -> Code {
        Code::UNAVAILABLE
    }
}
