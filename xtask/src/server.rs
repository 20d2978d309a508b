//! One server process: finding its program, starting it, killing it.

use std::{
    env,
    ffi::OsString,
    fs::{self, File},
    net::{Ipv4Addr, TcpListener},
    path::Path,
    process::{Child, Command},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use redis::{Connection, FromRedisValue};
use tempfile::TempDir;

pub(crate) const PATIENCE: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// Another process can take a port between our finding it free and the server binding it.
const START_ATTEMPTS: usize = 3;
const LOG: &str = "server.log";

/// Which server to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Program {
    /// `$REDIS_SERVER`, or else `redis-server` on `PATH`.
    Redis,
    /// `$VALKEY_SERVER`, or else `valkey-server` on `PATH`.
    Valkey,
}

impl Program {
    fn variable_and_name(self) -> (&'static str, &'static str) {
        match self {
            Self::Redis => ("REDIS_SERVER", "redis-server"),
            Self::Valkey => ("VALKEY_SERVER", "valkey-server"),
        }
    }

    fn path(self) -> OsString {
        let (variable, name) = self.variable_and_name();
        env::var_os(variable).unwrap_or_else(|| name.into())
    }

    /// The line that the program prints for `--version`. Fails if it is missing.
    pub fn version(self) -> Result<String> {
        let (variable, name) = self.variable_and_name();
        let output = Command::new(self.path()).arg("--version").output().with_context(|| {
            format!("cannot run {name}; put it on PATH, or set {variable} to its path")
        })?;
        let version = String::from_utf8_lossy(&output.stdout).trim().to_owned();
        // Valkey's packages install a `redis-server` too.
        if !version.starts_with(&format!("{self:?} server")) {
            bail!("{:?} is not {self:?} but {version:?}; set {variable} to {name}", self.path());
        }
        Ok(version)
    }
}

/// How to start a server. Unless arguments say otherwise, it writes no data to disk.
#[derive(Clone, Debug)]
pub struct Launch {
    program: Program,
    args: Vec<OsString>,
    cpu: Option<usize>,
}

impl Launch {
    /// A server of `program`.
    pub fn new(program: Program) -> Self {
        Self { program, args: Vec::new(), cpu: None }
    }

    /// Adds arguments, such as `["--appendonly", "yes"]`.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Keeps the server on one CPU, with `taskset`.
    pub fn pin_to(mut self, cpu: usize) -> Self {
        self.cpu = Some(cpu);
        self
    }

    /// Starts a server and waits until it answers.
    pub fn start(&self) -> Result<Server> {
        self.program.version()?;
        let attempt = || {
            let (port, dir) = (free_port()?, TempDir::new()?);
            let child = self.spawn(port, dir.path())?;
            let mut server = Server { launch: self.clone(), port, child, dir };
            server.await_ready().map(|()| server)
        };
        (1..START_ATTEMPTS).fold(attempt(), |started, _| started.or_else(|_| attempt()))
    }

    fn spawn(&self, port: u16, dir: &Path) -> Result<Child> {
        let mut command = match self.cpu {
            None => Command::new(self.program.path()),
            Some(cpu) => {
                let mut taskset = Command::new("taskset");
                taskset.args(["--cpu-list", &cpu.to_string()]).arg(self.program.path());
                taskset
            }
        };
        let log = File::create(dir.join(LOG))?;
        command.args(["--bind", "127.0.0.1", "--port", &port.to_string(), "--save", "", "--dir"]);
        command.arg(dir).args(&self.args).stdout(log.try_clone()?).stderr(log);
        command.spawn().with_context(|| format!("cannot run {:?}", command.get_program()))
    }
}

/// A running server, which is killed when dropped.
#[derive(Debug)]
pub struct Server {
    launch: Launch,
    port: u16,
    child: Child,
    dir: TempDir,
}

impl Server {
    /// Its port on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Its process id.
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// `redis://127.0.0.1:PORT`.
    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    /// A new connection.
    pub fn connect(&self) -> Result<Connection> {
        let connection = redis::Client::open(self.url())?.get_connection_with_timeout(PATIENCE)?;
        connection.set_read_timeout(Some(PATIENCE))?;
        Ok(connection)
    }

    /// Runs one command on a new connection.
    pub fn call<T: FromRedisValue>(&self, words: &[&str]) -> Result<T> {
        Ok(redis::Cmd::new().arg(words).query(&mut self.connect()?)?)
    }

    /// Whether the text of `INFO section` holds `text`. False if the server is away.
    pub fn reports(&self, section: &str, text: &str) -> bool {
        self.call::<String>(&["INFO", section]).is_ok_and(|info| info.contains(text))
    }

    /// Sends a signal, such as `STOP`.
    pub fn signal(&self, name: &str) -> Result<()> {
        signal(self.pid(), name)
    }

    /// Kills the server without warning. Its files stay.
    pub fn kill(&mut self) {
        // Either fails only if the process is gone already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    /// Kills the server if it runs, and starts it again on the same port and files.
    pub fn restart(&mut self) -> Result<()> {
        self.kill();
        self.child = self.launch.spawn(self.port, self.dir.path())?;
        self.await_ready()
    }

    fn await_ready(&mut self) -> Result<()> {
        let mut has_exited = false;
        wait_until("the server answers", || {
            has_exited = !matches!(self.child.try_wait(), Ok(None));
            has_exited || self.answers()
        })?;
        if has_exited {
            bail!("the server stopped:\n{}", fs::read_to_string(self.dir.path().join(LOG))?);
        }
        Ok(())
    }

    fn answers(&self) -> bool {
        match self.call::<String>(&["INFO", "server", "persistence"]) {
            Ok(info) => {
                info.contains(&format!("process_id:{}\r", self.pid()))
                    && info.contains("\nloading:0")
            }
            Err(error) => error.to_string().contains("NOAUTH"),
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

pub(crate) fn signal(pid: u32, name: &str) -> Result<()> {
    let sent = Command::new("sh").args(["-c", "kill -s $0 $1", name, &pid.to_string()]).status()?;
    ensure!(sent.success(), "no such process");
    Ok(())
}

/// A loopback port on which nothing listens at present.
pub fn free_port() -> Result<u16> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port())
}

/// Polls `holds` until it is true, for up to a minute. `what` completes "waited until".
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) -> Result<()> {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        if Instant::now() > deadline {
            bail!("waited in vain until {what}");
        }
        thread::sleep(POLL_INTERVAL);
    }
    Ok(())
}
