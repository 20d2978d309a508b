//! A result that may not be shown until it is durable.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, Waker, ready},
};

use parking_lot::{Condvar, Mutex};

use super::StoreError;
use crate::disk::Ticket;

/// The result of a submitted operation: [`wait`](Self::wait) for it, or `.await` it.
///
/// Dropping it does not cancel the operation.
#[must_use = "an operation is not known to be durable until it has been waited for"]
pub struct Pending<T, E>(State<T, E>);

enum State<T, E> {
    /// The result is `None` once a poll has returned it.
    Ran(Option<Result<T, E>>, Ticket),
    Detached(Arc<Slot<T, E>>),
}

impl<T, E: From<StoreError>> Pending<T, E> {
    /// A result that needed no store, such as the refusal of bad input.
    #[inline]
    pub fn ready(result: Result<T, E>) -> Self {
        Self::ran(result, Ticket::default())
    }

    #[inline]
    pub(super) fn ran(result: Result<T, E>, ticket: Ticket) -> Self {
        Self(State::Ran(Some(result), ticket))
    }

    pub(super) fn detached(slot: Arc<Slot<T, E>>) -> Self {
        Self(State::Detached(slot))
    }

    /// Blocks until the result is durable.
    #[inline]
    pub fn wait(self) -> Result<T, E> {
        let (result, ticket) = self.decided();
        ticket.wait()?;
        result
    }

    /// Whether [`decided`](Self::decided) returns without blocking.
    #[inline]
    pub fn is_decided(&self) -> bool {
        match &self.0 {
            State::Ran(..) => true,
            State::Detached(slot) => slot.state.lock().result.is_some(),
        }
    }

    /// Blocks until the result is known, which may be before it is durable. Show it to no one
    /// until the ticket has been waited for. This lets a job of many steps sync once.
    #[inline]
    pub fn decided(self) -> (Result<T, E>, Ticket) {
        match self.0 {
            State::Ran(result, ticket) => (result.expect("not yet polled to its end"), ticket),
            State::Detached(slot) => (slot.wait(), Ticket::default()),
        }
    }

    /// The result of one step of a longer job, whose ticket is merged into `ticket`.
    #[inline]
    pub fn step(self, ticket: &mut Ticket) -> Result<T, E> {
        let (result, own) = self.decided();
        ticket.merge(own);
        // A refusal ends the job and is shown to the caller, so what it saw must be durable.
        result.or_else(|error| {
            ticket.wait()?;
            Err(error)
        })
    }
}

// Nothing is pinned through a `Pending`.
impl<T, E> Unpin for Pending<T, E> {}

impl<T, E: From<StoreError>> Future for Pending<T, E> {
    type Output = Result<T, E>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        match &mut self.get_mut().0 {
            State::Ran(result, ticket) => {
                ready!(Pin::new(ticket).poll(context))?;
                Poll::Ready(result.take().expect("not yet polled to its end"))
            }
            State::Detached(slot) => slot.poll(context),
        }
    }
}

/// Where a detached job leaves its result.
pub(super) struct Slot<T, E> {
    state: Mutex<SlotState<T, E>>,
    filled: Condvar,
}

struct SlotState<T, E> {
    result: Option<Result<T, E>>,
    waker: Option<Waker>,
}

impl<T, E> Default for Slot<T, E> {
    fn default() -> Self {
        Self { state: Mutex::new(SlotState { result: None, waker: None }), filled: Condvar::new() }
    }
}

impl<T, E> Slot<T, E> {
    pub fn fill(&self, result: Result<T, E>) {
        let filled = SlotState { result: Some(result), waker: None };
        let waker = std::mem::replace(&mut *self.state.lock(), filled).waker;
        self.filled.notify_one();
        if let Some(waker) = waker {
            waker.wake();
        }
    }

    fn wait(&self) -> Result<T, E> {
        let mut state = self.state.lock();
        loop {
            match state.result.take() {
                Some(result) => return result,
                None => self.filled.wait(&mut state),
            }
        }
    }

    fn poll(&self, context: &Context<'_>) -> Poll<Result<T, E>> {
        let mut state = self.state.lock();
        state.waker = Some(context.waker().clone());
        state.result.take().map_or(Poll::Pending, Poll::Ready)
    }
}
