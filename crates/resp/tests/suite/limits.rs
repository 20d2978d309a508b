//! What one client may cost, and who may do what.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use kvengine::{Engine, Tokens};
use resp::{Config, Limits};
use xtask::wait_until;

use crate::{Running, client::encode};

fn limited(limits: Limits) -> Running {
    Running::limited(Config::new(Engine::in_memory()), limits)
}

fn with_tokens(limits: Limits) -> Running {
    let config = Config {
        tokens: Tokens::new("full".into(), Some("peek".into())),
        ..Config::new(Engine::in_memory())
    };
    crate::jobs::set_up(&config.db);
    Running::limited(config, limits)
}

fn impatient() -> Limits {
    Limits { patience: Duration::from_millis(200), ..Limits::default() }
}

#[test]
fn a_malformed_or_oversized_request_ends_only_its_own_connection() {
    let running = limited(Limits { arguments: 3, argument_bytes: 8, ..Limits::default() });
    let mut bystander = running.client();
    assert_eq!(bystander.call(&["SET", "k", "12345678"]).to_string(), "+OK");
    for (request, cause) in [
        ("*4\r\n", "invalid multibulk length"),
        ("*99999999999999999999999\r\n", "invalid multibulk length"),
        ("*1\r\n$9\r\n", "invalid bulk length"),
        ("*1\r\n$-1\r\n", "invalid bulk length"),
        ("*1\r\n$3\r\nPING\r\n", "an argument is longer than its stated length"),
        (&"*1\r\n".repeat(10_000), "expected '$', got '*'"),
        ("SET k \"open\r\n", "unbalanced quotes in request"),
        (&"x".repeat((64 << 10) + 1), "too big inline request"),
    ] {
        assert_eq!(running.client().last_words(request), format!("-ERR Protocol error: {cause}"));
    }
    bystander.check("GET k => 12345678");
}

#[test]
fn a_browser_cannot_send_commands_in_the_body_of_a_request() {
    let running = Running::new();
    for head in ["POST / HTTP/1.1", "GET /x HTTP/1.1", "PUT /x HTTP/1.0", "Host: localhost"] {
        let said = running.client().last_words(format!("{head}\r\n\r\nSET taken over\r\n"));
        assert_eq!(said, "-ERR Protocol error: this port speaks the Redis protocol, not HTTP");
    }
    running.client().check("DBSIZE => :0");
}

#[test]
fn input_that_waits_to_run_is_bounded_also_inside_multi() {
    let running = limited(Limits { query_bytes: 1000, ..Limits::default() });
    let unfinished = format!("*1\r\n$5000\r\n{}", "x".repeat(2000));
    for request in [unfinished, format!("MULTI\r\n{}", "SET k v\r\n".repeat(100))] {
        assert!(
            running
                .client()
                .last_words(request)
                .ends_with("(client-query-buffer-limit); send less at once")
        );
    }
}

#[test]
fn config_set_changes_the_limits() {
    let running = Running::new();
    running.client().check(
        "CONFIG SET proto-max-bulk-len 1mb client-query-buffer-limit 2mb => +OK
        CONFIG GET proto-max-bulk-len => [proto-max-bulk-len 1048576]
        SETRANGE k 1048575 x => :1048576
        APPEND k x => -ERR string exceeds maximum allowed size (proto-max-bulk-len)
        SETBIT k 8388608 1 => -ERR bit offset is not an integer or out of range
        CONFIG SET save \"\" zset-max-ziplist-entries 0 => +OK
        CONFIG SET dir /tmp => -ERR Unknown option or number of arguments for CONFIG SET - 'dir'",
    );
    assert_eq!(
        running.client().last_words("*1\r\n$1048577\r\n"),
        "-ERR Protocol error: invalid bulk length"
    );
}

#[test]
fn a_connection_past_the_limit_is_told_so_and_a_closed_one_makes_room() {
    let running = limited(Limits { connections: 1, ..Limits::default() });
    let mut first = running.client();
    first.check("PING => +PONG");
    assert_eq!(running.client().last_words(""), "-ERR max number of clients reached");
    drop(first);
    wait_until("it is closed", || running.server.stats().connections() == 0).unwrap();
    running.client().check("PING => +PONG");
}

