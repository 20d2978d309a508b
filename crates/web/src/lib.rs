#![doc = include_str!("../README.md")]

mod body;
mod decode;
mod extract;
mod guard;
mod lines;
mod metrics;
mod openapi;
mod problem;
mod rate_limit;
mod reply;
mod routes;
mod schemas;
mod serve;
mod spreadsheet;
mod webhook;

use std::{sync::Arc, time::Instant};

use coupon::Shop;
use kvengine::{Db, Engine, Tokens};
use uvcount::Sites;
use voting::Boards;

pub use serve::{Surface, serve};
pub use tokio_util::sync::CancellationToken;
pub use webhook::{Webhooks, http_client};

/// Figures of the process that this crate cannot see for itself.
#[derive(Clone, Copy, Debug, Default)]
pub struct Vitals {
    pub memory_bytes: u64,
    /// 0 for no limit.
    pub memory_max_bytes: u64,
    pub resp_port: u16,
    pub resp_commands: u64,
    pub resp_connections: u64,
    pub resp_busy_micros: u64,
}

/// What every request can reach.
pub struct App {
    db: Db,
    shop: Shop,
    boards: Boards,
    sites: Sites,
    engine: Option<Engine>,
    tokens: Tokens,
    vitals: Box<dyn Fn() -> Vitals + Send + Sync>,
    metrics: metrics::Metrics,
    beacons: rate_limit::RateLimit,
    started: Instant,
}

impl App {
    /// `engine` is the one behind `db`, unless the data is in another store.
    pub fn new(
        db: Db,
        engine: Option<Engine>,
        tokens: Tokens,
        vitals: impl Fn() -> Vitals + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self {
            shop: Shop::new(db.clone()),
            boards: Boards::new(db.clone()),
            sites: Sites::new(db.clone()),
            db,
            engine,
            tokens,
            vitals: Box::new(vitals),
            metrics: metrics::Metrics::default(),
            beacons: rate_limit::RateLimit::default(),
            started: Instant::now(),
        })
    }
}
