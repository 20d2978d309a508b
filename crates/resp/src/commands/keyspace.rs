//! Keys of any type, and whole databases.

use kvengine::keyspace::Value;

use super::{
    Args, Row,
    args::{C_INT, Options, at_most_one, database, integer_in, is},
    free, read,
    scan::Scan,
    write,
};
use crate::{
    error::{Error, Result},
    keys::Keys,
    wire::{Reply, Written, glob, number::parse_integer},
};

#[rustfmt::skip]
pub const ROWS: &[Row] = &[
    write("COPY source destination [DB index] [REPLACE]", "Copies a key, with its expiry.", copy),
    read("DBSIZE", "Counts the keys of this database.", |keys, _, out| Ok(out.count(keys.space().values.len()))),
    free("DEL key [key ...]", "Removes keys. Large values are freed in the background.", delete),
    read("EXISTS key [key ...]", "Counts those of the keys that exist.", exist),
    free("FLUSHALL [ASYNC | SYNC]", "Empties every database. Campaigns, boards and sites stay.", |keys, args, out| flush(keys, args, 0..keys.databases().len() as u8, out)),
    free("FLUSHDB [ASYNC | SYNC]", "Empties this database.", |keys, args, out| flush(keys, args, [keys.selected()], out)),
    read("KEYS pattern", "Gives every key that matches, in one go.", matching),
    free("MOVE key index", "Moves a key to another database.", move_key),
    read("OBJECT|ENCODING key", "Names the encoding that Redis would use for a value of this size.", |keys, args, out| Ok(out.optional(keys.get(args[0]).map(encoding), Reply::bulk))),
    read("OBJECT|FREQ key", "Fails, as nothing is evicted.", frequency),
    read("OBJECT|IDLETIME key", "Gives 0, as reads are not timed.", |keys, args, out| Ok(out.optional(keys.get(args[0]).and(Some(0)), Reply::integer))),
    read("OBJECT|REFCOUNT key", "Gives 1, as values are not shared.", |keys, args, out| Ok(out.optional(keys.get(args[0]).and(Some(1)), Reply::integer))),
    read("RANDOMKEY", "Picks a key at random.", random),
    free("RENAME source destination", "Renames a key, over any other.", |keys, args, out| rename(keys, args, true).map(|_| out.ok())),
    free("RENAMENX source destination", "Renames a key if the new name is free.", |keys, args, out| Ok(out.integer(rename(keys, args, false)?))),
    read("SCAN cursor [MATCH pattern] [COUNT count] [TYPE type]", "Walks the keys in steps.", scan),
    free("SWAPDB index index", "Exchanges two databases.", swap),
    read("TOUCH key [key ...]", "The same as `EXISTS`.", exist),
    read("TYPE key", "Names a key's type. Bitmaps and HyperLogLogs are strings.", |keys, args, out| Ok(out.status(keys.get(args[0]).map_or("none", type_name)))),
    free("UNLINK key [key ...]", "The same as `DEL`.", delete),
];

const SAME_KEY: Error = Error::new("ERR source and destination objects are the same");

fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Hash(_) => "hash",
        Value::Set(_) => "set",
        Value::ZSet(_) => "zset",
        _ => "string",
    }
}

/// By Redis's default thresholds.
fn encoding(value: &Value) -> &'static str {
    let is_short = |bytes: &[u8]| bytes.len() <= 64;
    match value {
        Value::String(bytes) if parse_integer(bytes).is_some() => "int",
        Value::String(bytes) if bytes.len() <= 44 => "embstr",
        Value::Hash(hash)
            if hash.len() <= 512
                && hash.iter().all(|(field, value)| is_short(field) && is_short(value)) =>
        {
            "listpack"
        }
        Value::Set(set)
            if set.len() <= 512 && set.iter().all(|member| parse_integer(&member).is_some()) =>
        {
            "intset"
        }
        Value::Set(set) if set.len() <= 128 && set.iter().all(|member| is_short(&member)) => {
            "listpack"
        }
        Value::ZSet(zset)
            if zset.len() <= 128 && zset.iter().all(|(member, _)| is_short(member)) =>
        {
            "listpack"
        }
        Value::Hash(_) | Value::Set(_) => "hashtable",
        Value::ZSet(_) => "skiplist",
        _ => "raw",
    }
}

fn frequency(keys: &mut Keys, args: Args, out: &mut Reply) -> Result<Written> {
    if keys.contains(args[0]) {
        return Err(Error::new(
            "ERR An LFU maxmemory policy is not selected, access frequency not tracked.",
        ));
    }
    Ok(out.null())
}

fn delete(keys: &mut Keys, args: Args, out: &mut Reply) -> Result<Written> {
    Ok(out.count(args.iter().filter(|key| keys.remove(key)).count()))
}

