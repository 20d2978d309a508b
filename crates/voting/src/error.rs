//! Why a call was refused.

use kvengine::{Code, Coded, Id, Invalid, Name, StoreError, Time};

/// A refused call. It changed nothing, though after [`Error::Store`] the outcome may be open.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error("there is no board {0:?}; check the name, or create it first")]
    NoBoard(Name),
    #[error("this board has no article {0:?}")]
    NoArticle(Id),
    #[error("id: article {0:?} was posted by someone else; give another id, or none")]
    ArticleConflict(Id),
    #[error("article {0:?} is locked and takes no votes")]
    Locked(Id),
    #[error("voting on article {article:?} closed at {closed_at}")]
    VotingEnded { article: Id, closed_at: Time },
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Coded for Error {
    fn code(&self) -> Code {
        match self {
            Self::Invalid(error) => error.code(),
            Self::NoBoard(_) | Self::NoArticle(_) => Code::NOT_FOUND,
            Self::ArticleConflict(_) => Code::conflict("article_conflict"),
            Self::Locked(_) | Self::VotingEnded { .. } => Code::conflict("voting_closed"),
            Self::Store(error) => error.code(),
        }
    }
}
