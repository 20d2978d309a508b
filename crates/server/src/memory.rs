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

/// Counts the times that every thread has been asked to hand back its free pages.
static RELEASES: AtomicU64 = AtomicU64::new(0);

/// Hands back the calling thread's free pages, if that has been asked for. No other thread can.
pub fn release_if_asked() {
    thread_local!(static DONE: Cell<u64> = const { Cell::new(0) });
    let asked = RELEASES.load(Relaxed);
    if DONE.replace(asked) != asked {
        mimalloc::collect(true);
    }
}

/// Keeps the figure current for as long as the process runs, and `engine` within the limit.
pub fn watch(engine: Option<Engine>, max_bytes: u64) -> std::io::Result<Arc<resp::Memory>> {
    let memory = Arc::new(resp::Memory::default());
    memory.max.store(max_bytes, Relaxed);
    let watched = Arc::clone(&memory);
    thread::Builder::new().name("memory".into()).spawn(move || {
        let (mut looked_at, mut used_then, mut was_idle) = (Instant::now(), 0, false);
        loop {
            let (used, max) = (ALLOCATOR.allocated() as u64, watched.max.load(Relaxed));
            watched.used.store(used, Relaxed);
            engine.iter().for_each(|engine| engine.set_memory_full(max != 0 && used > max));
            if looked_at.elapsed() >= RELEASE_INTERVAL {
                let is_idle = used == used_then;
                if (is_idle && !was_idle) || used + RELEASED_BYTES_MIN < used_then {
                    RELEASES.fetch_add(1, Relaxed);
                }
                (looked_at, used_then, was_idle) = (Instant::now(), used, is_idle);
            }
            release_if_asked();
            thread::sleep(Duration::from_millis(if max == 0 { 50 } else { 2 }));
        }
    })?;
    Ok(memory)
}
