//! The clock that operations take their time from.

use std::{
    cell::Cell,
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
    time::{Duration, SystemTime},
};

use super::Time;

thread_local! {
    static READING: Cell<Reading> = const { Cell::new(Reading::Fresh) };
}

/// How a thread reads the system's clock.
#[derive(Clone, Copy)]
enum Reading {
    Fresh,
    ToKeep,
    Kept(Time),
}

/// Puts back how the thread read the clock, after a panic too.
struct Restore(Reading);

impl Drop for Restore {
    fn drop(&mut self) {
        READING.set(self.0);
    }
}

/// The system's clock, or one that a test sets.
#[derive(Clone, Debug, Default)]
pub struct Clock(Option<Arc<AtomicI64>>);

impl Clock {
    /// A clock that stands at `now` until it is [advanced](Self::advance). Clones share it.
    pub fn stopped_at(now: Time) -> Self {
        Self(Some(Arc::new(AtomicI64::new(now.0))))
    }

    /// Moves a stopped clock on. The system's clock is left alone.
    pub fn advance(&self, duration: Duration) {
        if let Some(micros) = &self.0 {
            micros.store(self.now().saturating_add(duration).0, Relaxed);
        }
    }

    /// The present instant.
    #[inline]
    pub fn now(&self) -> Time {
        match (&self.0, READING.get()) {
            (Some(micros), _) => Time(micros.load(Relaxed)),
            (None, Reading::Kept(time)) => time,
            (None, reading) => {
                let now =
                    Time(0).saturating_add(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
                if matches!(reading, Reading::ToKeep) {
                    READING.set(Reading::Kept(now));
                }
                now
            }
        }
    }

    /// Runs `burst`, a few operations that came together, with at most one reading of the system's
    /// clock on this thread. It must not wait for time to pass.
    #[inline]
    pub fn read_once_for<T>(burst: impl FnOnce() -> T) -> T {
        let _restore = Restore(READING.replace(Reading::ToKeep));
        burst()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_stands_for_a_burst_and_no_longer() {
        let later = || {
            std::thread::sleep(Duration::from_millis(2));
            Clock::default().now()
        };
        let [first, second] = Clock::read_once_for(|| [later(), later()]);
        assert_eq!(first, second);
        assert!(later() > second);
        assert!(
            std::panic::catch_unwind(|| Clock::read_once_for(|| panic!("{}", later()))).is_err()
        );
        assert!(later() < later());
    }
}
