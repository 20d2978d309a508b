//! Unions, intersections and differences, in which a plain set counts with every score 1.

use hashbrown::HashMap;
use kvengine::{Set, ZSet, keyspace::Value, types::Probe};

use crate::{
    commands::{
        Args, Row,
        args::{Options, count_limit, integer, keyword},
        read,
        sets::{Owned, owned},
        write,
    },
    error::{Error, Result},
    keys::{Collection, Keys},
    wire::{Reply, Written, number::parse_double},
};
use Operation::{Count, Difference, Intersection, Union};

#[rustfmt::skip]
pub const ROWS: &[Row] = &[
    read("ZDIFF numkeys key [key ...] [WITHSCORES]", "Gives the members of the first that no other has.", |keys, args, out| show(keys, args, Difference, "zdiff", out)),
    write("ZDIFFSTORE destination numkeys key [key ...]", "Stores a difference.", |keys, args, out| store(keys, args, Difference, "zdiffstore", out)),
    read("ZINTER numkeys key [key ...] [WEIGHTS weight ...] [AGGREGATE <SUM | MIN | MAX>] [WITHSCORES]", "Gives the members that all have.", |keys, args, out| show(keys, args, Intersection, "zinter", out)),
    read("ZINTERCARD numkeys key [key ...] [LIMIT limit]", "Counts an intersection.", |keys, args, out| Ok(out.count(Query::parse(keys, args, Count, "zintercard")?.run().len()))),
    write("ZINTERSTORE destination numkeys key [key ...] [WEIGHTS weight ...] [AGGREGATE <SUM | MIN | MAX>]", "Stores an intersection.", |keys, args, out| store(keys, args, Intersection, "zinterstore", out)),
    read("ZUNION numkeys key [key ...] [WEIGHTS weight ...] [AGGREGATE <SUM | MIN | MAX>] [WITHSCORES]", "Gives the members that any has.", |keys, args, out| show(keys, args, Union, "zunion", out)),
    write("ZUNIONSTORE destination numkeys key [key ...] [WEIGHTS weight ...] [AGGREGATE <SUM | MIN | MAX>]", "Stores a union.", |keys, args, out| store(keys, args, Union, "zunionstore", out)),
];

/// How many members are looked up together, so that their cache misses overlap.
const LOOKUPS_AT_ONCE: usize = 32;

#[derive(Clone, Copy, PartialEq)]
enum Operation {
    Union,
    Intersection,
    Difference,
    Count,
}

#[derive(Clone, Copy)]
enum Source<'a> {
    Sorted(&'a ZSet),
    Plain(&'a Set),
}

impl<'a> Source<'a> {
    fn of(value: Option<&'a Value>) -> Result<Self> {
        match value {
            None => Ok(Self::Sorted(ZSet::empty())),
            Some(Value::ZSet(zset)) => Ok(Self::Sorted(zset)),
            Some(Value::Set(set)) => Ok(Self::Plain(set)),
            Some(_) => Err(Error::WRONG_TYPE),
        }
    }

    fn len(self) -> usize {
        match self {
            Self::Sorted(zset) => zset.len(),
            Self::Plain(set) => set.len(),
        }
    }

    fn members(self, weight: f64) -> Box<dyn Iterator<Item = (Owned, f64)> + 'a> {
        match self {
            Self::Sorted(zset) => Box::new(
                zset.iter().map(move |(member, score)| (owned(member), or_zero(score * weight))),
            ),
            Self::Plain(set) => Box::new(set.iter().map(move |member| (owned(member), weight))),
        }
    }

    /// Keeps the members for which `keep`, given their score here, says so.
    fn sift(self, members: &mut Vec<(Owned, f64)>, keep: impl Fn(&mut f64, Option<f64>) -> bool) {
        match self {
            Self::Sorted(zset) => {
                Probe::follow_all(members.iter().filter_map(|(it, _)| zset.prefetch(it)));
                members.retain_mut(|(member, score)| keep(score, zset.score(member)));
            }
            Self::Plain(set) => {
                Probe::follow_all(members.iter().filter_map(|(it, _)| set.prefetch(it)));
                members
                    .retain_mut(|(member, score)| keep(score, set.contains(member).then_some(1.0)));
            }
        }
    }
}

