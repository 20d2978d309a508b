//! The segment of the log that is being written.

use std::{io, sync::Arc};

use super::{
    File, Folder, OpenError,
    error::At,
    format::{FileHeader, FrameHeader, Kind, UNFINISHED},
    frames::Frames,
};

/// A sync is over twice as quick when the file need not grow, so zeros are written ahead.
static ZEROS: [u8; 256 << 10] = [0; 256 << 10];
/// For larger frames, writing every byte twice costs more than growing the file does.
const ZEROED_FRAME_BYTES_MAX: usize = 64 << 10;
/// The log is seldom read, so its pages are given back in steps of this size. The kernel then
/// uses the same few again, which is quicker than finding new ones and evicts nothing else.
const UNCACHE_STEP: u64 = 2 << 20;

pub struct Segment {
    pub file: Arc<dyn File>,
    pub header: FileHeader,
    /// Where the next frame goes.
    pub end: u64,
    pub synced: u64,
    zeroed: u64,
    uncached: u64,
}

impl Segment {
    /// Writes an empty segment, which counts for nothing until it is [published](Self::publish).
    pub fn prepare(folder: &dyn Folder, sequence: u64, previous_end: u64) -> io::Result<Self> {
        let header = FileHeader::new(Kind::Log, sequence, previous_end);
        let file = folder.create(&(Kind::Log.file_name(sequence) + UNFINISHED))?;
        file.write_at(&header.to_bytes(), 0)?;
        file.sync()?;
        Ok(Self::at(file, header, FileHeader::LEN as u64))
    }

    pub fn publish(&self, folder: &dyn Folder) -> io::Result<()> {
        let name = Kind::Log.file_name(self.header.sequence);
        folder.rename(&(name.clone() + UNFINISHED), &name)?;
        folder.sync()
    }

    /// The first segment of a new store.
    pub fn first(folder: &dyn Folder) -> Result<Self, OpenError> {
        let segment = Self::prepare(folder, 1, 0).at(folder.path())?;
        segment.publish(folder).at(folder.path())?;
        Ok(segment)
    }

    /// Carries on after the frames that were read. What lies beyond them is cleared, lest an old
    /// frame follow a new one. The last of them are written again and synced, since they are about
    /// to be shown, and after a failed sync the kernel serves pages that it will never write.
    pub fn resume(read: Frames) -> Result<Self, OpenError> {
        let mut doubtful = vec![0; (read.offset - read.synced) as usize];
        let mut settle = || {
            read.file.read_at(&mut doubtful, read.synced)?;
            read.file.write_at(&doubtful, read.synced)?;
            read.file.truncate(read.offset)?;
            read.file.sync()
        };
        settle().at(&read.path)?;
        Ok(Self::at(read.file, read.header, read.offset))
    }

    fn at(file: Arc<dyn File>, header: FileHeader, end: u64) -> Self {
        Self { file, header, end, synced: end, zeroed: end, uncached: 0 }
    }

    /// Writes `frame` after the others, and syncs it if asked to. A failure leaves `end` as it was.
    pub fn write(&mut self, frame: &mut [u8], sync: bool) -> io::Result<()> {
        FrameHeader::seal(frame, &self.header, self.end, self.synced);
        self.file.write_at(frame, self.end)?;
        let end = self.end + frame.len() as u64;
        if sync {
            if end > self.zeroed && frame.len() <= ZEROED_FRAME_BYTES_MAX {
                self.file.write_at(&ZEROS, end)?;
                self.zeroed = end + ZEROS.len() as u64;
            }
            self.file.sync()?;
            self.synced = end;
            let behind = end - end % UNCACHE_STEP;
            if behind > self.uncached {
                self.file.uncache(std::mem::replace(&mut self.uncached, behind)..behind);
            }
        }
        self.end = end;
        Ok(())
    }
}
