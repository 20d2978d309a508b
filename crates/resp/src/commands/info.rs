//! What the server says of itself, and the upkeep that Redis's tools ask for.

use std::{fmt::Display, sync::atomic::Ordering::Relaxed};

use super::{
    Access, Args, Row,
    args::{Options, integer, is},
    keyspace::flush_mode,
    read, session,
};
use crate::{
    error::{Error, Result},
    keys::Keys,
    run::Context,
    wire::{Reply, Written},
};

/// The release whose behaviour is matched. Clients choose their commands by it.
pub const REDIS_VERSION: &str = "7.2.0";

#[rustfmt::skip]
pub const ROWS: &[Row] = &[
    session("BGREWRITEAOF", "Starts a snapshot, which shortens the log.", |context, _| snapshot(context, "Background append only file rewriting started")).access(Access::Admin),
    session("BGSAVE [SCHEDULE]", "Starts a snapshot, which shortens the log.", |context, _| snapshot(context, "Background saving started")).access(Access::Admin),
    session("FUNCTION|FLUSH [ASYNC | SYNC]", "Changes nothing, as there are no functions.", |context, args| flush_mode(args).map(|()| context.out.ok())),
    session("INFO [section ...]", "Describes the server.", info),
    session("LASTSAVE", "Gives the present time, as all that has been answered is in the log.", |context, _| Ok(context.out.integer(context.shared.config.db.now().seconds()))),
    read("MEMORY|USAGE key [SAMPLES count]", "Estimates the bytes that a key takes.", memory_usage),
    session("ROLE", "Says that this is a master without replicas.", role),
    session("SAVE", "Syncs the log, whatever the durability.", save).access(Access::Admin).lone(),
    session("TIME", "Gives the time, in Unix seconds and microseconds.", time),
    session("ASKING", "Fails, as there is no cluster mode.", no_cluster),
    session("CLUSTER [...]", "Fails, as there is no cluster mode.", no_cluster),
    session("READONLY", "Fails, as there is no cluster mode.", no_cluster),
    session("READWRITE", "Fails, as there is no cluster mode.", no_cluster),
];

/// Clients probe for a cluster, and go on only if they get Redis's very words.
fn no_cluster(_: &mut Context, _: Args) -> Result<Written> {
    Err(Error::new("ERR This instance has cluster support disabled"))
}

fn time(context: &mut Context, _: Args) -> Result<Written> {
    let now = context.shared.config.db.now();
    Ok(context
        .out
        .list([now.seconds(), now.micros() % 1_000_000], |out, part| out.bulk(part.to_string())))
}

fn role(context: &mut Context, _: Args) -> Result<Written> {
    context.out.array(3);
    context.out.field("master").integer(0);
    Ok(context.out.array(0))
}

fn logged_engine(context: &Context) -> Result<kvengine::Engine> {
    let engine = context.shared.config.engine.clone().filter(|_| context.shared.is_logged);
    engine
        .ok_or(Error::new("ERR this server writes no files; start it with --data to keep its data"))
}

fn save(context: &mut Context, _: Args) -> Result<Written> {
    let engine = logged_engine(context)?;
    Ok(context.answer_from_worker(move || Ok(engine.sync()?), |out, ()| out.ok()))
}

fn snapshot(context: &mut Context, started: &str) -> Result<Written> {
    let (engine, is_running) = (logged_engine(context)?, context.shared.is_saving.clone());
    if is_running.swap(true, Relaxed) {
        return Err(Error::new("ERR Background save already in progress"));
    }
    drop(context.shared.workers.run(move || {
        if let Err(error) = engine.begin_snapshot().and_then(|snapshot| snapshot.finish()) {
            tracing::error!(%error, "cannot write a snapshot");
        }
        is_running.store(false, Relaxed);
        Ok(())
    }));
    Ok(context.out.status(started))
}

fn memory_usage(keys: &mut Keys, args: Args, out: &mut Reply) -> Result<Written> {
    let mut options = Options(&args[1..]);
    while let Some((name, _)) = options.name() {
        if *name != *b"SAMPLES" || integer(options.value()?)? < 0 {
            return Err(Error::SYNTAX);
        }
    }
    Ok(out.optional(keys.get(args[0]), |out, value| {
        out.count(args[0].len() + value.memory_estimate())
    }))
}

/// The lines of one section.
#[derive(Default)]
struct Lines(String);

impl Lines {
    fn add(&mut self, name: impl Display, value: impl Display) -> &mut Self {
        self.0 += &format!("{name}:{value}\r\n");
        self
    }

    fn size(&mut self, name: &str, bytes: u64) -> &mut Self {
        let power = (bytes.max(1).ilog2() / 10).min(4) as usize;
        let (scaled, unit) =
            (bytes as f64 / (1_u64 << (10 * power)) as f64, &"BKMGT"[power..=power]);
        let decimals = if power == 0 { 0 } else { 2 };
        self.add(name, bytes)
            .add(format_args!("{name}_human"), format_args!("{scaled:.decimals$}{unit}"))
    }
}

