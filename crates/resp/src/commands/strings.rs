//! Strings and counters.

use super::{
    Args, Row,
    args::{Options, integer, pairs, string_range},
    expiry::Unit,
    free, read, write,
};
use crate::{
    error::{Error, Result},
    keys::{Keys, Str},
    wire::{Reply, Written, long_double::LongDouble, number::parse_integer},
};

#[rustfmt::skip]
pub const ROWS: &[Row] = &[
    write("APPEND key value", "Adds to the end of a string.", append),
    write("DECR key", "Subtracts 1.", |keys, args, out| add(keys, args[0], -1, out)),
    write("DECRBY key decrement", "Subtracts an integer.", decrement_by),
    read("GET key", "Gives a string.", get),
    free("GETDEL key", "Gives a string and deletes it.", get_delete),
    free("GETEX key [EX seconds | PX milliseconds | EXAT unix-seconds | PXAT unix-milliseconds | PERSIST]", "Gives a string and changes its expiry.", get_expire),
    read("GETRANGE key start end", "Gives part of a string.", get_range),
    write("GETSET key value", "Sets a string and gives the old one.", |keys, args, out| set(keys, &[args[0], args[1], b"GET"], out)),
    write("INCR key", "Adds 1.", |keys, args, out| add(keys, args[0], 1, out)),
    write("INCRBY key increment", "Adds an integer.", |keys, args, out| add(keys, args[0], integer(args[1])?, out)),
    write("INCRBYFLOAT key increment", "Adds a decimal number.", add_float),
    read("MGET key [key ...]", "Gives several strings.", get_many),
    write("MSET key value [key value ...]", "Sets several strings.", set_many),
    write("MSETNX key value [key value ...]", "Sets several strings if none of the keys exists.", |keys, args, out| set_new(keys, pairs(args, "msetnx")?, out)),
    write("PSETEX key milliseconds value", "Sets a string that expires.", |keys, args, out| set_expiring(keys, args, Unit::Millis, "psetex", out)),
    write("SET key value [NX | XX] [GET] [EX seconds | PX milliseconds | EXAT unix-seconds | PXAT unix-milliseconds | KEEPTTL]", "Sets a string, over a key of any type.", set),
    write("SETEX key seconds value", "Sets a string that expires.", |keys, args, out| set_expiring(keys, args, Unit::Seconds, "setex", out)),
    write("SETNX key value", "Sets a string if the key does not exist.", |keys, args, out| set_new(keys, &[[args[0], args[1]]], out)),
    write("SETRANGE key offset value", "Overwrites part of a string.", set_range),
    read("STRLEN key", "Gives a string's length.", |keys, args, out| Ok(out.count(keys.string_or_empty(args[0])?.len()))),
    read("SUBSTR key start end", "The old name of `GETRANGE`.", get_range),
];

#[inline]
fn write_string(out: &mut Reply, string: Str) -> Written {
    out.bulk(string.bytes())
}

fn get(keys: &mut Keys, args: Args, out: &mut Reply) -> Result<Written> {
    Ok(out.optional(keys.string(args[0])?, write_string))
}

fn get_many(keys: &mut Keys, args: Args, out: &mut Reply) -> Result<Written> {
    Ok(out.list(args, |out, key| out.optional(keys.get(key).and_then(Str::of), write_string)))
}

fn get_delete(keys: &mut Keys, args: Args, out: &mut Reply) -> Result<Written> {
    let written = get(keys, args, out)?;
    keys.remove(args[0]);
    Ok(written)
}

fn get_range(keys: &mut Keys, args: Args, out: &mut Reply) -> Result<Written> {
    let (start, end) = (integer(args[1])?, integer(args[2])?);
    let string = keys.string_or_empty(args[0])?;
    let range =
        if end < start && start < 0 { 0..0 } else { string_range(start, end, string.len()) };
    Ok(out.bulk(string.slice(range)))
}

/// What `SET` or `GETEX` is to do with the expiry.
#[derive(Clone, Copy, PartialEq)]
enum Lifetime {
    Keep,
    Persist,
    Until(Unit),
}

#[derive(Default)]
struct SetOptions<'a> {
    must_exist: Option<bool>,
    gives_old: bool,
    lifetime: Option<Lifetime>,
    time: &'a [u8],
}

impl<'a> SetOptions<'a> {
    #[inline]
    fn parse(args: Args<'a>, is_set: bool) -> Result<Self> {
        /// An option may be repeated, but not contradicted.
        fn choose<T: Copy + PartialEq>(slot: &mut Option<T>, choice: T) -> Result<()> {
            if *slot.get_or_insert(choice) == choice { Ok(()) } else { Err(Error::SYNTAX) }
        }
        let (mut parsed, mut options) = (Self::default(), Options(args));
        while let Some((name, _)) = options.name() {
            match (&*name, is_set) {
                (b"NX", true) => choose(&mut parsed.must_exist, false)?,
                (b"XX", true) => choose(&mut parsed.must_exist, true)?,
                (b"GET", true) => parsed.gives_old = true,
                (b"KEEPTTL", true) => choose(&mut parsed.lifetime, Lifetime::Keep)?,
                (b"PERSIST", false) => choose(&mut parsed.lifetime, Lifetime::Persist)?,
                (name, _) => {
                    let unit = Unit::of_option(name).ok_or(Error::SYNTAX)?;
                    choose(&mut parsed.lifetime, Lifetime::Until(unit))?;
                    parsed.time = options.value()?;
                }
            }
        }
        Ok(parsed)
    }

