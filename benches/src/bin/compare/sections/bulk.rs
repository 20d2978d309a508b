//! Commands that go through whole large values.

use anyhow::{Result, ensure};
use fastrand::Rng;
use tally_benches::data::{self, Ids, K, M};

use super::typical_seconds;
use crate::{
    Bench,
    contender::{Contender, Mode},
    report::{self, Table, median},
    words,
};

fn prepare(server: &Contender) -> Result<()> {
    let mut bytes = vec![0; 12_500_000];
    for day in 0..7 {
        Rng::with_seed(day).fill(&mut bytes);
        redis::cmd("SET").arg((format!("bits{day}"), &bytes)).exec(&mut server.connect()?)?;
        // A bitmap that is in use is one that bits have been set in.
        server.call::<()>(&words!["SETBIT", format!("bits{day}"), 0, 1])?;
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

pub fn measure(bench: &Bench) -> Result<Vec<Table>> {
    let servers = Contender::all(bench, Mode::Memory)?;
    servers.iter().try_for_each(prepare)?;
    let keys = |stem, count| (0..count).map(|day| format!("{stem}{day}")).collect::<Vec<_>>();
    let commands = [
        ("`BITCOUNT` of 12.5 MB", words!["BITCOUNT", "bits0"]),
        ("`BITOP OR` of seven such", [words!["BITOP", "OR", "week"], keys("bits", 7)].concat()),
        ("`PFCOUNT` of 30 keys", [words!["PFCOUNT"], keys("hll", 30)].concat()),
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
    Ok(vec![table])
}
