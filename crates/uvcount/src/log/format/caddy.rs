//! Caddy's access log: one JSON object a line.

use serde::Deserialize;

use super::time::{Stamp, StampReader};
use super::{BAD_TIME, Entry, Reason};

#[derive(Deserialize)]
struct Line {
    ts: serde_json::Value,
    request: Request,
    status: u16,
}

#[derive(Deserialize)]
struct Request {
    #[serde(alias = "remote_addr")]
    remote_ip: String,
    /// Differs from `remote_ip` where Caddy has itself looked behind a proxy.
    client_ip: Option<String>,
    method: String,
    uri: String,
    #[serde(default)]
    headers: Headers,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Headers {
    #[serde(rename = "User-Agent")]
    agent: Vec<String>,
    #[serde(rename = "X-Forwarded-For")]
    forwarded: Vec<String>,
}

pub(super) fn parse(line: &[u8], stamps: &mut StampReader) -> Result<Entry<'static>, Reason> {
    let Line { ts, request, status } = serde_json::from_str(&String::from_utf8_lossy(line))
        .map_err(|_| "is not JSON with Caddy's ts, request and status")?;
    let stamp = match ts.as_str() {
        Some(text) => stamps.read(text.as_bytes()),
        None => ts.as_f64().and_then(Stamp::from_unix),
    };
    let (peer, forwarded) = match request.client_ip {
        Some(client) if !client.is_empty() && client != request.remote_ip => {
            (client, String::new())
        }
        _ => (request.remote_ip, request.headers.forwarded.join(",")),
    };
    Ok(Entry {
        peer: peer.into_bytes().into(),
        forwarded: forwarded.into_bytes().into(),
        stamp: stamp.ok_or(BAD_TIME)?,
        is_get: request.method == "GET",
        target: request.uri.into_bytes().into(),
        status,
        agent: request.headers.agent.into_iter().next().unwrap_or_default().into_bytes().into(),
        ..Entry::default()
    })
}
