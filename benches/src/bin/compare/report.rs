//! Tables, and their places in `docs/benchmarks.md`.

use std::{fmt, fs, time::Duration};

use anyhow::{Context, Result};

/// A Markdown table, whose rows are printed as they come.
pub struct Table {
    lines: Vec<String>,
}

impl Table {
    pub fn new(header: &[&str]) -> Self {
        let mut table = Self { lines: Vec::new() };
        println!();
        table.row(header);
        table.row((0..header.len()).map(|column| if column == 0 { "---" } else { "--:" }));
        table
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item: AsRef<str>>) {
        let cells = cells.into_iter().map(|cell| format!(" {} |", cell.as_ref()));
        let line = format!("|{}", cells.collect::<String>());
        println!("{line}");
        self.lines.push(line);
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lines.iter().try_for_each(|line| writeln!(f, "{line}"))
    }
}

/// Replaces what stands between the markers of `section`.
pub fn publish(section: &str, tables: &[Table]) -> Result<()> {
    let path = xtask::workspace().join("docs/benchmarks.md");
    let (page, start, end) =
        (fs::read_to_string(&path)?, format!("<!-- {section} -->"), "<!-- end -->");
    let unmarked = || format!("{path:?} has no place for {section}");
    let (before, rest) = page.split_once(&start).with_context(unmarked)?;
    let (_, after) = rest.split_once(end).with_context(unmarked)?;
    let tables: String = tables.iter().map(|table| format!("{table}\n")).collect();
    Ok(fs::write(&path, format!("{before}{start}\n\n{tables}{end}{after}"))?)
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub fn geometric_mean(values: &[f64]) -> f64 {
    (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp()
}

/// A number to about three digits.
pub fn figure(value: f64) -> String {
    let decimals = [100.0, 10.0].iter().filter(|bound| value.abs() < **bound).count();
    format!("{value:.decimals$}")
}

pub fn ratio(value: f64) -> String {
    format!("{}x", figure(value))
}

pub fn rate(per_second: f64) -> String {
    if per_second < 1e6 {
        format!("{}k", figure(per_second / 1e3))
    } else {
        format!("{}M", figure(per_second / 1e6))
    }
}

pub fn time(seconds: f64) -> String {
    match Duration::from_secs_f64(seconds).as_micros() {
        0..1_000 => format!("{} µs", figure(seconds * 1e6)),
        1_000..1_000_000 => format!("{} ms", figure(seconds * 1e3)),
        _ => format!("{} s", figure(seconds)),
    }
}
