//! `CONFIG`: the few of Redis's settings that mean something here, and those that tools ask for.

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use parking_lot::Mutex;

use super::{Access, Args, Row, args::is, info::reset_stats, session};
use crate::{
    error::{Error, Result, quoted},
    run::Context,
    server::{Limits, Shared},
    wire::{Written, glob, number::parse_integer},
};

#[rustfmt::skip]
pub const ROWS: &[Row] = &[
    session("CONFIG|GET pattern [pattern ...]", "Gives the settings that match.", get),
    session("CONFIG|RESETSTAT", "Starts the counts of `INFO stats` again. Those of `/metrics` go on.", reset_stats).access(Access::Admin),
    session("CONFIG|SET name value [name value ...]", "Changes settings until the server restarts.", set).access(Access::Admin),
];

/// Whatever `proto-max-bulk-len` says, as offsets in the log have 32 bits.
const STRING_BYTES_MAX: u64 = 1 << 30;
const MIB: u64 = 1 << 20;

#[derive(Clone, Copy)]
enum Kind {
    /// A size in bytes that takes effect, and its least value.
    Honoured(fn(&Shared) -> &AtomicU64, u64),
    /// A number that is kept to be shown, with Redis's default.
    Threshold(&'static str),
    /// Redis's snapshot schedule, likewise only kept.
    Schedule,
    Fixed(fn(&Shared) -> String),
}

const PARAMETERS: &[(&str, Kind)] = &[
    ("maxmemory", Kind::Honoured(|shared| &shared.config.memory.max, 0)),
    ("proto-max-bulk-len", Kind::Honoured(|shared| &shared.settings.argument_bytes, MIB)),
    ("client-query-buffer-limit", Kind::Honoured(|shared| &shared.settings.query_bytes, MIB)),
    ("save", Kind::Schedule),
    ("hash-max-listpack-entries", Kind::Threshold("512")),
    ("hash-max-listpack-value", Kind::Threshold("64")),
    ("list-max-listpack-size", Kind::Threshold("-2")),
    ("list-compress-depth", Kind::Threshold("0")),
    ("set-max-intset-entries", Kind::Threshold("512")),
    ("set-max-listpack-entries", Kind::Threshold("128")),
    ("set-max-listpack-value", Kind::Threshold("64")),
    ("zset-max-listpack-entries", Kind::Threshold("128")),
    ("zset-max-listpack-value", Kind::Threshold("64")),
    ("hll-sparse-max-bytes", Kind::Threshold("3000")),
    ("appendonly", Kind::Fixed(|shared| if shared.is_logged { "yes" } else { "no" }.into())),
    ("cluster-enabled", Kind::Fixed(|_| "no".into())),
    ("databases", Kind::Fixed(|_| kvengine::engine::DATABASES.to_string())),
    ("maxclients", Kind::Fixed(|shared| shared.limits.connections.to_string())),
    ("maxmemory-policy", Kind::Fixed(|_| "noeviction".into())),
    ("notify-keyspace-events", Kind::Fixed(|_| String::new())),
    ("port", Kind::Fixed(|shared| shared.stats.port().to_string())),
    ("timeout", Kind::Fixed(|_| "0".into())),
];

/// What `CONFIG SET` has changed.
pub struct Settings {
    argument_bytes: AtomicU64,
    query_bytes: AtomicU64,
    kept: Mutex<BTreeMap<&'static str, String>>,
}

impl Settings {
    pub fn new(limits: &Limits) -> Self {
        Self {
            argument_bytes: AtomicU64::new(limits.argument_bytes as u64),
            query_bytes: AtomicU64::new(limits.query_bytes as u64),
            kept: Mutex::default(),
        }
    }

    #[inline]
    pub fn argument_bytes(&self) -> usize {
        self.argument_bytes.load(Relaxed).min(STRING_BYTES_MAX) as usize
    }

