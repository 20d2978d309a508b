//! What clients see while the log is being synced.

use std::{
    io::{self, ErrorKind},
    path::Path,
    sync::Arc,
    thread,
    time::Duration,
};

use crossbeam::channel::{Receiver, Sender, bounded, unbounded};
use kvengine::{
    Engine,
    disk::{File, Folder, OsFolder},
    engine::Options,
};
use resp::{Config, Limits};

use crate::Running;

/// How a sync that has been held up is to end.
type Verdict = Sender<io::Result<()>>;

/// Each sync takes any request that is waiting to hold one up.
struct Slow<T>(T, Receiver<Sender<Verdict>>);

impl Folder for Slow<OsFolder> {
    fn path(&self) -> &Path {
        self.0.path()
    }
    fn list(&self) -> io::Result<Vec<String>> {
        self.0.list()
    }
    fn create(&self, name: &str) -> io::Result<Arc<dyn File>> {
        Ok(Arc::new(Slow(self.0.create(name)?, self.1.clone())))
    }
    fn open(&self, name: &str) -> io::Result<Arc<dyn File>> {
        self.0.open(name)
    }
    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.0.rename(from, to)
    }
    fn remove(&self, name: &str) -> io::Result<()> {
        self.0.remove(name)
    }
    fn sync(&self) -> io::Result<()> {
        self.0.sync()
    }
}

impl File for Slow<Arc<dyn File>> {
    fn size(&self) -> io::Result<u64> {
        self.0.size()
    }
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.0.read_at(buffer, offset)
    }
    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.0.write_at(bytes, offset)
    }
    fn truncate(&self, size: u64) -> io::Result<()> {
        self.0.truncate(size)
    }
    fn sync(&self) -> io::Result<()> {
        if let Ok(holder) = self.1.try_recv() {
            let (verdict, outcome) = bounded(1);
            holder.send(verdict).unwrap();
            outcome.recv().map_err(io::Error::other)??;
        }
        self.0.sync()
    }
}

#[test]
fn a_long_turn_is_answered_after_its_sync_and_keeps_no_one_else_waiting() {
    let (dir, (hold_up, requests)) = (tempfile::tempdir().unwrap(), unbounded());
    let folder = Arc::new(Slow(OsFolder::create(dir.path()).unwrap(), requests));
    let options = Options { background: false, ..Options::default() };
    let config = Config::new(Engine::open_with(folder, options).unwrap());
    let patience = Duration::from_millis(200);
    let running = Running::limited(config, Limits { patience, ..Limits::default() });
    // Connections are dealt to two event loops in turn.
    let [mut writer, _, mut neighbour] = [(); 3].map(|()| running.client());
    let outcomes =
        [("a", Ok(()), ":100000001"), ("b", Err(io::Error::other("no disk")), "no disk")];
    for (key, outcome, expected) in outcomes {
        let (holder, held) = bounded(1);
        hold_up.send(holder).unwrap();
        // Filling 100 MB takes far longer than a turn may.
        writer.send(format!("SETRANGE {key} 100000000 x\n"));
        let verdict = held.recv().unwrap();
        neighbour.check("PING => +PONG");
        // A slow disk is not taken for a client that does not read.
        thread::sleep(4 * patience);
        let socket = writer.0.get_ref();
        socket.set_nonblocking(true).unwrap();
        assert_eq!(socket.peek(&mut [0]).unwrap_err().kind(), ErrorKind::WouldBlock);
        socket.set_nonblocking(false).unwrap();

        verdict.send(outcome).unwrap();
        let reply = writer.read().to_string();
        assert!(reply.contains(expected), "{reply}");
        writer.check("PING => +PONG");
    }
}
