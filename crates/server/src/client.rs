//! Calls a running server, for the commands that take `--server`.

use anyhow::{Context, Result};
use serde::{Deserialize, de::DeserializeOwned};
use ureq::{AsSendBody, Body, http::Request};

pub struct Client {
    url: String,
    token: Option<String>,
    agent: ureq::Agent,
}

/// A server's refusal.
#[derive(Debug, Deserialize)]
pub struct Refusal {
    pub code: String,
    detail: String,
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let hint =
            if self.code == "unauthorized" { "; give it with --token or TALLY_TOKEN" } else { "" };
        write!(f, "{}{hint}", self.detail)
    }
}

impl std::error::Error for Refusal {}

impl Client {
    pub fn new(url: &str, token: Option<&str>) -> Self {
        let scheme = if url.contains("://") { "" } else { "http://" };
        Self {
            url: format!("{scheme}{}", url.trim_end_matches('/')),
            token: token.map(Into::into),
            agent: web::http_client(None),
        }
    }

    /// The body of a successful reply. A [`Refusal`] is among the errors.
    pub fn send(&self, method: &str, path: &str, body: impl AsSendBody) -> Result<Body> {
        let mut request = Request::builder().method(method).uri(format!("{}{path}", self.url));
        if let Some(token) = &self.token {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        let unreachable =
            || format!("cannot call {}; check that tally serves HTTP there", self.url);
        let (head, body) = self
            .agent
            .run(request.body(body).with_context(unreachable)?)
            .with_context(unreachable)?
            .into_parts();
        if head.status.is_success() {
            return Ok(body);
        }
        let refusal: Refusal = serde_json::from_reader(body.into_reader()).with_context(|| {
            format!("{} answered {}, and not as tally does", self.url, head.status)
        })?;
        Err(refusal.into())
    }

    pub fn json<T: DeserializeOwned>(
        &self,
        method: &str,
        path: &str,
        body: impl AsSendBody,
    ) -> Result<T> {
        Ok(serde_json::from_reader(std::io::BufReader::new(
            self.send(method, path, body)?.into_reader(),
        ))?)
    }
}
