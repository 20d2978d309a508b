//! The bits of strings.

use std::ops::Range;

use kvengine::{
    Bitmap,
    keyspace::{BitString, Value},
};

use super::{
    Args, Row,
    args::{integer, keyword, string_range},
    read, write,
};
use crate::{
    error::{Error, Result},
    keys::{Keys, Str},
    wire::{Reply, Written, number::parse_integer},
};

#[rustfmt::skip]
pub const ROWS: &[Row] = &[
    read("BITCOUNT key [start end [BYTE | BIT]]", "Counts the ones.", count),
    write("BITOP <AND | OR | XOR | NOT> destination key [key ...]", "Stores a bitwise combination of strings.", combine),
    read("BITPOS key bit [start [end [BYTE | BIT]]]", "Finds the first one or zero.", position),
    read("GETBIT key offset", "Gives a bit.", get),
    write("SETBIT key offset value", "Sets or clears a bit, and gives the old one.", set),
];

pub const BAD_OFFSET: Error = Error::new("ERR bit offset is not an integer or out of range");

/// An offset, given in units of `scale` bits.
#[inline]
pub fn offset(keys: &Keys, arg: &[u8], scale: u32) -> Result<u32> {
    let offset =
        parse_integer(arg).and_then(|offset| u32::try_from(offset).ok()?.checked_mul(scale));
    offset.filter(|offset| (*offset as usize / 8) < keys.string_bytes_max()).ok_or(BAD_OFFSET)
}

fn get(keys: &mut Keys, args: Args, out: &mut Reply) -> Result<Written> {
    let offset = offset(keys, args[1], 1)?;
    Ok(out.integer(keys.string_or_empty(args[0])?.bit(offset.into())))
}

fn set(keys: &mut Keys, args: Args, out: &mut Reply) -> Result<Written> {
    let offset = offset(keys, args[1], 1)?;
    let on = match args[2] {
        b"1" => true,
        b"0" => false,
        _ => return Err(Error::new("ERR bit is not an integer or out of range")),
    };
    keys.edit_bits(args[0], offset, |bits| out.integer(bits.write(offset, on)))
}

/// The `start`, `end` and unit of a command.
struct Span {
    start: i64,
    end: i64,
    unit_bits: usize,
}

/// Which error wins when a span's end and unit are both wrong. Redis's commands differ.
#[derive(PartialEq)]
enum BlameFirst {
    End,
    Unit,
}

impl Span {
    fn parse(args: Args, first: BlameFirst) -> Result<Self> {
        if args.len() > 3 {
            return Err(Error::SYNTAX);
        }
        let bound = |index: usize, default| args.get(index).map_or(Ok(default), |arg| integer(arg));
        let (start, end) = (bound(0, 0)?, bound(1, -1));
        let unit_bits = match args.get(2).map(|unit| keyword(unit)).as_deref() {
            None | Some(b"BYTE") => Ok(8),
            Some(b"BIT") => Ok(1),
            _ => Err(Error::SYNTAX),
        };
        match (end, unit_bits) {
            (Err(_), Err(error)) if first == BlameFirst::Unit => Err(error),
            (end, unit_bits) => Ok(Self { start, end: end?, unit_bits: unit_bits? }),
        }
    }

    fn bits(&self, string: &Str) -> Range<u64> {
        let units = string_range(self.start, self.end, string.len() * 8 / self.unit_bits);
        (units.start * self.unit_bits) as u64..(units.end * self.unit_bits) as u64
    }
}

/// Cuts a range of bits into those before its whole bytes, those bytes, and the bits after them.
fn cut(bits: Range<u64>) -> (Range<u64>, Range<usize>, Range<u64>) {
    let start = bits.start.next_multiple_of(8).min(bits.end);
    let end = (bits.end / 8 * 8).max(start);
    (bits.start..start, (start / 8) as usize..(end / 8) as usize, end..bits.end)
}

fn count(keys: &mut Keys, args: Args, out: &mut Reply) -> Result<Written> {
    if args.len() == 2 {
        return Err(Error::SYNTAX);
    }
    let (span, string) =
        (Span::parse(&args[1..], BlameFirst::End)?, keys.string_or_empty(args[0])?);
    let bits = if span.end < span.start && span.start < 0 { 0..0 } else { span.bits(&string) };
    Ok(out.count(match &string {
        Str::Bits(string) => string.ones.count_range(bits),
        Str::Bytes(bytes) => {
            let (before, whole, after) = cut(bits);
            let at_the_edges = before.chain(after).filter(|offset| string.bit(*offset)).count();
            Bitmap::count_in_bytes(&bytes[whole]) + at_the_edges as u64
        }
    }))
}

