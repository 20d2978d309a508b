//! Calls that take one request, or a stream of them as NDJSON.
//!
//! Many clients read nothing until they have sent everything, so the replies are held back until
//! the stream ends, in a temporary file once they are large. That also lets one sync cover them all.

use std::io::{Read, Seek, Write};

use axum::{body::Body, response::Response};
use encoding_rs::{Decoder, DecoderResult, UTF_8};
use futures_util::StreamExt;
use kvengine::{Code, Coded, Pending, StoreError, Ticket, types::PREFETCH_LEN};
use serde::{Serialize, de::DeserializeOwned};
use tempfile::SpooledTempFile;

use crate::{
    body, decode,
    extract::OneOrMany,
    problem::Problem,
    reply::{Answer, NDJSON, Reply, push_line, streamed, typed},
};

const REPLY_BYTES_IN_MEMORY: usize = 8 << 20;
/// How many lines are started before other connections get a turn.
const LINES_PER_TURN: usize = 512;
/// Stands for bytes that are not text. JSON cannot hold it.
const NOT_TEXT: char = '\0';

impl<T: DeserializeOwned> OneOrMany<T> {
    /// Submits each request, after showing `prefetch` each run of a stream's. `is_about_url` picks
    /// the errors that say that the campaign, board or site itself is missing; as a stream's first
    /// result, one of those is the whole reply.
    pub async fn submit<R: Serialize, E: Coded + From<StoreError>>(
        self,
        prefetch: impl Fn(&mut dyn Iterator<Item = &T>),
        submit: impl Fn(T) -> Pending<R, E>,
        is_about_url: fn(&E) -> bool,
    ) -> Reply<R> {
        match self {
            Self::One(request) => Ok(Answer::Json(submit(request).await?)),
            Self::Many(body, _) => Box::pin(submit_lines(body, prefetch, submit, is_about_url))
                .await
                .map(Answer::Other),
        }
    }
}

async fn submit_lines<T: DeserializeOwned, R: Serialize, E: Coded + From<StoreError>>(
    body: Body,
    prefetch: impl Fn(&mut dyn Iterator<Item = &T>),
    submit: impl Fn(T) -> Pending<R, E>,
    is_about_url: fn(&E) -> bool,
) -> Result<Response, Problem> {
    let (mut chunks, mut lines) = (body.into_data_stream(), Lines::default());
    let (mut replies, mut ticket, mut ended) = (Replies::default(), Ticket::default(), false);
    let (mut parsed, mut started, mut any_ran) = (Vec::new(), Vec::new(), false);
    while !ended {
        let chunk = chunks.next().await.transpose().map_err(body::cut_short)?;
        ended = chunk.is_none();
        lines.feed(&chunk.unwrap_or_default(), ended);
        loop {
            for _ in 0..LINES_PER_TURN / PREFETCH_LEN {
                while parsed.len() < PREFETCH_LEN
                    && let Some((number, line)) = lines.next(ended)
                {
                    parsed.push((number, line.and_then(parse)));
                }
                if parsed.is_empty() {
                    break;
                }
                prefetch(&mut parsed.iter().flat_map(|(_, request)| request));
                started.extend(parsed.drain(..).map(|(number, it)| (number, it.map(&submit))));
            }
            if started.is_empty() {
                break;
            }
            for (number, pending) in started.drain(..) {
                let result = match pending {
                    Ok(pending) => {
                        let result = if pending.is_decided() {
                            let (result, own) = pending.decided();
                            ticket.merge(own);
                            result
                        } else {
                            pending.await
                        };
                        match (std::mem::replace(&mut any_ran, true), result) {
                            (false, Err(error)) if is_about_url(&error) => {
                                return Err(ticket
                                    .await
                                    .map_or_else(Into::into, |()| error.into()));
                            }
                            (_, result) => result.map_err(Problem::from),
                        }
                    }
                    Err(problem) => Err(problem),
                };
                replies.push(number, result)?;
            }
            tokio::task::yield_now().await;
        }
    }
    ticket.await?;
    replies.into_response().await
}