#[test]
fn a_request_that_stalls_is_dropped_and_an_idle_client_is_kept() {
    let running = limited(impatient());
    let mut idle = running.client();
    idle.check("PING => +PONG");
    assert_eq!(
        running.client().last_words("*2\r\n$3\r\nGET"),
        "-ERR timed out waiting for the rest of a request"
    );
    idle.check("PING => +PONG");
}

#[test]
fn a_client_that_does_not_read_is_held_back_until_it_does() {
    let running = limited(Limits { unread_bytes: 1 << 20, ..Limits::default() });
    let (mut slow, mut other) = (running.client(), running.client());
    other.check("SETRANGE big 1048575 x => :1048576");
    slow.send("INCR done\r\nGET big\r\n".repeat(100));
    wait_until("it has begun", || other.ask("EXISTS done") == ":1").unwrap();
    // The kernel's buffers take a few more than the limit.
    assert!((0..100).all(|_| other.ask("GET done").parse::<u32>().unwrap() < 50));
    (0..200).for_each(|_| drop(slow.read()));
    other.check("GET done => 100");
}

#[test]
fn a_client_that_never_reads_is_dropped() {
    let running = limited(impatient());
    let mut deaf = running.client();
    deaf.check("SETRANGE big 1048575 x => :1048576");
    deaf.send("GET big\r\n".repeat(60));
    wait_until("it is closed", || running.server.stats().connections() == 0).unwrap();
}

#[test]
fn before_auth_a_client_gets_little_room_and_little_time() {
    let running = with_tokens(Limits::default());
    assert_eq!(
        running.client().last_words("*11\r\n"),
        "-ERR Protocol error: unauthenticated multibulk length"
    );
    assert_eq!(
        running.client().last_words("*1\r\n$20000\r\n"),
        "-ERR Protocol error: unauthenticated bulk length"
    );
    let mut client = running.client();
    client.send([encode(&["AUTH", "full"]), encode(&["SET", "k", &"v".repeat(20_000)])].concat());
    assert_eq!([client.read().to_string(), client.read().to_string()], ["+OK", "+OK"]);
    assert_eq!(
        with_tokens(impatient()).client().last_words(""),
        "-NOAUTH timed out waiting for AUTH"
    );
}

#[test]
fn the_full_token_writes_and_the_other_only_reads() {
    with_tokens(Limits::default()).client().check(
        "GET k => -NOAUTH Authentication required.
        UV.COUNT shop 2015-12-12 2015-12-12 => -NOAUTH …
        HELLO 3 => -NOAUTH …
        AUTH ful => -WRONGPASS …
        AUTH admin full => -WRONGPASS …
        AUTH full => +OK
        SET k v => +OK
        RESET => +RESET
        GET k => -NOAUTH …
        HELLO 3 AUTH default peek => %[server …
        GET k => v
        UV.COUNT shop 2015-12-12 2015-12-12 => :0
        SET k w => -NOPERM the read-only token may not run 'set'
        GETDEL k => -NOPERM …
        FLUSHALL => -NOPERM …
        UV.VISIT shop / ann => -NOPERM …
        CONFIG SET maxmemory 1 => -NOPERM …
        CLIENT KILL ID 1 => -NOPERM …
        BITFIELD_RO k SET u8 0 1 => -ERR BITFIELD_RO only supports the GET subcommand
        MULTI => +OK
        DEL k => -NOPERM …
        EXEC => -EXECABORT …
        GET k => v",
    );
}

#[test]
fn full_memory_refuses_what_grows_and_allows_reading_and_deleting() {
    let config = Config::new(Engine::in_memory());
    config.memory.used.store(2000, Relaxed);
    crate::jobs::set_up(&config.db);
    let running = Running::with(config);
    let mut queuing = running.client();
    queuing.check("MULTI => +OK\nDEL a => +QUEUED\nSET c 1 => +QUEUED");
    running.client().check(
        "MSET a 1 b 2 => +OK
        CONFIG SET maxmemory 1kb => +OK
        SET c 3 => -OOM command not allowed when used memory > 'maxmemory'.
        UV.VISIT shop / ann => -UNAVAILABLE …
        GET b => 2
        DEL b => :1",
    );
    queuing.check(
        "EXEC => -EXECABORT Transaction discarded because of: OOM …
        KEYS * => [a]
        CONFIG SET maxmemory 0 => +OK
        SET c 3 => +OK",
    );
}
