//! A folder in memory, with a real disk's faults:
//!
//! - Any change may fail, a write after only part of it. The process may die at any change.
//! - A power cut lands any of the sectors, lengths and names that were not synced.
//! - A failed sync lands any of its sectors and forgets the rest, which can still be read.

use std::{collections::BTreeMap, io, path::Path, sync::Arc};

use fastrand::Rng;
use kvengine::disk::{File, Folder};
use parking_lot::Mutex;

const SECTOR_BYTES: usize = 512;

#[derive(Clone)]
pub struct Disk(Arc<Mutex<State>>);

/// A name that goes and a name that comes, together.
type Renaming = (Option<String>, Option<(String, usize)>);

struct State {
    rng: Rng,
    files: Vec<Contents>,
    names: BTreeMap<String, usize>,
    synced_names: BTreeMap<String, usize>,
    renamings: Vec<Renaming>,
    /// How many changes are left before one fails, and whether the process dies there.
    fault: Option<(u32, bool)>,
    has_failed: bool,
    is_dead: bool,
    /// The start of the names of files whose sync does nothing; `/` is the folder itself.
    unsynced: Option<&'static str>,
}

#[derive(Default)]
struct Contents {
    first_name: String,
    bytes: Vec<u8>,
    synced: Vec<u8>,
    changes: Vec<Change>,
}

enum Change {
    Write(usize, Vec<u8>),
    Truncate(usize),
}

fn write(bytes: &mut Vec<u8>, offset: usize, written: &[u8]) {
    let end = offset + written.len();
    bytes.extend_from_slice(&vec![0; end.saturating_sub(bytes.len())]);
    bytes[offset..end].copy_from_slice(written);
}

impl Contents {
    /// Makes durable the parts of the changes that `lands` picks, and forgets the rest.
    fn settle(&mut self, mut lands: impl FnMut() -> bool) {
        for change in self.changes.drain(..) {
            match change {
                Change::Truncate(size) if lands() => self.synced.resize(size, 0),
                Change::Truncate(_) => {}
                Change::Write(mut offset, written) => {
                    let (first, rest) =
                        written.split_at(written.len().min(SECTOR_BYTES - offset % SECTOR_BYTES));
                    for sector in [first].into_iter().chain(rest.chunks(SECTOR_BYTES)) {
                        if lands() {
                            write(&mut self.synced, offset, sector);
                        }
                        offset += sector.len();
                    }
                }
            }
        }
    }
}

impl State {
    /// Fails if this change is to.
    fn step(&mut self) -> io::Result<()> {
        match &mut self.fault {
            _ if self.is_dead => {}
            Some((0, dies)) => (self.is_dead, self.has_failed, self.fault) = (*dies, true, None),
            Some((left, _)) => {
                *left -= 1;
                return Ok(());
            }
            None => return Ok(()),
        }
        Err(io::Error::other("a simulated fault"))
    }

    fn rename(&mut self, from: Option<&str>, to: Option<(&str, usize)>) {
        let (from, to) = (from.map(String::from), to.map(|(name, file)| (name.to_owned(), file)));
        from.iter().for_each(|name| _ = self.names.remove(name));
        self.names.extend(to.clone());
        self.renamings.push((from, to));
    }

    fn find(&self, name: &str) -> io::Result<usize> {
        self.names.get(name).copied().ok_or(io::ErrorKind::NotFound.into())
    }
}

impl Disk {
    pub fn new(rng: Rng, unsynced: Option<&'static str>) -> Self {
        Self(Arc::new(Mutex::new(State {
            rng,
            files: Vec::new(),
            names: BTreeMap::new(),
            synced_names: BTreeMap::new(),
            renamings: Vec::new(),
            fault: None,
            has_failed: false,
            is_dead: false,
            unsynced,
        })))
    }

    /// Makes the change after the next `changes` fail, and all later ones too if the process `dies`.
    pub fn fail_after(&self, changes: u32, dies: bool) {
        self.0.lock().fault = Some((changes, dies));
    }

    pub fn has_failed(&self) -> bool {
        self.0.lock().has_failed
    }

    pub fn is_dead(&self) -> bool {
        self.0.lock().is_dead
    }

    /// Nothing that the process does from now on has any effect.
    pub fn kill_process(&self) {
        self.0.lock().is_dead = true;
    }

    /// Readies the disk for a new process, after a power cut or with the kernel's cache intact.
    pub fn restart(&self, power_cut: bool) {
        let state = &mut *self.0.lock();
        (state.fault, state.has_failed, state.is_dead) = (None, false, false);
        if !power_cut {
            return;
        }
        let odds = state.rng.choice([0.0, 0.5, 0.9, 1.0]).unwrap();
        for file in &mut state.files {
            file.settle(|| state.rng.f32() < odds);
            file.bytes.clone_from(&file.synced);
        }
        for (from, to) in state.renamings.drain(..).filter(|_| state.rng.bool()) {
            from.iter().for_each(|name| _ = state.synced_names.remove(name));
            state.synced_names.extend(to);
        }
        state.names.clone_from(&state.synced_names);
    }
}

impl Folder for Disk {
    fn path(&self) -> &Path {
        Path::new("simulated")
    }

    fn list(&self) -> io::Result<Vec<String>> {
        Ok(self.0.lock().names.keys().cloned().collect())
    }

    fn create(&self, name: &str) -> io::Result<Arc<dyn File>> {
        let mut state = self.0.lock();
        state.step()?;
        let file = state.files.len();
        state.files.push(Contents { first_name: name.into(), ..Contents::default() });
        state.rename(None, Some((name, file)));
        Ok(Arc::new(Handle(self.clone(), file)))
    }

    fn open(&self, name: &str) -> io::Result<Arc<dyn File>> {
        Ok(Arc::new(Handle(self.clone(), self.0.lock().find(name)?)))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let mut state = self.0.lock();
        let file = state.step().and_then(|()| state.find(from))?;
        state.rename(Some(from), Some((to, file)));
        Ok(())
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        let mut state = self.0.lock();
        state.step().and_then(|()| state.find(name))?;
        state.rename(Some(name), None);
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        let state = &mut *self.0.lock();
        state.step()?;
        if state.unsynced != Some("/") {
            state.synced_names.clone_from(&state.names);
            state.renamings.clear();
        }
        Ok(())
    }
}

struct Handle(Disk, usize);

impl File for Handle {
    fn size(&self) -> io::Result<u64> {
        Ok(self.0.0.lock().files[self.1].bytes.len() as u64)
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let state = self.0.0.lock();
        io::Read::read_exact(&mut &state.files[self.1].bytes[offset as usize..], buffer)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        let state = &mut *self.0.0.lock();
        let (was_dead, outcome) = (state.is_dead, state.step());
        if !was_dead {
            let len = if outcome.is_ok() { bytes.len() } else { state.rng.usize(..=bytes.len()) };
            let file = &mut state.files[self.1];
            write(&mut file.bytes, offset as usize, &bytes[..len]);
            file.changes.push(Change::Write(offset as usize, bytes[..len].into()));
        }
        outcome
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        let mut state = self.0.0.lock();
        state.step()?;
        state.files[self.1].bytes.resize(size as usize, 0);
        state.files[self.1].changes.push(Change::Truncate(size as usize));
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        let state = &mut *self.0.0.lock();
        let (outcome, file) = (state.step(), &mut state.files[self.1]);
        let is_skipped = state.unsynced.is_some_and(|start| file.first_name.starts_with(start));
        if !state.is_dead && !is_skipped {
            file.settle(|| outcome.is_ok() || state.rng.bool());
        }
        outcome
    }
}
