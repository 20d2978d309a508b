//! Figures for Prometheus.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use axum::http::StatusCode;
use kvengine::{Engine, ListQuery};
use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::{ConstCounter, Counter},
        family::Family as Labelled,
        gauge::{ConstGauge, Gauge},
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use crate::App;

/// Which job a request is for. Paths hold users' text, so they are never labels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Coupons,
    Voting,
    Visitors,
    Collect,
    Other,
}

const FAMILIES: [&str; 5] = ["coupons", "voting", "visitors", "collect", "other"];
const STATUSES: [&str; 3] = ["2xx", "4xx", "5xx"];

impl Family {
    pub fn of(path: &str) -> Self {
        match path.strip_prefix("/v1/").and_then(|rest| rest.split('/').next()) {
            Some("campaigns" | "coupons" | "users" | "flags") => Self::Coupons,
            Some("boards") => Self::Voting,
            Some("sites") => Self::Visitors,
            _ if path == "/collect" => Self::Collect,
            _ => Self::Other,
        }
    }
}

type Labels<const N: usize> = [(&'static str, &'static str); N];

pub struct Metrics {
    requests: Labelled<Labels<2>, Counter>,
    durations: Labelled<Labels<1>, Histogram>,
    /// The same metrics by family, so that a request looks up no label.
    handles: [([Counter; STATUSES.len()], Histogram); FAMILIES.len()],
    pub micros: AtomicU64,
}

impl Default for Metrics {
    fn default() -> Self {
        let requests = Labelled::<_, Counter>::default();
        let durations = Labelled::<_, Histogram>::new_with_constructor(|| {
            Histogram::new(exponential_buckets(0.0001, 2.0, 17))
        });
        let handles = FAMILIES.map(|area| {
            let counters = STATUSES.map(|status| {
                requests.get_or_create(&[("area", area), ("status", status)]).clone()
            });
            (counters, durations.get_or_create(&[("area", area)]).clone())
        });
        Self { requests, durations, handles, micros: AtomicU64::new(0) }
    }
}

impl Metrics {
    pub fn record(&self, family: Family, status: StatusCode, took: Duration) {
        let (counters, durations) = &self.handles[family as usize];
        counters[usize::from(status.is_client_error()) + 2 * usize::from(status.is_server_error())]
            .inc();
        durations.observe(took.as_secs_f64());
        self.micros.fetch_add(took.as_micros() as u64, Relaxed);
    }

    pub fn request_count(&self) -> u64 {
        self.handles.iter().flat_map(|(counters, _)| counters).map(Counter::get).sum()
    }
}

/// Everything, in the OpenMetrics text format. It blocks on the store.
pub fn render(app: &App) -> String {
    let mut registry = Registry::with_prefix("tally");
    registry.register("http_requests", "HTTP requests", app.metrics.requests.clone());
    registry.register(
        "http_request_seconds",
        "Time until the reply begins",
        app.metrics.durations.clone(),
    );
    // The other figures matter most when the store is away.
    let store_up = register_campaigns(app, &mut registry).is_ok();
    let (vitals, stats) =
        ((app.vitals)(), app.engine.as_ref().map(Engine::stats).unwrap_or_default());
    for (name, help, value) in [
        ("resp_commands", "RESP commands", vitals.resp_commands as f64),
        ("resp_busy_seconds", "Time spent on RESP commands", vitals.resp_busy_micros as f64 / 1e6),
        ("log_syncs", "Syncs of the log", stats.syncs as f64),
        ("log_sync_seconds", "Time spent syncing the log", stats.sync_micros as f64 / 1e6),
    ] {
        registry.register(name, help, ConstCounter::new(value));
    }
    for (name, help, value) in [
        ("resp_connections", "Open RESP connections", vitals.resp_connections),
        ("memory_bytes", "Allocated memory", vitals.memory_bytes),
        ("memory_max_bytes", "The limit on memory, or 0", vitals.memory_max_bytes),
        ("log_bytes", "The log since the last snapshot", stats.log_bytes),
        ("snapshot_bytes", "The last snapshot", stats.snapshot_bytes),
        (
            "writes_refused",
            "1 while memory is full or the log has failed",
            stats.refusal.is_some().into(),
        ),
        ("store_up", "1 if the store answered", store_up.into()),
    ] {
        registry.register(name, help, ConstGauge::new(value as f64));
    }
    let mut text = String::new();
    encode(&mut text, &registry).expect("a String takes any amount");
    text
}

fn register_campaigns(app: &App, registry: &mut Registry) -> Result<(), coupon::Error> {
    let mut gauges = |name, help| {
        let gauges = Labelled::<Vec<(&str, String)>, Gauge>::default();
        registry.register(name, help, gauges.clone());
        move |labels: Vec<_>, value: u64| {
            _ = gauges.get_or_create(&labels).set(value.try_into().unwrap_or(i64::MAX))
        }
    };
    let stock_left = gauges("stock_left", "Packs left, where the stock is limited");
    let waiting = gauges("waiting", "Users who wait for a pack");
    let backlog = gauges("webhook_backlog", "Events not yet delivered");
    let mut cursor = None;
    loop {
        let page = app.shop.list(ListQuery { limit: None, cursor })?;
        for coupon::Description { name, stats, .. } in page.campaigns {
            let campaign = || ("campaign", name.to_string());
            for (segment, left) in [("new", stats.stock_left.new), ("old", stats.stock_left.old)] {
                left.0.inspect(|left| {
                    stock_left(vec![campaign(), ("segment", segment.into())], *left)
                });
            }
            waiting(vec![campaign()], stats.waiting);
            stats.webhook.inspect(|webhook| backlog(vec![campaign()], webhook.backlog));
        }
        cursor = page.next;
        if cursor.is_none() {
            return Ok(());
        }
    }
}
