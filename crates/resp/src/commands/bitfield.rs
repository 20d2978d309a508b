//! Integers of any width, packed into a string.

use super::{
    Args, Row,
    args::{Options, integer, keyword},
    bitmaps::{BAD_OFFSET, offset},
    read, write,
};
use crate::{
    error::{Error, Result},
    keys::{BitEditor, Keys, Str},
    wire::{Reply, Written, number::parse_integer},
};

#[rustfmt::skip]
pub const ROWS: &[Row] = &[
    write("BITFIELD key [GET type offset | SET type offset value | INCRBY type offset increment | OVERFLOW <WRAP | SAT | FAIL> ...]",
          "Reads and changes packed integers.", |keys, args, out| run(keys, args, true, out)),
    read("BITFIELD_RO key [GET type offset ...]", "Reads packed integers.", |keys, args, out| run(keys, args, false, out)),
];

#[derive(Clone, Copy)]
enum Overflow {
    Wrap,
    Saturate,
    Fail,
}

#[derive(Clone, Copy)]
enum Change {
    Set(i64),
    Add(i64),
}

struct Field {
    is_signed: bool,
    width: u32,
    offset: u32,
    overflow: Overflow,
    change: Option<Change>,
}

impl Field {
    fn parse(keys: &Keys, kind: &[u8], place: &[u8], overflow: Overflow) -> Result<Self> {
        let (is_signed, width) =
            match kind.split_first().map(|(sign, width)| (sign, parse_integer(width))) {
                Some((b'i', Some(width @ 1..=64))) => (true, width as u32),
                Some((b'u', Some(width @ 1..=63))) => (false, width as u32),
                _ => {
                    return Err(Error::new(
                        "ERR Invalid bitfield type. Use something like i16 u8. \
                     Note that u64 is not supported but i64 is.",
                    ));
                }
            };
        let offset = match place {
            [b'#', index @ ..] => offset(keys, index, width)?,
            _ => offset(keys, place, 1)?,
        };
        Ok(Self { is_signed, width, offset, overflow, change: None })
    }

    fn min(&self) -> i128 {
        if self.is_signed { -(1 << (self.width - 1)) } else { 0 }
    }

    fn wrap(&self, value: i128) -> i64 {
        ((value - self.min()).rem_euclid(1 << self.width) + self.min()) as i64
    }

    fn get(&self, string: &Str) -> i64 {
        let bits = (0..self.width.into()).map(|bit: u64| string.bit(u64::from(self.offset) + bit));
        self.wrap(bits.fold(0, |value, bit| value << 1 | i128::from(bit)))
    }

    /// The reply: the old value for `SET`, and otherwise the new one. `None` if it does not fit.
    fn apply(&self, bits: &mut BitEditor) -> Option<i64> {
        let old = self.get(&bits.string());
        let wanted = match self.change {
            None => return Some(old),
            Some(Change::Set(value)) if self.is_signed => value.into(),
            Some(Change::Set(value)) => (value as u64).into(),
            Some(Change::Add(increment)) => i128::from(old) + i128::from(increment),
        };
        let max = self.min() + (1 << self.width) - 1;
        // Redis's own check overflows here, and takes the most negative values for too large.
        let is_set = matches!(self.change, Some(Change::Set(_)));
        let is_mistaken = is_set && self.width < 64 && max - wanted > i64::MAX.into();
        let fitted = if is_mistaken { max } else { wanted.clamp(self.min(), max) };
        let new = match self.overflow {
            Overflow::Wrap => self.wrap(wanted),
            Overflow::Fail if fitted != wanted => return None,
            Overflow::Fail | Overflow::Saturate => fitted as i64,
        };
        for bit in 0..self.width {
            bits.write(self.offset + bit, new >> (self.width - 1 - bit) & 1 == 1);
        }
        Some(if is_set { old } else { new })
    }
}

fn parse_fields(keys: &Keys, args: Args) -> Result<Vec<Field>> {
    let (mut options, mut fields, mut overflow) = (Options(args), Vec::new(), Overflow::Wrap);
    while let Some((name, _)) = options.name() {
        let change: Option<fn(i64) -> Change> = match &*name {
            b"GET" => None,
            b"SET" => Some(Change::Set),
            b"INCRBY" => Some(Change::Add),
            b"OVERFLOW" => {
                overflow = match &*keyword(options.value()?) {
                    b"WRAP" => Overflow::Wrap,
                    b"SAT" => Overflow::Saturate,
                    b"FAIL" => Overflow::Fail,
                    _ => return Err(Error::new("ERR Invalid OVERFLOW type specified")),
                };
                continue;
            }
            _ => return Err(Error::SYNTAX),
        };
        let values = options.values(2 + usize::from(change.is_some()))?;
        let mut field = Field::parse(keys, values[0], values[1], overflow)?;
        field.change = change.map(|change| integer(values[2]).map(change)).transpose()?;
        fields.push(field);
    }
    Ok(fields)
}

fn run(keys: &mut Keys, args: Args, may_write: bool, out: &mut Reply) -> Result<Written> {
    let fields = parse_fields(keys, &args[1..])?;
    let changed = fields.iter().filter(|field| field.change.is_some());
    let Some(last) =
        changed.map(|field| u64::from(field.offset) + u64::from(field.width) - 1).max()
    else {
        let string = keys.string_or_empty(args[0])?;
        return Ok(out.list(&fields, |out, field| out.integer(field.get(&string))));
    };
    if !may_write {
        return Err(Error::new("ERR BITFIELD_RO only supports the GET subcommand"));
    }
    keys.edit_bits(args[0], last.try_into().or(Err(BAD_OFFSET))?, |bits| {
        out.list(&fields, |out, field| out.optional(field.apply(bits), Reply::integer))
    })
}
