//! The console: static files, built into the binary. They hold no data, so they need no token.

use axum::{
    Router,
    http::header,
    routing::{MethodRouter, get},
};

use crate::reply::typed;

/// Only the console's own files run, and no string can be parsed as markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

/// Each file's path and content.
macro_rules! files {
    ($($name:literal)*) => {
        &[$((concat!("/console/", $name), include_str!(concat!("../../assets/console/", $name)))),*]
    };
}

const PAGE: &str = include_str!("../../assets/console/index.html");
const IMAGES: &[(&str, &str)] = files!["icon.svg"];
const STYLES: &[(&str, &str)] = files!["page.css" "ui/controls.css" "ui/figures.css"];
const SCRIPTS: &[(&str, &str)] = files![
    "api.js" "collection.js" "main.js" "server.js" "sign-in.js"
    "boards/article.js" "boards/list.js" "boards/page.js" "boards/settings.js"
    "campaigns/describe.js" "campaigns/list.js" "campaigns/page.js" "campaigns/reports.js"
    "campaigns/settings.js" "campaigns/stock.js" "campaigns/user.js"
    "sites/list.js" "sites/page.js" "sites/range.js" "sites/retention.js"
    "sites/settings.js" "sites/sources.js"
    "ui/chart.js" "ui/dom.js" "ui/fields.js" "ui/figures.js"
    "ui/form.js" "ui/format.js" "ui/layout.js" "ui/live.js"
];

pub fn router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let mut router = Router::new().route("/", file("text/html; charset=utf-8", PAGE));
    for (content_type, files) in [
        ("image/svg+xml", IMAGES),
        ("text/css; charset=utf-8", STYLES),
        ("text/javascript; charset=utf-8", SCRIPTS),
    ] {
        for (path, content) in files {
            router = router.route(path, file(content_type, content));
        }
    }
    router
}

fn file<S: Clone + Send + Sync + 'static>(
    content_type: &'static str,
    content: &'static str,
) -> MethodRouter<S> {
    // A cached module of another version would not fit the rest.
    let headers = [(header::CONTENT_SECURITY_POLICY, POLICY), (header::CACHE_CONTROL, "no-cache")];
    get(async move || (headers, typed(content_type, content)))
}
