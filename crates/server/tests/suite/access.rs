//! Who gets in, and what is never shown.

use std::{fs::File, process::Command};

use serde_json::json;
use xtask::Tally;

use crate::{TALLY, assert_problem, exchange, get, in_memory, set_up};

const WRITER: &[(&str, &str)] = &[("authorization", "Bearer full-secret")];
const READER: &[(&str, &str)] = &[("authorization", "Bearer read-secret")];
const TOKENS: [&str; 4] = ["--token", "full-secret", "--read-token", "read-secret"];
const BROWSER: (&str, &str) = ("user-agent", "Mozilla/5.0 (X11; Linux x86_64) Firefox/130.0");

fn with_tokens() -> Tally {
    Tally::spawn(Command::new(TALLY).args(["--durability", "none"]).args(TOKENS)).unwrap()
}

#[test]
fn a_token_guards_the_api_and_the_metrics_but_not_the_health_check() {
    let tally = with_tokens();
    for path in ["GET /v1/boards", "GET /metrics", "GET /v1/backup", "GET /v1/nowhere"] {
        for shown in ["", "Bearer full-secre", "Bearer full-secrets", "Basic full-secret"] {
            let reply = tally.send(path, &[("authorization", shown)], "").unwrap();
            assert_problem(&reply, 401, "unauthorized", "Bearer");
        }
    }
    assert_eq!(tally.send("GET /healthz", &[], "").unwrap().status, 200);
    assert_eq!(tally.send("GET /metrics", WRITER, "").unwrap().status, 200);
}

#[test]
fn the_read_token_can_use_no_route_that_changes_or_copies_data() {
    let tally = with_tokens();
    let document = tally.send("GET /openapi.json", &[], "").unwrap().json();
    let mut refused = 0;
    for (path, methods) in document["paths"].as_object().unwrap() {
        for method in methods.as_object().unwrap().keys() {
            let request = format!("{} {}", method.to_uppercase(), path.replace(['{', '}'], ""));
            let reads = (method == "get" && path != "/v1/backup") || path.ends_with("/quote");
            let status = tally.send(&request, READER, "").unwrap().status;
            assert_eq!(status == 403, !reads, "{request} gave {status}");
            refused += usize::from(!reads);
        }
    }
    assert!(refused > 20);
}

#[test]
fn a_page_in_the_operators_browser_can_reach_neither_port() {
    let tally = in_memory();
    let rebound = "GET /v1/boards HTTP/1.1\r\nHost: evil.example\r\nConnection: close\r\n\r\n";
    assert!(exchange(&tally.http, rebound).starts_with("HTTP/1.1 403"));
    for foreign in [
        ("origin", "https://evil.example"),
        ("origin", "null"),
        ("origin", "http://127.0.0.1:1"),
        ("sec-fetch-site", "cross-site"),
    ] {
        let reply = tally.send("PUT /v1/boards/b", &[foreign], "{}").unwrap();
        assert_problem(&reply, 403, "forbidden", "Origin");
    }
    assert_eq!(get(&tally, "/v1/boards")["boards"], json!([]));
    let own = format!("http://{}", tally.http);
    assert_eq!(tally.send("PUT /v1/boards/b", &[("origin", &own)], "{}").unwrap().status, 200);

    exchange(&tally.resp, "POST / HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\nSET smuggled 1\r\n");
    let keys: u64 = redis::cmd("DBSIZE").query(&mut tally.connect().unwrap()).unwrap();
    assert_eq!(keys, 0);
}

#[test]
fn the_trackers_port_counts_views_from_the_sites_origins_and_serves_nothing_else() {
    let arguments = ["--durability", "none", "--collect", "127.0.0.1:0"];
    let mut tally = Tally::start(TALLY, &arguments).unwrap();
    set_up(&tally, 1);
    let tracker = tally.banner.iter().find_map(|line| line.strip_prefix("  Tracker  http://"));
    let public = tracker.unwrap().trim_end_matches("/t.js").to_owned();
    let api = std::mem::replace(&mut tally.http, public);
    for path in ["GET /v1/sites", "GET /metrics", "GET /", "GET /openapi.json"] {
        assert_eq!(tally.send(path, &[], "").unwrap().status, 404, "{path}");
    }
    assert!(tally.send("GET /t.js", &[], "").unwrap().text.len() < 1024);

    let report = |origin, agent, body: &str| {
        tally.send("POST /collect", &[("origin", origin), agent], body).unwrap().status
    };
    let view = r#"{"site": "s", "path": "/a", "visitor": "ann"}"#;
    assert_eq!(report("https://shop.example", BROWSER, view), 200);
    assert_eq!(report("https://other.example", BROWSER, view), 403);
    assert_eq!(report("https://shop.example", ("user-agent", "Googlebot/2.1"), view), 200);
    let backdated = r#"{"site": "s", "path": "/a", "at": 1}"#;
    assert_eq!(report("https://shop.example", BROWSER, backdated), 422);
    // Over two minutes' allowance, as the minute may turn meanwhile.
    let mut flood = (0..1300).map(|_| report("https://other.example", BROWSER, view));
    assert!(flood.any(|status| status == 429));

    tally.http = api;
    assert_eq!(get(&tally, "/v1/sites/s")["stats"]["views"], 1);
}

#[test]
fn tokens_and_webhook_secrets_appear_in_no_reply_or_log() {
    let dir = tempfile::tempdir().unwrap();
    let log = dir.path().join("log");
    let mut command = Command::new(TALLY);
    command.args(["--durability", "none", "--log-json"]).args(TOKENS);
    let tally = Tally::spawn(command.stderr(File::create(&log).unwrap())).unwrap();
    let mut shown = tally.banner.concat();
    for secret in ["whsec_c2VjcmV0c2VjcmV0c2VjcmV0c2VjcmV0", "whsec_c2VjcmV0"] {
        let mut settings = xtask::campaign(1);
        settings["webhook"] = json!({"url": "http://127.0.0.1:9/", "secret": secret});
        shown += &tally.send("PUT /v1/campaigns/c", WRITER, settings.to_string()).unwrap().text;
    }
    for path in ["GET /v1/campaigns", "GET /v1/campaigns/c", "GET /v1/server", "GET /metrics"] {
        shown += &tally.send(path, WRITER, "").unwrap().text;
    }
    shown += &exchange(&tally.resp, "AUTH full-secret\r\nCONFIG GET *\r\nINFO\r\nQUIT\r\n");
    tally.stop().unwrap();
    let log = std::fs::read_to_string(log).unwrap();
    assert!(log.lines().all(|line| serde_json::from_str::<serde_json::Value>(line).is_ok()));
    shown += &log;
    assert!(shown.contains("127.0.0.1:9") && shown.contains("stopping"));
    for secret in ["full-secret", "read-secret", "c2VjcmV0"] {
        assert!(!shown.contains(secret), "{secret} is in {shown}");
    }
}
