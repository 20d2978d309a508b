//! The `redis` crate, in both protocols.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use redis::{Client, Commands, Connection, cmd};
use xtask::Tally;

use super::url;

pub fn check(tally: &Tally) -> Result<()> {
    for path in ["", "/1?protocol=resp3"] {
        let client = Client::open(url(tally) + path)?;
        types(&mut client.get_connection()?)?;
        transaction(&mut client.get_connection()?, &mut client.get_connection()?)?;
    }
    let mut redis = tally.connect()?;
    let mut pay = |user, amount| {
        cmd("COUPON.PAID").arg(&["sale", user, user, amount, "new"]).query::<u8>(&mut redis)
    };
    assert_eq!([pay("ann", "68")?, pay("bo", "68")?], [1, 4]);
    assert_eq!(pay("ann", "69").unwrap_err().code(), Some("ORDER_CONFLICT"));
    Ok(())
}

fn types(redis: &mut Connection) -> Result<()> {
    let members: HashSet<u32> = (0..2000).collect();
    let mut writes = redis::pipe();
    writes.set_ex("bytes", b"\xff\0", 100).hset("hash", "votes", 1).sadd("set", &members);
    writes.zadd("zset", "ann", 0.1).zadd("zset", "bo", f64::INFINITY);
    writes.setbit("bits", 100_000, true).pfadd("sketch", &["a", "b", "a"]).exec(redis)?;

    assert_eq!(redis.get::<_, Vec<u8>>("bytes")?, b"\xff\0");
    assert_eq!(redis.get::<_, Option<String>>("missing")?, None);
    assert!((1..=100).contains(&redis.ttl::<_, i64>("bytes")?));
    assert_eq!(redis.hgetall::<_, HashMap<String, u8>>("hash")?, [("votes".into(), 1)].into());
    assert_eq!(redis.sscan("set")?.collect::<Result<HashSet<u32>, _>>()?, members);
    let scores: Vec<(String, f64)> = redis.zrange_withscores("zset", 0, -1)?;
    assert_eq!(scores, [("ann".into(), 0.1), ("bo".into(), f64::INFINITY)]);
    assert_eq!(redis.strlen::<_, usize>("bits")?, 12_501);
    assert_eq!(redis.pfcount::<_, usize>("sketch")?, 2);
    assert_eq!(redis.get::<_, String>("hash").unwrap_err().code(), Some("WRONGTYPE"));
    Ok(())
}

/// The crate's helper tries again when a watched key changes.
fn transaction(redis: &mut Connection, rival: &mut Connection) -> Result<()> {
    let mut attempts = 0;
    let (stock,): (i64,) = redis::transaction(redis, &["stock"], |redis, writes| {
        attempts += 1;
        rival.set_nx::<_, _, ()>("stock", 10)?;
        writes.decr("stock", 1).query(redis)
    })?;
    assert_eq!((stock, attempts), (9, 2));
    Ok(())
}
