//! One connection, and what is known of the server behind it.
//!
//! Invariant: after a failure to send or receive, a link is never used again, so a reply always
//! belongs to the command just sent.

use std::{
    hash::Hasher,
    time::{Duration, Instant},
};

use kvengine::StoreError;
use redis::{Cmd, ErrorKind, FromRedisValue, InfoDict, RedisError, Value, cmd};
use siphasher::sip::SipHasher13;

use super::address::{Address, Endpoint};
use crate::{Error, Options};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
pub const REPLY_TIMEOUT: Duration = Duration::from_secs(3);
/// Below [`REPLY_TIMEOUT`], and long enough for a file that is synced once a second.
const CONFIRM_TIMEOUT_MS: u64 = 2000;
/// How long a server's settings and replicas are taken to stay as they were.
const INSPECTION_INTERVAL: Duration = Duration::from_secs(1);
const VERSION_MIN: [u32; 2] = [7, 2];
/// Replies that ask for the command again, later or elsewhere.
const PASSING_CODES: [&str; 9] = [
    "ASK",
    "BUSY",
    "CLUSTERDOWN",
    "LOADING",
    "MASTERDOWN",
    "MOVED",
    "READONLY",
    "TRYAGAIN",
    "UNBLOCKED",
];

/// A Lua script, which is sent only to a server that lacks it.
pub struct Script {
    source: String,
    hash: String,
}

impl Script {
    /// Its `flags` line makes the server decide before the first command whether the script may
    /// write, so that a full memory or disk never stops it halfway.
    pub fn new(flags: &str, body: &str) -> Self {
        let source = format!("#!lua flags={flags}\n{body}");
        Self { hash: redis::Script::new(&source).get_hash().to_owned(), source }
    }

    /// The start of a call; the script's arguments follow.
    pub fn call(&self, keys: &[&str]) -> Cmd {
        // Room for a usual batch.
        let mut call = Cmd::with_capacity(128, 1024);
        call.arg("EVALSHA").arg(&self.hash).arg(keys.len()).arg(keys);
        call
    }
}

/// What can vouch for a write.
#[derive(Clone, Copy)]
enum Witness {
    Replica,
    File,
}

pub struct Link {
    connection: redis::Connection,
    server: String,
    is_cluster: bool,
    is_broken: bool,
    inspected_at: Instant,
    witness: Option<Witness>,
    is_replica: bool,
    /// Differs between any two runs of a server.
    pub run: u64,
}

impl Link {
    /// Connects, and checks that the server is fit to hold data.
    pub fn open(address: &Address, endpoint: &Endpoint, options: &Options) -> Result<Self, Error> {
        let server = endpoint.to_string();
        let connect = || {
            let client = address.client(endpoint, options.root_certificates.as_deref())?;
            let connection = client.get_connection_with_timeout(CONNECT_TIMEOUT)?;
            connection.set_read_timeout(Some(REPLY_TIMEOUT))?;
            connection.set_write_timeout(Some(REPLY_TIMEOUT))?;
            Ok(connection)
        };
        let mut link = Self {
            connection: connect().map_err(|error| classify(&server, &error))?,
            server,
            is_cluster: address.is_cluster,
            is_broken: false,
            inspected_at: Instant::now(),
            witness: None,
            is_replica: false,
            run: 0,
        };
        link.inspect()?;
        Ok(link)
    }

    pub fn is_broken(&self) -> bool {
        self.is_broken
    }

    /// Checks that the server is still fit, and is a primary.
    pub fn check_primary(&mut self) -> Result<(), Error> {
        if self.inspected_at.elapsed() > INSPECTION_INTERVAL {
            self.inspect()?;
        }
        if self.is_replica {
            // The next connection may find it promoted, or its name pointing elsewhere.
            self.is_broken = true;
            return Err(self.unreachable("it is a replica, not the primary"));
        }
        Ok(())
    }

    // `INFO` rather than `CONFIG GET`, which hosted services take away.
    fn inspect(&mut self) -> Result<(), Error> {
        let sections = ["server", "memory", "persistence", "replication", "cluster"];
        let info: InfoDict = self.query(cmd("INFO").arg(&sections))?;
        let field = |name: &str| info.get::<String>(name).unwrap_or_default();
        let server = self.server.clone();

        let (version, policy) = (field("redis_version"), field("maxmemory_policy"));
        if version.split('.').map(|part| part.parse().unwrap_or(0)).lt(VERSION_MIN) {
            return Err(Error::TooOld { server, version });
        }
        if policy != "noeviction" {
            return Err(Error::MayEvict { server, policy });
        }
        let is_cluster = field("cluster_enabled") == "1";
        if is_cluster != self.is_cluster {
            return Err(Error::WrongScheme { server, is_cluster });
        }

        let has_replica = (0..info.get("connected_slaves").unwrap_or(0))
            .any(|index: u32| field(&format!("slave{index}")).contains("state=online"));
        // A replica comes first: a file does not help when a replica takes over.
        self.witness = (has_replica.then_some(Witness::Replica))
            .or((field("aof_enabled") == "1").then_some(Witness::File));
        self.is_replica = field("role") != "master";
        let mut hasher = SipHasher13::new();
        hasher.write(field("run_id").as_bytes());
        (self.run, self.inspected_at) = (hasher.finish(), Instant::now());
        Ok(())
    }

