//! Plain commands, against replies that Redis gives.

use std::{collections::HashSet, time::Duration};

use kvengine::{Clock, Engine, Time, engine::Options};
use resp::Config;

use crate::{
    Running,
    client::{Client, Reply},
};

#[track_caller]
fn check(script: &str) {
    Running::new().client().check(script);
}

#[test]
fn the_three_jobs_run_as_people_write_them_by_hand() {
    check(
        "HINCRBY orders 42 1 => :1
        EXPIRE orders 604800 => :1
        EXISTS orders none => :1
        HGET orders 42 => 1
        SADD gifts 3 42 42 => :2
        SREM gifts 42 => :1
        SISMEMBER gifts 42 => :0
        INCR next => :1
        HMSET article:1 title Hello votes 1 => +OK
        ZADD score 1700000432 article:1 1700000500 article:2 => :2
        MULTI => +OK
        SADD voted:1 ann => +QUEUED
        ZINCRBY score 432 article:1 => +QUEUED
        HINCRBY article:1 votes 1 => +QUEUED
        EXEC => [:1 1700000864 :2]
        ZREVRANGE score 0 24 => [article:1 article:2]
        HGETALL article:1 => [title Hello votes 2]
        SADD rust article:2 => :1
        ZINTERSTORE score:rust 2 rust score AGGREGATE MAX => :1
        ZRANGE score:rust 0 -1 WITHSCORES => [article:2 1700000500]
        SETBIT bits 99999999 1 => :0
        GETBIT bits 99999999 => :1
        BITCOUNT bits => :1
        PFADD sketch ann bo cy ann => :1
        PFCOUNT sketch => :3
        SADD sketch ann => -WRONGTYPE…
        FLUSHALL => +OK
        DBSIZE => :0",
    );
}

#[test]
fn infinite_scores_with_zero_weights_give_zero() {
    check(
        "ZADD up inf m => :1
        ZADD down -inf m => :1
        ZUNION 1 up WEIGHTS 0 WITHSCORES => [m 0]
        ZINTERSTORE sum 2 up down => :1
        ZSCORE sum m => 0
        ZINCRBY up -inf m => -ERR resulting score is not a number (NaN)",
    );
}

#[test]
fn a_store_replaces_any_type_and_may_overwrite_its_source() {
    check(
        "SADD s a b => :2
        SET text v EX 100 => +OK
        SUNIONSTORE text s none => :2
        TTL text => :-1
        ZUNIONSTORE s 2 s s => :2
        ZRANGE s 0 -1 WITHSCORES => [a 2 b 2]
        ZRANGESTORE s s -1 0 => :0
        EXISTS s => :0
        HSET h f v => :1
        SINTER none text h => -WRONGTYPE …",
    );
}

#[test]
fn resp3_has_nested_pairs_and_doubles() {
    check(
        "HELLO 3 => %[server …
        ZADD z 1.5 a inf b => :2
        ZRANGE z 0 -1 WITHSCORES => [[a ,1.5] [b ,inf]]
        ZDIFF 1 z WITHSCORES => [[a ,1.5] [b ,inf]]
        ZPOPMIN z => [a ,1.5]
        ZPOPMIN z 1 => [[b ,inf]]
        ZSCORE z a => _",
    );
}

#[test]
fn a_key_that_has_just_expired_is_missing_to_writes_and_to_watch() {
    let clock = Clock::stopped_at(Time::from_seconds(1 << 30).unwrap());
    let options = Options { clock: clock.clone(), background: false, ..Options::default() };
    let running = Running::with(Config::new(Engine::in_memory_with(options)));
    let mut client = running.client();
    client.check(
        "SETEX a 1 old => +OK
        SETEX b 1 old => +OK
        EXPIRE a 9223372036854775807 => -ERR invalid expire time in 'expire' command
        WATCH b => +OK",
    );
    clock.advance(Duration::from_millis(1001));
    client.check(
        "SADD a new => :1
        TTL a => :-1
        MULTI => +OK
        EXEC => *-1
        APPEND b new => :3",
    );
}

#[test]
fn another_clients_write_to_a_watched_key_stops_exec() {
    let running = Running::new();
    let mut client = running.client();
    client.check("WATCH k => +OK\nMULTI => +OK\nSET k mine => +QUEUED");
    running.client().check("SET k theirs => +OK");
    client.check("EXEC => *-1\nGET k => theirs\nMULTI => +OK\nSAVE => -ERR Command not allowed …");
}

