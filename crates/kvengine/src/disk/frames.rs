//! Reads the frames of one file, and tells a torn end from damage.

use std::{path::PathBuf, sync::Arc};

use super::{
    File, Folder, OpenError,
    error::At,
    format::{FileHeader, FrameHeader, Kind},
};

const SEARCH_WINDOW_BYTES: usize = 1 << 20;

/// Where a file's frames must end.
#[derive(Clone, Copy, Debug)]
pub enum End {
    /// At an empty frame, the last in the file, as a snapshot's do.
    Marker,
    /// Exactly here.
    At(u64),
    /// Here or later, wherever a crash left them.
    AtLeast(u64),
}

pub struct Frames {
    pub file: Arc<dyn File>,
    pub path: PathBuf,
    pub header: FileHeader,
    pub end: End,
    /// Just past the last good frame.
    pub offset: u64,
    /// How much of the file those frames show to have been synced.
    pub synced: u64,
    size: u64,
}

impl Frames {
    pub fn open(folder: &dyn Folder, kind: Kind, sequence: u64) -> Result<Self, OpenError> {
        let name = kind.file_name(sequence);
        let path = folder.path().join(&name);
        let frames = Self::of(folder.open(&name).at(&path)?, path, kind)?;
        if frames.header.sequence != sequence {
            return Err(OpenError::Foreign { path: frames.path });
        }
        Ok(frames)
    }

    pub fn of(file: Arc<dyn File>, path: PathBuf, kind: Kind) -> Result<Self, OpenError> {
        let size = file.size().at(&path)?;
        let mut bytes = [0; FileHeader::LEN];
        if size >= bytes.len() as u64 {
            file.read_at(&mut bytes, 0).at(&path)?;
        }
        let header = FileHeader::parse(&bytes, kind, &path)?;
        let end = if kind == Kind::Snapshot { End::Marker } else { End::AtLeast(0) };
        Ok(Self {
            file,
            path,
            header,
            end,
            offset: bytes.len() as u64,
            synced: bytes.len() as u64,
            size,
        })
    }

    /// Reads the next frame, header and payload, into `frame`; or says that there is no other.
    pub fn next(&mut self, frame: &mut Vec<u8>) -> Result<bool, OpenError> {
        if matches!(self.end, End::At(end) if self.offset == end) {
            return Ok(false);
        }
        if !self.read_frame(frame).at(&self.path)? {
            return match self.end {
                End::AtLeast(end) if self.offset >= end && !self.was_synced().at(&self.path)? => {
                    Ok(false)
                }
                _ => Err(self.damage_at(self.offset)),
            };
        }
        self.offset += frame.len() as u64;
        match self.end {
            End::Marker if frame.len() == FrameHeader::LEN => {
                if self.offset == self.size {
                    Ok(false)
                } else {
                    Err(self.damage_at(self.offset))
                }
            }
            _ => Ok(true),
        }
    }

    pub fn damage_at(&self, offset: u64) -> OpenError {
        OpenError::Damaged { path: self.path.clone(), offset }
    }

    fn read_frame(&mut self, frame: &mut Vec<u8>) -> std::io::Result<bool> {
        let mut bytes = [0; FrameHeader::LEN];
        let Some(room) = self.size.checked_sub(self.offset + bytes.len() as u64) else {
            return Ok(false);
        };
        self.file.read_at(&mut bytes, self.offset)?;
        let header = FrameHeader::parse(&bytes, &self.header, self.offset);
        let Some(header) = header.filter(|header| header.payload_len <= room) else {
            return Ok(false);
        };
        frame.resize(bytes.len() + header.payload_len as usize, 0);
        let payload = &mut frame[bytes.len()..];
        self.file.read_at(payload, self.offset + bytes.len() as u64)?;
        let is_whole = header.matches(payload);
        if is_whole {
            self.synced = header.synced;
        }
        Ok(is_whole)
    }

    /// Whether a later frame shows that the bad one at `offset` had been synced. A power cut can
    /// land a later frame and not an earlier one, so merely finding one proves nothing.
    fn was_synced(&self) -> std::io::Result<bool> {
        let mut window = Vec::new();
        for start in (self.offset..self.size).step_by(SEARCH_WINDOW_BYTES) {
            window.resize(
                (SEARCH_WINDOW_BYTES + FrameHeader::LEN).min((self.size - start) as usize),
                0,
            );
            self.file.read_at(&mut window, start)?;
            let mut headers = (window.array_windows().zip(start..))
                .filter_map(|(bytes, offset)| FrameHeader::parse(bytes, &self.header, offset));
            if headers.any(|header| header.synced > self.offset) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
