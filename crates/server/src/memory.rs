//! The allocator, and the limit on memory.
//!
//! The limit is on bytes allocated rather than resident, which fall the moment data is deleted.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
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

/// Keeps the figure current for as long as the process runs, and `engine` within the limit.
pub fn watch(engine: Option<Engine>, max_bytes: u64) -> std::io::Result<Arc<resp::Memory>> {
    let memory = Arc::new(resp::Memory::default());
    memory.max.store(max_bytes, Relaxed);
    let watched = Arc::clone(&memory);
    thread::Builder::new().name("memory".into()).spawn(move || {
        let (mut released_at, mut used_then) = (Instant::now(), 0);
        loop {
            let (used, max) = (ALLOCATOR.allocated() as u64, watched.max.load(Relaxed));
            watched.used.store(used, Relaxed);
            engine.iter().for_each(|engine| engine.set_memory_full(max != 0 && used > max));
            if released_at.elapsed() >= RELEASE_INTERVAL {
                // A busy server soon needs again what it has just freed.
                let is_idle = used == used_then;
                mimalloc::collect(is_idle);
                (released_at, used_then) = (Instant::now(), used);
            }
            thread::sleep(Duration::from_millis(if max == 0 { 50 } else { 2 }));
        }
    })?;
    Ok(memory)
}
