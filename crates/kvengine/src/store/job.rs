//! An operation with its types erased, as a store sees it.
//!
//! A job starts on its caller's stack, so a store that runs it at once allocates nothing.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use super::{Op, Pending, Read, StoreError, Writes, pending::Slot};
use crate::disk::Ticket;

/// A submitted operation.
pub trait Job {
    /// Runs the operation and keeps its result. `writes` is emptied first, and left empty if the
    /// operation refuses or panics.
    fn run(&mut self, read: &dyn Read, writes: &mut Writes);

    /// Moves the operation to the heap, for a store that runs it later. Call it at most once.
    fn detach(&mut self) -> Box<dyn DetachedJob>;
}

/// An operation whose caller waits. Dropping it unfinished fails that caller.
pub trait DetachedJob: Send {
    /// As [`Job::run`].
    fn run(&mut self, read: &dyn Read, writes: &mut Writes);

    /// Gives the caller the result of the last run, which is now durable; or else the failure.
    fn finish(self: Box<Self>, committed: Result<(), StoreError>);
}

pub(super) struct Submission<O: Op> {
    op: Option<O>,
    result: Option<Result<O::Out, O::Error>>,
    slot: Option<Arc<Slot<O::Out, O::Error>>>,
}

impl<O: Op> Submission<O> {
    #[inline]
    pub fn new(op: O) -> Self {
        Self { op: Some(op), result: None, slot: None }
    }

    #[inline]
    pub fn into_pending(self, ticket: Result<Ticket, StoreError>) -> Pending<O::Out, O::Error> {
        match (ticket, self.slot, self.result) {
            (Err(error), ..) => Pending::ready(Err(error.into())),
            (Ok(_), Some(slot), _) => Pending::detached(slot),
            (Ok(ticket), None, Some(result)) => Pending::ran(result, ticket),
            (Ok(_), None, None) => Pending::ready(Err(abandoned().into())),
        }
    }
}

impl<O: Op> Job for Submission<O> {
    #[inline]
    fn run(&mut self, read: &dyn Read, writes: &mut Writes) {
        writes.reset();
        let Some(op) = &self.op else { return };
        let result = catch_unwind(AssertUnwindSafe(|| op.run(read, writes)))
            .unwrap_or_else(|_| Err(StoreError::Panicked.into()));
        if result.is_err() {
            writes.reset();
        }
        self.result = Some(result);
    }

    fn detach(&mut self) -> Box<dyn DetachedJob> {
        let slot = Arc::clone(self.slot.insert(Arc::default()));
        Box::new(Detached(Self { op: self.op.take(), result: None, slot: Some(slot) }))
    }
}

struct Detached<O: Op>(Submission<O>);

impl<O: Op> Detached<O> {
    fn answer(&mut self, committed: Result<(), StoreError>) {
        let Some(slot) = self.0.slot.take() else { return };
        let result = committed.and_then(|()| self.0.result.take().ok_or_else(abandoned));
        slot.fill(result.unwrap_or_else(|error| Err(error.into())));
    }
}

impl<O: Op> DetachedJob for Detached<O> {
    fn run(&mut self, read: &dyn Read, writes: &mut Writes) {
        self.0.run(read, writes);
    }

    fn finish(mut self: Box<Self>, committed: Result<(), StoreError>) {
        self.answer(committed);
    }
}

impl<O: Op> Drop for Detached<O> {
    fn drop(&mut self) {
        if self.0.slot.is_some() {
            self.answer(Err(abandoned()));
        }
    }
}

fn abandoned() -> StoreError {
    StoreError::Unreachable { cause: "it stopped before it answered".into() }
}
