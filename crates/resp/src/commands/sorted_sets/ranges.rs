//! Ranges by rank, score or name. Each comes down to a range of ranks, in logarithmic time.

use std::ops::Range;

use kvengine::ZSet;

use super::{members, write_members, zset};
use crate::{
    commands::{
        Args, Row,
        args::{Options, integer},
        free, read,
        sets::owned,
        write,
    },
    error::{Error, Result},
    keys::Keys,
    wire::{Reply, Written, number::parse_double_loosely},
};

#[rustfmt::skip]
pub const ROWS: &[Row] = &[
    read("ZCOUNT key min max", "Counts the members in a range of scores.", |keys, args, out| count(keys, args, By::Score, out)),
    read("ZLEXCOUNT key min max", "Counts the members in a range of names.", |keys, args, out| count(keys, args, By::Name, out)),
    read("ZRANGE key start stop [BYSCORE | BYLEX] [REV] [LIMIT offset count] [WITHSCORES]", "Gives a range of members.", |keys, args, out| show(keys, args, None, out)),
    read("ZRANGEBYLEX key min max [LIMIT offset count]", "`ZRANGE` with `BYLEX`.", |keys, args, out| show(keys, args, Some((By::Name, false)), out)),
    read("ZRANGEBYSCORE key min max [WITHSCORES] [LIMIT offset count]", "`ZRANGE` with `BYSCORE`.", |keys, args, out| show(keys, args, Some((By::Score, false)), out)),
    write("ZRANGESTORE destination source start stop [BYSCORE | BYLEX] [REV] [LIMIT offset count]", "Stores a range of members.", store),
    free("ZREMRANGEBYLEX key min max", "Removes a range of names.", |keys, args, out| remove(keys, args, By::Name, out)),
    free("ZREMRANGEBYRANK key start stop", "Removes a range of ranks.", |keys, args, out| remove(keys, args, By::Rank, out)),
    free("ZREMRANGEBYSCORE key min max", "Removes a range of scores.", |keys, args, out| remove(keys, args, By::Score, out)),
    read("ZREVRANGE key start stop [WITHSCORES]", "`ZRANGE` with `REV`.", |keys, args, out| show(keys, args, Some((By::Rank, true)), out)),
    read("ZREVRANGEBYLEX key max min [LIMIT offset count]", "`ZRANGE` with `BYLEX REV`.", |keys, args, out| show(keys, args, Some((By::Name, true)), out)),
    read("ZREVRANGEBYSCORE key max min [WITHSCORES] [LIMIT offset count]", "`ZRANGE` with `BYSCORE REV`.", |keys, args, out| show(keys, args, Some((By::Score, true)), out)),
];

#[derive(Clone, Copy, PartialEq)]
enum By {
    Rank,
    Score,
    Name,
}

/// A place between members, where a range starts or ends.
enum Cut<'a> {
    Front,
    Back,
    /// Before the member of this rank, which counts from the back if negative, or after it.
    Rank(i64, bool),
    /// Before the members of this score, or after them.
    Score(f64, bool),
    Name(&'a [u8], bool),
}

impl<'a> Cut<'a> {
    fn parse(by: By, arg: &'a [u8], is_end: bool) -> Result<Self> {
        let score = |text: &[u8]| {
            let score = if text.is_empty() {
                Some(0.0)
            } else {
                parse_double_loosely(text.trim_ascii_start())
            };
            score.ok_or(Error::new("ERR min or max is not a float"))
        };
        Ok(match (by, arg) {
            (By::Rank, _) => Self::Rank(integer(arg)?, is_end),
            (By::Score, [b'(', excluded @ ..]) => Self::Score(score(excluded)?, !is_end),
            (By::Score, included) => Self::Score(score(included)?, is_end),
            (By::Name, b"-") => Self::Front,
            (By::Name, b"+") => Self::Back,
            (By::Name, [b'(', excluded @ ..]) => Self::Name(excluded, !is_end),
            (By::Name, [b'[', included @ ..]) => Self::Name(included, is_end),
            (By::Name, _) => return Err(Error::new("ERR min or max not valid string range item")),
        })
    }

    /// How many members are before it.
    fn place(&self, zset: &ZSet) -> usize {
        let len = zset.len() as i64;
        match *self {
            Self::Front => 0,
            Self::Back => zset.len(),
            Self::Rank(rank, after) => {
                let rank = if rank < 0 { rank + len } else { rank };
                rank.saturating_add(after.into()).clamp(0, len) as usize
            }
            Self::Score(at, after) => {
                zset.partition_point(|score, _| score < at || (after && score == at))
            }
            Self::Name(at, after) => {
                zset.partition_point(|_, name| name < at || (after && name == at))
            }
        }
    }
}

