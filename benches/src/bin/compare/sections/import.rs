//! Counting a log's visitors by page and day, on both cores, beside `duckdb` and `goaccess` on `PATH`.

use std::{
    fs::File,
    io::{BufWriter, Write},
    path::Path,
    process::Command,
};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde_json::Value;
use tally_benches::data::{self, K, M};

use super::seconds;
use crate::{
    Bench,
    report::{self, Table, median},
};

const LINES: u64 = 2 * M;

/// Runs a program for the given repeat, and gives how many lines it counted.
type Counter<'a> = &'a dyn Fn(u64) -> Result<Value>;

/// Visitors and views for each page and day, as a table; and their sum of views.
const QUERY: &str = r#"
    CREATE TABLE counts AS
    SELECT split_part(column05, ' ', 2) AS page, column03[2:12] AS day,
           count(DISTINCT (column00, column09)) AS visitors, count(*) AS views
    FROM read_csv('access.log', delim = ' ', quote = '"', header = false, all_varchar = true,
                  names = ['column00', 'a', 'b', 'column03', 'c', 'column05', 'd', 'e', 'f', 'column09'])
    GROUP BY ALL;
    SELECT sum(views) FROM counts"#;

/// A week of a site with 10,000 pages and 200,000 visitors, all of it page views.
fn write_log(path: &Path) -> Result<()> {
    let mut log = BufWriter::new(File::create(path)?);
    for line in 0..LINES {
        let visitor = data::uniform(line, 200 * K);
        let address =
            std::net::Ipv4Addr::from_bits(0x2000_0000 + data::distinct(visitor, 1 << 28) as u32);
        let time = Timestamp::from_second((1_449_792_000 + line * 7 * 86_400 / LINES) as i64)?;
        let (time, page) =
            (time.strftime("%d/%b/%Y:%T +0000"), data::path(data::skewed(line, 10 * K)));
        let engine = "AppleWebKit/537.36 (KHTML, like Gecko)";
        let agent = format!(
            "Mozilla/5.0 (Windows NT 10.0; Win64; x64) {engine} Chrome/{}.0.0.0 Safari/537.36",
            90 + visitor % 50
        );
        let size = data::uniform(!line, 50 * K);
        writeln!(
            log,
            r#"{address} - - [{time}] "GET {page} HTTP/1.1" 200 {size} "https://shop.example/" "{agent}""#
        )?;
    }
    Ok(log.into_inner()?.sync_all()?)
}

fn output(dir: &Path, program: &Path, arguments: &[&str]) -> Result<Value> {
    let output = Command::new(program).args(arguments).current_dir(dir).output();
    let output = output.with_context(|| format!("cannot run {program:?}; put it on PATH"))?;
    ensure!(output.status.success(), "{program:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(serde_json::from_slice(&output.stdout)?)
}

pub fn measure(bench: &Bench) -> Result<Vec<Table>> {
    let scratch = tempfile::tempdir()?;
    let dir = scratch.path();
    write_log(&dir.join("access.log"))?;
    let import = |repeat: u64| {
        let data = format!("data{repeat}");
        let arguments = ["import", "log", "--json", "--site", "s", "--data", &data, "access.log"];
        Ok(output(dir, &bench.tally, &arguments)?["counted"].take())
    };
    let duckdb = |_| output(dir, "duckdb".as_ref(), &["-noheader", "-csv", "-c", QUERY]);
    let goaccess = |_| {
        let arguments = ["access.log", "--log-format=COMBINED", "--no-progress", "-o", "json"];
        Ok(output(dir, "goaccess".as_ref(), &arguments)?["general"]["valid_requests"].take())
    };
    let counters: [(&str, Counter); 3] =
        [("Tally, durably", &import), ("DuckDB", &duckdb), ("GoAccess", &goaccess)];
    let mut times = [const { Vec::new() }; 3];
    for repeat in 0..bench.repeats {
        for (index, (name, count)) in counters.iter().enumerate() {
            if index == 0 || bench.wants(name) {
                times[index].push(seconds(|| {
                    ensure!(count(repeat)? == LINES, "{name} did not count every line");
                    Ok(())
                })?);
            }
        }
    }
    let mut table = Table::new(&["2M lines", "Time", "Lines a second", "Tally's ratio"]);
    let own = median(times[0].clone());
    for ((name, _), times) in counters.iter().zip(times).filter(|(_, times)| !times.is_empty()) {
        let took = median(times);
        let (rate, ratio) = (report::rate(LINES as f64 / took), report::ratio(took / own));
        table.row([name.to_string(), report::time(took), rate, ratio]);
    }
    Ok(vec![table])
}
