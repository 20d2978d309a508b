//! What HTTP adds to the libraries: bodies, streams, spreadsheets and errors.

use serde_json::{Value, json};

use crate::{NDJSON, assert_problem, exchange, get, in_memory, order, set_up};

const TOML: &[(&str, &str)] = &[("content-type", "application/toml")];
const CSV: &[(&str, &str)] = &[("accept", "text/csv")];
const CAMPAIGN: &str = r#"currency = "EUR"
starts = 2020-01-01T00:00:00+01:00
ends = 2099-01-01T00:00:00Z
min_amount = "20"
packs.new = { id = "hello", stock = 1, valid_days = 30, coupons = [{ off = "5" }] }
packs.old = { id = "thanks", stock = 1, valid_days = 30, coupons = [{ off = "2" }] }
"#;

fn lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The same text as editors on other systems save it.
fn as_saved(text: &str) -> [Vec<u8>; 3] {
    let windows = text.replace('\n', "\r\n");
    let marked = format!("\u{feff}{windows}");
    let utf16 = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    [windows.into(), marked.into(), utf16]
}

#[test]
fn settings_mean_the_same_however_they_were_saved() {
    let tally = in_memory();
    let clean = tally.send("PUT /v1/campaigns/c", TOML, CAMPAIGN).unwrap().json();
    assert_eq!(clean["min_amount"], "20.00");
    for saved in as_saved(CAMPAIGN) {
        assert_eq!(tally.send("PUT /v1/campaigns/c", TOML, saved).unwrap().json(), clean);
    }
}

