//! Who gets in. Every request passes here before it is routed.
//!
//! Without a token the only protection is that the server is local, and a page in the operator's
//! browser is local too. So a request must name this machine, against DNS rebinding, and must not
//! come from another origin.

use std::net::IpAddr;

use axum::http::{HeaderName, Method, Request, header, uri::Authority};
use kvengine::{Code, Role, Tokens};

use crate::{extract::header_text, problem::Problem};

static SEC_FETCH_SITE: HeaderName = HeaderName::from_static("sec-fetch-site");

pub fn admit<B>(request: &Request<B>, tokens: &Tokens) -> Result<(), Problem> {
    let (path, headers) = (request.uri().path(), request.headers());
    // These show nothing, and are reached under any name.
    if matches!(path, "/t.js" | "/collect") {
        return Ok(());
    }
    let host = header_text(headers, &header::HOST);
    if tokens.anonymous().is_some() && headers.contains_key(header::HOST) && !is_local(host) {
        return Err(Problem::new(
            Code::FORBIDDEN,
            "Host: use localhost or 127.0.0.1, or start the server with --token",
        ));
    }
    if !path.starts_with("/v1") && path != "/metrics" {
        return Ok(());
    }

    let origin_host = header_text(headers, &header::ORIGIN).split_once("://").map(|(_, host)| host);
    let is_foreign = match header_text(headers, &SEC_FETCH_SITE) {
        // The browser's word counts where a proxy has rewritten `Host`.
        "same-origin" if tokens.anonymous().is_none() => false,
        "cross-site" | "same-site" => true,
        _ => {
            headers.contains_key(header::ORIGIN)
                && !origin_host.is_some_and(|origin| origin.eq_ignore_ascii_case(host))
        }
    };
    if is_foreign {
        return Err(Problem::new(
            Code::FORBIDDEN,
            "Origin: pages of other sites cannot call this API; call it from a server",
        ));
    }

    let bearer = header_text(headers, &header::AUTHORIZATION)
        .split_once(' ')
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    match bearer.map_or(tokens.anonymous(), |(_, token)| tokens.role_of(token.trim().as_bytes())) {
        None => Err(Problem::new(
            Code::UNAUTHORIZED,
            "Authorization: send \"Bearer\" and the server's token",
        )),
        Some(Role::Reader) if !only_reads(request.method(), path) => {
            Err(Problem::new(Code::FORBIDDEN, "Authorization: this token can only read"))
        }
        Some(_) => Ok(()),
    }
}

fn only_reads(method: &Method, path: &str) -> bool {
    match *method {
        // A backup holds the keys that hash visitors and sign webhooks.
        Method::GET | Method::HEAD => path != "/v1/backup",
        Method::POST => path.starts_with("/v1/users/") && path.ends_with("/quote"),
        _ => false,
    }
}

fn is_local(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        !host.contains('@')
            && (name.eq_ignore_ascii_case("localhost")
                || name.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback()))
    })
}
