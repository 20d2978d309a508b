//! Stopping, asked or not.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use xtask::wait_until;

use crate::{TALLY, get, in_folder, order, set_up};

#[test]
fn kill_9_under_load_loses_nothing_acknowledged_and_leaves_nothing_half_applied() {
    let acknowledged = xtask::kill_under_load(TALLY.as_ref(), 4).unwrap();
    assert!(acknowledged > 0);
}

#[test]
fn sigterm_finishes_the_request_in_flight() {
    let dir = tempfile::tempdir().unwrap();
    let tally = in_folder(dir.path());
    set_up(&tally, 1);
    let body = order("ann", "1").to_string();
    let mut stream = TcpStream::connect(&tally.http).unwrap();
    let head = "POST /v1/campaigns/c/orders HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue";
    write!(stream, "{head}\r\nContent-Length: {}\r\n\r\n", body.len()).unwrap();
    stream.read_exact(&mut [0; b"HTTP/1.1 100 Continue\r\n\r\n".len()]).unwrap();

    tally.signal("TERM").unwrap();
    wait_until("the port is closed", || TcpStream::connect(&tally.http).is_err()).unwrap();
    stream.write_all(body.as_bytes()).unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).unwrap();
    assert!(reply.contains(r#""outcome":"granted""#), "{reply}");
    assert!(tally.stop().unwrap().success());
    assert_eq!(get(&in_folder(dir.path()), "/v1/campaigns/c/users/ann")["status"], 1);
}
