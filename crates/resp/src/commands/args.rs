//! Reading arguments, with Redis's errors.

use std::ops::{Range, RangeInclusive};

use kvengine::engine::DATABASES;
use smallvec::SmallVec;

use super::Args;
use crate::{
    error::{Error, Result},
    wire::number::{parse_double, parse_integer},
};

#[inline]
pub fn is(arg: &[u8], keyword: &str) -> bool {
    arg.eq_ignore_ascii_case(keyword.as_bytes())
}

/// An argument in capitals, to match keywords against. One too long for any is empty.
#[inline]
pub fn keyword(arg: &[u8]) -> SmallVec<[u8; 16]> {
    let mut word = SmallVec::from_slice(if arg.len() <= 16 { arg } else { &[] });
    word.make_ascii_uppercase();
    word
}

#[inline]
pub fn integer(arg: &[u8]) -> Result<i64> {
    parse_integer(arg).ok_or(Error::NOT_INTEGER)
}

pub fn integer_in(arg: &[u8], range: RangeInclusive<i64>) -> Result<i64> {
    Some(integer(arg)?).filter(|number| range.contains(number)).ok_or_else(|| {
        let (min, max) = range.into_inner();
        format!("ERR value is out of range, value must between {min} and {max}").into()
    })
}

/// A count of `min` or more.
pub fn at_least(arg: &[u8], min: usize, otherwise: Error) -> Result<usize> {
    parse_integer(arg)
        .and_then(|count| count.try_into().ok())
        .filter(|count| *count >= min)
        .ok_or(otherwise)
}

/// The `numkeys` of `SINTERCARD` and `ZMPOP`.
pub fn key_count(arg: &[u8]) -> Result<usize> {
    at_least(arg, 1, Error::new("ERR numkeys should be greater than 0"))
}

/// The `LIMIT` of `SINTERCARD` and `ZINTERCARD`, where 0 is none.
pub fn count_limit(arg: &[u8]) -> Result<usize> {
    let limit = at_least(arg, 0, Error::new("ERR LIMIT can't be negative"))?;
    Ok(if limit == 0 { usize::MAX } else { limit })
}

#[inline]
pub fn double(arg: &[u8]) -> Result<f64> {
    parse_double(arg).ok_or(Error::NOT_FLOAT)
}

pub const C_INT: RangeInclusive<i64> = i32::MIN as i64..=i32::MAX as i64;

pub fn database(index: i64) -> Result<u8> {
    let index = u8::try_from(index).ok().filter(|index| *index < DATABASES);
    index.ok_or(Error::new("ERR DB index is out of range"))
}

/// The only argument, if there is one.
pub fn at_most_one<'a>(args: Args<'a>) -> Result<Option<&'a [u8]>> {
    if args.len() > 1 { Err(Error::SYNTAX) } else { Ok(args.first().copied()) }
}

/// The arguments two by two. An odd number is the wrong number for `command`.
#[inline]
pub fn pairs<'a>(args: Args<'a>, command: &str) -> Result<&'a [[&'a [u8]; 2]]> {
    match args.as_chunks() {
        (pairs, []) => Ok(pairs),
        _ => Err(Error::arity(command)),
    }
}

/// From `start` to `end` of `len` bytes or bits. Both are included, and count from the back if
/// negative. As in Redis, an end before the front is moved to it.
pub fn string_range(start: i64, end: i64, len: usize) -> Range<usize> {
    let place = |index: i64| if index < 0 { (len as i64 + index).max(0) } else { index } as usize;
    let end = place(end).saturating_add(1).min(len);
    place(start).min(end)..end
}

/// Options, taken from the front.
pub struct Options<'a>(pub Args<'a>);

impl<'a> Options<'a> {
    /// The next option's name in capitals, and as it was written.
    #[inline]
    pub fn name(&mut self) -> Option<(SmallVec<[u8; 16]>, &'a [u8])> {
        let name = *self.0.split_off_first()?;
        Some((keyword(name), name))
    }

    #[inline]
    pub fn value(&mut self) -> Result<&'a [u8]> {
        self.0.split_off_first().copied().ok_or(Error::SYNTAX)
    }

    pub fn values(&mut self, count: usize) -> Result<Args<'a>> {
        self.0.split_off(..count).ok_or(Error::SYNTAX)
    }
}
