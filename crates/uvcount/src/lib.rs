#![doc = include_str!("../README.md")]

mod calendar;
mod cell;
mod chores;
mod client;
mod config;
mod error;
mod filter;
mod keys;
mod log;
mod names;
mod page;
mod prefetch;
mod record;
mod report;
mod settings;
mod site;
mod visit;

pub use calendar::{Day, Period, Timezone};
pub use chores::Forgotten;
pub use error::Error;
pub use kvengine::{Code, Coded, Db, Id, Limit, Name, Pending, Text, Time};
pub use log::{BadLine, ImportOptions, LogFormat, Summary, log_timezone};
pub use report::{
    Cohort, Count, CountQuery, Overlap, OverlapQuery, PageCount, Pages, PagesQuery, Point,
    Retention, RetentionQuery, Series, SeriesQuery, Step, Visited, VisitedQuery,
};
pub use settings::{Method, QueryRule, Settings, TrailingSlash};
pub use site::{Description, Site, Sites, Stats};
pub use visit::{Beacon, Browser, OVERFLOW_PAGE, Recorded, Visit};
