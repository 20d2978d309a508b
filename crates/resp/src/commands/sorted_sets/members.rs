//! The commands that name members, or take them from either end.

use kvengine::ZSet;
use smallvec::SmallVec;

use super::zset;
use crate::{
    commands::{
        Args, Row,
        args::{Options, at_least, at_most_one, double, is, key_count, keyword},
        free,
        random::Picks,
        read, scan,
        sets::{Owned, owned},
        write,
    },
    error::{Error, Result},
    keys::Keys,
    wire::{Reply, Written, number::format_double},
};

#[rustfmt::skip]
pub const ROWS: &[Row] = &[
    write("ZADD key [NX | XX] [GT | LT] [CH] [INCR] score member [score member ...]", "Adds members or changes their scores.", |keys, args, out| add(keys, args, Flags::default(), out)),
    read("ZCARD key", "Counts the members.", |keys, args, out| Ok(out.count(zset(keys, args)?.len()))),
    write("ZINCRBY key increment member", "Adds to a member's score.", |keys, args, out| add(keys, args, Flags { increments: true, ..Flags::default() }, out)),
    free("ZMPOP numkeys key [key ...] <MIN | MAX> [COUNT count]", "Pops from the first of the keys that exists.", pop_first),
    read("ZMSCORE key member [member ...]", "Gives several members' scores.", scores),
    free("ZPOPMAX key [count]", "Removes the highest members, and gives them.", |keys, args, out| pop(keys, args, true, out)),
    free("ZPOPMIN key [count]", "Removes the lowest members, and gives them.", |keys, args, out| pop(keys, args, false, out)),
    read("ZRANDMEMBER key [count [WITHSCORES]]", "Picks members at random.", random),
    read("ZRANK key member [WITHSCORE]", "Gives a member's place from the lowest.", |keys, args, out| rank(keys, args, false, out)),
    free("ZREM key member [member ...]", "Removes members.", |keys, args, out| Ok(out.count(remove(keys, args[0], &args[1..])?))),
    read("ZREVRANK key member [WITHSCORE]", "Gives a member's place from the highest.", |keys, args, out| rank(keys, args, true, out)),
    read("ZSCAN key cursor [MATCH pattern] [COUNT count] [NOSCORES]", "Walks the members in steps.", scan),
    read("ZSCORE key member", "Gives a member's score.", |keys, args, out| Ok(out.optional(zset(keys, args)?.score(args[1]), Reply::double))),
];

#[derive(Clone, Copy, Default)]
struct Flags {
    only_new: bool,
    only_old: bool,
    only_greater: bool,
    only_less: bool,
    counts_changed: bool,
    increments: bool,
}

impl Flags {
    /// Takes the flags from the front, and gives the scores and members.
    #[inline]
    fn read<'a>(&mut self, mut args: Args<'a>) -> Result<&'a [[&'a [u8]; 2]]> {
        while let [first @ [b'A'..=b'z', ..], rest @ ..] = args {
            match &*keyword(first) {
                b"NX" => self.only_new = true,
                b"XX" => self.only_old = true,
                b"GT" => self.only_greater = true,
                b"LT" => self.only_less = true,
                b"CH" => self.counts_changed = true,
                b"INCR" => self.increments = true,
                _ => break,
            }
            args = rest;
        }
        let (pairs @ [_, ..], []) = args.as_chunks() else { return Err(Error::SYNTAX) };
        if self.only_new && self.only_old {
            Err(Error::new("ERR XX and NX options at the same time are not compatible"))
        } else if u8::from(self.only_new) + u8::from(self.only_greater) + u8::from(self.only_less)
            > 1
        {
            Err(Error::new("ERR GT, LT, and/or NX options at the same time are not compatible"))
        } else if self.increments && pairs.len() > 1 {
            Err(Error::new("ERR INCR option supports a single increment-element pair"))
        } else {
            Ok(pairs)
        }
    }

    /// The score that a member is to have, unless it is to be left alone.
    #[inline]
    fn apply(self, old: Option<f64>, given: f64) -> Option<f64> {
        let Some(old) = old else { return (!self.only_old).then_some(given) };
        let new = if self.increments { old + given } else { given };
        let is_barred =
            self.only_new || (self.only_greater && new <= old) || (self.only_less && new >= old);
        (!is_barred).then_some(new)
    }
}

