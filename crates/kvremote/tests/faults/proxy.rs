//! A proxy in front of one server, which can mishandle the next commit or go silent.

use std::{
    io::{Read, Write},
    net::{Ipv4Addr, Shutdown, TcpListener, TcpStream},
    sync::Arc,
    thread,
};

use parking_lot::Mutex;
use xtask::Server;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// The server gets the next commit, and its client is cut off without the reply.
    LoseReply,
    /// The next commit's client is cut off, and the commit is kept for [`Proxy::deliver_late`].
    HoldCommit,
    /// Nothing is passed on, and no connection is closed.
    Silence,
}

#[derive(Default)]
struct State {
    fault: Option<Fault>,
    held: Vec<u8>,
}

pub struct Proxy {
    pub url: String,
    server_port: u16,
    state: Arc<Mutex<State>>,
}

fn connect(port: u16) -> TcpStream {
    let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap();
    stream.set_nodelay(true).unwrap();
    stream
}

impl Proxy {
    pub fn to(server: &Server) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let url = format!("redis://{}", listener.local_addr().unwrap());
        let (server_port, state) = (server.port(), Arc::<Mutex<State>>::default());
        let shared = Arc::clone(&state);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let state = Arc::clone(&shared);
                thread::spawn(move || relay(client, connect(server_port), &state));
            }
        });
        Self { url, server_port, state }
    }

    /// Sets the next fault, and gives any that has yet to happen.
    pub fn set(&self, fault: Option<Fault>) -> Option<Fault> {
        std::mem::replace(&mut self.state.lock().fault, fault)
    }

    /// Sends the commit that was held, and waits for the server to answer it.
    pub fn deliver_late(&self) {
        deliver(&self.state.lock().held, self.server_port);
    }
}

/// On a connection of its own, so that no client gets the reply.
fn deliver(commit: &[u8], port: u16) {
    let (mut server, mut reply) = (connect(port), [0]);
    server.write_all(commit).unwrap();
    server.read_exact(&mut reply).unwrap();
    assert_eq!(&reply, b"*", "the script ran");
}

fn relay(
    mut client: TcpStream,
    mut server: TcpStream,
    state: &Mutex<State>,
) -> std::io::Result<()> {
    client.set_nodelay(true)?;
    let (mut replies, mut to_client) = (server.try_clone()?, client.try_clone()?);
    thread::spawn(move || std::io::copy(&mut replies, &mut to_client));
    let mut buffer = vec![0; 1 << 16];
    while let len @ 1.. = client.read(&mut buffer)? {
        let request = &buffer[..len];
        // A test's commit is small, and comes in one piece. Its reads and its writes each have an end.
        let is_commit = request.windows(5).filter(|word| word == b"\nEND\r").count() == 2;
        let mut state = state.lock();
        match state.fault {
            Some(Fault::Silence) => {}
            Some(fault) if is_commit => {
                (state.fault, state.held) = (None, request.to_vec());
                if fault == Fault::LoseReply {
                    deliver(request, server.peer_addr()?.port());
                }
                return client.shutdown(Shutdown::Both);
            }
            _ => server.write_all(request)?,
        }
    }
    server.shutdown(Shutdown::Both)
}
