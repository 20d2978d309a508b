//! The server, tested through real sockets.

mod client;
mod commands;
mod differential;
mod direct;
mod durability;
mod generate;
mod import;
mod jobs;
mod limits;
mod slow_disk;

use std::net::{SocketAddr, TcpListener};

use client::Client;
use kvengine::Engine;
use resp::{Config, Limits, Server};

/// A server on a free port.
struct Running {
    address: SocketAddr,
    server: Server,
}

impl Running {
    fn new() -> Self {
        Self::with(Config::new(Engine::in_memory()))
    }

    fn with(config: Config) -> Self {
        Self::limited(config, Limits::default())
    }

    fn limited(config: Config, limits: Limits) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let config = Config { threads: 2, ..config };
        Self { address, server: Server::start_with(listener, config, limits).unwrap() }
    }

    fn client(&self) -> Client {
        Client::connect(self.address)
    }
}

#[test]
fn the_command_reference_is_up_to_date() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/commands.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, resp::reference()).unwrap();
    }
    let is_current = std::fs::read_to_string(path).unwrap() == resp::reference();
    assert!(is_current, "run UPDATE_DOCS=1 cargo test -p resp reference");
}

#[test]
fn the_server_counts_its_commands_and_connections() {
    let running = Running::new();
    let mut client = running.client();
    client.check("PING => +PONG\nECHO a => a");
    let stats = running.server.stats();
    assert_eq!((stats.commands(), stats.connections()), (2, 1));
    running.server.shutdown();
    assert_eq!((stats.connections(), stats.busy_micros() > 0), (0, true));
}
