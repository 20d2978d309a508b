//! A backup: the snapshot's frames and the log's, joined into one snapshot file.

use std::{fs, path::Path, sync::Arc};

use super::{
    Folder, OpenError, OsFolder,
    error::At,
    format::{FileHeader, FrameHeader, Kind, UNFINISHED},
    frames::Frames,
    recovery::Chain,
    segment::Segment,
};

/// The bytes of a backup, in pieces. Every frame is verified as it is copied.
pub struct Backup {
    /// The last to be read comes first.
    files: Vec<Frames>,
    header: FileHeader,
    offset: u64,
    ended: bool,
}

impl Backup {
    /// A backup of a folder that no process has open.
    pub fn of_folder(folder: &dyn Folder) -> Result<Self, OpenError> {
        Chain::existing(folder).map(Self::of)
    }

    /// The contents of a backup file, which reading them through verifies.
    pub fn from_file(path: &Path) -> Result<Self, OpenError> {
        let file = Arc::new(fs::File::open(path).at(path)?);
        Ok(Self::of(Chain(vec![Frames::of(file, path.into(), Kind::Snapshot)?])))
    }

    pub(crate) fn of(Chain(mut files): Chain) -> Self {
        files.reverse();
        Self { files, header: FileHeader::new(Kind::Snapshot, 1, 0), offset: 0, ended: false }
    }

    fn piece(&mut self) -> Result<Vec<u8>, OpenError> {
        if self.offset == 0 {
            return Ok(self.header.to_bytes().into());
        }
        let (mut joined, mut frame) = (FrameHeader::blank(), Vec::new());
        while let Some(file) = self.files.last_mut().filter(|_| joined.len() < 1 << 20) {
            if file.next(&mut frame)? {
                joined.extend_from_slice(&frame[FrameHeader::LEN..]);
            } else {
                self.files.pop();
            }
        }
        self.ended = joined.len() == FrameHeader::LEN;
        FrameHeader::seal(&mut joined, &self.header, self.offset, self.offset);
        Ok(joined)
    }
}

impl Iterator for Backup {
    type Item = Result<Vec<u8>, OpenError>;

    fn next(&mut self) -> Option<Self::Item> {
        let piece = (!self.ended).then(|| self.piece())?;
        match &piece {
            Ok(bytes) => self.offset += bytes.len() as u64,
            Err(_) => self.ended = true,
        }
        Some(piece)
    }
}

/// Makes the folder `dir`, which must be missing or empty, hold what the backup file holds.
pub fn restore(backup: &Path, dir: &Path) -> Result<(), OpenError> {
    let backup = Backup::from_file(backup)?;
    let folder = OsFolder::create(dir)?;
    let name = Kind::Snapshot.file_name(1);
    let unfinished = name.clone() + UNFINISHED;
    // A freshly made file system has a `lost+found`.
    if folder.list().at(dir)?.iter().any(|found| *found != unfinished && found != "lost+found") {
        return Err(OpenError::NotEmpty { path: dir.into() });
    }
    let file = folder.create(&unfinished).at(dir)?;
    let mut end = 0;
    for piece in backup {
        let piece = piece.inspect_err(|_| _ = folder.remove(&unfinished))?;
        file.write_at(&piece, end).at(dir)?;
        end += piece.len() as u64;
    }
    file.sync().and_then(|()| folder.rename(&unfinished, &name)).at(dir)?;
    Segment::first(&folder).map(drop)
}
