//! Events reach a receiver that is slow, fails or redirects.

use std::{
    collections::HashMap,
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use xtask::{Tally, wait_until};

use crate::{get, in_folder, order};

const KEY: &[u8] = b"twenty-four bytes of key";

/// A request that waits for its answer.
pub struct Call {
    stream: TcpStream,
    target: String,
    event: Value,
}

impl Call {
    /// The next request, whose signature must be right.
    pub fn accept(receiver: &TcpListener) -> Self {
        let mut reader = BufReader::new(receiver.accept().unwrap().0);
        let mut head =
            (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let target = head.next().unwrap();
        let header =
            |line: String| line.split_once(": ").map(|(a, b)| (a.to_owned(), b.to_owned()));
        let headers: HashMap<_, _> = head.filter_map(header).collect();
        let mut body = vec![0; headers["content-length"].parse().unwrap()];
        reader.read_exact(&mut body).unwrap();

        let signed = format!("{}.{}.", headers["webhook-id"], headers["webhook-timestamp"]);
        let mac = Hmac::<sha2::Sha256>::new_from_slice(KEY).unwrap().chain_update(signed);
        let signature = STANDARD.encode(mac.chain_update(&body).finalize().into_bytes());
        assert_eq!(headers["webhook-signature"], format!("v1,{signature}"));
        Self { stream: reader.into_inner(), target, event: serde_json::from_slice(&body).unwrap() }
    }

    pub fn answer(mut self, status: &str) -> Value {
        write!(self.stream, "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: 0\r\n\r\n")
            .unwrap();
        assert_eq!(self.target, "POST /hook HTTP/1.1");
        self.event
    }
}

/// The settings of a campaign whose events go to `receiver`.
pub fn with_webhook(receiver: &TcpListener) -> Value {
    let url = format!("http://{}/hook", receiver.local_addr().unwrap());
    let mut settings = xtask::campaign(10);
    settings["webhook"] = json!({"url": url, "secret": format!("whsec_{}", STANDARD.encode(KEY))});
    settings
}

pub fn backlog(tally: &Tally) -> Value {
    get(tally, "/v1/campaigns/c")["stats"]["webhook"].take()
}

#[test]
fn events_arrive_in_order_through_a_stall_a_redirect_and_a_crash() {
    let (dir, receiver) = (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let tally = in_folder(dir.path());
    tally.call("PUT /v1/campaigns/c", with_webhook(&receiver)).unwrap();
    tally.call("POST /v1/campaigns/c/orders", order("ann", "1")).unwrap();

    let stalled = Call::accept(&receiver);
    tally.call("POST /v1/campaigns/c/orders", order("bo", "2")).unwrap();
    assert_eq!(backlog(&tally)["backlog"], 2);
    let refused = stalled.answer("307 Temporary Redirect\r\nlocation: /elsewhere");
    let retried = Call::accept(&receiver);
    assert!(backlog(&tally)["last_error"].as_str().unwrap().contains("307"));
    assert_eq!((&retried.target[..10], &retried.event), ("POST /hook", &refused));
    drop(tally);

    let tally = in_folder(dir.path());
    let delivered = [(); 2].map(|()| Call::accept(&receiver).answer("204 No Content"));
    assert_eq!(json!(delivered), get(&tally, "/v1/campaigns/c/events")["events"]);
    assert_eq!(delivered[0], refused);
    wait_until("the backlog is gone", || backlog(&tally)["backlog"] == 0).unwrap();
}