#[test]
fn settings_that_cannot_be_meant_are_refused_by_field_and_line() {
    let tally = in_memory();
    for (right, wrong, field, line) in [
        ("ends = 2099", "ends = 2019", "ends", 3),
        (r#""20""#, r#""-20""#, "min_amount", 4),
        (r#""20""#, "20", "min_amount", 4),
        ("min_amount", "minimum", "minimum", 4),
        (r#"[{ off = "2" }]"#, "[]", "packs.old.coupons", 6),
        (r#""5""#, r#""5.001""#, "packs.new.coupons[0].off", 5),
    ] {
        let reply =
            tally.send("PUT /v1/campaigns/c", TOML, CAMPAIGN.replace(right, wrong)).unwrap();
        assert_problem(&reply, 422, "invalid", field);
        assert_problem(&reply, 422, "invalid", &format!("line {line}"));
    }
    let unlabelled = tally.send("PUT /v1/campaigns/c", &[], CAMPAIGN).unwrap();
    assert_problem(&unlabelled, 400, "malformed", "application/toml");
    assert_eq!(get(&tally, "/v1/campaigns")["campaigns"], json!([]));
}

#[test]
fn a_stream_gets_a_line_for_each_line_however_it_was_saved() {
    let stream = "{\"poster\": 1, \"title\": \"中文\"}\n\n{\"poster\": 2}\nnonsense\n\
                  {\"poster\": 3, \"title\": \"last\"}";
    for saved in as_saved(stream).into_iter().chain([stream.into()]) {
        let tally = in_memory();
        set_up(&tally, 1);
        let replies = lines(&tally.send("POST /v1/boards/b/articles", NDJSON, saved).unwrap().text);
        let found: Vec<_> =
            replies.iter().map(|it| json!([it["id"], it["code"], it["line"]])).collect();
        let expected = json!([
            ["1", null, null],
            [null, "invalid", 3],
            [null, "malformed", 4],
            ["2", null, null]
        ]);
        assert_eq!(json!(found), expected);
        assert_eq!(replies[0]["title"], "中文");
    }
}

#[test]
fn a_stream_whose_replies_outgrow_memory_is_answered_whole_and_in_order() {
    let tally = in_memory();
    set_up(&tally, 1);
    let article = json!({"poster": 1, "title": "x".repeat(2000)}).to_string() + "\n";
    let reply = tally.send("POST /v1/boards/b/articles", NDJSON, article.repeat(5000)).unwrap();
    let ids = lines(&reply.text).into_iter().map(|it| it["id"].as_str().unwrap().parse::<u32>());
    assert!(ids.map(Result::unwrap).eq(1..=5000));
    let astray = tally.send("POST /v1/boards/none/articles", NDJSON, &article).unwrap();
    assert_problem(&astray, 404, "not_found", "none");
}

#[test]
fn a_board_moves_out_and_in_again_with_its_voters() {
    let tally = in_memory();
    set_up(&tally, 1);
    let article = json!({"poster": "ann", "title": "Hello", "groups": ["a"], "id": "x/1"});
    tally.call("POST /v1/boards/b/articles", article).unwrap();
    let vote = json!({"article": "x/1", "user": "bo"});
    tally.call("POST /v1/boards/b/votes", vote.clone()).unwrap();
    let exported = tally.send("GET /v1/boards/b/export", &[], "").unwrap().text;

    tally.call("PUT /v1/boards/copy", json!({})).unwrap();
    tally.send("POST /v1/boards/copy/articles", NDJSON, exported).unwrap();
    let article = |board| get(&tally, &format!("/v1/boards/{board}/articles/x%2F1"));
    assert_eq!(article("copy"), article("b"));
    assert_eq!(tally.call("POST /v1/boards/copy/votes", vote).unwrap()["changed"], false);
}

#[test]
fn the_csv_of_grants_is_whole_and_holds_no_formula() {
    let tally = in_memory();
    set_up(&tally, 5000);
    let hostile = ["=cmd|'/c calc'!A1", "+1+1", "-1+1", "@SUM(A1)", "\t=1", "a,\"b\"\n=1"];
    let users = hostile.map(String::from).into_iter().chain((0..2500).map(|n| n.to_string()));
    let orders: String = users.map(|user| format!("{}\n", order(&user, &user))).collect();
    tally.send("POST /v1/campaigns/c/orders", NDJSON, orders).unwrap();

    let reply = tally.send("GET /v1/campaigns/c/grants", CSV, "").unwrap();
    assert_eq!(reply.content_type, "text/csv");
    let rows: Vec<_> =
        csv::Reader::from_reader(reply.text.as_bytes()).into_records().flatten().collect();
    assert_eq!(rows.len(), 2506);
    for (row, user) in rows.iter().zip(hostile) {
        assert_eq!(row[0].trim_start_matches('\''), user);
        assert!(!row.iter().any(|cell| cell.starts_with(['=', '+', '-', '@', '\t'])), "{row:?}");
    }
}

#[test]
fn bad_requests_name_their_cause_and_change_nothing() {
    let tally = in_memory();
    set_up(&tally, 1);
    let nested = format!("{{\"user\": {}", "[".repeat(100_000));
    let in_millis = r#"{"path": "/", "visitor": 1, "at": 1700000000000}"#;
    for (request, body, status, code, mentions) in [
        ("POST /v1/campaigns/c/orders", "{", 400, "malformed", "JSON"),
        ("POST /v1/campaigns/c/orders", &nested, 400, "malformed", "JSON"),
        ("POST /v1/campaigns/c/orders", "[1, 2, \"68\", \"new\"]", 422, "invalid", "object"),
        ("POST /v1/boards/b/articles", r#"{"poster": 1, "titel": ""}"#, 422, "invalid", "titel"),
        ("POST /v1/sites/s/visits", in_millis, 422, "invalid", "milliseconds"),
        ("GET /v1/boards/b/articles?limit=1001", "", 422, "invalid", "limit"),
        ("GET /v1/boards/b/articles?cursor=abc", "", 422, "invalid", "cursor"),
        ("GET /v1/boards/no%20spaces", "", 422, "invalid", "board"),
        ("DELETE /v1/boards/b", "", 422, "invalid", "confirm=b"),
        ("POST /v1/boards", "", 405, "method_not_allowed", "POST"),
        ("GET /v1/board", "", 404, "not_found", "/docs"),
    ] {
        assert_problem(&tally.send(request, &[], body).unwrap(), status, code, mentions);
    }
    assert_eq!(get(&tally, "/v1/campaigns/c")["stats"]["granted"]["new"], 0);
    assert_eq!(get(&tally, "/v1/boards/b")["stats"]["articles"], 0);
}

#[test]
fn a_body_past_the_limit_is_refused_before_it_is_sent() {
    let tally = in_memory();
    let head = "POST /v1/boards/b/votes HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\
                Content-Length: 99999999999\r\n\r\n";
    let reply = exchange(&tally.http, head);
    assert!(reply.starts_with("HTTP/1.1 413") && reply.contains("too_large"), "{reply}");
}

#[test]
fn the_metrics_show_requests_and_stock() {
    let tally = in_memory();
    set_up(&tally, 3);
    tally.call("POST /v1/campaigns/c/orders", order("ann", "1")).unwrap();
    let metrics = tally.send("GET /metrics", &[], "").unwrap().text;
    for line in [
        r#"tally_stock_left{campaign="c",segment="new"} 2"#,
        r#"tally_http_requests_total{area="coupons",status="2xx"} 2"#,
        r#"tally_http_request_seconds_count{area="coupons"} 2"#,
    ] {
        assert!(metrics.lines().any(|found| found == line), "no {line} in {metrics}");
    }
}
