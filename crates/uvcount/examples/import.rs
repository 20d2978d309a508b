//! Imports access logs into a site held in memory, and prints what they hold.
//!
//! `cargo run -p uvcount --example import -- access.log access.log.1.gz`

use std::{env, error::Error, fs::File, process::ExitCode};

use uvcount::{ImportOptions, SeriesQuery, Settings, Sites, log_timezone};

fn main() -> ExitCode {
    import().map(|()| ExitCode::SUCCESS).unwrap_or_else(|error| {
        eprintln!("{error}");
        ExitCode::FAILURE
    })
}

fn import() -> Result<(), Box<dyn Error>> {
    let site = Sites::in_memory().site("example".parse()?);
    let options = ImportOptions::default();
    for path in env::args_os().skip(1) {
        let (timezone, log) = log_timezone(File::open(path)?, &options)?;
        site.create(Settings { timezone: timezone.unwrap_or_default(), ..Settings::default() })?;
        let summary = site.import_log(log, &options)?;
        println!(
            "{} lines: {} counted, {} filtered, {} malformed, {} already imported",
            summary.lines,
            summary.counted,
            summary.filtered,
            summary.malformed,
            summary.already_imported
        );
        for bad in summary.bad_lines {
            eprintln!("line {} {}", bad.line, bad.reason);
        }
    }
    let stats = site.describe()?.stats;
    let days = SeriesQuery { from: stats.first_day, to: stats.last_day, ..SeriesQuery::default() };
    for point in site.series(days)?.points {
        println!("{}: {} visitors, {} views", point.start, point.visitors, point.views);
    }
    Ok(())
}