#[test]
fn scan_gives_every_key_that_stays_while_the_table_grows() {
    let running = Running::new();
    let mut client = running.client();
    let add = |client: &mut Client, prefix: &str| {
        client
            .ask(&(0..100).fold("MSET".into(), |words: String, n| format!("{words} {prefix}{n} v")))
    };
    add(&mut client, "old");
    let (mut cursor, mut seen) = ("0".to_owned(), HashSet::new());
    for step in 0.. {
        let reply = client.call(&["SCAN", &cursor, "MATCH", "old*"]);
        seen.extend(reply.items()[1].items().iter().map(Reply::to_string));
        cursor = reply.items()[0].to_string();
        if cursor == "0" {
            break;
        } else if step < 30 {
            add(&mut client, &format!("new{step}-"));
        }
    }
    assert_eq!(seen.len(), 100);
}

#[test]
fn bitop_gives_the_same_on_sparse_strings_as_on_their_bytes() {
    let (running, mut rng) = (Running::new(), fastrand::Rng::with_seed(1));
    let mut client = running.client();
    for (index, ones) in [3, 1500, 3000, 20_000].into_iter().enumerate() {
        let mut words = vec!["BITFIELD".into(), format!("sparse{index}")];
        for _ in 0..ones {
            words.extend(["SET".into(), "u1".into(), rng.u32(..200_000).to_string(), "1".into()]);
        }
        client.call(&words);
        let Reply::Bulk(bytes) = client.call(&["GET", &words[1]]) else { panic!("no string") };
        client.call(&[b"SET".into(), format!("bytes{index}").into(), bytes]);
    }
    for operation in ["AND", "OR", "XOR"] {
        for sources in ["#1 #2", "#0 #1 #2 #3 none", "#3 bytes2", "#0", &("#1 ".repeat(40) + "#3")]
        {
            let [sparse, bytes] = ["sparse", "bytes"].map(|form| {
                client.ask(&format!("BITOP {operation} out {}", sources.replace('#', form)));
                (client.ask("BITCOUNT out"), client.ask("GET out"))
            });
            assert!(sparse == bytes && !bytes.1.is_empty(), "{operation} {sources}");
        }
    }
}

#[test]
fn what_is_left_out_says_so() {
    check(
        "LPUSH l a => -ERR 'lpush' is not supported: Tally has no lists
        EVAL x 0 => -ERR 'eval' is not supported: Tally has no scripts
        FUNCTION FLUSH => +OK",
    );
}

#[test]
fn resetting_the_stats_leaves_the_servers_own_counts() {
    let running = Running::new();
    let mut client = running.client();
    client.check("PING => +PONG\nCONFIG RESETSTAT => +OK");
    assert!(client.ask("INFO stats").contains("total_commands_processed:1\\r"));
    assert_eq!(running.server.stats().commands(), 3);
}

#[test]
fn of_a_bad_end_and_a_bad_unit_each_command_blames_the_one_that_redis_does() {
    check(
        "BITPOS bits 0 1 end unit => -ERR syntax error
        BITCOUNT bits 1 end unit => -ERR value is not an integer or out of range",
    );
}

#[test]
fn a_scan_can_leave_out_values_and_scores() {
    check(
        "HSET hash field value => :1
        HSCAN hash 0 NOVALUES COUNT 5 => [0 [field]]
        HSCAN hash 0 NOSCORES => -ERR syntax error
        ZADD zset 1 member => :1
        ZSCAN zset 0 noscores => [0 [member]]
        SCAN 0 NOVALUES => -ERR syntax error",
    );
}

#[test]
fn a_pattern_with_over_a_thousand_stars_matches_nothing() {
    let (key, most) = ("a".repeat(1001), "*?".repeat(1000));
    check(&format!("SET {key} v => +OK\nKEYS {most} => [{key}]\nKEYS {most}*? => []"));
}

#[test]
fn a_probe_for_a_cluster_gets_the_words_that_clients_look_for() {
    check(
        "READONLY => -ERR This instance has cluster support disabled
        CLUSTER SLOTS => -ERR This instance has cluster support disabled",
    );
}
