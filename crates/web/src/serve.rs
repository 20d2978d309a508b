//! Accepts connections and keeps them within their limits.

use std::{
    convert::Infallible,
    net::SocketAddr,
    panic::AssertUnwindSafe,
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    Router,
    http::{HeaderValue, Request, header},
    response::{IntoResponse, Response},
};
use futures_util::FutureExt;
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio_io_timeout::TimeoutWriter;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tower_service::Service;

use crate::{App, body::Watched, guard, metrics::Family, problem::Problem, routes};

const CONNECTIONS_MAX: usize = 10_000;
/// For a request's headers to arrive, which also ends an idle connection. It is longer than the
/// minute after which common proxies drop theirs, so that they never reuse one as it closes.
const IDLE_MAX: Duration = Duration::from_secs(75);
/// For a client to take any of its reply.
const UNREAD_MAX: Duration = Duration::from_secs(60);
/// For the requests in flight to finish, once asked to stop.
const GRACE: Duration = Duration::from_secs(30);

/// What a listener serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Surface {
    Everything,
    /// Only `/t.js`, `/collect` and `/healthz`, which are safe to expose.
    Browsers,
}

/// The other end of a request's connection.
#[derive(Clone, Copy)]
pub struct Peer(pub SocketAddr);

/// Serves until `stop` is cancelled, then finishes the requests in flight.
pub async fn serve(
    listener: TcpListener,
    app: Arc<App>,
    surface: Surface,
    stop: CancellationToken,
) {
    let (router, connections) = (routes::router(&app, surface), TaskTracker::new());
    while let Some(accepted) = stop.run_until_cancelled(listener.accept()).await {
        match accepted {
            Ok((stream, _)) if connections.len() >= CONNECTIONS_MAX => refuse(stream),
            Ok((stream, peer)) => {
                connections.spawn(connection(
                    stream,
                    Peer(peer),
                    Arc::clone(&app),
                    router.clone(),
                    stop.child_token(),
                ));
            }
            Err(error) => {
                tracing::warn!(%error, "cannot accept an HTTP connection");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
    drop(listener);
    connections.close();
    if tokio::time::timeout(GRACE, connections.wait()).await.is_err() {
        tracing::warn!(connections = connections.len(), "stopping with HTTP requests unfinished");
    }
}

fn refuse(stream: TcpStream) {
    let body = r#"{"status":503,"code":"unavailable","detail":"the server has too many connections; close some"}"#;
    let head = "HTTP/1.1 503 Service Unavailable\r\nconnection: close\r\ncontent-type: application/problem+json";
    let reply = format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len());
    let _ = stream
        .into_std()
        .and_then(|mut stream| std::io::Write::write(&mut stream, reply.as_bytes()));
}

async fn connection(
    stream: TcpStream,
    peer: Peer,
    app: Arc<App>,
    router: Router,
    stop: CancellationToken,
) {
    let _ = stream.set_nodelay(true);
    let mut stream = TimeoutWriter::new(stream);
    stream.set_timeout(Some(UNREAD_MAX));
    let service =
        service_fn(|request| respond(request, peer, &app, router.clone()).map(Ok::<_, Infallible>));
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(IDLE_MAX).half_close(true).writev(false);
    let mut serving = pin!(builder.serve_connection(TokioIo::new(Box::pin(stream)), service));
    // A connection's errors are its client's: it hung up, stalled or did not speak HTTP.
    if stop.run_until_cancelled(serving.as_mut()).await.is_none() {
        serving.as_mut().graceful_shutdown();
        let _ = serving.await;
    }
}

async fn respond(
    request: Request<Incoming>,
    peer: Peer,
    app: &App,
    mut router: Router,
) -> Response {
    let (started, family) = (Instant::now(), Family::of(request.uri().path()));
    let mut request = request.map(Watched::wrap);
    if family == Family::Collect {
        request.extensions_mut().insert(peer);
    }
    let mut response = match guard::admit(&request, &app.tokens) {
        Ok(()) => match AssertUnwindSafe(router.call(request)).catch_unwind().await {
            Ok(Ok(response)) => response,
            Err(_) => Problem::bug().into_response(),
        },
        Err(problem) => problem.into_response(),
    };
    response
        .headers_mut()
        .insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    app.metrics.record(family, response.status(), started.elapsed());
    response
}
