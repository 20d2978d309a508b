//! Plain commands, against replies that Redis gives.

use crate::Running;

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
