//! Commits a log's blocks in order, and keeps its summary.

use std::ops::Range;
use std::sync::Arc;

use kvengine::{Ticket, Writes};

use super::block::{Block, Fate, Line, LineHasher};
use super::trail::{Division, Trail};
use super::{BadLine, Summary};
use crate::config::{Config, Source};
use crate::record::record_all;
use crate::{Error, Site};

const BAD_LINES_MAX: usize = 5;
const BAD_LINE_BYTES_MAX: usize = 200;

pub(super) struct Committer<'a> {
    site: &'a Site,
    config: &'a Arc<Config>,
    dry_run: bool,
    /// Covers all that has been committed.
    pub ticket: Ticket,
    trail: Trail,
    summary: Summary,
    /// Lines in earlier blocks, blank ones too.
    lines_before: u64,
    /// The fewest optional fields of any request so far; none before the first request.
    least_extent: Option<u8>,
}

impl<'a> Committer<'a> {
    pub fn new(site: &'a Site, config: &'a Arc<Config>, dry_run: bool, ticket: Ticket) -> Self {
        let (trail, summary) = Default::default();
        Self { site, config, dry_run, ticket, trail, summary, lines_before: 0, least_extent: None }
    }

    /// Commits a block, and gives it back to be filled again.
    pub fn commit(&mut self, block: Block) -> Result<Block, Error> {
        let is_first = self.least_extent.is_none();
        let ended = &block.lines[..block.lines.len() - usize::from(block.is_open)];
        self.least_extent =
            ended.iter().filter_map(|line| line.extent).chain(self.least_extent).min();
        let is_whole = |line: &Line| match line.extent {
            Some(extent) => self.least_extent.map_or(extent != 1, |least| extent >= least),
            None => matches!(line.fate, Fate::Filtered),
        };
        let mut end = ended.len() + usize::from(block.lines.get(ended.len()).is_some_and(is_whole));
        // What precedes the first request is not remembered: many files share a header.
        let first_request = || block.lines[..end].iter().position(|line| line.extent.is_some());
        let start = if is_first { first_request().unwrap_or(end) } else { 0 };
        self.tell(&block, 0..start);

        let block = Arc::new(block);
        if start < end {
            self.least_extent = self.least_extent.or(block.lines[start].extent);
            let Division { known, is_cut } = self.store(&block, start..end)?;
            if is_first && known > 0 {
                let lines = self.summary.lines;
                self.summary = Summary { lines, already_imported: lines, ..Summary::default() };
            }
            end -= usize::from(is_cut);
            self.summary.lines += known as u64;
            self.summary.already_imported += known as u64;
            self.tell(&block, start + known..end);
        }
        if let Some(line) = block.lines.get(end) {
            let reason = match line.fate {
                Fate::Malformed(reason) => reason,
                _ => "is cut short",
            };
            self.summary.lines += 1;
            self.summary.unfinished = true;
            self.tell_malformed(&block, line, reason);
        }
        self.lines_before += u64::from(block.line_count);
        // A store may still hold the operation, and the block with it.
        Ok(Arc::into_inner(block).unwrap_or_default())
    }

    /// Counts those of `lines` that are new, and remembers them, in one transaction.
    fn store(&mut self, shared: &Arc<Block>, lines: Range<usize>) -> Result<Division, Error> {
        let (block, trail) = (Arc::clone(shared), std::mem::take(&mut self.trail));
        let (judged_by, dry_run) = (Arc::clone(self.config), self.dry_run);
        let store = self.site.transact(move |config, read, writes| {
            if config.stored.secret != judged_by.stored.secret
                || config.settings().timezone != judged_by.settings().timezone
            {
                return Err(Error::Replaced);
            }
            config.admit(Source::Log)?;
            let mut discarded = Writes::default();
            let writes = if dry_run { &mut discarded } else { writes };
            let (mut trail, is_open) =
                (trail.clone(), block.is_open && lines.end == block.lines.len());
            let of_block = (&*block, &block.lines[lines.clone()]);
            let division =
                trail.advance((read, writes), LineHasher::new(config), of_block, is_open);

            let new = lines.start + division.known..lines.end - usize::from(division.is_cut);
            let (batch, is_all) = (&block.batch, new.len() == block.lines.len());
            if !dry_run && !new.is_empty() {
                let some = || {
                    batch
                        .hits
                        .iter()
                        .filter(|hit| new.contains(&(hit.line as usize)))
                        .copied()
                        .collect()
                };
                let hits = if is_all { std::borrow::Cow::from(&batch.hits) } else { some() };
                record_all(read, writes, config, &hits, (&batch.pages, &batch.visitors));
            }
            Ok((trail, division))
        });
        let division;
        (self.trail, division) = store.step(&mut self.ticket)?;
        Ok(division)
    }

    /// Adds lines that are new to the summary.
    fn tell(&mut self, block: &Block, lines: Range<usize>) {
        self.summary.lines += lines.len() as u64;
        for line in &block.lines[lines] {
            let summary = &mut self.summary;
            match line.fate {
                Fate::Counted { day, forwarded_unused } => {
                    summary.counted += 1;
                    summary.forwarded_unused += u64::from(forwarded_unused);
                    summary.first_day = Some(summary.first_day.map_or(day, |first| first.min(day)));
                    summary.last_day = summary.last_day.max(Some(day));
                }
                Fate::Filtered => summary.filtered += 1,
                Fate::Malformed(reason) => self.tell_malformed(block, line, reason),
            }
        }
    }

    fn tell_malformed(&mut self, block: &Block, line: &Line, reason: &str) {
        self.summary.malformed += 1;
        if self.summary.bad_lines.len() < BAD_LINES_MAX {
            let text = block.text_of(line);
            let text = String::from_utf8_lossy(&text[..text.len().min(BAD_LINE_BYTES_MAX)]);
            self.summary.bad_lines.push(BadLine {
                line: self.lines_before + u64::from(line.number),
                reason: reason.to_owned(),
                text: text.replace(char::is_control, " "),
            });
        }
    }

    /// Waits until all that was committed is durable, however the import ended.
    pub fn finish(self, outcome: Result<(), Error>) -> Result<Summary, Error> {
        self.ticket.wait()?;
        outcome?;
        match self.summary.bad_lines.first() {
            Some(first) if self.least_extent.is_none() => {
                Err(Error::NotALog { first: first.clone() })
            }
            _ => Ok(self.summary),
        }
    }
}
