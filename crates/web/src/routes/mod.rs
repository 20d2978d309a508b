//! The routes. Each handler translates to one library call and holds no rule.

mod boards;
mod campaigns;
mod collect;
mod console;
mod operations;
mod sites;
mod wallet;

use std::sync::Arc;

use axum::{
    Router,
    http::{Method, StatusCode},
    routing::{get, post},
};
use kvengine::Code;
use utoipa_swagger_ui::{Config, SwaggerUi};

use crate::{
    App, Surface,
    openapi::Api,
    problem::Problem,
    reply::{JSON, typed},
};

type Shared = axum::extract::State<Arc<App>>;

pub fn router(app: &Arc<App>, surface: Surface) -> Router {
    let for_browsers = Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/t.js", get(collect::tracker))
        .route("/collect", post(collect::collect).options(collect::preflight));
    let routes =
        if surface == Surface::Everything { for_browsers.merge(api()) } else { for_browsers };
    routes
        .fallback(async || {
            Problem::new(Code::NOT_FOUND, "there is no such route; /docs lists them")
        })
        .method_not_allowed_fallback(async |method: Method| {
            let detail = format!("this route does not take {method}; /docs lists what it takes");
            Problem::with_status(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", detail)
        })
        .with_state(Arc::clone(app))
}

fn api() -> Router<Arc<App>> {
    let mut api = Api::default();
    for add in [campaigns::add, wallet::add, boards::add, sites::add, operations::add] {
        add(&mut api);
    }
    let document = axum::body::Bytes::from(api.document().to_string());
    api.router
        .merge(console::router())
        .route("/openapi.json", get(async move || typed(JSON, document)))
        .merge(SwaggerUi::new("/docs").config(Config::from("/openapi.json").validator_url("none")))
}
