//! Sorted sets.

mod algebra;
mod members;
mod ranges;

use kvengine::ZSet;

use super::{Args, Row};
use crate::{
    error::Result,
    keys::Keys,
    wire::{Reply, Written},
};

pub const ROWS: &[&[Row]] = &[members::ROWS, ranges::ROWS, algebra::ROWS];

#[inline]
fn zset<'a>(keys: &'a Keys, args: Args) -> Result<&'a ZSet> {
    keys.read(args[0])
}

fn write_members<'a>(
    members: impl ExactSizeIterator<Item = (&'a [u8], f64)>,
    with_scores: bool,
    out: &mut Reply,
) -> Written {
    out.entries(members.len(), members, with_scores.then_some(Reply::double))
}