fn exist(keys: &mut Keys, args: Args, out: &mut Reply) -> Result<Written> {
    Ok(out.count(args.iter().filter(|key| keys.contains(key)).count()))
}

/// Accepts `ASYNC` or `SYNC`, which are the same here.
pub fn flush_mode(args: Args) -> Result<()> {
    let is_known = at_most_one(args)?.is_none_or(|mode| is(mode, "ASYNC") || is(mode, "SYNC"));
    is_known.then_some(()).ok_or(Error::SYNTAX)
}

fn flush(
    keys: &mut Keys,
    args: Args,
    databases: impl IntoIterator<Item = u8>,
    out: &mut Reply,
) -> Result<Written> {
    flush_mode(args)?;
    databases.into_iter().for_each(|database| keys.select(database).clear());
    Ok(out.ok())
}

fn matching(keys: &mut Keys, args: Args, out: &mut Reply) -> Result<Written> {
    let names = keys.space().values.iter().map(|(key, _)| key);
    let found: Vec<_> =
        names.filter(|key| glob::matches(args[0], key) && !keys.has_expired(key)).collect();
    Ok(out.list(found, Reply::bulk))
}

fn scan(keys: &mut Keys, args: Args, out: &mut Reply) -> Result<Written> {
    let mut scan = Scan::new(args[0], out)?;
    scan.read_options(&args[1..], &[b"TYPE"])?;
    let next = keys.space().values.scan(scan.cursor, scan.count, |key, value| {
        if scan.kind.is_none_or(|kind| is(kind, type_name(value))) && !keys.has_expired(key) {
            scan.offer(key, None);
        }
    });
    Ok(scan.finish(next))
}

fn random(keys: &mut Keys, _: Args, out: &mut Reply) -> Result<Written> {
    /// If so many have expired, nearly all have, and a walk finds any other sooner.
    const TRIES: usize = 100;
    let values = &keys.space().values;
    let mut candidates = std::iter::from_fn(|| values.random()).take(TRIES).chain(values.iter());
    Ok(out.optional(candidates.find(|(key, _)| !keys.has_expired(key)), |out, (key, _)| {
        out.bulk(key)
    }))
}

/// Moves a key that exists, with its expiry.
fn relocate(keys: &mut Keys, key: &[u8], database: u8, destination: &[u8]) {
    let expiry = keys.expiry(key);
    if let Some(value) = keys.take(key) {
        keys.select(database).replace(destination, value, expiry);
    }
}

fn rename(keys: &mut Keys, args: Args, replaces: bool) -> Result<bool> {
    keys.get(args[0]).ok_or(Error::NO_SUCH_KEY)?;
    let applies = args[0] != args[1] && (replaces || !keys.contains(args[1]));
    if applies {
        relocate(keys, args[0], keys.selected(), args[1]);
    }
    Ok(applies)
}

fn move_key(keys: &mut Keys, args: Args, out: &mut Reply) -> Result<Written> {
    let (key, from, to) = (args[0], keys.selected(), database(integer_in(args[1], C_INT)?)?);
    if from == to {
        return Err(SAME_KEY);
    }
    let applies = !keys.select(to).contains(key) && keys.select(from).contains(key);
    if applies {
        relocate(keys, key, to, key);
    }
    Ok(out.integer(applies))
}

fn copy(keys: &mut Keys, args: Args, out: &mut Reply) -> Result<Written> {
    let (from, mut options) = (keys.selected(), Options(&args[2..]));
    let (mut to, mut replaces) = (from, false);
    while let Some((name, _)) = options.name() {
        match &*name {
            b"REPLACE" => replaces = true,
            b"DB" => to = database(integer_in(options.value()?, C_INT)?)?,
            _ => return Err(Error::SYNTAX),
        }
    }
    if (from, args[0]) == (to, args[1]) {
        return Err(SAME_KEY);
    }
    let is_free = replaces || !keys.select(to).contains(args[1]);
    let Some(value) = keys.select(from).get(args[0]).filter(|_| is_free).cloned() else {
        return Ok(out.integer(0));
    };
    let expiry = keys.expiry(args[0]);
    keys.select(to).replace(args[1], value, expiry);
    Ok(out.integer(1))
}

fn swap(keys: &mut Keys, args: Args, out: &mut Reply) -> Result<Written> {
    let first = integer_in(args[0], C_INT).or(Err(Error::new("ERR invalid first DB index")))?;
    let second = integer_in(args[1], C_INT).or(Err(Error::new("ERR invalid second DB index")))?;
    let (first, second) = (database(first)?, database(second)?);
    if first != second {
        keys.swap(first, second);
    }
    Ok(out.ok())
}
