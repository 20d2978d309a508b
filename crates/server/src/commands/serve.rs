//! `tally serve`.

use std::{
    io::{self, Write},
    net::{SocketAddr, ToSocketAddrs},
    num::NonZeroUsize,
    path::PathBuf,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use anyhow::{Result, anyhow, bail, ensure};
use bytesize::ByteSize;
use clap::{Args, ValueEnum};
use kvengine::{Db, Engine, Tokens, disk::OsFolder};
use tokio::{
    net::{TcpListener, TcpSocket},
    runtime,
    signal::unix::{SignalKind, signal},
};
use web::{App, CancellationToken, Surface, Vitals};

use crate::{chores, memory, place::Store};

#[derive(Args)]
pub struct Options {
    /// The folder that holds the data
    #[arg(
        long,
        env = "TALLY_DATA",
        value_name = "DIR",
        default_value = "tally-data",
        conflicts_with = "store"
    )]
    pub data: PathBuf,
    #[command(flatten)]
    pub store: Store,
    #[command(flatten)]
    pub ports: Ports,
    /// Also serve only the tracker (/t.js and /collect) here, which needs no token to be exposed
    #[arg(long, env = "TALLY_COLLECT", value_name = "ADDR", value_parser = address)]
    pub collect: Option<SocketAddr>,
    /// What has happened to a change by the time it is answered
    #[arg(long, env = "TALLY_DURABILITY", default_value = "always")]
    pub durability: Durability,
    /// Callers must show this. An address other than loopback needs one
    #[arg(long, env = "TALLY_TOKEN", hide_env_values = true)]
    pub token: Option<String>,
    /// A second token, which can only read
    #[arg(
        long,
        env = "TALLY_READ_TOKEN",
        hide_env_values = true,
        value_name = "TOKEN",
        requires = "token"
    )]
    pub read_token: Option<String>,
    /// Threads for each of the two ports [default: one for each core]
    #[arg(long, env = "TALLY_THREADS", value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    /// Past this much memory, like 4GiB, writes are refused. Nothing is ever evicted
    #[arg(long, env = "TALLY_MAX_MEMORY", value_name = "SIZE", conflicts_with = "store")]
    pub max_memory: Option<ByteSize>,
    /// Write the log on standard error as JSON
    #[arg(long, env = "TALLY_LOG_JSON")]
    pub log_json: bool,
}

#[derive(Args)]
pub struct Ports {
    /// Where to serve the API and the console
    #[arg(long, env = "TALLY_HTTP", value_name = "ADDR", default_value = "127.0.0.1:8380", value_parser = address)]
    pub http: SocketAddr,
    /// Where to serve the Redis protocol
    #[arg(long, env = "TALLY_RESP", value_name = "ADDR", default_value = "127.0.0.1:6380", value_parser = address)]
    pub resp: SocketAddr,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Durability {
    /// It is synced to disk, and survives a power cut; with --store, a replica or the synced
    /// append-only file has it
    Always,
    /// It survives the process; a power cut can take the last second. Not with --store
    Everysec,
    /// It is in memory only, and no file is written; with --store, the primary has it
    None,
}

fn address(text: &str) -> Result<SocketAddr> {
    let found = text.to_socket_addrs().ok().and_then(|found| found.min_by_key(SocketAddr::is_ipv6));
    found.ok_or_else(|| anyhow!("give a host and a port, like 127.0.0.1:8380"))
}

impl Options {
    /// A server in memory, whatever folder or store the environment names.
    pub fn throwaway(ports: Ports, token: Option<String>) -> Self {
        Self {
            data: PathBuf::new(),
            store: Store::none(),
            ports,
            collect: None,
            durability: Durability::None,
            token,
            read_token: None,
            threads: None,
            max_memory: None,
            log_json: false,
        }
    }

    fn tokens(&self) -> Result<Tokens> {
        let Some(token) = self.token.clone() else {
            for (option, address) in [("--http", self.ports.http), ("--resp", self.ports.resp)] {
                ensure!(
                    address.ip().is_loopback(),
                    "{option} {address} can be reached from other machines; give --token too, or use 127.0.0.1"
                );
            }
            return Ok(Tokens::default());
        };
        for token in self.token.iter().chain(&self.read_token) {
            let fits_a_header =
                !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
            ensure!(
                fits_a_header,
                "a token must be ASCII with no spaces, and not empty; try `openssl rand -hex 16`"
            );
        }
        ensure!(self.token != self.read_token, "--read-token must differ from --token");
        Ok(Tokens::new(token, self.read_token.clone()))
    }

