//! Writes a snapshot's file.

use std::{io, sync::Arc};

use super::{
    File,
    format::{FileHeader, FrameHeader, Kind, Record, UNFINISHED},
    log::Log,
    recovery::remove_obsolete,
};

/// Syncing in small doses keeps the disk free for the log's own syncs.
const FRAME_BYTES: usize = 1 << 20;

/// A snapshot in the making. Dropped unfinished, it removes its file.
pub struct SnapshotFile {
    log: Arc<Log>,
    file: Arc<dyn File>,
    header: FileHeader,
    end: u64,
    frame: Vec<u8>,
}

impl SnapshotFile {
    /// Starts a new segment of the log, and the snapshot that it will be replayed over.
    pub fn begin(log: &Arc<Log>) -> io::Result<Self> {
        let header = FileHeader::new(Kind::Snapshot, log.rotate()?, 0);
        let file = log.folder.create(&unfinished_name(&header))?;
        Ok(Self {
            log: Arc::clone(log),
            file,
            header,
            end: FileHeader::LEN as u64,
            frame: FrameHeader::blank(),
        })
    }

    pub fn add(&mut self, partition: &str, effects: &[u8]) -> io::Result<()> {
        Record { partition, effects }.append_to(&mut self.frame);
        if self.frame.len() >= FRAME_BYTES {
            self.write_frame()?;
            self.file.sync()?;
            // Or the cache would grow by the size of the data, and stall the disk when it is freed.
            self.file.uncache(0..self.end);
        }
        Ok(())
    }

    fn write_frame(&mut self) -> io::Result<()> {
        FrameHeader::seal(&mut self.frame, &self.header, self.end, self.end);
        self.file.write_at(&self.frame, self.end)?;
        self.end += self.frame.len() as u64;
        self.frame.truncate(FrameHeader::LEN);
        Ok(())
    }

    /// Makes the snapshot the one that counts, removes the files before it, and gives its size.
    pub fn finish(mut self) -> io::Result<u64> {
        if self.frame.len() > FrameHeader::LEN {
            self.write_frame()?;
        }
        // The empty frame that marks the end.
        self.write_frame()?;
        // The walk saw changes up to now, some of them in part, so the log must hold them all.
        self.header.log_offset = self.log.sync().map_err(io::Error::other)?.offset;
        self.file.write_at(&self.header.to_bytes(), 0)?;
        self.file.sync()?;
        let folder = &*self.log.folder;
        folder.rename(
            &unfinished_name(&self.header),
            &Kind::Snapshot.file_name(self.header.sequence),
        )?;
        folder.sync()?;
        remove_obsolete(folder, self.header.sequence)?;
        Ok(self.end)
    }
}

impl Drop for SnapshotFile {
    fn drop(&mut self) {
        // Gone already if it was finished; and recovery removes what this cannot.
        let _ = self.log.folder.remove(&unfinished_name(&self.header));
    }
}

fn unfinished_name(header: &FileHeader) -> String {
    Kind::Snapshot.file_name(header.sequence) + UNFINISHED
}
