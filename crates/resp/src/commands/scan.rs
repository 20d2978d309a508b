//! What `SCAN`, `HSCAN`, `SSCAN` and `ZSCAN` share.

use super::{
    Args,
    args::{Options, integer},
};
use crate::{
    error::{Error, Result},
    keys::{Collection, Keys},
    wire::{Reply, Written, glob},
};

/// One step of a scan, whose finds go straight into the reply.
pub struct Scan<'a> {
    pub cursor: u64,
    pub count: usize,
    /// The `TYPE` asked for.
    pub kind: Option<&'a [u8]>,
    pattern: &'a [u8],
    gives_values: bool,
    out: &'a mut Reply,
    start: usize,
    found: usize,
}

impl<'a> Scan<'a> {
    pub fn new(cursor: &[u8], out: &'a mut Reply) -> Result<Self> {
        let cursor = str::from_utf8(cursor).ok().and_then(|cursor| cursor.parse().ok());
        let (cursor, start) = (cursor.ok_or(Error::new("ERR invalid cursor"))?, out.bytes.len());
        Ok(Self {
            cursor,
            count: 10,
            kind: None,
            pattern: b"*",
            gives_values: true,
            out,
            start,
            found: 0,
        })
    }

    /// `own` names the options that this command takes besides `MATCH` and `COUNT`.
    pub fn read_options(&mut self, args: Args<'a>, own: &[&[u8]]) -> Result<()> {
        let mut options = Options(args);
        while let Some((name, _)) = options.name() {
            let is_own = own.contains(&&*name);
            match &*name {
                b"MATCH" => self.pattern = options.value()?,
                b"TYPE" if is_own => self.kind = Some(options.value()?),
                b"NOVALUES" | b"NOSCORES" if is_own => self.gives_values = false,
                b"COUNT" => match integer(options.value()?)? {
                    count @ 1.. => self.count = count.min(i32::MAX.into()) as usize,
                    _ => return Err(Error::SYNTAX),
                },
                _ => return Err(Error::SYNTAX),
            }
        }
        Ok(())
    }

    /// Takes an element and any value of its, if it matches.
    pub fn offer(&mut self, element: &[u8], value: Option<&[u8]>) {
        if glob::matches(self.pattern, element) {
            let value = value.filter(|_| self.gives_values);
            self.out.bulk(element);
            self.out.each(value, Reply::bulk);
            self.found += 1 + usize::from(value.is_some());
        }
    }

    pub fn finish(self, next: u64) -> Written {
        self.out.open_at(self.start, |out| {
            out.array(2);
            out.bulk(itoa::Buffer::new().format(next));
            out.array(self.found)
        })
    }
}

/// Scans a collection with `step`, which gives the next cursor.
pub fn collection<T: Collection>(
    keys: &Keys,
    args: Args,
    own_options: &[&[u8]],
    out: &mut Reply,
    step: impl FnOnce(&T, &mut Scan) -> u64,
) -> Result<Written> {
    let mut scan = Scan::new(args[1], out)?;
    let collection: &T = keys.read(args[0])?;
    if collection.size() == 0 {
        return Ok(scan.finish(0));
    }
    scan.read_options(&args[2..], own_options)?;
    let next = step(collection, &mut scan);
    Ok(scan.finish(next))
}