type Section = for<'a> fn(&mut Context, &'a mut Lines) -> &'a mut Lines;

const SECTIONS: &[(&str, Section)] = &[
    ("Server", server),
    ("Clients", clients),
    ("Memory", memory),
    ("Persistence", persistence),
    ("Stats", stats),
    ("Replication", |_, lines| lines.add("role", "master").add("connected_slaves", 0)),
    ("Cluster", |_, lines| lines.add("cluster_enabled", 0)),
    ("Keyspace", keyspace),
];

fn info(context: &mut Context, args: Args) -> Result<Written> {
    let names = |title: &str| args.iter().any(|arg| is(arg, title));
    let wants_all = args.is_empty() || ["default", "all", "everything"].into_iter().any(names);
    let wanted = SECTIONS.iter().filter(|(title, _)| wants_all || names(title));
    let sections: Vec<_> = wanted
        .map(|(title, fill)| format!("# {title}\r\n{}", fill(context, &mut Lines::default()).0))
        .collect();
    Ok(context.out.verbatim(&sections.join("\r\n")))
}

fn server<'a>(context: &mut Context, lines: &'a mut Lines) -> &'a mut Lines {
    let uptime = context.shared.started.elapsed().as_secs();
    lines
        .add("redis_version", REDIS_VERSION)
        .add("tally_version", env!("CARGO_PKG_VERSION"))
        .add("redis_mode", "standalone")
        .add("os", std::env::consts::OS)
        .add("arch_bits", usize::BITS)
        .add("process_id", std::process::id())
        .add("run_id", &context.shared.run_id)
        .add("tcp_port", context.shared.stats.port())
        .add("server_time_usec", context.shared.config.db.now().micros())
        .add("uptime_in_seconds", uptime)
        .add("uptime_in_days", uptime / 86_400)
}

fn clients<'a>(context: &mut Context, lines: &'a mut Lines) -> &'a mut Lines {
    lines
        .add("connected_clients", context.shared.stats.connections())
        .add("maxclients", context.shared.limits.connections)
        .add("blocked_clients", 0)
}

fn memory<'a>(context: &mut Context, lines: &'a mut Lines) -> &'a mut Lines {
    let memory = &context.shared.config.memory;
    lines
        .size("used_memory", memory.used.load(Relaxed))
        .size("used_memory_rss", memory.used.load(Relaxed))
        .size("maxmemory", memory.max.load(Relaxed))
        .add("maxmemory_policy", "noeviction")
        .add("mem_allocator", "mimalloc")
}

fn persistence<'a>(context: &mut Context, lines: &'a mut Lines) -> &'a mut Lines {
    let changes = context.keys().map_or(0, |(keys, _)| keys.changes());
    lines
        .add("loading", 0)
        .add("async_loading", 0)
        .add("rdb_changes_since_last_save", changes)
        .add("rdb_bgsave_in_progress", u8::from(context.shared.is_saving.load(Relaxed)))
        .add("aof_enabled", u8::from(context.shared.is_logged))
        .add("aof_rewrite_in_progress", u8::from(context.shared.is_saving.load(Relaxed)))
        .add("aof_rewrite_scheduled", 0)
}

/// The counts that `CONFIG RESETSTAT` starts again. `/metrics` needs them only ever to rise.
fn totals(context: &Context) -> [u64; 3] {
    let stats = &context.shared.stats;
    [
        stats.accepted.load(Relaxed),
        stats.commands() + context.turn.commands,
        stats.refused.load(Relaxed),
    ]
}

pub fn reset_stats(context: &mut Context, _: Args) -> Result<Written> {
    *context.shared.totals_at_reset.lock() = totals(context);
    Ok(context.out.ok())
}

fn stats<'a>(context: &mut Context, lines: &'a mut Lines) -> &'a mut Lines {
    let (now, then) = (totals(context), *context.shared.totals_at_reset.lock());
    let names = ["total_connections_received", "total_commands_processed", "rejected_connections"];
    for (index, name) in names.into_iter().enumerate() {
        lines.add(name, now[index].saturating_sub(then[index]));
    }
    lines.add("evicted_keys", 0)
}

fn keyspace<'a>(context: &mut Context, lines: &'a mut Lines) -> &'a mut Lines {
    let databases = context.keys().map_or(&[][..], |(keys, _)| keys.databases());
    for (index, space) in databases.iter().enumerate().filter(|(_, space)| !space.values.is_empty())
    {
        let (keys, expires) = (space.values.len(), space.expiring());
        lines.add(
            format_args!("db{index}"),
            format_args!("keys={keys},expires={expires},avg_ttl=0"),
        );
    }
    lines
}
