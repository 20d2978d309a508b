//! Why a call was refused.

use kvengine::{Code, Coded, Invalid, Name, StoreError};

use crate::BadLine;

/// A failure, whose [`code`](Coded::code) is the one that the server reports.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A value breaks a rule.
    #[error(transparent)]
    Invalid(#[from] Invalid),
    /// The site has not been created.
    #[error("there is no site named {site}; create it first by giving it settings")]
    NotFound { site: Name },
    /// The setting decides what the stored counts mean.
    #[error("{field}: cannot change once the site has visits; keep it, or create another site")]
    Immutable { field: &'static str },
    /// The site has visits of the other kind.
    #[error(
        "this site already has {has}, and logs and live visits know one person by two ids; \
         use another site, or set mixed = true to count such people twice"
    )]
    MixedSources { has: &'static str },
    /// The call needs to know who came.
    #[error("method: a site that uses hll does not know who came; this call needs bitmap or hash")]
    NotExact,
    /// A browser reported from a page that is not the site's.
    #[error("origin: {origin:?} may not report visits; add it to the site's origins")]
    ForeignOrigin { origin: String },
    /// No line of a file could be read.
    #[error(
        "no line is in a known log format (line {} {}); the formats are Apache's and nginx's \
         common and combined, Caddy's JSON, and W3C (IIS, CloudFront), and for any other, give \
         format an nginx log_format string",
        .first.line, .first.reason
    )]
    NotALog { first: BadLine },
    /// The log's bytes stopped coming, or do not decompress.
    #[error(
        "the log could not be read to its end ({0}); import it again, and no line counts twice"
    )]
    Unreadable(#[source] std::io::Error),
    /// The site was deleted or changed under a running import.
    #[error("the site was replaced during the import; import the log again")]
    Replaced,
    /// The system gave no random bytes for a new site's key, or no thread for an import.
    #[error("the system refused a resource ({cause}); repeat the call")]
    System { cause: String },
    /// The store failed.
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Error {
    pub(crate) fn invalid(field: &str, problem: impl Into<String>) -> Self {
        Invalid::new(field, problem).into()
    }

    pub(crate) fn system(cause: impl ToString) -> Self {
        Self::System { cause: cause.to_string() }
    }
}

impl Coded for Error {
    fn code(&self) -> Code {
        match self {
            Self::Invalid(_) | Self::NotExact | Self::NotALog { .. } => Code::INVALID,
            Self::NotFound { .. } => Code::NOT_FOUND,
            Self::Immutable { .. } => Code::IMMUTABLE,
            Self::MixedSources { .. } => Code::conflict("mixed_sources"),
            Self::ForeignOrigin { .. } => Code::FORBIDDEN,
            Self::Unreadable(_) => Code::MALFORMED,
            Self::Replaced | Self::System { .. } => Code::UNAVAILABLE,
            Self::Store(error) => error.code(),
        }
    }
}
