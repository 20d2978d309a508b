//! HyperLogLogs.

use std::borrow::Cow;

use kvengine::Hll;

use super::{Args, Row, read, write};
use crate::{
    error::Result,
    keys::Keys,
    wire::{Reply, Written},
};

#[rustfmt::skip]
pub const ROWS: &[Row] = &[
    write("PFADD key [element ...]", "Adds elements, and says whether the sketch changed.", add),
    read("PFCOUNT key [key ...]", "Estimates the distinct elements in all of the sketches.", count),
    write("PFMERGE destination [key ...]", "Adds sketches to another.", merge),
];

fn add(keys: &mut Keys, args: Args, out: &mut Reply) -> Result<Written> {
    let registers = args[1..].iter().map(|element| Hll::register_of(element));
    Ok(out.integer(keys.raise(args[0], registers)?))
}

fn union(keys: &Keys, names: Args) -> Result<Hll> {
    let found = names.iter().filter_map(|name| keys.sketch(name).transpose());
    Ok(Hll::union_of(found.collect::<Result<Vec<_>>>()?.iter().map(Cow::as_ref)))
}

fn count(keys: &mut Keys, args: Args, out: &mut Reply) -> Result<Written> {
    Ok(out.count(match args {
        [key] => keys.sketch(key)?.map_or(0, |sketch| sketch.count()),
        _ => union(keys, args)?.count(),
    }))
}

fn merge(keys: &mut Keys, args: Args, out: &mut Reply) -> Result<Written> {
    let union = union(keys, args)?;
    keys.replace(args[0], kvengine::keyspace::Value::Hll(union), keys.expiry(args[0]));
    Ok(out.ok())
}
