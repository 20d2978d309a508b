//! Request bodies, and the limits on them.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use axum::body::{Body, Bytes};
use futures_util::{StreamExt, TryStreamExt};
use hyper::body::{Frame, Incoming, SizeHint};
use kvengine::Code;
use tokio::time::{Sleep, sleep, timeout};
use tokio_util::io::{StreamReader, SyncIoBridge};

use crate::problem::Problem;

/// The longest body that is not a stream, and the longest line of one that is.
pub const BYTES_MAX: usize = 32 << 20;
/// How long a body may send nothing.
const STALL_MAX: Duration = Duration::from_secs(60);
/// How long a refused body is still read, so that a client that is busy sending gets the refusal
/// rather than a reset connection.
const LINGER: Duration = Duration::from_secs(5);

/// A body that fails if it stalls, and is drained for a while if it is dropped unread.
pub struct Watched {
    /// `None` once it has ended.
    incoming: Option<Incoming>,
    stalled: Option<Pin<Box<Sleep>>>,
}

impl Watched {
    pub fn wrap(incoming: Incoming) -> Body {
        Body::new(Self { incoming: Some(incoming), stalled: None })
    }
}

impl hyper::body::Body for Watched {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let Some(incoming) = &mut self.incoming else { return Poll::Ready(None) };
        let frame = match Pin::new(incoming).poll_frame(context) {
            Poll::Ready(frame) => frame.map(|frame| frame.map_err(io::Error::other)),
            Poll::Pending => {
                ready!(
                    self.stalled
                        .get_or_insert_with(|| Box::pin(sleep(STALL_MAX)))
                        .as_mut()
                        .poll(context)
                );
                Some(Err(io::Error::new(io::ErrorKind::TimedOut, "nothing came for a minute")))
            }
        };
        self.stalled = None;
        self.incoming.take_if(|_| !matches!(frame, Some(Ok(_))));
        Poll::Ready(frame)
    }

    fn size_hint(&self) -> SizeHint {
        self.incoming.as_ref().map_or_else(|| SizeHint::with_exact(0), hyper::body::Body::size_hint)
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        if let Some(unread) =
            self.incoming.take().filter(|incoming| !hyper::body::Body::is_end_stream(incoming))
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(timeout(
                LINGER,
                Body::new(unread).into_data_stream().try_for_each(|_| async { Ok(()) }),
            ));
        }
    }
}

pub fn cut_short(cause: axum::Error) -> Problem {
    Problem::new(Code::MALFORMED, format!("the body did not arrive whole: {cause}"))
}

pub fn too_large(what: &str, bytes_max: usize) -> Problem {
    Problem::new(
        Code::TOO_LARGE,
        format!("{what} is over {} KiB; send less at a time", bytes_max >> 10),
    )
}

/// All of a body. Its declared length can refuse it, but allocates nothing.
pub async fn whole(body: Body, bytes_max: usize) -> Result<Bytes, Problem> {
    if hyper::body::Body::size_hint(&body).lower() > bytes_max as u64 {
        return Err(too_large("the body", bytes_max));
    }
    let (mut chunks, mut first, mut joined) = (body.into_data_stream(), Bytes::new(), Vec::new());
    while let Some(chunk) = chunks.next().await.transpose().map_err(cut_short)? {
        if first.len() + joined.len() + chunk.len() > bytes_max {
            return Err(too_large("the body", bytes_max));
        }
        if first.is_empty() && joined.is_empty() {
            first = chunk;
        } else {
            joined.extend_from_slice(&std::mem::take(&mut first));
            joined.extend_from_slice(&chunk);
        }
    }
    Ok(if joined.is_empty() { first } else { joined.into() })
}

/// A body for code that blocks, on another thread.
pub fn reader(body: Body) -> impl io::Read + Send {
    SyncIoBridge::new(StreamReader::new(body.into_data_stream().map_err(io::Error::other)))
}
