//! Commands that go through whole large values.

use std::hint::black_box;

use anyhow::{Result, ensure};
use fastrand::Rng;
use tally_benches::data::{self, Ids, K, M};

use super::typical_seconds;
use crate::{
    Bench,
    contender::{Contender, Mode},
    load::{Batches, SERVER_CPU, command, on_cpu},
    race::{Standings, race},
    report::{self, Table, median},
    words,
};

const BITMAP_BYTES: usize = 12_500_000;

fn prepare(server: &Contender, strings: &[Vec<u8>]) -> Result<()> {
    for (day, bytes) in (0..).zip(strings) {
        redis::cmd("SET").arg((format!("bytes{day}"), bytes)).exec(&mut server.connect()?)?;
        server.fill_bits(&format!("bits{day}"), BITMAP_BYTES as u64, day)?;
    }
    for day in 0..30 {
        server.fill_key(["PFADD", &format!("hll{day}")], 100 * K, |n| {
            [Ids::Numeric.nth(day * 50 * K + n)]
        })?;
    }
    let member = |number| format!("article:{number}");
    server.fill_key(["ZADD", "all"], M, |n| [data::uniform(n, M).to_string(), member(n)])?;
    server.fill_key(["ZADD", "some"], 100 * K, |n| ["1".into(), member(n * 10)])
}

fn keys(stem: &str, count: u64) -> Vec<String> {
    (0..count).map(|day| format!("{stem}{day}")).collect()
}

/// The memory bus's limit: the seconds that the servers' core takes only to read `strings`.
fn reading_alone(strings: &[Vec<u8>]) -> Result<f64> {
    let read = |bytes: &Vec<u8>| memchr::memchr_iter(0, black_box(bytes)).count();
    on_cpu(SERVER_CPU, || typical_seconds(27, |_| Ok(strings.iter().map(read).sum::<usize>())))
}

pub fn measure(bench: &Bench) -> Result<Vec<Table>> {
    let servers = Contender::all(bench, Mode::Memory)?;
    let random = |day| {
        let mut bytes = vec![0; BITMAP_BYTES];
        Rng::with_seed(day).fill(&mut bytes);
        bytes
    };
    let strings: Vec<_> = (0..7).map(random).collect();
    servers.iter().try_for_each(|server| prepare(server, &strings))?;
    let unite = |stem| [words!["BITOP", "OR", "week"], keys(stem, 7)].concat();
    let count_month = [words!["PFCOUNT"], keys("hll", 30)].concat();
    let commands = [
        ("`EXISTS`, for the round trip", words!["EXISTS", "all"]),
        ("`BITCOUNT` of 12.5 MB", words!["BITCOUNT", "bits0"]),
        ("`BITOP OR` of seven such", unite("bits")),
        ("`BITCOUNT` of 12.5 MB stored by `SET`", words!["BITCOUNT", "bytes0"]),
        ("`BITOP OR` of seven stored by `SET`", unite("bytes")),
        ("`PFCOUNT` of 30 keys", count_month.clone()),
        ("`ZINTERSTORE` of 1M with 100,000", words!["ZINTERSTORE", "both", 2, "all", "some"]),
    ];
    let mut table = Table::new(&["In memory", "Tally", "Redis", "Valkey", "Ratio"]);
    for (name, words) in commands.into_iter().filter(|(name, _)| bench.wants(name)) {
        let (mut times, mut results) = ([const { Vec::new() }; 3], [0_u64; 3]);
        for _ in 0..bench.repeats {
            for (index, server) in servers.iter().enumerate() {
                let mut connection = server.connect()?;
                times[index].push(typical_seconds(9, |_| {
                    results[index] = redis::Cmd::new().arg(&words).query(&mut connection)?;
                    Ok(())
                })?);
            }
        }
        ensure!(results == [results[0]; 3], "{name} gave {results:?}");
        let times = times.map(median);
        let ratio = report::ratio(times[1].min(times[2]) / times[0]);
        table.row([[name.into()].as_slice(), &times.map(report::time), &[ratio]].concat());
    }
    let mut bus = Table::new(&["Only reading, in process", "Time"]);
    for (name, count) in [("12.5 MB", 1), ("Seven such", 7)] {
        bus.row([name, &report::time(reading_alone(&strings[..count])?)]);
    }
    let mut loaded = Standings::new("From 50 connections, unpipelined", false);
    let scores = race(bench, 10 * K, |index, numbers| {
        let batches = Batches::new(numbers, 1, |_, out| command(out, &count_month));
        batches.send(&[servers[index].address()])
    })?;
    loaded.add("`PFCOUNT` of 30 keys".into(), scores);
    Ok(vec![table, bus, loaded.finish()])
}
