//! When keys expire.

use super::{
    Args, Row,
    args::{integer, keyword},
    free, read,
};
use crate::{
    error::{Error, Result, quoted},
    keys::Keys,
    wire::{Reply, Written},
};

#[rustfmt::skip]
pub const ROWS: &[Row] = &[
    free("EXPIRE key seconds [NX | XX | GT | LT]", "Sets how long a key lives.", |keys, args, out| expire(keys, args, Unit::Seconds, "expire", out)),
    free("EXPIREAT key unix-seconds [NX | XX | GT | LT]", "Sets when a key expires.", |keys, args, out| expire(keys, args, Unit::UnixSeconds, "expireat", out)),
    read("EXPIRETIME key", "Gives when a key expires, in Unix seconds.", |keys, args, out| show(keys, args[0], Unit::UnixSeconds, out)),
    free("PERSIST key", "Lifts a key's expiry.", persist),
    free("PEXPIRE key milliseconds [NX | XX | GT | LT]", "Sets how long a key lives.", |keys, args, out| expire(keys, args, Unit::Millis, "pexpire", out)),
    free("PEXPIREAT key unix-milliseconds [NX | XX | GT | LT]", "Sets when a key expires.", |keys, args, out| expire(keys, args, Unit::UnixMillis, "pexpireat", out)),
    read("PEXPIRETIME key", "Gives when a key expires, in Unix milliseconds.", |keys, args, out| show(keys, args[0], Unit::UnixMillis, out)),
    read("PTTL key", "Gives the milliseconds that a key has left.", |keys, args, out| show(keys, args[0], Unit::Millis, out)),
    read("TTL key", "Gives the seconds that a key has left.", |keys, args, out| show(keys, args[0], Unit::Seconds, out)),
];

/// How a command states a time.
#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    Seconds,
    Millis,
    UnixSeconds,
    UnixMillis,
}

impl Unit {
    pub fn of_option(name: &[u8]) -> Option<Self> {
        match name {
            b"EX" => Some(Self::Seconds),
            b"PX" => Some(Self::Millis),
            b"EXAT" => Some(Self::UnixSeconds),
            b"PXAT" => Some(Self::UnixMillis),
            _ => None,
        }
    }

    /// Its length, and the time that it counts from, in milliseconds.
    fn scale(self, keys: &Keys) -> (i64, i64) {
        match self {
            Self::Seconds => (1000, keys.now_ms()),
            Self::Millis => (1, keys.now_ms()),
            Self::UnixSeconds => (1000, 0),
            Self::UnixMillis => (1, 0),
        }
    }

    /// In Unix milliseconds.
    fn deadline(self, time: Option<i64>, keys: &Keys, command: &str) -> Result<i64> {
        let (length, origin) = self.scale(keys);
        time.and_then(|time| time.checked_mul(length)?.checked_add(origin))
            .ok_or_else(|| format!("ERR invalid expire time in '{command}' command").into())
    }

    /// The same for `SET` and its like, which take no time below 1.
    pub fn positive_deadline(self, arg: &[u8], keys: &Keys, command: &str) -> Result<i64> {
        self.deadline(Some(integer(arg)?).filter(|time| *time > 0), keys, command)
    }
}

fn expire(
    keys: &mut Keys,
    args: Args,
    unit: Unit,
    command: &str,
    out: &mut Reply,
) -> Result<Written> {
    let [mut nx, mut xx, mut gt, mut lt] = [false; 4];
    for option in &args[2..] {
        match &*keyword(option) {
            b"NX" => nx = true,
            b"XX" => xx = true,
            b"GT" => gt = true,
            b"LT" => lt = true,
            _ => return Err(format!("ERR Unsupported option {}", quoted(option)).into()),
        }
    }
    if nx && (xx || gt || lt) {
        return Err(Error::new(
            "ERR NX and XX, GT or LT options at the same time are not compatible",
        ));
    } else if gt && lt {
        return Err(Error::new("ERR GT and LT options at the same time are not compatible"));
    }
    let (key, at_ms) = (args[0], unit.deadline(Some(integer(args[1])?), keys, command)?);
    let applies = keys.contains(key)
        && match keys.expiry(key) {
            None => !xx && !gt,
            Some(old_ms) => !nx && (!gt || at_ms > old_ms) && (!lt || at_ms < old_ms),
        };
    if applies {
        keys.expire(key, at_ms);
    }
    Ok(out.integer(applies))
}

fn persist(keys: &mut Keys, args: Args, out: &mut Reply) -> Result<Written> {
    let had_expiry = keys.expiry(args[0]).is_some();
    if had_expiry {
        keys.set_expiry(args[0], None);
    }
    Ok(out.integer(had_expiry))
}

fn show(keys: &Keys, key: &[u8], unit: Unit, out: &mut Reply) -> Result<Written> {
    let (length, origin) = unit.scale(keys);
    Ok(out.integer(match keys.expiry(key) {
        Some(at_ms) => (at_ms - origin).saturating_add(length / 2) / length,
        None if keys.contains(key) => -1,
        None => -2,
    }))
}