/// The sorted set `key`, and its ranks from `from` to `to`.
fn find<'a>(
    keys: &'a Keys,
    by: By,
    [key, from, to]: [&[u8]; 3],
) -> Result<(&'a ZSet, Range<usize>)> {
    let (from, to) = (Cut::parse(by, from, false)?, Cut::parse(by, to, true)?);
    let zset = zset(keys, &[key])?;
    let start = from.place(zset);
    Ok((zset, start..to.place(zset).max(start)))
}

struct Query {
    by: By,
    is_reversed: bool,
    with_scores: bool,
    offset: i64,
    count: i64,
}

impl Query {
    /// `fixed` is the kind and direction of the older commands, which take no option for them.
    fn parse(args: Args, fixed: Option<(By, bool)>, is_stored: bool) -> Result<Self> {
        let (mut by, mut is_reversed) = fixed.unzip();
        let (mut options, mut with_scores, mut offset, mut count) = (Options(args), false, 0, -1);
        while let Some((name, _)) = options.name() {
            match &*name {
                b"WITHSCORES" if !is_stored => with_scores = true,
                b"LIMIT" => {
                    let limit = options.values(2)?;
                    (offset, count) = (integer(limit[0])?, integer(limit[1])?);
                }
                b"REV" if is_reversed.is_none() => is_reversed = Some(true),
                b"BYSCORE" if by.is_none() => by = Some(By::Score),
                b"BYLEX" if by.is_none() => by = Some(By::Name),
                _ => return Err(Error::SYNTAX),
            }
        }
        match by.unwrap_or(By::Rank) {
            By::Rank if count != -1 => Err(Error::new(
                "ERR syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX",
            )),
            By::Name if with_scores => Err(Error::new(
                "ERR syntax error, WITHSCORES not supported in combination with BYLEX",
            )),
            by => Ok(Self {
                by,
                is_reversed: is_reversed.unwrap_or(false),
                with_scores,
                offset,
                count,
            }),
        }
    }

    /// The members asked for, lowest first.
    fn run<'a>(&self, keys: &'a Keys, args: Args) -> Result<kvengine::types::ZSetIter<'a>> {
        if self.by == By::Rank {
            let (zset, ranks) = find(keys, self.by, [args[0], args[1], args[2]])?;
            let mirrored = zset.len() - ranks.end..zset.len() - ranks.start;
            return Ok(zset.range(if self.is_reversed { mirrored } else { ranks }));
        }
        let (from, to) = if self.is_reversed { (args[2], args[1]) } else { (args[1], args[2]) };
        let (zset, ranks) = find(keys, self.by, [args[0], from, to])?;
        // A negative offset skips all, and a negative count takes all.
        let skipped = ranks.len().min(self.offset as usize);
        let len = (ranks.len() - skipped).min(self.count as usize);
        let start =
            if self.is_reversed { ranks.end - skipped - len } else { ranks.start + skipped };
        Ok(zset.range(start..start + len))
    }
}

fn show(keys: &Keys, args: Args, fixed: Option<(By, bool)>, out: &mut Reply) -> Result<Written> {
    let query = Query::parse(&args[3..], fixed, false)?;
    let members = query.run(keys, args)?;
    Ok(if query.is_reversed {
        write_members(members.rev(), query.with_scores, out)
    } else {
        write_members(members, query.with_scores, out)
    })
}

fn store(keys: &mut Keys, args: Args, out: &mut Reply) -> Result<Written> {
    let found = Query::parse(&args[4..], None, true)?.run(keys, &args[1..])?;
    let found = ZSet::from_distinct(found.collect());
    Ok(out.count(keys.store(args[0], found)))
}

fn count(keys: &Keys, args: Args, by: By, out: &mut Reply) -> Result<Written> {
    Ok(out.count(find(keys, by, [args[0], args[1], args[2]])?.1.len()))
}

fn remove(keys: &mut Keys, args: Args, by: By, out: &mut Reply) -> Result<Written> {
    let (zset, ranks) = find(keys, by, [args[0], args[1], args[2]])?;
    let count = ranks.len();
    if count == zset.len() {
        keys.remove(args[0]);
    } else {
        let doomed: Vec<_> = zset.range(ranks).map(|(member, _)| owned(member)).collect();
        members::remove(keys, args[0], doomed)?;
    }
    Ok(out.count(count))
}
