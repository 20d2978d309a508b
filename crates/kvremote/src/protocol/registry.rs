//! The list of partitions, and the removal of all that an emptied one leaves.
//!
//! Invariant: a partition that holds anything is registered. The list is in another slot, so the
//! two cannot change together. Instead a client registers with a new token after it has seen the
//! empty head that its first commit expects; and whoever retires a partition reads the token, then
//! replaces the empty head, then removes the entry only if it still has that token.

use std::{sync::LazyLock, time::Instant};

use kvengine::Partition;
use redis::cmd;

use super::{Head, Keys, exchange::MEMORY};
use crate::{Error, net::Script, remote::Client};

static TIDY: LazyLock<Script> =
    LazyLock::new(|| Script::new("allow-oom", include_str!("tidy.lua")));
static UNREGISTER: LazyLock<Script> = LazyLock::new(|| {
    let source = "if redis.call('HGET', KEYS[1], ARGV[1]) == ARGV[2] then \
                  redis.call('HDEL', KEYS[1], ARGV[1]) end";
    Script::new("allow-oom", source)
});

// The statuses of `TIDY`, after 0 for a partition in use.
const SWEEPING: u8 = 1;
const RETIRED: u8 = 2;
const ENTRIES_PER_SCAN: usize = 1024;

fn key(client: &Client) -> String {
    format!("{}:{{partitions}}", client.options.prefix)
}

/// Enters a partition in the list, as durably as a commit.
pub fn register(client: &Client, partition: &Partition, deadline: Instant) -> Result<(), Error> {
    let key = key(client);
    client.nodes.call(&key, deadline, |link| {
        let confirmation = client.options.durable.then(|| link.confirmation()).transpose()?;
        link.query::<()>(cmd("HSET").arg(&key).arg(partition.as_str()).arg(client.unique()))?;
        confirmation.map_or(Ok(()), |_| link.confirm())
    })
}

/// The registered partitions that are `wanted`, in order, each with its head.
pub fn list(
    client: &Client,
    wanted: impl Fn(&Partition) -> bool,
) -> Result<Vec<(Partition, Head)>, Error> {
    let key = key(client);
    // All on one connection, since a cursor is good only there.
    let mut partitions = client.nodes.call(&key, client.deadline(Instant::now()), |link| {
        let (mut partitions, mut cursor) = (Vec::new(), 0);
        loop {
            let (next, entries): (u64, Vec<(String, String)>) =
                link.query(cmd("HSCAN").arg(&key).arg(cursor).arg("COUNT").arg(ENTRIES_PER_SCAN))?;
            let found = entries.iter().filter_map(|(name, _)| Partition::parse(name));
            partitions.extend(found.filter(&wanted));
            if next == 0 {
                return Ok(partitions);
            }
            cursor = next;
        }
    })?;
    partitions.sort_unstable();
    partitions.dedup();
    let heads = heads(client, &partitions)?;
    Ok(partitions.into_iter().zip(heads).collect())
}

/// The head of each partition.
pub fn heads(client: &Client, partitions: &[Partition]) -> Result<Vec<Head>, Error> {
    let keys = partitions.iter().map(|partition| Keys::new(&client.options.prefix, partition));
    let reads: Vec<_> = keys.map(|keys| (keys.head.clone(), keys.read_head())).collect();
    client.nodes.read_all(&reads, || client.deadline(Instant::now()))
}

/// Does one short step of removing what a partition no longer needs, and says whether more is left.
pub fn tidy(client: &Client, partition: &Partition) -> Result<bool, Error> {
    let (key, keys) = (key(client), Keys::new(&client.options.prefix, partition));
    let (nodes, deadline) = (&client.nodes, client.deadline(Instant::now()));
    let token: Option<String> = nodes
        .call(&key, deadline, |link| link.query(cmd("HGET").arg(&key).arg(partition.as_str())))?;
    let status = nodes.call(&keys.head, deadline, |link| {
        let mut call = TIDY.call(&keys.declared());
        call.arg(client.unique()).arg(MEMORY.as_millis() as u64);
        let (status, _) = link.eval(&TIDY, (None, &call, None))?;
        if status == RETIRED && client.options.durable {
            // Or a failover could bring back a partition that is no longer listed.
            link.confirm()?;
        }
        Ok(status)
    })?;
    if let (RETIRED, Some(token)) = (status, token) {
        let mut call = UNREGISTER.call(&[&key]);
        call.arg(partition.as_str()).arg(token);
        nodes.call(&key, deadline, |link| link.eval::<()>(&UNREGISTER, (None, &call, None)))?;
    }
    Ok(status == SWEEPING)
}
