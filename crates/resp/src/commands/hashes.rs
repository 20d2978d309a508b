//! Hashes.

use kvengine::Hash;
use smallvec::SmallVec;

use super::{
    Args, Row,
    args::{integer, pairs},
    free,
    random::Picks,
    read, scan, write,
};
use crate::{
    error::{Error, Result},
    keys::Keys,
    wire::{Reply, Written, long_double::LongDouble, number::parse_integer},
};

#[rustfmt::skip]
pub const ROWS: &[Row] = &[
    free("HDEL key field [field ...]", "Removes fields.", delete),
    read("HEXISTS key field", "Says whether a field exists.", |keys, args, out| Ok(out.integer(hash(keys, args)?.contains(args[1])))),
    read("HGET key field", "Gives a field's value.", |keys, args, out| Ok(out.optional(hash(keys, args)?.get(args[1]), Reply::bulk))),
    read("HGETALL key", "Gives every field and value.", get_all),
    write("HINCRBY key field increment", "Adds an integer to a field.", add),
    write("HINCRBYFLOAT key field increment", "Adds a decimal number to a field.", add_float),
    read("HKEYS key", "Gives every field.", |keys, args, out| Ok(column(hash(keys, args)?, 0, out))),
    read("HLEN key", "Counts the fields.", |keys, args, out| Ok(out.count(hash(keys, args)?.len()))),
    read("HMGET key field [field ...]", "Gives several fields' values.", get_many),
    write("HMSET key field value [field value ...]", "The old form of `HSET`.", |keys, args, out| set(keys, args, "hmset").map(|_| out.ok())),
    read("HRANDFIELD key [count [WITHVALUES]]", "Picks fields at random.", random),
    read("HSCAN key cursor [MATCH pattern] [COUNT count] [NOVALUES]", "Walks the fields in steps.", scan),
    write("HSET key field value [field value ...]", "Sets fields, and counts the new ones.", |keys, args, out| Ok(out.count(set(keys, args, "hset")?))),
    write("HSETNX key field value", "Sets a field if it does not exist.", set_new),
    read("HSTRLEN key field", "Gives the length of a field's value.", |keys, args, out| Ok(out.count(hash(keys, args)?.get(args[1]).map_or(0, <[u8]>::len)))),
    read("HVALS key", "Gives every value.", |keys, args, out| Ok(column(hash(keys, args)?, 1, out))),
];

#[inline]
fn hash<'a>(keys: &'a Keys, args: Args) -> Result<&'a Hash> {
    keys.read(args[0])
}

fn set(keys: &mut Keys, args: Args, command: &str) -> Result<usize> {
    let pairs = pairs(&args[1..], command)?;
    keys.edit::<Hash, _>(args[0], |hash| {
        Ok(pairs.iter().filter(|[field, value]| hash.insert(field, value)).count())
    })
}

fn set_new(keys: &mut Keys, args: Args, out: &mut Reply) -> Result<Written> {
    keys.edit::<Hash, _>(args[0], |hash| {
        Ok(out.integer(!hash.contains(args[1]) && hash.insert(args[1], args[2])))
    })
}

fn delete(keys: &mut Keys, args: Args, out: &mut Reply) -> Result<Written> {
    keys.edit::<Hash, _>(args[0], |hash| {
        Ok(out.count(args[1..].iter().filter(|field| hash.remove(field)).count()))
    })
}

fn add(keys: &mut Keys, args: Args, out: &mut Reply) -> Result<Written> {
    let increment = integer(args[2])?;
    let add = |old: Option<&[u8]>| {
        let old = old
            .map_or(Some(0), parse_integer)
            .ok_or(Error::new("ERR hash value is not an integer"))?;
        let new = old.checked_add(increment).ok_or(Error::OVERFLOW)?;
        out.integer(new);
        Ok(SmallVec::<[u8; 20]>::from_slice(itoa::Buffer::new().format(new).as_bytes()))
    };
    keys.edit::<Hash, _>(args[0], |hash| hash.update(args[1], add).map(|_| Written))
}

fn add_float(keys: &mut Keys, args: Args, out: &mut Reply) -> Result<Written> {
    let increment = LongDouble::parse(args[2]).ok_or(Error::NOT_FLOAT)?;
    if !increment.is_finite() {
        return Err(Error::new("ERR value is NaN or Infinity"));
    }
    let add = |old: Option<&[u8]>| {
        let old = old.map_or(Some(LongDouble::ZERO), LongDouble::parse);
        old.ok_or(Error::new("ERR hash value is not a float"))?
            .sum_as_text(increment)
            .ok_or(Error::NOT_FINITE)
    };
    keys.edit::<Hash, _>(args[0], |hash| Ok(out.bulk(hash.update(args[1], add)?)))
}

fn get_many(keys: &mut Keys, args: Args, out: &mut Reply) -> Result<Written> {
    let hash = hash(keys, args)?;
    Ok(out.list(&args[1..], |out, field| out.optional(hash.get(field), Reply::bulk)))
}

fn get_all(keys: &mut Keys, args: Args, out: &mut Reply) -> Result<Written> {
    let hash = hash(keys, args)?;
    out.map(hash.len());
    Ok(out.each(hash.iter(), |out, (field, value)| out.field(field).bulk(value)))
}

/// The fields, which are column 0, or the values.
fn column(hash: &Hash, column: usize, out: &mut Reply) -> Written {
    out.array(hash.len());
    out.each(hash.iter(), |out, (field, value)| out.bulk([field, value][column]))
}

fn random(keys: &mut Keys, args: Args, out: &mut Reply) -> Result<Written> {
    if args.len() == 1 {
        return Ok(out.optional(hash(keys, args)?.random(), |out, (field, _)| out.bulk(field)));
    }
    let (picks, hash) = (Picks::parse(&args[1..], "WITHVALUES")?, hash(keys, args)?);
    picks.answer((hash.len(), hash.iter()), || hash.random(), Reply::bulk, out)
}

fn scan(keys: &mut Keys, args: Args, out: &mut Reply) -> Result<Written> {
    scan::collection(keys, args, &[b"NOVALUES"], out, |hash: &Hash, scan| {
        hash.scan(scan.cursor, scan.count, |field, value| scan.offer(field, Some(value)))
    })
}
