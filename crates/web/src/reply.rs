//! What handlers answer with.

use axum::{
    body::Body,
    http::{HeaderValue, header},
    response::{IntoResponse, Response},
};
use futures_util::{StreamExt, stream};
use kvengine::{Cursor, Limit, ListQuery, Name, values::each_found};
use serde::Serialize;
use utoipa::ToSchema;

use crate::problem::Problem;

pub const JSON: &str = "application/json";
pub const NDJSON: &str = "application/x-ndjson";
pub const CSV: &str = "text/csv; charset=utf-8";

/// A `T` as JSON, or a response in another form that the request asked for.
pub enum Answer<T> {
    Json(T),
    Other(Response),
}

pub type Reply<T> = Result<Answer<T>, Problem>;

impl<T: Serialize> IntoResponse for Answer<T> {
    fn into_response(self) -> Response {
        match self {
            Self::Json(value) => json_as(JSON, &value),
            Self::Other(response) => response,
        }
    }
}

/// The reply of a call that has nothing to tell.
#[derive(Serialize, ToSchema)]
pub struct Done {}

pub fn typed(content_type: &'static str, body: impl Into<Body>) -> Response {
    let mut response = Response::new(body.into());
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

pub fn json_as(content_type: &'static str, value: &impl Serialize) -> Response {
    let mut bytes = Vec::with_capacity(512);
    push_line(&mut bytes, value);
    typed(content_type, bytes)
}

pub fn push_line(bytes: &mut Vec<u8>, value: &impl Serialize) {
    serde_json::to_writer(&mut *bytes, value).expect("replies are plain data");
    bytes.push(b'\n');
}

/// Runs a library call that blocks, off the threads that serve connections.
pub async fn off_thread<T: Send + 'static, E: Into<Problem> + Send + 'static>(
    call: impl FnOnce() -> Result<T, E> + Send + 'static,
) -> Result<T, Problem> {
    tokio::task::spawn_blocking(call).await.map_err(|_| Problem::bug())?.map_err(Into::into)
}

/// The same, answering with its result.
pub async fn answer<T: Send + 'static, E: Into<Problem> + Send + 'static>(
    call: impl FnOnce() -> Result<T, E> + Send + 'static,
) -> Reply<T> {
    off_thread(call).await.map(Answer::Json)
}

/// The same for a call that gives nothing.
pub async fn done<E: Into<Problem> + Send + 'static>(
    call: impl FnOnce() -> Result<(), E> + Send + 'static,
) -> Reply<Done> {
    off_thread(call).await.map(|()| Answer::Json(Done {}))
}

/// Streams pieces that take blocking work, one as the client takes the last. A failure of the first
/// is the reply; a later one cuts the response short, so that it cannot pass for whole.
pub async fn streamed<I>(content_type: &'static str, pieces: I) -> Result<Response, Problem>
where
    I: Iterator<Item = Result<Vec<u8>, Problem>> + Send + 'static,
{
    let next = |mut pieces: I| {
        off_thread(move || pieces.next().transpose().map(|piece| Some((piece?, pieces))))
    };
    let Some((first, rest)) = next(pieces).await? else { return Ok(typed(content_type, ())) };
    let rest = stream::try_unfold(rest, move |pieces| async move {
        next(pieces).await.map_err(|problem| problem.detail)
    });
    Ok(typed(content_type, Body::from_stream(stream::iter([Ok(first)]).chain(rest))))
}

/// Describes one page of `names`, which are in order.
pub fn page_of<T, E: kvengine::Coded>(
    list: &str,
    mut names: Vec<Name>,
    query: ListQuery,
    describe: impl FnMut(Name) -> Result<T, E>,
) -> Result<(Vec<T>, Option<Cursor>), Problem> {
    let after: Option<Name> = query.cursor.map(|cursor| cursor.open(&list)).transpose()?;
    let limit = Limit::or(query.limit, 100);
    names.retain(|name| Some(name) > after.as_ref());
    let next = (names.len() > limit).then(|| Cursor::seal(&list, &names[limit - 1]));
    Ok((each_found(names.into_iter().take(limit), describe)?, next))
}