fn parse<T: DeserializeOwned>(line: &str) -> Result<T, Problem> {
    decode::json(line)
        .map_err(|problem| if line.contains(NOT_TEXT) { decode::not_text() } else { problem })
}

/// Cuts a stream of bytes into lines of text.
struct Lines {
    decoder: Decoder,
    text: String,
    /// Where the next line starts in `text`, and how far its end has been looked for.
    start: usize,
    searched: usize,
    count: u64,
    /// The present line is too long, and is being thrown away.
    overlong: bool,
}

impl Default for Lines {
    fn default() -> Self {
        Self {
            decoder: UTF_8.new_decoder(),
            text: String::new(),
            start: 0,
            searched: 0,
            count: 0,
            overlong: false,
        }
    }
}

impl Lines {
    fn feed(&mut self, mut bytes: &[u8], is_last: bool) {
        self.overlong |= self.text.len() - self.start > body::BYTES_MAX;
        self.text.drain(..if self.overlong { self.text.len() } else { self.start });
        (self.start, self.searched) = (0, self.text.len());
        loop {
            self.text.reserve(bytes.len() + 16);
            let (result, read) =
                self.decoder.decode_to_string_without_replacement(bytes, &mut self.text, is_last);
            bytes = &bytes[read..];
            match result {
                DecoderResult::InputEmpty => return,
                DecoderResult::OutputFull => {}
                DecoderResult::Malformed(..) => self.text.push(NOT_TEXT),
            }
        }
    }

    /// The next line that is not blank, with its number.
    fn next(&mut self, stream_ended: bool) -> Option<(u64, Result<&str, Problem>)> {
        loop {
            let end = match self.text[self.searched..].find('\n') {
                Some(found) => self.searched + found + 1,
                None if stream_ended && (self.start < self.text.len() || self.overlong) => {
                    self.text.len()
                }
                None => return None,
            };
            // Files that were joined keep each one's byte order mark.
            let line = self.text[self.start..end].trim_start_matches('\u{feff}').trim();
            (self.start, self.searched, self.count) = (end, end, self.count + 1);
            if std::mem::take(&mut self.overlong) || line.len() > body::BYTES_MAX {
                return Some((self.count, Err(body::too_large("the line", body::BYTES_MAX))));
            }
            if !line.is_empty() {
                return Some((self.count, Ok(line)));
            }
        }
    }
}

#[derive(Default)]
struct Replies {
    recent: Vec<u8>,
    earlier: Option<SpooledTempFile>,
}

fn cannot_hold(cause: std::io::Error) -> Problem {
    Problem::new(
        Code::UNAVAILABLE,
        format!("the replies could not be held ({cause}); send fewer lines at a time"),
    )
}

impl Replies {
    fn push(&mut self, line: u64, result: Result<impl Serialize, Problem>) -> Result<(), Problem> {
        match result {
            Ok(reply) => push_line(&mut self.recent, &reply),
            Err(problem) => push_line(&mut self.recent, &Problem { line: Some(line), ..problem }),
        }
        if self.recent.len() > REPLY_BYTES_IN_MEMORY {
            self.earlier
                .get_or_insert_with(|| SpooledTempFile::new(0))
                .write_all(&self.recent)
                .map_err(cannot_hold)?;
            self.recent.clear();
        }
        Ok(())
    }

    async fn into_response(self) -> Result<Response, Problem> {
        let Some(mut earlier) = self.earlier else { return Ok(typed(NDJSON, self.recent)) };
        earlier.rewind().map_err(cannot_hold)?;
        let pieces = std::iter::from_fn(move || {
            let mut piece = Vec::new();
            let len = (&mut earlier).take(1 << 20).read_to_end(&mut piece).map_err(cannot_hold);
            len.map(|len| (len > 0).then_some(piece)).transpose()
        });
        streamed(NDJSON, pieces.chain([Ok(self.recent)])).await
    }
}
