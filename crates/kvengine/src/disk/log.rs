//! The log, with group commit.
//!
//! Records are appended to a buffer under their partition's lock. Whoever needs one durable swaps
//! the buffer out and writes it as one frame, so one sync covers all that has arrived. A position
//! is a count of the bytes appended since the log was opened.

use std::{
    io,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering},
    },
    task::{Context, Poll, Waker},
    time::{Duration, Instant},
};

use parking_lot::{Condvar, Mutex};

use super::{
    Durability, Folder,
    format::{FrameHeader, Record},
    segment::Segment,
};
use crate::store::StoreError;

/// A buffer that grew past this is not kept.
const KEPT_CAPACITY_MAX: usize = 4 << 20;
const TICK: Duration = Duration::from_secs(1);

pub struct Log {
    pub folder: Arc<dyn Folder>,
    durability: Durability,
    buffer: Mutex<Buffer>,
    writer: Mutex<Writer>,
    /// Everything before this position may be shown.
    acknowledged: AtomicU64,
    failure: OnceLock<StoreError>,
    waiting: Mutex<Waiting>,
    flushed: Condvar,
    flush_wanted: Condvar,
    /// Bytes of frames, which for small transactions are far more than their records'.
    written: AtomicU64,
    pub syncs: AtomicU64,
    pub sync_micros: AtomicU64,
}

struct Buffer {
    frame: Vec<u8>,
    end: u64,
}

struct Writer {
    segment: Segment,
    spare: Vec<u8>,
}

#[derive(Default)]
struct Waiting {
    /// A waiter is flushing; the others sleep rather than queue for the writer.
    led: bool,
    tasks: Vec<(u64, Waker)>,
    stopping: bool,
}

/// A place in the files.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub sequence: u64,
    pub offset: u64,
}

impl Log {
    pub(super) fn new(folder: Arc<dyn Folder>, segment: Segment, durability: Durability) -> Self {
        Self {
            folder,
            durability,
            buffer: Mutex::new(Buffer { frame: FrameHeader::blank(), end: 0 }),
            writer: Mutex::new(Writer { segment, spare: FrameHeader::blank() }),
            acknowledged: AtomicU64::new(0),
            failure: OnceLock::new(),
            waiting: Mutex::default(),
            flushed: Condvar::new(),
            flush_wanted: Condvar::new(),
            written: AtomicU64::new(0),
            syncs: AtomicU64::new(0),
            sync_micros: AtomicU64::new(0),
        }
    }

    /// Adds a transaction, and gives the position just past it.
    #[inline]
    pub fn append(&self, partition: &str, effects: &[u8]) -> u64 {
        let mut buffer = self.buffer.lock();
        let before = buffer.frame.len();
        Record { partition, effects }.append_to(&mut buffer.frame);
        buffer.end += (buffer.frame.len() - before) as u64;
        buffer.end
    }

    #[inline]
    pub fn acknowledged(&self) -> u64 {
        self.acknowledged.load(Ordering::Acquire)
    }

    /// How much the files have grown since the log was opened.
    pub fn written(&self) -> u64 {
        self.written.load(Ordering::Relaxed)
    }

    /// Fails for good once a write or sync has.
    #[inline]
    pub fn healthy(&self) -> Result<(), StoreError> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// The end of all that has been acknowledged.
    pub fn place(&self) -> Place {
        let segment = &self.writer.lock().segment;
        Place { sequence: segment.header.sequence, offset: segment.end }
    }

    fn outcome(&self, position: u64) -> Option<Result<(), StoreError>> {
        if position <= self.acknowledged() { Some(Ok(())) } else { self.healthy().err().map(Err) }
    }

    /// Blocks until `position` may be shown, flushing if no one else is.
    pub fn wait(&self, position: u64) -> Result<(), StoreError> {
        let mut waiting = self.waiting.lock();
        loop {
            if let Some(outcome) = self.outcome(position) {
                return outcome;
            }
            if waiting.led {
                self.flushed.wait(&mut waiting);
                continue;
            }
            waiting.led = true;
            drop(waiting);
            // A failure is kept, and the next turn returns it.
            let _ = self.flush(&mut self.writer.lock(), self.durability == Durability::Always);
            self.wake(true);
            waiting = self.waiting.lock();
        }
    }

    /// As [`wait`](Self::wait), leaving the flush to the thread in [`run`](Self::run).
    pub fn poll(&self, position: u64, context: &Context<'_>) -> Poll<Result<(), StoreError>> {
        let mut waiting = self.waiting.lock();
        if let Some(outcome) = self.outcome(position) {
            return Poll::Ready(outcome);
        }
        waiting.tasks.push((position, context.waker().clone()));
        self.flush_wanted.notify_one();
        Poll::Pending
    }

