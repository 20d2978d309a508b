//! Reports on 100 million visits by 10 million people, over a year, while more keep coming.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
};

use anyhow::{Result, ensure};
use kvengine::{Db, Time};
use serde_json::{Value, json};
use tally_benches::{
    data::{self, K, M},
    libraries::{from_json, site},
    resident_bytes,
};
use uvcount::{Site, Visit};

use crate::{
    report::{self, Table},
    sections::typical_seconds,
};

const VISITS: u64 = 100 * M;
/// 2015-01-01.
const START: u64 = 1_420_070_400;

fn visit(number: u64) -> Visit {
    let at = Time::from_seconds((START + number % VISITS * 365 * 86_400 / VISITS) as i64);
    let (path, visitor) = (data::path(data::skewed(number, 10 * K)), data::uniform(number, 10 * M));
    Visit::new(&path, &visitor.to_string()).expect("it is valid").at(at.expect("it is in 2015"))
}

fn time_reports(site: &Site, table: &mut Table) -> Result<()> {
    let mut time = |name: &str, report: &dyn Fn() -> Result<()>| {
        typical_seconds(7, |_| report()).map(|took| table.row([name, &report::time(took)]))
    };
    let with = |to: &str, mut query: Value| {
        (query["from"], query["to"]) = (json!("2015-01-01"), json!(to));
        query
    };
    let (month, year) = (|query| with("2015-01-30", query), |query| with("2015-12-31", query));
    time("The site's count for 30 days", &|| {
        ensure!(site.count(from_json(month(json!({}))))?.visitors > 5 * M, "too few came");
        Ok(())
    })?;
    time("The site's count for the year", &|| {
        Ok(site.count(from_json(year(json!({})))).map(drop)?)
    })?;
    time("Top 100 pages for 30 days", &|| {
        Ok(site.pages(from_json(month(json!({})))).map(drop)?)
    })?;
    let by = |period| json!({"by": period});
    time("Series of the year, by day", &|| {
        Ok(site.series(from_json(year(by("day")))).map(drop)?)
    })?;
    time("Retention of the year, by month", &|| {
        Ok(site.retention(from_json(year(by("month")))).map(drop)?)
    })?;
    let steps = [0, 1, 2].map(data::path);
    let funnel = json!({"path": steps});
    time("Overlap of three pages for 30 days", &|| {
        Ok(site.overlap(from_json(month(funnel.clone()))).map(drop)?)
    })
}

pub fn measure() -> Result<Vec<Table>> {
    let (site, before) =
        (site(&Db::in_memory(), "s", "bitmap")?, resident_bytes(std::process::id())?);
    for first in (0..VISITS).step_by(10_000) {
        site.visit_all((first..first + 10_000).map(visit))
            .into_iter()
            .try_for_each(|it| it.map(drop))?;
    }
    let mut table = Table::new(&["", "Measured"]);
    let each = (resident_bytes(std::process::id())? - before) / VISITS as f64;
    table.row(["Bytes a visit", &report::figure(each)]);
    let done = AtomicBool::new(false);
    thread::scope(|scope| {
        let flowing = scope.spawn(|| {
            let mut numbers = (VISITS..).take_while(|_| !done.load(Relaxed));
            numbers.try_for_each(|number| site.visit(visit(number)).map(drop))
        });
        let timed = time_reports(&site, &mut table);
        done.store(true, Relaxed);
        flowing.join().expect("it does not panic")?;
        timed
    })?;
    Ok(vec![table])
}
