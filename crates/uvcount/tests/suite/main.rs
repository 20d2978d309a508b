//! The library as a program uses it.

mod browsers;
mod logs;
mod model;
mod rules;

use std::fmt::Debug;

use kvengine::Clock;
use uvcount::{Coded, CountQuery, Day, Error, PagesQuery, Site, Sites, Visit};

const NOW: &str = "2024-06-30T12:00:00Z";

/// A site with `settings` in TOML, and the clock that it goes by.
fn site_and_clock(settings: &str) -> (Site, Clock) {
    let clock = Clock::stopped_at(NOW.parse().unwrap());
    let site = Sites::new(xtask::test_db_with(clock.clone())).site("s".parse().unwrap());
    configure(&site, settings).unwrap();
    (site, clock)
}

fn site(settings: &str) -> Site {
    site_and_clock(settings).0
}

fn configure(site: &Site, settings: &str) -> Result<(), Error> {
    site.configure(toml::from_str(settings).unwrap()).map(drop)
}

fn day(text: &str) -> Option<Day> {
    Some(text.parse().unwrap())
}

fn visit(path: &str, visitor: &str) -> Visit {
    Visit::new(path, visitor).unwrap()
}

/// The visitors and views of the whole site in 2024.
fn totals(site: &Site) -> (u64, u64) {
    let count = site
        .count(CountQuery { from: day("2024-01-01"), to: day("2024-12-31"), path: None })
        .unwrap();
    (count.visitors, count.views)
}

/// The top pages of 2024, each as `path visitors/views`.
fn pages(site: &Site) -> Vec<String> {
    let top = site
        .pages(PagesQuery { from: day("2024-01-01"), to: day("2024-12-31"), limit: None })
        .unwrap();
    top.pages.iter().map(|page| format!("{} {}/{}", page.path, page.visitors, page.views)).collect()
}

fn code(result: Result<impl Debug, Error>) -> &'static str {
    result.unwrap_err().code().name
}
