//! Running out of disk and of memory.

use std::process::Command;

use serde_json::{Value, json};
use xtask::{Reply, Tally, wait_until};

use crate::{TALLY, assert_problem, get, in_folder, set_up};

/// Posts until one is refused, and gives how many were not.
fn post_until_refused(tally: &Tally) -> (u64, Reply) {
    let article = json!({"poster": "ann", "title": "x".repeat(2000)}).to_string();
    let post = |posted| (posted, tally.send("POST /v1/boards/b/articles", &[], &article).unwrap());
    (0..100_000).map(post).find(|(_, reply)| reply.status != 200).unwrap()
}

#[test]
fn a_full_disk_refuses_writes_while_reads_go_on_and_loses_nothing() {
    let dir = tempfile::tempdir().unwrap();
    let mut limited = Command::new("sh");
    limited.args(["-c", r#"ulimit -f 2048 && exec "$@""#, "sh", TALLY, "--data"]).arg(dir.path());
    let tally = Tally::spawn(&mut limited).unwrap();
    set_up(&tally, 1);
    let (posted, refusal) = post_until_refused(&tally);
    assert_problem(&refusal, 503, "unavailable", "disk");
    assert_eq!(get(&tally, "/v1/campaigns/c")["stats"]["granted"]["new"], 0);
    wait_until("the board can be read", || tally.call("GET /v1/boards/b", Value::Null).is_ok())
        .unwrap();
    assert_eq!(get(&tally, "/v1/boards/b")["stats"]["articles"], posted);
    drop(tally);

    // The refused one may be there: a 503 leaves the outcome open.
    let tally = in_folder(dir.path());
    let kept = get(&tally, "/v1/boards/b")["stats"]["articles"].as_u64().unwrap();
    assert!(posted > 100 && (posted..=posted + 1).contains(&kept), "{kept} of {posted}");
}

#[test]
fn full_memory_refuses_writes_and_evicts_nothing_until_data_is_deleted() {
    let tally = Tally::start(TALLY, &["--durability", "none", "--max-memory", "8MiB"]).unwrap();
    set_up(&tally, 1);
    let (posted, refusal) = post_until_refused(&tally);
    assert_problem(&refusal, 503, "unavailable", "memory");
    assert!(posted > 100);
    assert_eq!(get(&tally, "/v1/boards/b")["stats"]["articles"], posted);

    tally.call("DELETE /v1/boards/b?confirm=b", Value::Null).unwrap();
    wait_until("writes are taken", || tally.call("PUT /v1/boards/b", json!({})).is_ok()).unwrap();
}
