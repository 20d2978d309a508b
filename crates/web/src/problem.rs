//! Failures, as `application/problem+json`.

use axum::{
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use kvengine::{Class, Code, Coded};
use serde::Serialize;

/// A failure. It changed nothing, except that a 503 may leave the outcome open.
#[derive(Debug, Serialize, utoipa::ToSchema)]
pub struct Problem {
    pub status: u16,
    /// Stable, for programs to match on.
    pub code: &'static str,
    pub title: &'static str,
    /// The field and the remedy, for people.
    pub detail: String,
    /// In a reply to NDJSON, the line that failed, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u64>,
}

impl Problem {
    pub fn new(code: Code, detail: impl Into<String>) -> Self {
        let status = match code.class {
            Class::Malformed => StatusCode::BAD_REQUEST,
            Class::Unauthorized => StatusCode::UNAUTHORIZED,
            Class::Forbidden => StatusCode::FORBIDDEN,
            Class::NotFound => StatusCode::NOT_FOUND,
            Class::Conflict => StatusCode::CONFLICT,
            Class::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Class::Invalid => StatusCode::UNPROCESSABLE_ENTITY,
            Class::RateLimited => StatusCode::TOO_MANY_REQUESTS,
            Class::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::with_status(status, code.name, detail)
    }

    pub fn with_status(status: StatusCode, code: &'static str, detail: impl Into<String>) -> Self {
        let (title, mut detail) = (status.canonical_reason().unwrap_or_default(), detail.into());
        // A parser's message can quote the whole of a huge value.
        detail.truncate(detail.floor_char_boundary(2000));
        Self { status: status.as_u16(), code, title, detail, line: None }
    }

    pub fn bug() -> Self {
        Self::new(
            Code::UNAVAILABLE,
            "the request met a bug; please report it with the server's log",
        )
    }
}

impl<E: Coded> From<E> for Problem {
    fn from(error: E) -> Self {
        Self::new(error.code(), error.to_string())
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let mut response = crate::reply::json_as("application/problem+json", &self);
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::SERVICE_UNAVAILABLE);
        *response.status_mut() = status;
        if status == StatusCode::UNAUTHORIZED {
            response
                .headers_mut()
                .insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}