    #[inline]
    fn deadline(&self, keys: &Keys, command: &str) -> Result<Option<i64>> {
        let Some(Lifetime::Until(unit)) = self.lifetime else { return Ok(None) };
        unit.positive_deadline(self.time, keys, command).map(Some)
    }
}

fn set(keys: &mut Keys, args: Args, out: &mut Reply) -> Result<Written> {
    let (key, options) = (args[0], SetOptions::parse(&args[2..], true)?);
    let deadline = options.deadline(keys, "set")?;
    let applies = options.must_exist.is_none_or(|must_exist| must_exist == keys.contains(key));
    let written = match (options.gives_old, applies) {
        (true, _) => get(keys, args, out)?,
        (false, true) => out.ok(),
        (false, false) => out.null(),
    };
    if applies && options.lifetime.is_none() {
        keys.set_string(key, args[1]);
    } else if applies {
        keys.update_string(key, args[1]);
        deadline.inspect(|at_ms| keys.expire(key, *at_ms));
    }
    Ok(written)
}

fn set_expiring(
    keys: &mut Keys,
    args: Args,
    unit: Unit,
    command: &str,
    out: &mut Reply,
) -> Result<Written> {
    let at_ms = unit.positive_deadline(args[1], keys, command)?;
    keys.update_string(args[0], args[2]);
    keys.expire(args[0], at_ms);
    Ok(out.ok())
}

fn get_expire(keys: &mut Keys, args: Args, out: &mut Reply) -> Result<Written> {
    let (key, options) = (args[0], SetOptions::parse(&args[1..], false)?);
    let Some(string) = keys.string(key)? else { return Ok(out.null()) };
    let written = write_string(out, string);
    match options.deadline(keys, "getex")? {
        Some(at_ms) => keys.expire(key, at_ms),
        None if options.lifetime.is_some() => keys.set_expiry(key, None),
        None => {}
    }
    Ok(written)
}

fn set_many(keys: &mut Keys, args: Args, out: &mut Reply) -> Result<Written> {
    pairs(args, "mset")?.iter().for_each(|[key, value]| keys.set_string(key, value));
    Ok(out.ok())
}

fn set_new(keys: &mut Keys, pairs: &[[&[u8]; 2]], out: &mut Reply) -> Result<Written> {
    let are_new = !pairs.iter().any(|[key, _]| keys.contains(key));
    if are_new {
        pairs.iter().for_each(|[key, value]| keys.set_string(key, value));
    }
    Ok(out.integer(are_new))
}

fn append(keys: &mut Keys, args: Args, out: &mut Reply) -> Result<Written> {
    let len = keys.string_or_empty(args[0])?.len();
    keys.write_range(args[0], len, args[1])?;
    Ok(out.count(len + args[1].len()))
}

fn set_range(keys: &mut Keys, args: Args, out: &mut Reply) -> Result<Written> {
    let offset =
        usize::try_from(integer(args[1])?).or(Err(Error::new("ERR offset is out of range")))?;
    let (len, bytes) = (keys.string_or_empty(args[0])?.len(), args[2]);
    if bytes.is_empty() {
        return Ok(out.count(len));
    }
    keys.write_range(args[0], offset, bytes)?;
    Ok(out.count(len.max(offset + bytes.len())))
}

/// The key's string as `parse` reads it; `None` if the key is missing.
#[inline]
fn number<T>(
    keys: &Keys,
    key: &[u8],
    parse: fn(&[u8]) -> Option<T>,
    invalid: Error,
) -> Result<Option<T>> {
    // More than any number has, which spares spelling out a huge bitmap.
    const BYTES_MAX: usize = 8 << 10;
    let read = |string: Str| parse(&string.slice(0..string.len().min(BYTES_MAX))).ok_or(invalid);
    keys.string(key)?.map(read).transpose()
}

fn add(keys: &mut Keys, key: &[u8], increment: i64, out: &mut Reply) -> Result<Written> {
    let old = number(keys, key, parse_integer, Error::NOT_INTEGER)?.unwrap_or(0);
    let new = old.checked_add(increment).ok_or(Error::OVERFLOW)?;
    keys.update_string(key, itoa::Buffer::new().format(new).as_bytes());
    Ok(out.integer(new))
}

fn decrement_by(keys: &mut Keys, args: Args, out: &mut Reply) -> Result<Written> {
    let increment =
        integer(args[1])?.checked_neg().ok_or(Error::new("ERR decrement would overflow"))?;
    add(keys, args[0], increment, out)
}

fn add_float(keys: &mut Keys, args: Args, out: &mut Reply) -> Result<Written> {
    let old =
        number(keys, args[0], LongDouble::parse, Error::NOT_FLOAT)?.unwrap_or(LongDouble::ZERO);
    let increment = LongDouble::parse(args[1]).ok_or(Error::NOT_FLOAT)?;
    let new = old.sum_as_text(increment).ok_or(Error::NOT_FINITE)?;
    keys.update_string(args[0], new.as_bytes());
    Ok(out.bulk(new))
}
