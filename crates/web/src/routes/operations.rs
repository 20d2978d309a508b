//! For operators: the server's figures, and backups.

use std::{cmp::Reverse, sync::atomic::Ordering::Relaxed};

use axum::{extract::State, http::Method, response::Response};
use kvengine::{Engine, Invalid, Partition, Time};
use serde::Serialize;

use super::Shared;
use crate::{
    metrics,
    openapi::Api,
    problem::Problem,
    reply::{Answer, Reply, off_thread, streamed, typed},
};

const PARTITIONS_MAX: usize = 100;

pub fn add(api: &mut Api) {
    api.tag = "Server";
    api.route(Method::GET, "/v1/server", server, "The server's figures");
    api.route(Method::GET, "/v1/backup", backup, "A consistent backup, for `tally restore`");
    api.route(Method::GET, "/metrics", prometheus, "Figures for Prometheus");
}

/// The server's figures. Counts and times are totals since it started.
#[derive(Serialize, utoipa::ToSchema)]
struct Server {
    version: &'static str,
    /// False when the data is on Valkey or Redis.
    embedded: bool,
    /// Whether it writes a log and snapshots of its own.
    keeps_files: bool,
    uptime_seconds: f64,
    memory_bytes: u64,
    /// 0 for no limit.
    memory_max_bytes: u64,
    http_requests: u64,
    http_micros: u64,
    resp_port: u16,
    resp_commands: u64,
    resp_connections: u64,
    resp_busy_micros: u64,
    syncs: u64,
    sync_micros: u64,
    log_bytes: u64,
    snapshot_bytes: u64,
    last_snapshot: Option<Time>,
    /// Why writes are refused, if they are.
    refusal: Option<String>,
    /// The largest hundred, largest first. Empty when the data is on Valkey or Redis.
    partitions: Vec<PartitionSize>,
}

/// The memory that one partition takes, estimated from samples.
#[derive(Serialize, utoipa::ToSchema)]
struct PartitionSize {
    /// `board/NAME`, `site/NAME`, `shop/main` for all campaigns, or `keyspace` for plain keys.
    name: String,
    memory_bytes: u64,
}

fn largest_partitions(engine: Engine) -> Vec<PartitionSize> {
    let mut sizes = engine.memory_by_partition();
    sizes.sort_by_key(|(_, bytes)| Reverse(*bytes));
    let largest = sizes.into_iter().take(PARTITIONS_MAX).map(|(partition, bytes)| PartitionSize {
        name: partition.as_ref().map_or("keyspace", Partition::as_str).into(),
        memory_bytes: bytes as u64,
    });
    largest.collect()
}

async fn server(State(app): Shared) -> Reply<Server> {
    let engine = app.engine.clone();
    let partitions = off_thread(|| Ok::<_, Problem>(engine.map(largest_partitions))).await?;
    let (vitals, stats) =
        ((app.vitals)(), app.engine.as_ref().map(Engine::stats).unwrap_or_default());
    Ok(Answer::Json(Server {
        version: env!("CARGO_PKG_VERSION"),
        embedded: app.engine.is_some(),
        keeps_files: app.engine.as_ref().is_some_and(Engine::keeps_files),
        uptime_seconds: app.started.elapsed().as_secs_f64(),
        memory_bytes: vitals.memory_bytes,
        memory_max_bytes: vitals.memory_max_bytes,
        http_requests: app.metrics.request_count(),
        http_micros: app.metrics.micros.load(Relaxed),
        resp_port: vitals.resp_port,
        resp_commands: vitals.resp_commands,
        resp_connections: vitals.resp_connections,
        resp_busy_micros: vitals.resp_busy_micros,
        syncs: stats.syncs,
        sync_micros: stats.sync_micros,
        log_bytes: stats.log_bytes,
        snapshot_bytes: stats.snapshot_bytes,
        last_snapshot: stats.last_snapshot,
        refusal: stats.refusal.map(|refusal| refusal.to_string()),
        partitions: partitions.unwrap_or_default(),
    }))
}

async fn backup(State(app): Shared) -> Result<Response, Problem> {
    let engine = app
        .engine
        .clone()
        .ok_or_else(|| Invalid::value("the data is on Valkey or Redis; back that up instead"))?;
    let backup = off_thread(move || engine.backup()).await?;
    streamed("application/octet-stream", backup.map(|piece| Ok(piece?))).await
}

async fn prometheus(State(app): Shared) -> Result<Response, Problem> {
    let text = off_thread(move || Ok::<_, Problem>(metrics::render(&app))).await?;
    Ok(typed("application/openmetrics-text; version=1.0.0; charset=utf-8", text))
}
