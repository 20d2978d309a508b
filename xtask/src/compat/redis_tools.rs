//! The programs that come with Redis.

use std::{
    collections::BTreeSet,
    io::{Seek, Write},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use xtask::Tally;

use super::url;

/// What `program` prints for `input`. It must succeed, and complain of nothing.
fn output(program: &str, tally: &Tally, arguments: &str, input: &[u8]) -> Result<String> {
    let mut file = tempfile::tempfile()?;
    file.write_all(input)?;
    file.rewind()?;
    let mut command = Command::new(program);
    command.args(["-u", &url(tally)]).args(arguments.split_whitespace()).stdin(file);
    let output = command.output().with_context(|| format!("put {program} on PATH"))?;
    ensure!(output.status.success() && output.stderr.is_empty(), "{command:?} gave {output:?}");
    Ok(String::from_utf8(output.stdout)?)
}

pub fn cli(tally: &Tally) -> Result<()> {
    const KEYS: usize = 20_000;
    let cli = |arguments, input: &str| output("redis-cli", tally, arguments, input.as_bytes());

    assert_eq!(cli("ZADD scores 1.5 ann 2 bo", "")?, "2\n");
    assert_eq!(cli("ZRANGE scores 0 -1 WITHSCORES", "")?, "ann\n1.5\nbo\n2\n");
    assert_eq!(cli("--json ZRANGE scores 0 0 WITHSCORES", "")?, "[[\"ann\",1.5]]\n");
    assert_eq!(cli("-x SET poem", "two\nlines")?, "OK\n");
    assert_eq!(cli("--no-raw GET poem", "")?, "\"two\\nlines\"\n");
    assert_eq!(cli("-n 1 EXISTS poem", "")?, "0\n");
    assert_eq!(cli("", "MULTI\nINCR n\nINCR n\nEXEC\n")?, "OK\nQUEUED\nQUEUED\n1\n2\n");
    assert_eq!(cli("COUPON.PAID sale ann o1 68.00 new", "")?, "1\n");
    assert!(cli("LPUSH list a", "")?.contains("Tally has no lists"));

    let keys: BTreeSet<_> = (0..KEYS).map(|n| format!("piped:{n}")).collect();
    let pack = |key| redis::cmd("SET").arg(key).arg("v").get_packed_command();
    let commands = String::from_utf8(keys.iter().flat_map(pack).collect())? + "SET inline v\r\n";
    let summary = cli("--pipe", &commands)?;
    assert!(summary.ends_with(&format!("errors: 0, replies: {}\n", KEYS + 1)), "{summary}");
    let scanned = cli("--scan --pattern piped:*", "")?;
    assert!(scanned.lines().map(String::from).collect::<BTreeSet<_>>() == keys);
    assert!(cli("--bigkeys", "")?.contains("1 zsets with 2 members"));
    Ok(())
}

pub fn benchmark(tally: &Tally) -> Result<()> {
    const REQUESTS: usize = 2000;
    let tests = "PING_INLINE,PING_MBULK,SET,GET,INCR,SADD,HSET,SPOP,ZADD,ZPOPMIN,MSET";
    for options in ["", "-P 20", "-3"] {
        let arguments = format!("--csv -n {REQUESTS} -t {tests} {options}");
        let table = output("redis-benchmark", tally, &arguments, b"")?;
        let ran = table.lines().skip(1).filter_map(|row| row.split(['"', ' ']).nth(1));
        assert_eq!(ran.collect::<Vec<_>>().join(","), tests);
        // It may send a few more than it waits for.
        let counter = redis::cmd("GETDEL").arg("counter:__rand_int__").query(&mut tally.connect()?);
        assert!((REQUESTS..2 * REQUESTS).contains(&counter?));
    }
    Ok(())
}