fn position(keys: &mut Keys, args: Args, out: &mut Reply) -> Result<Written> {
    let wanted = match integer(args[1])? {
        bit @ (0 | 1) => bit == 1,
        _ => return Err(Error::new("ERR The bit argument must be 1 or 0.")),
    };
    let span = Span::parse(&args[2..], BlameFirst::Unit)?;
    let Some(string) = keys.string(args[0])? else { return Ok(out.integer(-i64::from(wanted))) };
    let bits = span.bits(&string);
    let found = match &string {
        Str::Bits(string) if wanted => string.ones.first_set(bits.start),
        Str::Bits(string) => string.ones.first_clear(bits.start),
        Str::Bytes(bytes) => {
            let (before, whole, _) = cut(bits.clone());
            let other = if wanted { 0 } else { 0xff };
            let blocks = bytes[whole].as_chunks::<32>().0;
            let skipped =
                blocks.iter().take_while(|block| **block == [other; 32]).count() as u64 * 256;
            let rest = before.end + skipped..bits.end;
            before.chain(rest).find(|offset| string.bit(*offset) == wanted)
        }
    };
    // With no end given, a string is followed by zeros.
    let past_the_end = (!wanted && args.len() < 4 && !bits.is_empty()).then_some(bits.end);
    let found = found.filter(|offset| bits.contains(offset)).or(past_the_end);
    Ok(out.integer(found.map_or(-1, |offset| offset as i64)))
}

fn combine(keys: &mut Keys, args: Args, out: &mut Reply) -> Result<Written> {
    let operation = keyword(args[0]);
    let strings =
        || args[2..].iter().map(|key| keys.string_or_empty(key)).collect::<Result<Vec<_>>>();
    let (len, result) = match &*operation {
        b"AND" => fold(&strings()?, |a, b| a & b, |all| in_turn(all, Bitmap::intersect_with)),
        b"OR" => fold(&strings()?, |a, b| a | b, unite),
        b"XOR" => {
            fold(&strings()?, |a, b| a ^ b, |all| in_turn(all, Bitmap::symmetric_difference_with))
        }
        b"NOT" if args.len() == 3 => {
            let flipped: Vec<u8> = strings()?[0].bytes().iter().map(|byte| !byte).collect();
            (flipped.len(), Value::String(flipped))
        }
        b"NOT" => return Err(Error::new("ERR BITOP NOT must be called with a single source key.")),
        _ => return Err(Error::SYNTAX),
    };
    if len == 0 {
        keys.remove(args[1]);
    } else {
        keys.replace(args[1], result, None);
    }
    Ok(out.count(len))
}

fn in_turn(strings: &[Str], combine: fn(&mut Bitmap, &Bitmap)) -> Bitmap {
    let mut ones = strings[0].ones().into_owned();
    strings[1..].iter().for_each(|string| combine(&mut ones, &string.ones()));
    ones
}

fn unite(strings: &[Str]) -> Bitmap {
    /// Bounds the list of chunks that is held, however many keys are named.
    const AT_ONCE: usize = 32;
    let mut unions = strings.chunks(AT_ONCE).map(|some| {
        let all: Vec<_> = some.iter().map(Str::ones).collect();
        Bitmap::union_of(all.iter().map(|ones| &**ones))
    });
    let mut ones = unions.next().unwrap_or_default();
    unions.for_each(|other| ones.union_with(&other));
    ones
}

/// Combines strings as bytes if they all are, and otherwise as sparse ones. Gives the length too.
fn fold(
    strings: &[Str],
    on_bytes: impl Fn(u8, u8) -> u8,
    on_ones: fn(&[Str]) -> Bitmap,
) -> (usize, Value) {
    /// A block of the result stays in the cache while each string is folded into it.
    const BLOCK_BYTES: usize = 8 << 10;
    let len = strings.iter().map(Str::len).max().unwrap_or(0);
    if strings.iter().any(|string| matches!(string, Str::Bits(_))) {
        let ones = on_ones(strings);
        return (len, Value::BitString(Box::new(BitString { ones, len_bytes: len as u32 })));
    }
    let mut result = Vec::with_capacity(len);
    for start in (0..len).step_by(BLOCK_BYTES) {
        let end = len.min(start + BLOCK_BYTES);
        let mut parts = strings
            .iter()
            .map(|string| string.slice(start.min(string.len())..end.min(string.len())));
        result.extend_from_slice(&parts.next().unwrap_or_default());
        result.resize(end, 0);
        for part in parts {
            let (within, past) = result[start..].split_at_mut(part.len());
            within.iter_mut().zip(&*part).for_each(|(byte, other)| *byte = on_bytes(*byte, *other));
            past.iter_mut().for_each(|byte| *byte = on_bytes(*byte, 0));
        }
    }
    (len, Value::String(result))
}
