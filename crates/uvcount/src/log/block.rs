//! Decides, for each line of a block, whether it is a page view and whose.

use std::ops::Range;

use kvengine::{Db, Time};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::batch::{Batch, Batcher};
use super::format::{Columns, Entry, LogFormat, Parser, Reason};
use super::source;
use crate::calendar::Calendar;
use crate::client::{AgentHash, Host, address, hops};
use crate::config::Config;
use crate::names::Interner;
use crate::{Day, filter, page};

/// A worker forgets the user agents that it has seen once they take this much.
const AGENT_BYTES_MAX: usize = 2 << 20;

/// Some consecutive lines of a log: first their text, then also what they mean.
#[derive(Default)]
pub(super) struct Block {
    /// Longer than the text, so that refilling it need not clear it.
    pub buffer: Vec<u8>,
    pub len: usize,
    /// The W3C header in force at the first line.
    pub columns: Option<Columns>,
    /// Those that are not blank.
    pub lines: Vec<Line>,
    /// Blank ones too.
    pub line_count: u32,
    /// Whether the last of `lines` has no line end.
    pub is_open: bool,
    pub batch: Batch,
}

impl Block {
    pub fn text(&self) -> &[u8] {
        &self.buffer[..self.len]
    }

    pub fn text_of(&self, line: &Line) -> &[u8] {
        &self.buffer[line.span.start as usize..line.span.end as usize]
    }
}

#[derive(Clone)]
pub(super) struct Line {
    pub hash: u64,
    span: Range<u32>,
    /// Within the block, from 1, counting blank lines.
    pub number: u32,
    pub fate: Fate,
    /// See [`Entry::extent`]; none for a header or a malformed line.
    pub extent: Option<u8>,
}

#[derive(Clone, Copy)]
pub(super) enum Fate {
    Counted { day: Day, forwarded_unused: bool },
    Filtered,
    Malformed(Reason),
}

/// The hash by which a site knows a line. It is seeded from the site's secret.
#[derive(Clone, Copy)]
pub(super) struct LineHasher(u64);

impl LineHasher {
    pub fn new(config: &Config) -> Self {
        // No user agent has a line end, so this is no agent's hash.
        Self(u128::from_le_bytes(config.stored.secret.hash(b"\nlines")) as u64)
    }

    pub fn hash(self, line: &[u8]) -> u64 {
        xxh3_64_with_seed(line, self.0)
    }
}

/// One worker's rules and caches.
pub(super) struct Judge<'a> {
    config: &'a Config,
    format: &'a LogFormat,
    all: bool,
    db: &'a Db,
    /// Its own, so that workers do not write to one cache line.
    calendar: Calendar,
    agents: Interner,
    /// For each of `agents`, its hash and whether it is a robot's.
    verdicts: Vec<(AgentHash, bool)>,
    batcher: Batcher,
    /// Copied to the block at the end, as writing singly to what another core has read is slow.
    lines: Vec<Line>,
}

impl<'a> Judge<'a> {
    pub fn new(config: &'a Config, format: &'a LogFormat, all: bool, db: &'a Db) -> Self {
        let calendar = Calendar::new(&config.settings().timezone);
        Self {
            config,
            format,
            all,
            db,
            calendar,
            agents: Interner::default(),
            verdicts: Vec::new(),
            batcher: Batcher::default(),
            lines: Vec::new(),
        }
    }

    /// Fills in what a block's text means.
    pub fn read(&mut self, mut block: Block) -> Block {
        if self.agents.names.size() > AGENT_BYTES_MAX {
            self.agents.clear();
            self.verdicts.clear();
        }
        let Block { buffer, len, columns, lines, line_count, is_open, batch } = &mut block;
        (*line_count, *is_open) = (0, false);
        self.lines.clear();
        let (hasher, now) = (LineHasher::new(self.config), self.db.now());
        let clock = (now, self.config.first_kept(now));
        let mut parser = Parser::new(self.format, columns.take());
        for source::RawLine { span, has_end } in source::lines(&buffer[..*len]) {
            *line_count += 1;
            if span.is_empty() {
                continue;
            }
            let text = &buffer[span.clone()];
            let judged = match &parser.parse(text) {
                Ok(Some(entry)) => self.judge(entry, clock).map(|fate| (fate, Some(entry.extent))),
                Ok(None) => Ok((Fate::Filtered, None)),
                Err(reason) => Err(*reason),
            };
            let (fate, extent) = judged.unwrap_or_else(|reason| (Fate::Malformed(reason), None));
            let span = span.start as u32..span.end as u32;
            self.lines.push(Line {
                hash: hasher.hash(text),
                span,
                number: *line_count,
                fate,
                extent,
            });
            *is_open = !has_end;
        }
        lines.clone_from(&self.lines);
        self.batcher.finish(batch);
        block
    }

    fn judge(&mut self, entry: &Entry, (now, first_kept): (Time, Day)) -> Result<Fate, Reason> {
        let time = Time::from_seconds(entry.stamp.unix_seconds)
            .and_then(|time| Time::of_event(Some(time), now, ""));
        let time = time.map_err(|_| "has a time before 1970 or over an hour in the future")?;
        let has_path =
            entry.target.starts_with(b"/") || page::split_origin(&entry.target).is_some();
        let is_view = entry.is_get && matches!(entry.status, 200..300 | 304);
        if !has_path || !(self.all || is_view && !filter::is_static(&entry.target)) {
            return Ok(Fate::Filtered);
        }
        let (agent, is_robot) = self.agent(&entry.agent);
        let day = self.calendar.day(time);
        if is_robot && !self.all || day < first_kept {
            return Ok(Fate::Filtered);
        }
        let config = self.config;
        let page = config.page(&entry.target).map_err(|_| "has a path of over 2,048 bytes")?;
        let peer = Host::Logged(&entry.peer);
        let forwarded = config.forwarded_client(peer, &entry.forwarded);
        let client = forwarded.map_or(peer, Host::Address);
        if config.excludes(&page) || client.is_in(&config.excluded_addresses) {
            return Ok(Fate::Filtered);
        }
        self.batcher.push(day, &page, agent.visitor(client), self.lines.len() as u32);
        let may_forward = entry.forwarded.len() > 1 || !entry.rest.is_empty();
        let is_unused = || forwarded.is_none_or(|client| Some(client) == peer.address());
        let forwarded_unused = may_forward && is_unused() && self.names_another_client(entry, peer);
        Ok(Fate::Counted { day, forwarded_unused })
    }

    fn agent(&mut self, agent: &[u8]) -> (AgentHash, bool) {
        let index = self.agents.index(agent) as usize;
        if index == self.verdicts.len() {
            self.verdicts.push((self.config.stored.secret.agent(agent), filter::is_robot(agent)));
        }
        self.verdicts[index]
    }

    /// Whether the line forwards an address: from a proxy that is not trusted, or
    /// from one that is, in a further field whose meaning is unknown.
    fn names_another_client(&self, entry: &Entry, peer: Host) -> bool {
        let trusted = &self.config.trusted_proxies;
        let mut further = entry.rest.split(|byte| b" \t\",=".contains(byte)).filter_map(address);
        hops(&entry.forwarded).flatten().any(|hop| Some(hop) != peer.address())
            || !entry.rest.is_empty()
                && peer.is_in(trusted)
                && further.any(|hop| !Host::Address(hop).is_in(trusted))
    }
}
