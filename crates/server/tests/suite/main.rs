//! The `tally` binary, as its users and operators meet it.

mod access;
mod api;
mod command_line;
mod demo;
mod exhaustion;
mod manual;
mod races;
mod stopping;
mod stores;
mod webhooks;

use std::{
    io::{Read, Write},
    net::TcpStream,
    path::Path,
    process::Command,
};

use serde_json::{Value, json};
use xtask::{Reply, Tally};

const TALLY: &str = env!("CARGO_BIN_EXE_tally");
const NDJSON: &[(&str, &str)] = &[("content-type", "application/x-ndjson")];

fn in_memory() -> Tally {
    Tally::start(TALLY, &["--durability", "none"]).unwrap()
}

fn in_folder(dir: &Path) -> Tally {
    Tally::spawn(Command::new(TALLY).arg("--data").arg(dir)).unwrap()
}

/// Makes the campaign `c` with `stock` packs, the board `b` and the site `s`.
fn set_up(tally: &Tally, stock: u64) {
    tally.call("PUT /v1/campaigns/c", xtask::campaign(stock)).unwrap();
    tally.call("PUT /v1/boards/b", json!({})).unwrap();
    tally.call("PUT /v1/sites/s", json!({"origins": ["https://shop.example"]})).unwrap();
}

fn order(user: &str, id: &str) -> Value {
    json!({"user": user, "order": id, "amount": "68.00", "segment": "new"})
}

fn get(tally: &Tally, path: &str) -> Value {
    tally.call(&format!("GET {path}"), Value::Null).unwrap()
}

#[track_caller]
fn assert_problem(reply: &Reply, status: u16, code: &str, mentions: &str) {
    let problem = reply.json();
    assert_eq!((reply.status, problem["code"].as_str()), (status, Some(code)), "{reply:?}");
    assert_eq!(reply.content_type, "application/problem+json");
    assert!(problem["detail"].as_str().unwrap().contains(mentions), "{reply:?}");
}

/// Sends bytes as they are, and gives all that comes back until the server hangs up.
fn exchange(address: &str, request: &str) -> String {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.write_all(request.as_bytes()).unwrap();
    let mut reply = Vec::new();
    // A reset ends the reply too.
    let _ = stream.read_to_end(&mut reply);
    String::from_utf8_lossy(&reply).into()
}
