//! Plain Redis commands on one large key.

use std::{
    io::{Read, Write},
    ops::Range,
    thread,
};

use anyhow::{Result, ensure};
use mio::{Events, Interest, Poll, Token, net::TcpListener};
use tally_benches::data::{self, Ids, K, M};

use crate::{
    Bench,
    contender::{Contender, Mode},
    load::{Batches, SERVER_CPU, command, on_cpu},
    race::{Score, Standings, race},
    report::{self, Table},
    words,
};

const COMMANDS: [&str; 6] = ["HINCRBY", "SADD", "SISMEMBER", "ZINCRBY", "SETBIT", "PFADD"];

/// A command on one of `size` elements, or on one of as many others that it may add.
fn request(name: &str, size: u64, number: u64) -> Vec<String> {
    let (old, any) = (data::uniform(number, size), data::uniform(number, 2 * size));
    match name {
        "HINCRBY" => words![name, "hash", Ids::Numeric.nth(old), 1],
        "SADD" | "SISMEMBER" => words![name, "set", Ids::Numeric.nth(any)],
        "ZINCRBY" => words![name, "zset", 432, format!("article:{old}")],
        "SETBIT" => words![name, "bitmap", old, 1],
        _ => words![name, "hll", Ids::Numeric.nth(old)],
    }
}

/// Fills the keys, and gives a command whose result shows whether the requests were carried out.
fn prepare(name: &str, size: u64, server: &Contender) -> Result<Vec<String>> {
    let id = |number| Ids::Numeric.nth(number);
    match name {
        "HINCRBY" => server.fill_key(["HSET", "hash"], size, |n| [id(n), "1".into()])?,
        "SADD" | "SISMEMBER" => server.fill_key(["SADD", "set"], size, |n| [id(n)])?,
        "ZINCRBY" => server.fill_key(["ZADD", "zset"], size, |n| {
            [data::uniform(!n, M).to_string(), format!("article:{n}")]
        })?,
        _ => {}
    }
    Ok(match name {
        "HINCRBY" => words!["HGET", "hash", id(data::uniform(1000, size))],
        "SADD" | "SISMEMBER" => words!["SCARD", "set"],
        "ZINCRBY" => words!["ZCOUNT", "zset", M / 2, "+inf"],
        "SETBIT" => words!["BITCOUNT", "bitmap"],
        _ => words!["PFCOUNT", "hll"],
    })
}

fn batches(name: &str, size: u64, numbers: Range<u64>, depth: u64) -> Batches {
    Batches::new(numbers, depth, |numbers, out| {
        numbers.for_each(|number| command(out, &request(name, size, number)));
    })
}

/// Races the three servers and, if `N` is 4, one that does nothing.
fn race_on<const N: usize>(
    bench: &Bench,
    (name, size, mode): (&str, u64, Mode),
    depth: u64,
) -> Result<[Score; N]> {
    let servers = Contender::all(bench, mode)?;
    let proofs = servers.iter().map(|server| prepare(name, size, server));
    let proof = proofs.collect::<Result<Vec<_>>>()?.remove(0);
    let mut addresses: Vec<_> = servers.iter().map(Contender::address).collect();
    addresses.extend((N == 4).then(start_idle_server).transpose()?);
    let mut shared = None;
    let scores = race(bench, if depth == 1 { 24 * K } else { 320 * K }, |index, numbers| {
        shared.take_if(|_| index == 0);
        shared
            .get_or_insert_with(|| batches(name, size, numbers, depth))
            .send(&addresses[index..=index])
    })?;
    let found = servers.iter().map(|server| server.call(&proof)).collect::<Result<Vec<u64>>>()?;
    ensure!(found[0] > 1 && found.iter().all(|it| *it == found[0]), "{proof:?} gave {found:?}");
    Ok(scores)
}

pub fn measure(bench: &Bench) -> Result<Vec<Table>> {
    let pipelined = [(100 * K, Mode::Memory), (10 * M, Mode::Memory), (M, Mode::Synced)];
    let mut tables = Vec::new();
    for (title, depth, cases) in
        [("64 deep", 64, &pipelined[..]), ("Unpipelined", 1, &pipelined[2..])]
    {
        let mut standings = Standings::new(title, depth == 1);
        for name in COMMANDS {
            for &(size, mode) in cases {
                let row = format!("`{name}`, 10^{}, {mode}", size.ilog10());
                if bench.wants(&format!("{title}: {row}")) {
                    standings.add(row, race_on(bench, (name, size, mode), depth)?);
                }
            }
        }
        tables.push(standings.finish());
    }

    let title = "Unpipelined, 10^6, in memory";
    let mut table =
        Table::new(&[title, "Tally", "Redis", "Valkey", "Doing nothing", "Tally's part of that"]);
    for name in COMMANDS.into_iter().filter(|name| bench.wants(&format!("{title}: {name}"))) {
        let rates = race_on::<4>(bench, (name, M, Mode::Memory), 1)?.map(|score| score.rate);
        let part = format!("{:.0}%", 100.0 * rates[0] / rates[3]);
        table.row([[format!("`{name}`")].as_slice(), &rates.map(report::rate), &[part]].concat());
    }
    tables.push(table);
    Ok(tables)
}

/// A server that answers whatever it reads with one line, for as long as this process runs.
fn start_idle_server() -> Result<String> {
    let (mut listener, mut poll) = (TcpListener::bind("127.0.0.1:0".parse()?)?, Poll::new()?);
    let address = listener.local_addr()?.to_string();
    poll.registry().register(&mut listener, Token(usize::MAX), Interest::READABLE)?;
    let (mut events, mut streams, mut buffer) = (Events::with_capacity(64), Vec::new(), [0; 512]);
    let serve = move || -> Result<()> {
        loop {
            poll.poll(&mut events, None)?;
            for Token(token) in events.iter().map(|event| event.token()) {
                let Some(slot) = streams.get_mut(token) else {
                    while let Ok((mut stream, _)) = listener.accept() {
                        stream.set_nodelay(true)?;
                        poll.registry().register(
                            &mut stream,
                            Token(streams.len()),
                            Interest::READABLE,
                        )?;
                        streams.push(Some(stream));
                    }
                    continue;
                };
                let Some(stream) = slot else { continue };
                match stream.read(&mut buffer).map(|len| &buffer[..len]) {
                    Ok([]) | Err(_) => *slot = None,
                    Ok(last) if last.ends_with(b"QUIT\r\n") => {
                        stream.write_all(if last.len() > 6 {
                            b":1\r\n+OK\r\n"
                        } else {
                            b"+OK\r\n"
                        })?;
                        *slot = None;
                    }
                    Ok(_) => stream.write_all(b":1\r\n")?,
                }
            }
        }
    };
    thread::spawn(|| on_cpu(SERVER_CPU, serve));
    Ok(address)
}
