//! All file access, behind traits so that tests can fail, tear and reorder writes.

use std::{
    fs, io,
    ops::Range,
    os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{OpenError, error::At};

/// A folder that one store has to itself. A change of names is durable only after `sync`.
pub trait Folder: Send + Sync {
    /// Where it is, for messages.
    fn path(&self) -> &Path;
    /// The names of its files.
    fn list(&self) -> io::Result<Vec<String>>;
    /// Makes an empty file, in place of any of that name.
    fn create(&self, name: &str) -> io::Result<Arc<dyn File>>;
    /// Opens a file, which stays readable if it is then removed.
    fn open(&self, name: &str) -> io::Result<Arc<dyn File>>;
    /// Renames a file in one step.
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;
    /// Removes a file.
    fn remove(&self, name: &str) -> io::Result<()>;
    /// Makes the names durable.
    fn sync(&self) -> io::Result<()>;
}

/// An open file. A change is durable only after `sync`.
pub trait File: Send + Sync {
    /// Its length in bytes.
    fn size(&self) -> io::Result<u64>;
    /// Fills `buffer` from `offset`.
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()>;
    /// Writes all of `bytes` at `offset`.
    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()>;
    /// Cuts it to `size` bytes.
    fn truncate(&self, size: u64) -> io::Result<()>;
    /// Makes its contents and length durable.
    fn sync(&self) -> io::Result<()>;
    /// A hint that these bytes, which are synced, will not be read soon.
    fn uncache(&self, _bytes: Range<u64>) {}
}

/// A real folder, locked against other processes. What it creates is private to the owner.
#[derive(Debug)]
pub struct OsFolder {
    path: PathBuf,
    /// Holds the lock.
    handle: fs::File,
}

impl OsFolder {
    /// Locks the folder at `path`, creating it if need be.
    pub fn create(path: &Path) -> Result<Self, OpenError> {
        let absolute = std::path::absolute(path).at(path)?;
        let missing = absolute.ancestors().take_while(|folder| !folder.exists()).count();
        fs::DirBuilder::new().recursive(true).mode(0o700).create(path).at(path)?;
        for parent in absolute.ancestors().skip(1).take(missing) {
            fs::File::open(parent).and_then(|parent| parent.sync_all()).at(parent)?;
        }
        Self::existing(path)
    }

    /// Locks the folder at `path`, which must exist.
    pub fn existing(path: &Path) -> Result<Self, OpenError> {
        let handle = fs::File::open(path).at(path)?;
        match handle.try_lock() {
            Ok(()) => Ok(Self { path: path.into(), handle }),
            Err(fs::TryLockError::WouldBlock) => Err(OpenError::Locked { path: path.into() }),
            Err(fs::TryLockError::Error(cause)) => Err(cause).at(path),
        }
    }

    fn open_with(&self, name: &str, create: bool) -> io::Result<fs::File> {
        let mut options = fs::File::options();
        options.read(true).write(true).create(create).truncate(create).mode(0o600);
        options.open(self.path.join(name))
    }
}

impl Drop for OsFolder {
    fn drop(&mut self) {
        // Closing alone would not do while a child process that is starting shares the handle.
        let _ = self.handle.unlock();
    }
}

impl Folder for OsFolder {
    fn path(&self) -> &Path {
        &self.path
    }

    fn list(&self) -> io::Result<Vec<String>> {
        fs::read_dir(&self.path)?
            .map(|entry| Ok(entry?.file_name().to_string_lossy().into()))
            .collect()
    }

    fn create(&self, name: &str) -> io::Result<Arc<dyn File>> {
        Ok(Arc::new(self.open_with(name, true)?))
    }

    fn open(&self, name: &str) -> io::Result<Arc<dyn File>> {
        let file = self.open_with(name, false)?;
        // Keeps `remove` from emptying it.
        file.try_lock_shared()?;
        Ok(Arc::new(file))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.path.join(from), self.path.join(to))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        let path = self.path.join(name);
        let file = fs::File::options().write(true).open(&path);
        fs::remove_file(path)?;
        // Closing frees whatever this does not.
        let _ = file.and_then(free_in_steps);
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        self.handle.sync_all()
    }
}

/// Empties a file that has no name and no reader left. Freeing it all at once can keep the disk
/// from the log's syncs for a tenth of a second.
fn free_in_steps(file: fs::File) -> io::Result<()> {
    const STEP_BYTES: u64 = 4 << 20;
    file.try_lock()?;
    let metadata = file.metadata()?;
    let steps = if metadata.nlink() == 0 { metadata.len() / STEP_BYTES } else { 0 };
    (0..steps).rev().try_for_each(|left| file.set_len(left * STEP_BYTES).and(file.sync_data()))
}

impl File for fs::File {
    fn size(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.read_exact_at(buffer, offset)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.write_all_at(bytes, offset)
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        self.set_len(size)
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data()
    }

    #[cfg(target_os = "linux")]
    fn uncache(&self, bytes: Range<u64>) {
        use rustix::fs::{Advice, fadvise};
        if let len @ Some(_) = std::num::NonZeroU64::new(bytes.end - bytes.start) {
            let _ = fadvise(self, bytes.start, len, Advice::DontNeed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_removed_file_stays_whole_for_a_reader_and_under_another_name() {
        const SIZE: u64 = 9 << 20;
        let dir = tempfile::tempdir().unwrap();
        let folder = OsFolder::create(dir.path()).unwrap();
        for name in ["read", "linked"] {
            folder.create(name).unwrap().truncate(SIZE).unwrap();
        }
        let reader = folder.open("read").unwrap();
        fs::hard_link(dir.path().join("linked"), dir.path().join("copy")).unwrap();
        ["read", "linked"].into_iter().for_each(|name| folder.remove(name).unwrap());
        assert_eq!(folder.list().unwrap(), ["copy"]);
        assert_eq!(reader.size().unwrap(), SIZE);
        assert_eq!(folder.open("copy").unwrap().size().unwrap(), SIZE);
    }
}
