//! A claim on a point in the log.

use std::{
    fmt,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use super::log::Log;
use crate::store::StoreError;

/// Says when something may be shown: [`wait`](Self::wait) for it, or `.await` it.
/// The default ticket is ready at once.
#[derive(Clone, Default)]
#[must_use = "nothing is known to be durable until its ticket has been waited for"]
pub struct Ticket(Option<(Arc<Log>, u64)>);

impl Ticket {
    #[inline]
    pub(crate) fn new(log: &Arc<Log>, position: u64) -> Self {
        Self((position > log.acknowledged()).then(|| (Arc::clone(log), position)))
    }

    /// Makes this ticket cover `other` too, which must come from the same store.
    #[inline]
    pub fn merge(&mut self, other: Self) {
        if other.position() > self.position() {
            *self = other;
        }
    }

    /// Blocks until all that the ticket covers is durable.
    #[inline]
    pub fn wait(&self) -> Result<(), StoreError> {
        self.0.as_ref().map_or(Ok(()), |(log, position)| log.wait(*position))
    }

    #[inline]
    fn position(&self) -> u64 {
        self.0.as_ref().map_or(0, |(_, position)| *position)
    }
}

impl Future for Ticket {
    type Output = Result<(), StoreError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        self.0.as_ref().map_or(Poll::Ready(Ok(())), |(log, position)| log.poll(*position, context))
    }
}

impl fmt::Debug for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Ticket").field(&self.position()).finish()
    }
}
