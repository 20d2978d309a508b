//! The load: connections that each send a batch, wait for all its replies, and send the next.
//!
//! It has to cost less than the server does. So requests are encoded beforehand, and replies are
//! told apart by counting line ends, of which each batch's have as many as the first batch's. That
//! the replies were successes is shown by checking the work afterwards.

use std::{
    io::{Read, Write},
    net::{Shutdown, TcpStream},
    ops::Range,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use core_affinity::CoreId;
use mio::{Events, Interest, Poll, Token};

pub const CONNECTIONS: usize = 50;
pub const SERVER_CPU: usize = 0;
const LOAD_CPU: usize = 1;
const PATIENCE: Duration = Duration::from_secs(60);

/// Appends a command in RESP.
pub fn command(out: &mut Vec<u8>, words: &[impl AsRef<str>]) {
    let _ = write!(out, "*{}\r\n", words.len());
    for word in words.iter().map(AsRef::as_ref) {
        let _ = write!(out, "${}\r\n{word}\r\n", word.len());
    }
}

pub struct Batches {
    bytes: Vec<u8>,
    ends: Vec<usize>,
    depth: u64,
}

/// How a load went.
pub struct Outcome {
    /// Requests a second.
    pub rate: f64,
    /// How long each batch waited, from the shortest.
    waits: Vec<Duration>,
    /// How many batches each of the addresses answered.
    pub shares: Vec<u64>,
}

impl Outcome {
    /// The wait, in seconds, that this part of the batches did not exceed.
    pub fn wait(&self, part: f64) -> f64 {
        self.waits[((self.waits.len() - 1) as f64 * part) as usize].as_secs_f64()
    }
}

impl Batches {
    /// `encode` appends the requests of a batch, which is `depth` of the `numbers`.
    pub fn new(numbers: Range<u64>, depth: u64, encode: impl Fn(Range<u64>, &mut Vec<u8>)) -> Self {
        assert_eq!((numbers.end - numbers.start) % depth, 0, "batches are all of one size");
        let (mut bytes, mut ends) = (Vec::new(), vec![0]);
        for first in numbers.step_by(depth as usize) {
            encode(first..first + depth, &mut bytes);
            ends.push(bytes.len());
        }
        Self { bytes, ends, depth }
    }

    fn get(&self, index: usize) -> Option<&[u8]> {
        Some(&self.bytes[self.ends[index]..*self.ends.get(index + 1)?])
    }

    /// Sends every batch, over connections spread across `addresses`. The first is not timed.
    pub fn send(&self, addresses: &[String]) -> Result<Outcome> {
        let lines = self.send_first(&addresses[0])?;
        on_cpu(LOAD_CPU, || self.send_rest(addresses, lines))
    }

    /// Gives how many lines the replies have.
    fn send_first(&self, address: &str) -> Result<usize> {
        let (mut stream, batch) = (TcpStream::connect(address)?, self.get(0).unwrap_or_default());
        let is_resp = batch.starts_with(b"*");
        stream.write_all(batch)?;
        if is_resp { stream.write_all(b"QUIT\r\n") } else { stream.shutdown(Shutdown::Write) }?;
        let mut replies = String::new();
        stream.read_to_string(&mut replies)?;
        let is_refusal = replies.starts_with('-') || replies.contains(r#""code":"#);
        ensure!(!is_refusal, "{address} answered {replies:.300}");
        Ok(replies.matches('\n').count() - usize::from(is_resp))
    }

    fn send_rest(&self, addresses: &[String], lines: usize) -> Result<Outcome> {
        let (mut poll, mut events) = (Poll::new()?, Events::with_capacity(CONNECTIONS));
        let mut connections = Vec::new();
        for (token, address) in addresses.iter().cycle().take(CONNECTIONS).enumerate() {
            // It stays blocking, for the writes; it is read only when it has something.
            let mut stream = mio::net::TcpStream::from_std(TcpStream::connect(address)?);
            stream.set_nodelay(true)?;
            poll.registry().register(&mut stream, Token(token), Interest::READABLE)?;
            connections.push((stream, 0, Instant::now()));
        }
        let (mut unsent, count) =
            ((1..).map_while(|index| self.get(index)).fuse(), self.ends.len() - 2);
        let (mut waits, mut shares) = (Vec::with_capacity(count), vec![0; addresses.len()]);
        let (mut buffer, started) = (vec![0; 8 << 20], Instant::now());
        for ((stream, _, sent), batch) in connections.iter_mut().zip(&mut unsent) {
            *sent = Instant::now();
            stream.write_all(batch)?;
        }
        while waits.len() < count {
            poll.poll(&mut events, Some(PATIENCE))?;
            ensure!(!events.is_empty(), "replies stopped coming, or changed their form");
            for Token(token) in events.iter().map(|event| event.token()) {
                let (stream, seen, sent) = &mut connections[token];
                let len = stream.read(&mut buffer)?;
                ensure!(len > 0, "the server hung up");
                *seen += memchr::memchr_iter(b'\n', &buffer[..len]).count();
                if *seen == lines {
                    let now = Instant::now();
                    waits.push(now - *sent);
                    shares[token % addresses.len()] += 1;
                    (*seen, *sent) = (0, now);
                    stream.write_all(unsent.next().unwrap_or_default())?;
                }
            }
        }
        let rate = (count as u64 * self.depth) as f64 / started.elapsed().as_secs_f64();
        waits.sort_unstable();
        Ok(Outcome { rate, waits, shares })
    }
}

/// Runs `work` on a thread that stays on one CPU.
pub fn on_cpu<T: Send>(cpu: usize, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let pinned = || {
        ensure!(core_affinity::set_for_current(CoreId { id: cpu }), "there is no CPU {cpu}");
        work()
    };
    thread::scope(|scope| scope.spawn(pinned).join().expect("the work does not panic"))
}
