//! Frees large values on a thread of its own, so that no lock is held meanwhile.

use std::sync::LazyLock;

use crossbeam::channel::{Sender, unbounded};

static DISPOSER: LazyLock<Sender<Box<dyn Send>>> = LazyLock::new(|| {
    let (sender, garbage) = unbounded();
    // Without the thread, sending fails and the caller frees the value itself.
    let _ = std::thread::Builder::new()
        .name("dispose".into())
        .spawn(|| garbage.into_iter().for_each(drop));
    sender
});

pub fn dispose(garbage: impl Send + 'static) {
    let _ = DISPOSER.send(Box::new(garbage));
}