    fn wake(&self, ends_lead: bool) {
        let mut waiting = self.waiting.lock();
        waiting.led &= !ends_lead;
        let ready = |(position, _): &mut (u64, Waker)| self.outcome(*position).is_some();
        let tasks: Vec<_> = waiting.tasks.extract_if(.., ready).collect();
        drop(waiting);
        self.flushed.notify_all();
        tasks.into_iter().for_each(|(_, task)| task.wake());
    }

    fn flush(&self, writer: &mut Writer, sync: bool) -> Result<(), StoreError> {
        self.healthy()?;
        let end = {
            let mut buffer = self.buffer.lock();
            std::mem::swap(&mut buffer.frame, &mut writer.spare);
            buffer.end
        };
        if writer.spare.len() > FrameHeader::LEN {
            self.attempt(sync, || writer.segment.write(&mut writer.spare, sync))?;
            self.written.fetch_add(writer.spare.len() as u64, Ordering::Relaxed);
            writer.spare.truncate(FrameHeader::LEN);
            writer.spare.shrink_to(KEPT_CAPACITY_MAX);
            self.acknowledged.store(end, Ordering::Release);
        }
        Ok(())
    }

    /// Runs a step whose failure ends all writing, timing it if it `syncs`.
    fn attempt(
        &self,
        syncs: bool,
        step: impl FnOnce() -> io::Result<()>,
    ) -> Result<(), StoreError> {
        let started = Instant::now();
        if let Err(cause) = step() {
            tracing::error!(%cause, "the log could not be written; refusing writes until a restart");
            self.failure.get_or_init(|| StoreError::WriteFailed { cause: cause.to_string() });
        } else if syncs {
            self.syncs.fetch_add(1, Ordering::Relaxed);
            self.sync_micros.fetch_add(started.elapsed().as_micros() as u64, Ordering::Relaxed);
        }
        self.healthy()
    }

    /// Syncs all that has been appended, whatever the durability, and says where it ends.
    pub fn sync(&self) -> Result<Place, StoreError> {
        let mut writer = self.writer.lock();
        let flushed = self.flush(&mut writer, self.durability == Durability::Always);
        let Segment { file, header, end, synced, .. } = &writer.segment;
        let (file, synced) = (Arc::clone(file), *synced);
        let place = Place { sequence: header.sequence, offset: *end };
        drop(writer);
        self.wake(false);
        flushed?;
        if synced < place.offset {
            self.attempt(true, || file.sync())?;
            let segment = &mut self.writer.lock().segment;
            if segment.header.sequence == place.sequence {
                segment.synced = segment.synced.max(place.offset);
            }
        }
        Ok(place)
    }

    /// Ends this segment and starts the next, whose number it gives.
    pub fn rotate(&self) -> io::Result<u64> {
        // The bulk is synced first, without keeping writers waiting.
        self.sync().map_err(io::Error::other)?;
        let old = &mut self.writer.lock().segment;
        self.attempt(true, || old.file.sync()).map_err(io::Error::other)?;
        let next = Segment::prepare(&*self.folder, old.header.sequence + 1, old.end)?;
        // If this fails the new segment may exist, and then the old one must not grow.
        self.attempt(false, || next.publish(&*self.folder)).map_err(io::Error::other)?;
        *old = next;
        Ok(old.header.sequence)
    }

    /// Flushes for tasks that await, and syncs once a second if `ticking`, until [`stop`](Self::stop).
    pub fn run(&self, ticking: bool) {
        let mut tick = Instant::now() + TICK;
        loop {
            let mut waiting = self.waiting.lock();
            if waiting.tasks.is_empty() && !waiting.stopping {
                self.flush_wanted.wait_until(&mut waiting, tick);
            }
            if waiting.stopping {
                return;
            }
            let wanted = waiting.tasks.iter().map(|(position, _)| *position).max();
            drop(waiting);
            // Failures reach callers through their tickets.
            if let Some(position) = wanted {
                let _ = self.wait(position);
                self.wake(false);
            }
            if Instant::now() >= tick {
                tick = Instant::now() + TICK;
                let _ = ticking.then(|| self.sync());
            }
        }
    }

    pub fn stop(&self) {
        self.waiting.lock().stopping = true;
        self.flush_wanted.notify_one();
    }

    /// Syncs, then adds an empty frame as proof of it, so that later damage to the last real frame
    /// is not mistaken for a torn write.
    pub fn close(&self) -> Result<(), StoreError> {
        self.sync()?;
        if self.acknowledged() == 0 {
            return Ok(());
        }
        let segment = &mut self.writer.lock().segment;
        self.attempt(false, || {
            segment.write(&mut FrameHeader::blank(), false)?;
            segment.file.truncate(segment.end)?;
            segment.file.sync()
        })
    }
}