#[inline]
fn add(keys: &mut Keys, args: Args, mut flags: Flags, out: &mut Reply) -> Result<Written> {
    let pairs = flags.read(&args[1..])?;
    let mut scores = SmallVec::<[f64; 8]>::new();
    for [score, _] in pairs {
        scores.push(double(score)?);
    }
    keys.edit::<ZSet, _>(args[0], |zset| {
        let (mut counted, mut last) = (0, None);
        for ([_, member], &given) in pairs.iter().zip(&scores) {
            let (old, new) = zset.update(member, |old| flags.apply(old, given));
            counted +=
                i64::from(new.is_some() && (old.is_none() || (flags.counts_changed && new != old)));
            last = new;
        }
        match last {
            Some(score) if score.is_nan() => {
                Err(Error::new("ERR resulting score is not a number (NaN)"))
            }
            _ if flags.increments => Ok(out.optional(last, Reply::double)),
            _ => Ok(out.integer(counted)),
        }
    })
}

pub fn remove(
    keys: &mut Keys,
    key: &[u8],
    members: impl IntoIterator<Item: AsRef<[u8]>>,
) -> Result<usize> {
    keys.edit::<ZSet, _>(key, |zset| {
        Ok(members.into_iter().filter(|member| zset.remove(member.as_ref())).count())
    })
}

fn scores(keys: &mut Keys, args: Args, out: &mut Reply) -> Result<Written> {
    let zset = zset(keys, args)?;
    Ok(out.list(&args[1..], |out, member| out.optional(zset.score(member), Reply::double)))
}

fn rank(keys: &Keys, args: Args, from_highest: bool, out: &mut Reply) -> Result<Written> {
    let with_score = match args[2..] {
        [] => false,
        [option] if is(option, "WITHSCORE") => true,
        [_] => return Err(Error::SYNTAX),
        _ => return Err(Error::arity(if from_highest { "zrevrank" } else { "zrank" })),
    };
    let zset = zset(keys, args)?;
    let rank =
        zset.rank(args[1]).map(|rank| if from_highest { zset.len() - 1 - rank } else { rank });
    if !with_score {
        return Ok(out.optional(rank, Reply::count));
    }
    let Some((rank, score)) = rank.zip(zset.score(args[1])) else { return Ok(out.null_array()) };
    out.array(2);
    out.count(rank);
    Ok(out.double(score))
}

fn take(
    keys: &mut Keys,
    key: &[u8],
    count: usize,
    highest: bool,
) -> Result<SmallVec<[(Owned, f64); 1]>> {
    let mut members = keys.read::<ZSet>(key)?.iter();
    let next = || if highest { members.next_back() } else { members.next() };
    let taken: SmallVec<_> = std::iter::from_fn(next)
        .take(count)
        .map(|(member, score)| (owned(member), score))
        .collect();
    remove(keys, key, taken.iter().map(|(member, _)| member))?;
    Ok(taken)
}

fn pop(keys: &mut Keys, args: Args, highest: bool, out: &mut Reply) -> Result<Written> {
    let count = at_most_one(&args[1..])?
        .map(|count| at_least(count, 0, Error::NOT_POSITIVE))
        .transpose()?;
    let taken = take(keys, args[0], count.unwrap_or(1), highest)?;
    if count.is_some() {
        return Ok(out.entries(taken.len(), taken, Some(Reply::double)));
    }
    out.array(taken.len() * 2);
    Ok(out.each(taken, |out, (member, score)| out.field(member).double(score)))
}

fn pop_first(keys: &mut Keys, args: Args, out: &mut Reply) -> Result<Written> {
    let (mut options, mut count) = (Options(&args[1..]), None);
    let names = options.values(key_count(args[0])?)?;
    let highest = match &*keyword(options.value()?) {
        b"MIN" => false,
        b"MAX" => true,
        _ => return Err(Error::SYNTAX),
    };
    while let Some((name, _)) = options.name() {
        if *name != *b"COUNT" || count.is_some() {
            return Err(Error::SYNTAX);
        }
        count =
            Some(at_least(options.value()?, 1, Error::new("ERR count should be greater than 0"))?);
    }
    let Some(key) = names.iter().find(|key| keys.contains(key)) else {
        return Ok(out.null_array());
    };
    let taken = take(keys, key, count.unwrap_or(1), highest)?;
    out.array(2);
    Ok(out.field(key).list(taken, |out, (member, score)| {
        out.array(2);
        out.field(member).double(score)
    }))
}

fn random(keys: &mut Keys, args: Args, out: &mut Reply) -> Result<Written> {
    if args.len() == 1 {
        return Ok(out.optional(zset(keys, args)?.random(), |out, (member, _)| out.bulk(member)));
    }
    let (picks, zset) = (Picks::parse(&args[1..], "WITHSCORES")?, zset(keys, args)?);
    picks.answer((zset.len(), zset.iter()), || zset.random(), Reply::double, out)
}

fn scan(keys: &mut Keys, args: Args, out: &mut Reply) -> Result<Written> {
    scan::collection(keys, args, &[b"NOSCORES"], out, |zset: &ZSet, scan| {
        zset.scan(scan.cursor, scan.count, |member, score| {
            scan.offer(member, Some(&format_double(score)))
        })
    })
}