/// Infinity times zero, or less itself, is 0 to Redis.
fn or_zero(score: f64) -> f64 {
    if score.is_nan() { 0.0 } else { score }
}

struct Query<'a> {
    operation: Operation,
    /// Each with its weight.
    sources: Vec<(Source<'a>, f64)>,
    aggregate: fn(f64, f64) -> f64,
    with_scores: bool,
    limit: usize,
}

impl<'a> Query<'a> {
    fn parse(keys: &'a Keys, args: Args, operation: Operation, command: &str) -> Result<Self> {
        let Ok(count @ 1..) = usize::try_from(integer(args[0])?) else {
            return Err(
                format!("ERR at least 1 input key is needed for '{command}' command").into()
            );
        };
        let mut options = Options(&args[1..]);
        let sources =
            options.values(count)?.iter().map(|key| Ok((Source::of(keys.get(key))?, 1.0)));
        let sum = |a: f64, b: f64| or_zero(a + b);
        let mut query = Self {
            operation,
            sources: sources.collect::<Result<_>>()?,
            aggregate: sum,
            with_scores: false,
            limit: usize::MAX,
        };
        while let Some((name, _)) = options.name() {
            match (&*name, operation) {
                (b"WEIGHTS", Union | Intersection) => {
                    for ((_, weight), given) in query.sources.iter_mut().zip(options.values(count)?)
                    {
                        *weight = parse_double(given)
                            .ok_or(Error::new("ERR weight value is not a float"))?;
                    }
                }
                (b"AGGREGATE", Union | Intersection) => {
                    query.aggregate = match &*keyword(options.value()?) {
                        b"SUM" => sum,
                        b"MIN" => f64::min,
                        b"MAX" => f64::max,
                        _ => return Err(Error::SYNTAX),
                    };
                }
                (b"LIMIT", Count) => query.limit = count_limit(options.value()?)?,
                (b"WITHSCORES", _) if operation != Count && !command.ends_with("store") => {
                    query.with_scores = true
                }
                _ => return Err(Error::SYNTAX),
            }
        }
        if operation != Difference {
            // The smallest is the one to walk, and Redis's sums are rounded in this order.
            query.sources.sort_by_key(|(source, _)| source.len());
        }
        Ok(query)
    }

    /// The result's members and scores, in no order.
    fn run(&self) -> Vec<(Owned, f64)> {
        if self.operation == Union {
            return self.unite();
        }
        let ((first, weight), others) = (self.sources[0], &self.sources[1..]);
        let (mut candidates, mut found, mut some) = (first.members(weight), Vec::new(), Vec::new());
        while found.len() < self.limit {
            some.extend(candidates.by_ref().take(LOOKUPS_AT_ONCE));
            if some.is_empty() {
                break;
            }
            for (other, weight) in others {
                other.sift(&mut some, |score, there| {
                    *score = there.map_or(*score, |there| (self.aggregate)(*score, there * weight));
                    there.is_none() == (self.operation == Difference)
                });
            }
            found.append(&mut some);
        }
        found.truncate(self.limit);
        found
    }

    fn unite(&self) -> Vec<(Owned, f64)> {
        let largest = self.sources.last().map_or(0, |(source, _)| source.len());
        let mut scores = HashMap::with_capacity_and_hasher(largest, ahash::RandomState::new());
        for (member, score) in
            self.sources.iter().flat_map(|(source, weight)| source.members(*weight))
        {
            scores
                .entry(member)
                .and_modify(|sum| *sum = (self.aggregate)(*sum, score))
                .or_insert(score);
        }
        scores.into_iter().collect()
    }
}

fn show(
    keys: &Keys,
    args: Args,
    operation: Operation,
    command: &str,
    out: &mut Reply,
) -> Result<Written> {
    let query = Query::parse(keys, args, operation, command)?;
    let mut members = query.run();
    ZSet::sort(&mut members);
    Ok(out.entries(members.len(), members, query.with_scores.then_some(Reply::double)))
}

fn store(
    keys: &mut Keys,
    args: Args,
    operation: Operation,
    command: &str,
    out: &mut Reply,
) -> Result<Written> {
    let result = ZSet::from_distinct(Query::parse(keys, &args[1..], operation, command)?.run());
    Ok(out.count(keys.store(args[0], result)))
}
