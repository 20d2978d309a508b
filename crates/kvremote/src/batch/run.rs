//! One pass over the operations of a batch.

use std::time::Instant;

use kvengine::{StoreError, Writes, store::DetachedJob};

use super::{base::Base, overlay::Overlay, view::View};
use crate::protocol::query::Queries;

/// A batch ends once it has this much, so that one script holds up the store for milliseconds.
pub const BATCH_LEN_MAX: usize = 1024;
const WRITTEN_BYTES_MAX: usize = 256 << 10;
const QUERIES_MAX: usize = 8192;

/// An operation that has been submitted and not answered.
pub struct Waiting {
    pub job: Box<dyn DetachedJob>,
    pub since: Instant,
}

/// What came of a pass.
#[derive(Default)]
pub struct Run {
    /// For each operation that ran, from the first on, whether its writes were taken.
    pub verdicts: Vec<Result<(), StoreError>>,
    /// How many of those came before the first that lacked anything.
    pub informed: usize,
    pub overlay: Overlay,
    /// Whether any of the writes is not there to free memory.
    pub grows: bool,
    pub queries: Queries,
    /// As [`Base::is_sound_guess`].
    pub is_sound_guess: bool,
}

impl Run {
    /// Runs as many of `jobs` as make one batch, and at least one. With a `refusal`, those that
    /// write get that instead, unless it is for memory that they would free.
    pub fn of(jobs: &mut [Waiting], base: Base, refusal: Option<&StoreError>) -> Self {
        let (mut run, mut writes, mut written_bytes) = (Self::default(), Writes::default(), 0);
        for Waiting { job, .. } in jobs {
            let view = View::new(&base, &run.overlay);
            job.run(&view, &mut writes);
            if view.must_wait.get() {
                break;
            }
            let is_exempt = writes.frees_memory() && refusal == Some(&StoreError::MemoryFull);
            let verdict = match refusal {
                Some(refusal) if !writes.is_empty() && !is_exempt => Err(refusal.clone()),
                _ => run.overlay.add(&base, &writes),
            };
            run.grows |= verdict.is_ok() && !writes.is_empty() && !writes.frees_memory();
            run.verdicts.push(verdict);
            written_bytes += writes.encoded().len();
            let queries = base.queries.borrow().len();
            run.informed += usize::from(queries == 0);
            if written_bytes > WRITTEN_BYTES_MAX || queries > QUERIES_MAX {
                break;
            }
        }
        Self {
            is_sound_guess: base.is_sound_guess.get(),
            queries: base.queries.into_inner(),
            ..run
        }
    }
}
