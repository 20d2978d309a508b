//! Imports access logs.
//!
//! The caller's thread cuts the text into blocks, workers [read](block) them, and
//! one more thread commits them in order. A block's counts and the [record of its
//! lines](trail) are one transaction, so an import can stop anywhere. A fixed
//! number of blocks go round, so memory does not depend on the size of the file.

mod batch;
mod block;
mod commit;
mod format;
mod source;
mod trail;

use std::io::{self, Read};
use std::thread;

use crossbeam::channel::{Receiver, Sender, bounded, unbounded};
use kvengine::Ticket;
use serde::{Deserialize, Serialize};

use self::block::{Block, Judge};
use self::commit::Committer;
pub use self::format::LogFormat;
use self::format::Parser;
use self::source::Blocks;
use crate::config::Source;
use crate::{Day, Error, Site, Timezone};

/// More would only wait for the one thread that commits.
const WORKERS_MAX: usize = 4;
/// How much of a log [`log_timezone`] looks at.
const PEEK_BYTES: u64 = 256 << 10;

/// How to import a log.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
pub struct ImportOptions {
    /// Counts every request that has a path, rather than only page views by people.
    pub all: bool,
    /// `common`, `combined`, `caddy`, `w3c`, or an nginx `log_format` string; found out if left out.
    pub format: Option<String>,
    /// Gives the summary and changes nothing.
    pub dry_run: bool,
}

impl ImportOptions {
    fn log_format(&self) -> Result<LogFormat, Error> {
        self.format.as_deref().map_or_else(|| Ok(LogFormat::default()), str::parse)
    }
}

/// What became of a log's lines.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = ImportSummary))]
pub struct Summary {
    /// All but blank ones: the sum of the next four.
    pub lines: u64,
    /// Page views.
    pub counted: u64,
    /// Other requests, what the site excludes or no longer keeps, and headers.
    pub filtered: u64,
    /// Lines that could not be read.
    pub malformed: u64,
    /// Lines that an earlier import dealt with.
    pub already_imported: u64,
    /// The first five malformed lines.
    pub bad_lines: Vec<BadLine>,
    /// Whether the last line, counted as malformed, is cut short and waits for the file to grow.
    pub unfinished: bool,
    /// Counted lines with a forwarded address that went unused, so that visitors may
    /// have merged. Add the proxy to `trusted_proxies`, or name the field in `format`.
    pub forwarded_unused: u64,
    /// The earliest day of a counted line.
    pub first_day: Option<Day>,
    /// The latest day of a counted line.
    pub last_day: Option<Day>,
}

/// A line that could not be read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct BadLine {
    /// Its number, from 1, counting blank lines as an editor does.
    pub line: u64,
    /// What is wrong, such as "has an unclosed quote".
    pub reason: String,
    /// Its first 200 bytes, without control characters.
    pub text: String,
}

impl Site {
    /// Counts the page views in an access log, plain or gzipped, passing over the
    /// lines that an earlier import has dealt with.
    pub fn import_log(&self, log: impl Read, options: &ImportOptions) -> Result<Summary, Error> {
        let (format, mut ticket) = (options.log_format()?, Ticket::default());
        let config = self.config().step(&mut ticket)?;
        config.admit(Source::Log)?;
        let mut blocks = Blocks::open(log).map_err(Error::Unreadable)?;
        let mut committer = Committer::new(self, &config, options.dry_run, ticket);
        let workers =
            thread::available_parallelism().map_or(1, |cores| cores.get().min(WORKERS_MAX));

        let outcome = thread::scope(|scope| {
            // Worker i takes every block whose number leaves i, so taking turns restores the order.
            let (mut to_workers, mut from_workers) = (Vec::new(), Vec::new());
            for _ in 0..workers {
                let ((to_worker, unread), (judged, from_worker)) =
                    (unbounded::<Block>(), unbounded());
                let mut judge = Judge::new(&config, &format, options.all, &self.db);
                let work =
                    move || unread.iter().try_for_each(|block| judged.send(judge.read(block)).ok());
                thread::Builder::new().spawn_scoped(scope, work).map_err(Error::system)?;
                to_workers.push(to_worker);
                from_workers.push(from_worker);
            }
            let (recycle, empty) = bounded(workers + 3);
            while recycle.try_send(Block::default()).is_ok() {}
            // Syncing alongside keeps the log's buffer small, and never holds up a commit.
            let (to_sync, unsynced) = bounded::<Ticket>(1);
            let sync = move || unsynced.iter().try_for_each(|ticket| ticket.wait());
            thread::Builder::new().spawn_scoped(scope, sync).map_err(Error::system)?;
            let committer = &mut committer;
            let commit = move || {
                for block in from_workers.iter().cycle().map_while(|judged| judged.recv().ok()) {
                    // The reader may be done, and need no more blocks.
                    _ = recycle.send(committer.commit(block)?);
                    _ = to_sync.try_send(committer.ticket.clone());
                }
                Ok::<(), Error>(())
            };
            let commit =
                thread::Builder::new().spawn_scoped(scope, commit).map_err(Error::system)?;
            let read = feed(&mut blocks, &empty, to_workers);
            commit.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            read.map_err(Error::Unreadable)
        });
        committer.finish(outcome)
    }
}

/// Fills blocks and deals them out, until the log ends or the committer stops.
fn feed(
    blocks: &mut Blocks,
    empty: &Receiver<Block>,
    workers: Vec<Sender<Block>>,
) -> io::Result<()> {
    for (worker, mut block) in workers.iter().cycle().zip(empty) {
        if !blocks.fill(&mut block)? || worker.send(block).is_err() {
            break;
        }
    }
    Ok(())
}

/// The offset in which a log writes its first time, as a zone for a new site; none if no line
/// near the start parses. Also gives the whole log back, so that it need not be seekable.
pub fn log_timezone<R: Read>(
    mut log: R,
    options: &ImportOptions,
) -> Result<(Option<Timezone>, impl Read + use<R>), Error> {
    let format = options.log_format()?;
    let mut start = Vec::new();
    log.by_ref().take(PEEK_BYTES).read_to_end(&mut start).map_err(Error::Unreadable)?;
    let mut text = Vec::new();
    // A cut through gzip is an error after the text that came before it.
    _ = source::decode(&start[..]).and_then(|plain| plain.take(PEEK_BYTES).read_to_end(&mut text));
    let mut parser = Parser::new(&format, None);
    let first = source::lines(&text).find_map(|line| parser.parse(&text[line.span]).ok()?);
    Ok((
        first.and_then(|entry| Timezone::fixed(entry.stamp.offset_seconds)),
        io::Cursor::new(start).chain(log),
    ))
}
