//! The allocator, and the limit on memory.
//!
//! The limit is on bytes allocated rather than resident, which fall the moment data is deleted.

use std::{
    cell::Cell,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use cap::Cap;
use kvengine::Engine;
use mimalloc::MiMalloc;

#[global_allocator]
static ALLOCATOR: Cap<MiMalloc> = Cap::new(MiMalloc, usize::MAX);

/// The allocator hands freed pages back only in the course of allocating, unless it is asked to.
const RELEASE_INTERVAL: Duration = Duration::from_millis(500);
/// A busy server soon needs again what it has just freed, unless it is this much.
const RELEASED_BYTES_MIN: u64 = 64 << 20;

/// Left to itself, the allocator hands back all that is due in the course of some thread's `free`,
/// which then holds a partition's lock for tens of milliseconds. So nothing falls due for an hour,
/// and it is handed back from here long before.
const PURGE_DELAY_MS: std::ffi::c_long = 3_600_000;
const PURGE_INTERVAL_MAX: Duration = Duration::from_secs(5);

/// Counts the times that every thread has been asked to give up its free pages.
static RELEASES: AtomicU64 = AtomicU64::new(0);

/// Gives up the calling thread's free pages, if that has been asked for. No other thread can.
pub fn release_if_asked() {
    thread_local!(static DONE: Cell<u64> = const { Cell::new(0) });
    let asked = RELEASES.load(Relaxed);
    if DONE.replace(asked) != asked {
        mimalloc::collect(false);
    }
}

/// Decides when freed memory goes back to the system.
struct Releaser {
    looked_at: Instant,
    purged_at: Instant,
    used: u64,
    was_idle: bool,
    /// For how many more looks pages that the threads give up are handed back.
    purges: u8,
}

impl Releaser {
    fn look(&mut self, used: u64) {
        if self.looked_at.elapsed() < RELEASE_INTERVAL {
            return;
        }
        if self.purges > 0 || self.purged_at.elapsed() > PURGE_INTERVAL_MAX {
            // This is the slow part, so it stays off the threads that serve.
            mimalloc::collect(true);
            self.purged_at = Instant::now();
        }
        let (is_idle, mut purges) = (used == self.used, self.purges.saturating_sub(1));
        if (is_idle && !self.was_idle) || used + RELEASED_BYTES_MIN < self.used {
            RELEASES.fetch_add(1, Relaxed);
            purges = 2;
        }
        *self = Self { looked_at: Instant::now(), used, was_idle: is_idle, purges, ..*self };
    }
}

/// Keeps the figure current for as long as the process runs, and `engine` within the limit.
pub fn watch(engine: Option<Engine>, max_bytes: u64) -> std::io::Result<Arc<resp::Memory>> {
    let memory = Arc::new(resp::Memory::default());
    memory.max.store(max_bytes, Relaxed);
    let watched = Arc::clone(&memory);
    thread::Builder::new().name("memory".into()).spawn(move || {
        mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, PURGE_DELAY_MS);
        let now = Instant::now();
        let mut releaser =
            Releaser { looked_at: now, purged_at: now, used: 0, was_idle: false, purges: 0 };
        loop {
            let (used, max) = (ALLOCATOR.allocated() as u64, watched.max.load(Relaxed));
            watched.used.store(used, Relaxed);
            engine.iter().for_each(|engine| engine.set_memory_full(max != 0 && used > max));
            releaser.look(used);
            thread::sleep(Duration::from_millis(if max == 0 { 50 } else { 2 }));
        }
    })?;
    Ok(memory)
}
