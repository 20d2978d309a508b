//! `tally import log`.

mod target;

use std::{
    fs::File,
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use clap::Args;
use indicatif::{HumanCount, ProgressBar};
use kvengine::{Db, Name};
use uvcount::{ImportOptions, Sites, Summary, Timezone};

use super::byte_progress;
use crate::place::{Destination, Place};
use target::Target;

/// The table is for a glance; the API gives any range.
const DAYS_SHOWN_MAX: i32 = 366;

#[derive(Args)]
#[command(mut_arg("store", |store| store.group("place")))]
pub struct Options {
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    store: Destination,
    /// The site to count into. A missing one is created
    #[arg(long, value_name = "NAME")]
    site: Name,
    /// Where a new site's days begin, like Europe/Berlin [default: the log's own offset]
    #[arg(long, value_name = "TZ", allow_hyphen_values = true)]
    timezone: Option<Timezone>,
    /// common, combined, caddy, w3c, or an nginx log_format string [default: found out]
    #[arg(long)]
    format: Option<String>,
    /// Count every request that has a path, not only page views by people
    #[arg(long)]
    all: bool,
    /// Say what would be counted, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
    /// Access logs, plain or gzipped, in any order; - is standard input. No line counts twice
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

fn is_stdin(file: &Path) -> bool {
    file.as_os_str() == "-"
}

fn open(file: &Path) -> Result<File> {
    let opened = File::open(file).with_context(|| format!("cannot read {file:?}"))?;
    ensure!(!opened.metadata()?.is_dir(), "{file:?} is a folder; name the files in it");
    Ok(opened)
}

impl Options {
    fn target(&self) -> Result<Target> {
        let in_db = |db| Target::Here(Sites::new(db).site(self.site.clone()));
        let target = match self.place.client() {
            Some(client) => Target::Served(client, self.site.clone()),
            None if self.dry_run && self.place.data.as_ref().is_some_and(|dir| !dir.exists()) => {
                in_db(Db::in_memory())
            }
            None => in_db(self.store.connect()?.map(Db::new).map_or_else(|| self.place.db(), Ok)?),
        };
        match (target.timezone()?, &self.timezone) {
            (None, _) if self.dry_run => return Ok(in_db(Db::in_memory())),
            (Some(its), Some(given)) => {
                ensure!(
                    its == *given,
                    "site {} counts its days in {its}; leave out --timezone, or give another --site",
                    self.site
                );
            }
            _ => {}
        }
        Ok(target)
    }

    fn import(&self, target: &Target, file: &Path, progress: &ProgressBar) -> Result<Summary> {
        let options =
            ImportOptions { all: self.all, format: self.format.clone(), dry_run: self.dry_run };
        let log: Box<dyn Read> =
            if is_stdin(file) { Box::new(io::stdin()) } else { Box::new(open(file)?) };
        let mut log = progress.wrap_read(log);
        if target.timezone()?.is_some() {
            return target.import(log, &options);
        }
        let (own, log) = uvcount::log_timezone(&mut log, &options)?;
        let Some(own) = own else {
            // An empty file, or one that is no log, makes no site. A trial says which it is.
            let trial = Sites::in_memory().site(self.site.clone());
            trial.create(Default::default())?;
            let summary = trial.import_log(log, &ImportOptions { dry_run: true, ..options })?;
            ensure!(
                summary.counted == 0,
                "its first lines give no time zone for a new site; create the site first"
            );
            return Ok(summary);
        };
        let timezone = self.timezone.clone().unwrap_or(own);
        let verb = if self.dry_run { "Would create" } else { "Created" };
        target.create(timezone.clone())?;
        progress.suspend(|| {
            eprintln!("{verb} site {}, with days in the time zone {timezone}.", self.site)
        });
        target.import(log, &options)
    }
}

pub fn run(options: &Options) -> Result<()> {
    // A mistyped name is refused before anything is done. A pipe has no size.
    let size = |file: &PathBuf| -> Result<Option<u64>> {
        let found = (!is_stdin(file))
            .then(|| file.metadata().with_context(|| format!("cannot read {file:?}")))
            .transpose()?;
        Ok(found.filter(|found| found.is_file()).map(|found| found.len()))
    };
    let sizes = options.files.iter().map(size).collect::<Result<Vec<_>>>()?;
    let (target, progress) = (options.target()?, byte_progress(sizes.into_iter().sum()));
    let (mut total, mut failed) = (Summary::default(), 0);
    for file in &options.files {
        progress.set_message(file.display().to_string());
        match options.import(&target, file, &progress) {
            Ok(summary) => {
                progress.suspend(|| warn(file, &summary));
                add(&mut total, summary);
            }
            Err(error) if options.files.len() == 1 => {
                return Err(error.context(file.display().to_string()));
            }
            Err(error) => {
                progress.suspend(|| eprintln!("{}: {}", file.display(), crate::message(&error)));
                failed += 1;
            }
        }
    }
    progress.finish_and_clear();
    let report = if options.json {
        serde_json::to_string(&total)? + "\n"
    } else {
        report(&total, &target, options.dry_run)?
    };
    // The reader may be `head`.
    let _ = io::stdout().write_all(report.as_bytes());
    ensure!(failed == 0, "{failed} of {} files could not be imported", options.files.len());
    Ok(())
}

fn warn(file: &Path, summary: &Summary) {
    let file = file.display();
    for bad in &summary.bad_lines {
        // Quoted, so that a visitor's bytes cannot drive the terminal.
        eprintln!("{file}:{}: {}: {:?}", bad.line, bad.reason, bad.text);
    }
    if summary.unfinished {
        eprintln!("{file}: the last line is cut short, and counts once the file has grown");
    }
    if summary.forwarded_unused > 0 {
        eprintln!(
            "{file}: {} lines have a forwarded address that went unused, so visitors may have merged; \
             add the proxy to the site's trusted_proxies, or name the field in --format",
            summary.forwarded_unused
        );
    }
}

fn add(total: &mut Summary, file: Summary) {
    total.lines += file.lines;
    total.counted += file.counted;
    total.filtered += file.filtered;
    total.malformed += file.malformed;
    total.already_imported += file.already_imported;
    total.forwarded_unused += file.forwarded_unused;
    total.unfinished |= file.unfinished;
    total.bad_lines.extend(file.bad_lines);
    total.first_day = total.first_day.into_iter().chain(file.first_day).min();
    total.last_day = total.last_day.max(file.last_day);
}

fn report(total: &Summary, target: &Target, dry_run: bool) -> Result<String> {
    let [lines, counted, filtered, malformed, already] =
        [total.lines, total.counted, total.filtered, total.malformed, total.already_imported]
            .map(HumanCount);
    let mut text = format!(
        "{lines} lines: {counted} counted, {filtered} filtered, {malformed} malformed, {already} already imported.\n"
    );
    if dry_run {
        return Ok(text + "This was a dry run, and nothing changed.\n");
    }
    let Some((first, last)) = total.first_day.zip(total.last_day) else { return Ok(text) };
    text += &format!("\n{:<10} {:>13} {:>13}\n", "Day", "Visitors", "Views");
    let days = target.days(first.max(last.plus(1 - DAYS_SHOWN_MAX)), last)?;
    for day in days["points"].as_array().into_iter().flatten().filter(|day| day["views"] != 0) {
        let [visitors, views] = ["visitors", "views"]
            .map(|name| HumanCount(day[name].as_u64().unwrap_or(0)).to_string());
        text +=
            &format!("{} {visitors:>13} {views:>13}\n", day["start"].as_str().unwrap_or_default());
    }
    Ok(text)
}
