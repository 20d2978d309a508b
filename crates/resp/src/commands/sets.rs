//! Sets.

use kvengine::{Set, types::Member};
use smallvec::SmallVec;

use super::{
    Args, Row,
    args::{Options, at_least, at_most_one, count_limit, key_count},
    free,
    random::{Picks, distinct},
    read, scan, write,
};
use crate::{
    error::{Error, Result},
    keys::Keys,
    wire::{Reply, Written},
};

#[rustfmt::skip]
pub const ROWS: &[Row] = &[
    write("SADD key member [member ...]", "Adds members, and counts the new ones.", add),
    read("SCARD key", "Counts the members.", |keys, args, out| Ok(out.count(set(keys, args)?.len()))),
    read("SDIFF key [key ...]", "Gives the members of the first set that no other has.", |keys, args, out| show(keys, args, difference, out)),
    write("SDIFFSTORE destination key [key ...]", "Stores a difference.", |keys, args, out| store(keys, args, difference, out)),
    read("SINTER key [key ...]", "Gives the members that all the sets have.", |keys, args, out| show(keys, args, intersection, out)),
    read("SINTERCARD numkeys key [key ...] [LIMIT limit]", "Counts an intersection.", count_common),
    write("SINTERSTORE destination key [key ...]", "Stores an intersection.", |keys, args, out| store(keys, args, intersection, out)),
    read("SISMEMBER key member", "Says whether a member is there.", |keys, args, out| Ok(out.integer(set(keys, args)?.contains(args[1])))),
    read("SMEMBERS key", "Gives every member.", |keys, args, out| Ok(members(set(keys, args)?, out))),
    read("SMISMEMBER key member [member ...]", "Says which of the members are there.", contains_many),
    free("SMOVE source destination member", "Moves a member to another set.", move_member),
    free("SPOP key [count]", "Removes members at random, and gives them.", pop),
    read("SRANDMEMBER key [count]", "Picks members at random.", random),
    free("SREM key member [member ...]", "Removes members.", |keys, args, out| Ok(out.count(remove(keys, args[0], &args[1..])?))),
    read("SSCAN key cursor [MATCH pattern] [COUNT count]", "Walks the members in steps.", scan),
    read("SUNION key [key ...]", "Gives the members that any of the sets has.", |keys, args, out| show(keys, args, union, out)),
    write("SUNIONSTORE destination key [key ...]", "Stores a union.", |keys, args, out| store(keys, args, union, out)),
];

/// A copy of a member, which for most needs no allocation.
pub type Owned = SmallVec<[u8; 24]>;

#[inline]
pub fn owned(member: impl AsRef<[u8]>) -> Owned {
    Owned::from_slice(member.as_ref())
}

#[inline]
fn set<'a>(keys: &'a Keys, args: Args) -> Result<&'a Set> {
    keys.read(args[0])
}

fn add(keys: &mut Keys, args: Args, out: &mut Reply) -> Result<Written> {
    keys.edit::<Set, _>(args[0], |set| {
        Ok(out.count(args[1..].iter().filter(|member| set.insert(member)).count()))
    })
}

fn remove(keys: &mut Keys, key: &[u8], members: &[impl AsRef<[u8]>]) -> Result<usize> {
    keys.edit::<Set, _>(key, |set| {
        Ok(members.iter().filter(|member| set.remove(member.as_ref())).count())
    })
}

fn members(set: &Set, out: &mut Reply) -> Written {
    out.set(set.len());
    out.each(set.iter(), Reply::bulk)
}

fn contains_many(keys: &mut Keys, args: Args, out: &mut Reply) -> Result<Written> {
    let set = set(keys, args)?;
    Ok(out.list(&args[1..], |out, member| out.integer(set.contains(member))))
}

fn move_member(keys: &mut Keys, args: Args, out: &mut Reply) -> Result<Written> {
    let (source, member) = (set(keys, args)?, args[2]);
    if !source.is_empty() {
        keys.read::<Set>(args[1])?;
    }
    let is_there = source.contains(member);
    if is_there && args[0] != args[1] {
        remove(keys, args[0], &[member])?;
        keys.edit::<Set, _>(args[1], |set| Ok(set.insert(member)))?;
    }
    Ok(out.integer(is_there))
}