    /// Opens the store, and says in words where the data is.
    fn open(&self) -> Result<(Db, Option<Engine>, String)> {
        if let Some(remote) = self.store.connect(self.durability != Durability::None)? {
            let promise = match self.durability {
                Durability::Always => "replicated or synced before each reply",
                Durability::None => "not waiting for a replica or a sync",
                Durability::Everysec => bail!(
                    "--durability everysec is for a data folder; with --store, give always or none"
                ),
            };
            let data = format!("{remote}, {promise}");
            return Ok((Db::new(remote), None, data));
        }
        let (durability, promise) = match self.durability {
            Durability::Always => (kvengine::Durability::Always, "synced before each reply"),
            Durability::Everysec => (kvengine::Durability::EverySecond, "synced every second"),
            Durability::None => {
                let engine = Engine::in_memory();
                return Ok((Db::new(engine.clone()), Some(engine), "in memory only".into()));
            }
        };
        let options = kvengine::engine::Options { durability, ..Default::default() };
        let engine = Engine::open_with(Arc::new(OsFolder::create(&self.data)?), options)?;
        Ok((Db::new(engine.clone()), Some(engine), format!("{}, {promise}", self.data.display())))
    }
}

fn listen(address: SocketAddr, option: &str) -> Result<TcpListener> {
    let listening = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(4096)
    };
    listening().map_err(|error| match error.kind() {
        io::ErrorKind::AddrInUse => {
            anyhow!("{address} is taken; stop what listens there, or give another {option} ADDR")
        }
        _ => anyhow!("cannot listen on {address} ({error}); give another {option} ADDR"),
    })
}

/// Serves until SIGTERM or SIGINT. `prepare` gets the engine before any client does, and the
/// address of the HTTP port.
pub fn run(
    options: &Options,
    prepare: impl FnOnce(Option<&Engine>, SocketAddr) -> Result<()>,
) -> Result<()> {
    let tokens = options.tokens()?;
    let logs = tracing_subscriber::fmt().with_writer(io::stderr).with_target(false);
    if options.log_json {
        logs.json().init()
    } else {
        logs.init()
    }
    if let Err(error) = rlimit::increase_nofile_limit(65_536) {
        tracing::warn!(%error, "cannot raise the limit on open files, which bounds connections");
    }
    let cores = || std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let threads = options.threads.map_or_else(cores, usize::from);
    let mut builder = if threads == 1 {
        runtime::Builder::new_current_thread()
    } else {
        runtime::Builder::new_multi_thread()
    };
    builder.on_thread_park(memory::release_if_asked);
    let runtime = builder.worker_threads(threads).thread_name("http").enable_all().build()?;

    let (db, engine, data) = options.open()?;
    let served =
        runtime.block_on(serve(options, db, engine.clone(), tokens, threads, &data, prepare));
    // What still runs has lost its client, and can be cut off like any work in a crash.
    runtime.shutdown_background();
    engine.iter().try_for_each(Engine::sync)?;
    served
}

async fn serve(
    options: &Options,
    db: Db,
    engine: Option<Engine>,
    tokens: Tokens,
    threads: usize,
    data: &str,
    prepare: impl FnOnce(Option<&Engine>, SocketAddr) -> Result<()>,
) -> Result<()> {
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    // Handled, so that a limit on file size fails the write rather than ending the process.
    let _file_too_large = signal(SignalKind::from_raw(25))?;
    let (http, resp) =
        (listen(options.ports.http, "--http")?, listen(options.ports.resp, "--resp")?);
    let collect = options.collect.map(|address| listen(address, "--collect")).transpose()?;
    prepare(engine.as_ref(), http.local_addr()?)?;
    let mut banner = format!(
        "Tally is ready.\n  HTTP  http://{}\n  RESP  redis://{}\n",
        http.local_addr()?,
        resp.local_addr()?
    );
    if let Some(collect) = &collect {
        banner += &format!("  Tracker  http://{}/t.js\n", collect.local_addr()?);
    }

    let memory = memory::watch(engine.clone(), options.max_memory.map_or(0, |size| size.as_u64()))?;
    let config = resp::Config {
        db: db.clone(),
        engine: engine.clone(),
        tokens: tokens.clone(),
        threads,
        memory: Arc::clone(&memory),
        tidy: memory::release_if_asked,
    };
    let resp = resp::Server::start(resp.into_std()?, config)?;
    let stats = resp.stats();
    chores::start(&db)?;
    let app = App::new(db, engine, tokens, move || Vitals {
        memory_bytes: memory.used.load(Relaxed),
        memory_max_bytes: memory.max.load(Relaxed),
        resp_port: stats.port(),
        resp_commands: stats.commands(),
        resp_connections: stats.connections(),
        resp_busy_micros: stats.busy_micros(),
    });
    let (stop, mut serving) = (CancellationToken::new(), tokio::task::JoinSet::new());
    for (listener, surface) in [(http, Surface::Everything)]
        .into_iter()
        .chain(collect.map(|listener| (listener, Surface::Browsers)))
    {
        serving.spawn(web::serve(listener, Arc::clone(&app), surface, stop.clone()));
    }
    // No one may be reading.
    let _ = writeln!(io::stdout(), "{banner}  Data  {data}");

    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    tracing::info!("stopping once the requests in flight are answered");
    stop.cancel();
    serving.spawn_blocking(|| resp.shutdown());
    tokio::select! {
        _ = serving.join_all() => {}
        _ = interrupt.recv() => {}
    }
    Ok(())
}
