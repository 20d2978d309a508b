//! The commands other than `serve`, and errors that say what to do.

use std::{fs, io::Write, net::TcpListener, path::Path, process::Command};

use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};

use crate::{TALLY, get, in_folder, order, set_up};

/// Runs `tally` in `dir`, and gives its output or, if it failed, its complaint.
pub fn run(dir: &Path, arguments: &str) -> Result<String, String> {
    let output = Command::new(TALLY).args(arguments.split(' ')).current_dir(dir).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

#[track_caller]
pub fn assert_refused(dir: &Path, arguments: &str, mentions: &str) {
    let complaint = run(dir, arguments).unwrap_err();
    assert!(complaint.contains(mentions), "tally {arguments} said: {complaint}");
}

pub fn log_line(address: u8, hour: u8) -> String {
    let time = format!("[11/Dec/2015:{hour:02}:00:00 +0800]");
    format!("192.0.2.{address} - - {time} \"GET / HTTP/1.1\" 200 1 \"-\" \"Mozilla/5.0\"\n")
}

#[test]
fn a_backup_of_a_served_or_a_stopped_folder_restores_and_never_over_data() {
    let scratch = tempfile::tempdir().unwrap();
    let dir = scratch.path();
    let tally = in_folder(&dir.join("data"));
    set_up(&tally, 1);
    tally.call("POST /v1/campaigns/c/orders", order("ann", "1")).unwrap();
    let coupons = get(&tally, "/v1/users/ann/coupons");
    assert_refused(dir, "backup --data data cold", "--server");
    run(dir, &format!("backup --server http://{} hot", tally.http)).unwrap();
    drop(tally);
    assert!(run(dir, "check --data data").unwrap().contains("Sound"));
    run(dir, "backup --data data cold").unwrap();

    for backup in ["hot", "cold"] {
        assert_refused(dir, &format!("restore --data data {backup}"), "already holds data");
        run(dir, &format!("restore --data from-{backup} {backup}")).unwrap();
        let restored = in_folder(&dir.join(format!("from-{backup}")));
        assert_eq!(get(&restored, "/v1/users/ann/coupons"), coupons);
    }
    fs::write(dir.join("notes"), "mine").unwrap();
    assert_refused(dir, "backup --data data notes", "is not a backup");
}

#[test]
fn damage_is_refused_with_its_place_until_it_is_salvaged() {
    let scratch = tempfile::tempdir().unwrap();
    let dir = scratch.path();
    let tally = in_folder(&dir.join("data"));
    set_up(&tally, 2);
    tally.call("POST /v1/campaigns/c/orders", order("early", "1")).unwrap();
    tally.call("POST /v1/campaigns/c/orders", order("later", "2")).unwrap();
    tally.stop().unwrap();
    let log = dir.join("data/log-0000000001");
    let mut bytes = fs::read(&log).unwrap();
    let place = bytes.windows(5).position(|window| window == b"later").unwrap();
    bytes[place] ^= 1;
    fs::write(log, bytes).unwrap();

    assert_refused(dir, "--data data", "log-0000000001\" is damaged at byte");
    assert_refused(dir, "check --data data", "--salvage");
    run(dir, "check --data data --salvage").unwrap();
    let tally = in_folder(&dir.join("data"));
    let status = |user| get(&tally, &format!("/v1/campaigns/c/users/{user}"))["status"].take();
    assert_eq!([status("early"), status("later")], [1, 5]);
}

#[test]
fn a_log_counts_once_whether_it_goes_to_a_folder_or_a_server() {
    let scratch = tempfile::tempdir().unwrap();
    let dir = scratch.path();
    let log = log_line(1, 0) + &log_line(2, 23) + "nonsense\n";
    fs::write(dir.join("access.log"), &log).unwrap();
    let mut grown = GzEncoder::new(Vec::new(), Compression::fast());
    grown.write_all((log + &log_line(1, 12)).as_bytes()).unwrap();
    fs::write(dir.join("access.log.1.gz"), grown.finish().unwrap()).unwrap();
    let import = |rest: &str| {
        let summary = run(dir, &format!("import log --site blog --json {rest}")).unwrap();
        let summary: Value = serde_json::from_str(&summary).unwrap();
        ["counted", "malformed", "already_imported"].map(|name| summary[name].clone())
    };

    assert_eq!(import("--data data --dry-run access.log"), [2, 1, 0]);
    assert!(!dir.join("data").exists());
    let table = run(dir, "import log --site blog --data data access.log").unwrap();
    assert!(table.split_whitespace().rev().take(3).eq(["2", "2", "2015-12-11"]), "{table}");
    let tally = in_folder(&dir.join("data"));
    assert_eq!(import(&format!("--server {} access.log.1.gz", tally.http)), [1, 0, 3]);
    let count = get(&tally, "/v1/sites/blog/count?from=2015-12-11&to=2015-12-11");
    assert_eq!(count, json!({"visitors": 2, "views": 3, "exact": true}));
}

#[test]
fn mistakes_are_answered_with_what_to_do() {
    let scratch = tempfile::tempdir().unwrap();
    let dir = scratch.path();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = format!("--durability none --http {}", taken.local_addr().unwrap());
    let _served = in_folder(&dir.join("served"));
    fs::write(dir.join("poem"), "Not a log\nat all\n").unwrap();
    for (arguments, mentions) in [
        (&*taken, "give another --http"),
        ("--data served", "in use by another process"),
        ("--http 0.0.0.0:0", "give --token"),
        ("--http 8380", "like 127.0.0.1:8380"),
        ("check --data nowhere", "nowhere"),
        ("restore --data new missing.backup", "check the path"),
        ("import log --data data --site s missing.log", "check the path"),
        ("--data poem", "a file is in the way"),
        ("restore --data new poem", "not a Tally file"),
        ("import log --data data --site s missing.log", "missing.log"),
        ("import log --data data --site s poem", "combined"),
    ] {
        assert_refused(dir, arguments, mentions);
    }
    assert!(run(dir, "completions bash").unwrap().contains("--durability"));
}