fn pop(keys: &mut Keys, args: Args, out: &mut Reply) -> Result<Written> {
    let count = at_most_one(&args[1..])?
        .map(|count| at_least(count, 0, Error::NOT_POSITIVE))
        .transpose()?;
    let set = set(keys, args)?;
    let Some(count) = count else {
        let member = set.random().map(owned);
        remove(keys, args[0], member.as_slice())?;
        return Ok(out.optional(member, Reply::bulk));
    };
    if count >= set.len() {
        let written = members(set, out);
        keys.remove(args[0]);
        return Ok(written);
    }
    let picked = distinct(count, set.len(), set.iter().map(bare), || set.random().map(bare));
    let picked: Vec<_> = picked.into_iter().map(|(member, ())| owned(member)).collect();
    out.set(remove(keys, args[0], &picked)?);
    Ok(out.each(picked, Reply::bulk))
}

/// A member as an element with no value.
fn bare(member: Member) -> (Member, ()) {
    (member, ())
}

fn random(keys: &mut Keys, args: Args, out: &mut Reply) -> Result<Written> {
    let Some(count) = at_most_one(&args[1..])? else {
        return Ok(out.optional(set(keys, args)?.random(), Reply::bulk));
    };
    let (picks, set) = (Picks::parse(&[count], "")?, set(keys, args)?);
    picks.answer((set.len(), set.iter().map(bare)), || set.random().map(bare), |_, ()| Written, out)
}

fn scan(keys: &mut Keys, args: Args, out: &mut Reply) -> Result<Written> {
    scan::collection(keys, args, &[], out, |set: &Set, scan| {
        set.scan(scan.cursor, scan.count, |member| scan.offer(member, None))
    })
}

type Operation = fn(&mut [&Set]) -> Set;

fn sets<'a>(keys: &'a Keys, names: Args) -> Result<Vec<&'a Set>> {
    names.iter().map(|name| keys.read(name)).collect()
}

fn show(keys: &Keys, args: Args, operation: Operation, out: &mut Reply) -> Result<Written> {
    Ok(members(&operation(&mut sets(keys, args)?), out))
}

fn store(keys: &mut Keys, args: Args, operation: Operation, out: &mut Reply) -> Result<Written> {
    let result = operation(&mut sets(keys, &args[1..])?);
    Ok(out.count(keys.store(args[0], result)))
}

fn common<'a>(sets: &'a mut [&Set]) -> impl Iterator<Item = Member<'a>> {
    sets.sort_by_key(|set| set.len());
    let (smallest, others) = (sets[0], &sets[1..]);
    smallest.iter().filter(move |member| others.iter().all(|other| other.contains(member)))
}

fn intersection(sets: &mut [&Set]) -> Set {
    common(sets).collect()
}

fn union(sets: &mut [&Set]) -> Set {
    sets.sort_by_key(|set| std::cmp::Reverse(set.len()));
    let mut union = sets[0].clone();
    union.extend(sets[1..].iter().flat_map(|set| set.iter()));
    union
}

fn difference(sets: &mut [&Set]) -> Set {
    let mut rest = sets[0].clone();
    for other in &sets[1..] {
        if other.len() < rest.len() {
            other.iter().for_each(|member| _ = rest.remove(&member));
        } else {
            rest = rest.difference(other).collect();
        }
    }
    rest
}

fn count_common(keys: &mut Keys, args: Args, out: &mut Reply) -> Result<Written> {
    let (mut options, mut limit) = (Options(&args[1..]), usize::MAX);
    let too_many = Error::new("ERR Number of keys can't be greater than number of args");
    let names = options.values(key_count(args[0])?).or(Err(too_many))?;
    while let Some((name, _)) = options.name() {
        match &*name {
            b"LIMIT" => limit = count_limit(options.value()?)?,
            _ => return Err(Error::SYNTAX),
        }
    }
    Ok(out.count(common(&mut sets(keys, names)?).take(limit).count()))
}
