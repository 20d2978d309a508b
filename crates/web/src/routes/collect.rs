//! The public routes that browsers report page views to.

use axum::{
    Extension,
    extract::{Request, State},
    http::{HeaderName, HeaderValue, header},
    response::{IntoResponse, Response},
};
use kvengine::{Code, Id, Name};
use serde::Deserialize;
use uvcount::{Beacon, Browser};

use super::Shared;
use crate::{
    body, decode,
    extract::header_text,
    problem::Problem,
    rate_limit::BEACONS_PER_MINUTE_MAX,
    reply::{Answer, Done, Reply, typed},
    serve::Peer,
};

const TRACKER: &str = include_str!("../../assets/t.js");
const _: () = assert!(TRACKER.len() < 1024, "the tracker stays under 1 KiB");
const BEACON_BYTES_MAX: usize = 16 << 10;

/// Which pages may report is the site's rule, which is checked by `Origin`; the reply tells nothing.
const ANY_ORIGIN: (HeaderName, HeaderValue) =
    (header::ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue::from_static("*"));

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Report {
    site: Name,
    path: String,
    visitor: Option<Id>,
}

pub async fn tracker() -> impl IntoResponse {
    (
        [(header::CACHE_CONTROL, "public, max-age=86400")],
        typed("text/javascript; charset=utf-8", TRACKER),
    )
}

pub async fn preflight() -> impl IntoResponse {
    (
        [ANY_ORIGIN],
        [
            (header::ACCESS_CONTROL_ALLOW_HEADERS, "content-type"),
            (header::ACCESS_CONTROL_MAX_AGE, "86400"),
        ],
    )
}

pub async fn collect(app: Shared, Extension(peer): Extension<Peer>, request: Request) -> Response {
    ([ANY_ORIGIN], count(app, peer, request).await).into_response()
}

async fn count(State(app): Shared, Peer(peer): Peer, request: Request) -> Reply<Done> {
    let (head, body) = request.into_parts();
    let forwarded: Vec<_> = head
        .headers
        .get_all("x-forwarded-for")
        .iter()
        .map(|value| String::from_utf8_lossy(value.as_bytes()))
        .collect();
    let browser = Browser {
        peer: peer.ip(),
        origin: header_text(&head.headers, &header::ORIGIN).into(),
        forwarded_for: forwarded.join(","),
        user_agent: header_text(&head.headers, &header::USER_AGENT).into(),
    };
    let Report { site, path, visitor } =
        decode::json(&decode::text(&body::whole(body, BEACON_BYTES_MAX).await?)?)?;
    let site = app.sites.site(site);
    if !app
        .beacons
        .admits(site.client_address(browser.clone()).await.map_err(public)?, app.db.now())
    {
        return Err(Problem::new(
            Code::RATE_LIMITED,
            format!("one address may report {BEACONS_PER_MINUTE_MAX} views a minute"),
        ));
    }
    site.submit_collect(Beacon { path, visitor }, browser).await.map_err(public)?;
    Ok(Answer::Json(Done {}))
}

/// A store's failure can name its address, which is not for the public.
fn public(error: uvcount::Error) -> Problem {
    match error {
        uvcount::Error::Store(_) => {
            Problem::new(Code::UNAVAILABLE, "visits cannot be counted just now")
        }
        error => error.into(),
    }
}
