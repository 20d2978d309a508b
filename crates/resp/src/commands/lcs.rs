//! The longest common subsequence of two strings.

use std::ops::Range;

use super::{
    Args, Row,
    args::{Options, integer},
    read,
};
use crate::{
    error::{Error, Result},
    keys::Keys,
    wire::{Reply, Written},
};

pub const ROWS: &[Row] = &[read(
    "LCS key key [LEN] [IDX] [MINMATCHLEN length] [WITHMATCHLEN]",
    "Finds the longest common subsequence.",
    lcs,
)];

fn lcs(keys: &mut Keys, args: Args, out: &mut Reply) -> Result<Written> {
    let not_strings = Error::new("ERR The specified keys must contain string values");
    let string = |key| keys.string_or_empty(key).or(Err(not_strings.clone()));
    let (a, b) = (string(args[0])?, string(args[1])?);
    let (mut wants_len, mut wants_runs, mut wants_run_len, mut run_len_min) =
        (false, false, false, 0);
    let mut options = Options(&args[2..]);
    while let Some((name, _)) = options.name() {
        match &*name {
            b"LEN" => wants_len = true,
            b"IDX" => wants_runs = true,
            b"WITHMATCHLEN" => wants_run_len = true,
            b"MINMATCHLEN" => run_len_min = integer(options.value()?)?.max(0) as usize,
            _ => return Err(Error::SYNTAX),
        }
    }
    if wants_len && wants_runs {
        return Err(Error::new(
            "ERR If you want both the length and indexes, please just use IDX.",
        ));
    }
    if (a.len() + 1) * (b.len() + 1) > keys.string_bytes_max() / size_of::<u32>() {
        return Err(Error::new(
            "ERR Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len",
        ));
    }
    let a = a.bytes();
    let mut runs = common_runs(&a, &b.bytes());
    let len: usize = runs.iter().map(|(in_a, _)| in_a.len()).sum();
    if wants_len {
        return Ok(out.count(len));
    } else if !wants_runs {
        return Ok(out.bulk(
            runs.into_iter().rev().flat_map(|(in_a, _)| &a[in_a]).copied().collect::<Vec<_>>(),
        ));
    }
    runs.retain(|(in_a, _)| in_a.len() >= run_len_min);
    out.map(2);
    out.field("matches").list(runs, |out, (in_a, in_b)| {
        out.array(2 + usize::from(wants_run_len));
        out.each([&in_a, &in_b], |out, run| out.list([run.start, run.end - 1], Reply::count));
        out.each(wants_run_len.then_some(in_a.len()), Reply::count)
    });
    Ok(out.field("len").count(len))
}

/// The unbroken stretches of the subsequence, last first, as places in `a` and in `b`.
fn common_runs(a: &[u8], b: &[u8]) -> Vec<(Range<usize>, Range<usize>)> {
    let cell = |i: usize, j: usize| i * (b.len() + 1) + j;
    let mut lengths = vec![0_u32; cell(a.len(), b.len()) + 1];
    for (i, in_a) in a.iter().enumerate() {
        for (j, in_b) in b.iter().enumerate() {
            let skipping = lengths[cell(i, j + 1)].max(lengths[cell(i + 1, j)]);
            lengths[cell(i + 1, j + 1)] =
                if in_a == in_b { lengths[cell(i, j)] + 1 } else { skipping };
        }
    }
    let (mut runs, mut i, mut j) = (Vec::new(), a.len(), b.len());
    while i > 0 && j > 0 {
        let run = a[..i].iter().rev().zip(b[..j].iter().rev()).take_while(|(x, y)| x == y).count();
        if run > 0 {
            runs.push((i - run..i, j - run..j));
            (i, j) = (i - run, j - run);
        } else if lengths[cell(i - 1, j)] > lengths[cell(i, j - 1)] {
            i -= 1;
        } else {
            j -= 1;
        }
    }
    runs
}