    /// The command that waits until all that this connection wrote is durable.
    pub fn confirmation(&mut self) -> Result<Cmd, Error> {
        if self.witness.is_none() {
            self.inspect()?;
        }
        let mut wait = Cmd::new();
        match self.witness.ok_or_else(|| Error::NotDurable { server: self.server.clone() })? {
            Witness::Replica => wait.arg("WAIT").arg(1),
            Witness::File => wait.arg("WAITAOF").arg(1).arg(0),
        };
        wait.arg(CONFIRM_TIMEOUT_MS);
        Ok(wait)
    }

    /// Checks the count in the reply to a [`confirmation`](Self::confirmation).
    pub fn check_confirmed(&mut self, reply: Option<Value>) -> Result<(), Error> {
        match reply {
            Some(Value::Int(1..)) => Ok(()),
            Some(Value::Array(counts)) if matches!(counts[..], [Value::Int(1..), _]) => Ok(()),
            other => {
                self.witness = None;
                other.map(|reply| self.accept::<Value>(reply)).transpose()?;
                Err(self.unreachable("no replica or synced file confirmed the write in time"))
            }
        }
    }

    /// Waits until all that this connection wrote is durable.
    pub fn confirm(&mut self) -> Result<(), Error> {
        let wait = self.confirmation()?;
        let reply = self.pipeline([&wait])?.pop();
        self.check_confirmed(reply)
    }

    /// Runs one command.
    pub fn query<T: FromRedisValue>(&mut self, command: &Cmd) -> Result<T, Error> {
        let reply = self.pipeline([command])?.remove(0);
        self.accept(reply)
    }

    /// Runs `call` of `script` between two other commands, all in one round trip. Gives the replies
    /// to the call and to the command `after`.
    pub fn eval<T: FromRedisValue>(
        &mut self,
        script: &Script,
        (before, call, after): (Option<&Cmd>, &Cmd, Option<&Cmd>),
    ) -> Result<(T, Option<Value>), Error> {
        let mut replies = self.pipeline([before, Some(call), after].into_iter().flatten())?;
        let (last, reply) = (after.and_then(|_| replies.pop()), replies.pop().unwrap_or_default());
        if !matches!(&reply, Value::ServerError(error) if error.code() == "NOSCRIPT") {
            return Ok((self.accept(reply)?, last));
        }
        let mut load = cmd("SCRIPT");
        load.arg("LOAD").arg(&script.source);
        let mut replies = self.pipeline([Some(&load), Some(call), after].into_iter().flatten())?;
        self.accept::<()>(replies.remove(0))?;
        Ok((self.accept(replies.remove(0))?, replies.pop()))
    }

    /// Sends commands together, and gives a reply for each, which may be an error.
    pub fn pipeline<'c>(
        &mut self,
        commands: impl IntoIterator<Item = &'c Cmd>,
    ) -> Result<Vec<Value>, Error> {
        let mut packed = Vec::with_capacity(4096);
        let count = commands.into_iter().map(|command| command.write_packed_command(&mut packed));
        let count = count.count();
        let replies = (self.connection.send_packed_command(&packed))
            .and_then(|()| (0..count).map(|_| self.connection.recv_response()).collect());
        replies.map_err(|error| {
            self.is_broken = true;
            classify(&self.server, &error)
        })
    }

    /// A reply as a `T`, or as the error that it is.
    pub fn accept<T: FromRedisValue>(&mut self, reply: Value) -> Result<T, Error> {
        let Value::ServerError(error) = reply else { return parse(reply) };
        // A demoted server's name may point at the new primary by now.
        self.is_broken |= error.code() == "READONLY";
        Err(classify(&self.server, &error.into()))
    }

    /// An error after which the call is tried again.
    pub fn unreachable(&self, cause: &str) -> Error {
        Error::Unreachable { server: self.server.clone(), cause: cause.into() }
    }
}

/// A reply, or part of one, as a `T`.
pub fn parse<T: FromRedisValue>(reply: Value) -> Result<T, Error> {
    // The parser's own message would quote stored data.
    let damaged = |_| StoreError::damaged::<T>("the store's reply has another form").into();
    T::from_redis_value(reply).map_err(damaged)
}

fn classify(server: &str, error: &RedisError) -> Error {
    let server = server.to_owned();
    if error.kind() == ErrorKind::AuthenticationFailed {
        return Error::Credentials { server };
    }
    let Some(code) = error.code() else {
        let cause = if error.is_timeout() { "no reply in time".into() } else { error.to_string() };
        return Error::Unreachable { server, cause };
    };
    let reply = format!("{code} {}", error.detail().unwrap_or_default());
    match code {
        "NOAUTH" | "WRONGPASS" => Error::Credentials { server },
        "OOM" => StoreError::MemoryFull.into(),
        _ if PASSING_CODES.contains(&code) => Error::Unreachable { server, cause: reply },
        _ => Error::Refused { server, reply },
    }
}