    #[inline]
    pub fn query_bytes(&self) -> usize {
        self.query_bytes.load(Relaxed) as usize
    }
}

/// Each name that a setting goes by, its present name, and its kind.
fn spellings() -> impl Iterator<Item = (String, &'static str, Kind)> {
    PARAMETERS.iter().flat_map(|&(name, kind)| {
        let has_old_name = name.contains("listpack") && !name.starts_with("set-");
        let old = has_old_name.then(|| name.replace("listpack", "ziplist"));
        [name.into()].into_iter().chain(old).map(move |spelling| (spelling, name, kind))
    })
}

fn show(shared: &Shared, name: &str, kind: Kind) -> String {
    let kept =
        |default: &str| shared.settings.kept.lock().get(name).map_or(default, |kept| kept).into();
    match kind {
        Kind::Honoured(setting, _) => setting(shared).load(Relaxed).to_string(),
        Kind::Threshold(default) => kept(default),
        Kind::Schedule => kept(""),
        Kind::Fixed(show) => show(shared),
    }
}

fn get(context: &mut Context, args: Args) -> Result<Written> {
    let patterns: Vec<_> = args.iter().map(|pattern| pattern.to_ascii_lowercase()).collect();
    let is_wanted =
        |name: &str| patterns.iter().any(|pattern| glob::matches(pattern, name.as_bytes()));
    let found: Vec<_> = spellings().filter(|(spelling, ..)| is_wanted(spelling)).collect();
    context.out.map(found.len());
    Ok(context.out.each(found, |out, (spelling, name, kind)| {
        out.field(spelling).bulk(show(context.shared, name, kind))
    }))
}

/// A number of bytes, such as `100`, `5k` (5,000) or `2mb` (2 × 2²⁰).
fn parse_size(text: &[u8]) -> Option<u64> {
    let text = str::from_utf8(text).ok()?.to_ascii_lowercase();
    let digits = text.trim_end_matches(char::is_alphabetic);
    let unit = match &text[digits.len()..] {
        "" | "b" => 1,
        "k" => 1000,
        "kb" => 1 << 10,
        "m" => 1_000_000,
        "mb" => MIB,
        "g" => 1_000_000_000,
        "gb" => 1 << 30,
        _ => return None,
    };
    digits.parse::<u64>().ok()?.checked_mul(unit)
}

/// The value as `CONFIG GET` will show it, or why it is refused.
fn check(shared: &Shared, kind: Kind, value: &[u8]) -> Result<String, String> {
    match kind {
        Kind::Honoured(_, min) => match parse_size(value) {
            None => Err("argument must be a memory value".into()),
            Some(size) if size < min => {
                Err(format!("argument must be between {min} and {} inclusive", i64::MAX))
            }
            Some(size) => Ok(size.to_string()),
        },
        Kind::Threshold(_) => parse_integer(value)
            .map(|number| number.to_string())
            .or_else(|| Some(parse_size(value)?.to_string()))
            .ok_or_else(|| "argument couldn't be parsed into an integer".into()),
        Kind::Schedule => {
            let numbers: Vec<_> = value.split(|byte| *byte == b' ').map(parse_integer).collect();
            let is_valid =
                value.is_empty() || (numbers.len() % 2 == 0 && numbers.iter().all(Option::is_some));
            is_valid.then(|| quoted(value).into()).ok_or_else(|| "Invalid save parameters".into())
        }
        Kind::Fixed(show) => Some(show(shared))
            .filter(|same| is(value, same))
            .ok_or_else(|| "can't set immutable config".into()),
    }
}

fn set(context: &mut Context, args: Args) -> Result<Written> {
    let (shared, mut changes) = (context.shared, BTreeMap::new());
    let (pairs, []) = args.as_chunks() else { return Err(Error::SYNTAX) };
    for [given, value] in pairs {
        let Some((spelling, name, kind)) = spellings().find(|(spelling, ..)| is(given, spelling))
        else {
            let given = quoted(given);
            return Err(format!(
                "ERR Unknown option or number of arguments for CONFIG SET - '{given}'"
            )
            .into());
        };
        let failed = |why: String| {
            format!("ERR CONFIG SET failed (possibly related to argument '{spelling}') - {why}")
        };
        if changes.insert(name, (kind, check(shared, kind, value).map_err(failed)?)).is_some() {
            return Err(failed("duplicate parameter".into()).into());
        }
    }
    let changes_memory = changes.contains_key("maxmemory");
    for (name, (kind, value)) in changes {
        match (kind, value.parse()) {
            (Kind::Honoured(setting, _), Ok(size)) => setting(shared).store(size, Relaxed),
            _ => _ = shared.settings.kept.lock().insert(name, value),
        }
    }
    if let Some(engine) = shared.config.engine.as_ref().filter(|_| changes_memory) {
        let (used, max) =
            (shared.config.memory.used.load(Relaxed), shared.config.memory.max.load(Relaxed));
        engine.set_memory_full(max > 0 && used > max);
    }
    Ok(context.out.ok())
}
