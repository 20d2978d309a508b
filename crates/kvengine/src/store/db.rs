//! The handle through which programs submit operations.

use std::{fmt, marker::PhantomData, path::Path, sync::Arc};

use super::{Op, Partition, Pending, Read, Store, StoreError, Writes, job::Submission};
use crate::{
    disk::OpenError,
    engine::Engine,
    keyspace::Keyspace,
    values::{Clock, Name, Time},
};

/// A store and a clock. Clones share both.
#[derive(Clone)]
pub struct Db(Arc<Shared<dyn Store>>);

struct Shared<S: ?Sized> {
    clock: Clock,
    store: S,
}

impl Db {
    /// Keeps everything in memory, and writes no file.
    pub fn in_memory() -> Self {
        Self::new(Engine::in_memory())
    }

    /// Opens or creates a durable store in the folder `dir`.
    pub fn open(dir: impl AsRef<Path>) -> Result<Self, OpenError> {
        Engine::open(dir).map(Self::new)
    }

    /// Any store, with the system's clock.
    pub fn new(store: impl Store) -> Self {
        Self::with_clock(store, Clock::default())
    }

    /// Any store, with any clock.
    pub fn with_clock(store: impl Store, clock: Clock) -> Self {
        Self(Arc::new(Shared { clock, store }))
    }

    /// The present instant, for an operation to carry.
    #[inline]
    pub fn now(&self) -> Time {
        self.0.clock.now()
    }

    /// Starts `op`. Submit many and then wait for each, and they share one sync.
    #[inline]
    pub fn submit<O: Op>(&self, partition: &Partition, op: O) -> Pending<O::Out, O::Error> {
        let mut submission = Submission::new(op);
        let ticket = self.0.store.submit(partition, &mut submission);
        submission.into_pending(ticket)
    }

    /// Starts an operation written as a closure, which must be pure like any [`Op`].
    #[inline]
    pub fn transact<T, E, F>(&self, partition: &Partition, run: F) -> Pending<T, E>
    where
        T: Send + 'static,
        E: From<StoreError> + Send + 'static,
        F: Fn(&dyn Read, &mut Writes) -> Result<T, E> + Send + 'static,
    {
        self.submit(partition, Closure(run, PhantomData))
    }

    /// Lets `hints` [prefetch](Keyspace::prefetch) what coming operations will need. It may not be
    /// called at all, and what it sees may not be durable, so show that to no one.
    pub fn prefetch(&self, partition: &Partition, hints: impl Fn(&Keyspace)) {
        self.0.store.prefetch(partition, &hints);
    }

    /// The names of the partitions of `kind` that hold anything, in order.
    pub fn partitions(&self, kind: &str) -> Result<Vec<Name>, StoreError> {
        self.0.store.partitions(kind)
    }
}

impl fmt::Debug for Db {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Db").finish_non_exhaustive()
    }
}

struct Closure<F, R>(F, PhantomData<R>);

impl<T, E, F> Op for Closure<F, Result<T, E>>
where
    T: Send + 'static,
    E: From<StoreError> + Send + 'static,
    F: Fn(&dyn Read, &mut Writes) -> Result<T, E> + Send + 'static,
{
    type Out = T;
    type Error = E;

    #[inline]
    fn run(&self, read: &dyn Read, writes: &mut Writes) -> Result<T, E> {
        (self.0)(read, writes)
    }
}
