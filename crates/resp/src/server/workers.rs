//! Threads for commands that can take long, such as a year's count, so that no event loop waits.

use std::{
    io,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    task::{Poll, Waker},
    thread::{self, JoinHandle},
};

use crossbeam::channel::{Receiver, Sender, unbounded};
use kvengine::StoreError;
use parking_lot::Mutex;

use crate::error::{Error, Result};

type Task = Box<dyn FnOnce() + Send>;

/// Dropping it waits for the work that has been handed over.
pub struct Workers {
    tasks: Option<Sender<Task>>,
    queue: Receiver<Task>,
    threads: Vec<JoinHandle<()>>,
}

/// With no threads: work waits for [`Workers::run_queued`].
impl Default for Workers {
    fn default() -> Self {
        let (tasks, queue) = unbounded();
        Self { tasks: Some(tasks), queue, threads: Vec::new() }
    }
}

impl Workers {
    pub(super) fn start(count: usize) -> io::Result<Self> {
        let mut workers = Self::default();
        for _ in 0..count {
            let (thread, queue) =
                (thread::Builder::new().name("resp-worker".into()), workers.queue.clone());
            workers.threads.push(thread.spawn(move || queue.into_iter().for_each(|task| task()))?);
        }
        Ok(workers)
    }

    /// Does the waiting work on this thread.
    pub(super) fn run_queued(&self) {
        self.queue.try_iter().for_each(|task| task());
    }

    /// Starts `work`, which goes on even if the future is dropped.
    pub fn run<T: Send + 'static, F: FnOnce() -> Result<T> + Send + 'static>(
        &self,
        work: F,
    ) -> impl Future<Output = Result<T>> + use<T, F> {
        let slot = Arc::new(Mutex::new((None, Waker::noop().clone())));
        let filled = Arc::clone(&slot);
        let task = move || {
            let result = catch_unwind(AssertUnwindSafe(work));
            let mut slot = filled.lock();
            slot.0 = Some(result.unwrap_or_else(|_| Err(Error::from(StoreError::Panicked))));
            slot.1.wake_by_ref();
        };
        // The queue outlives the sender, so sending cannot fail.
        let _ = self.tasks.as_ref().map(|tasks| tasks.send(Box::new(task)));
        std::future::poll_fn(move |context| {
            let mut slot = slot.lock();
            slot.1.clone_from(context.waker());
            slot.0.take().map_or(Poll::Pending, Poll::Ready)
        })
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.tasks = None;
        for thread in self.threads.drain(..) {
            let _ = thread.join();
        }
    }
}
