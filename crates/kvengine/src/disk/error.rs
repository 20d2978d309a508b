//! Why a folder or a backup could not be used.

use std::{io, path::PathBuf};

use super::FORMAT_VERSION;
use crate::values::{Code, Coded};

/// A failure to open, check, back up or restore a store's files.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("cannot use {path:?}: {cause}")]
    Io { path: PathBuf, cause: io::Error },
    #[error("{path:?} is in use by another process; stop that one, or give another folder")]
    Locked { path: PathBuf },
    #[error("{path:?} is not a Tally file of this kind, or its header is damaged")]
    Foreign { path: PathBuf },
    #[error(
        "{path:?} has format {found}, but this build reads up to {FORMAT_VERSION}; \
         open it with a newer release"
    )]
    NewerFormat { path: PathBuf, found: u16 },
    #[error(
        "{path:?} is damaged at byte {offset}, which had been synced; keep a copy of it, then \
         restore from a backup or see `tally check`"
    )]
    Damaged { path: PathBuf, offset: u64 },
    #[error("{path:?} is missing; put it back, or restore from a backup")]
    Missing { path: PathBuf },
    #[error("{path:?} holds no Tally data; check the path")]
    NoData { path: PathBuf },
    #[error("{path:?} already holds data; restore into a new or empty folder")]
    NotEmpty { path: PathBuf },
    #[error("this store is held in memory only, so it has no files")]
    InMemory,
}

impl Coded for OpenError {
    fn code(&self) -> Code {
        match self {
            Self::InMemory => Code::INVALID,
            _ => Code::UNAVAILABLE,
        }
    }
}

/// Names the path in an I/O error.
pub(crate) trait At<T> {
    fn at(self, path: impl Into<PathBuf>) -> Result<T, OpenError>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: impl Into<PathBuf>) -> Result<T, OpenError> {
        self.map_err(|cause| OpenError::Io { path: path.into(), cause })
    }
}
