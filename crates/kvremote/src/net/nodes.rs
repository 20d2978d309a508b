//! The store's servers: which one has a key, spare connections to each, and trying again.

use std::{
    ops::RangeInclusive,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use ahash::AHashMap;
use parking_lot::{Mutex, RwLock};
use redis::{Cmd, FromRedisValue, Value, cmd};

use super::{
    address::{Address, Endpoint},
    link::{Link, REPLY_TIMEOUT, parse},
};
use crate::{Error, Options};

const SLOTS: u16 = 16_384;
const FIRST_PAUSE: Duration = Duration::from_millis(1);
const PAUSE_MAX: Duration = Duration::from_millis(200);
/// The least time between two tries to reach a server that is away, or to read the map of slots.
const REST: Duration = Duration::from_millis(50);
const COMMANDS_PER_PIPELINE: usize = 1024;

struct Node {
    endpoint: Endpoint,
    state: Mutex<NodeState>,
}

#[derive(Default)]
struct NodeState {
    idle: Vec<Link>,
    /// Why the last connection failed to open, and when to try another. Until then callers fail at
    /// once, so that a silent server holds up one of them and not all.
    away: Option<(Error, Instant)>,
}

#[derive(Default)]
struct Map {
    /// In order of slots.
    primaries: Vec<(RangeInclusive<u16>, Arc<Node>)>,
    /// The seeds, the primaries and their replicas.
    known: AHashMap<Endpoint, Arc<Node>>,
}

pub struct Nodes {
    address: Address,
    options: Options,
    map: RwLock<Map>,
    mapped_at: Mutex<Instant>,
}

impl Nodes {
    /// Finds the servers, and checks each one that can be reached.
    pub fn connect(address: Address, options: &Options) -> Result<Self, Error> {
        let mapped_at = Mutex::new(Instant::now());
        let nodes = Self { address, options: options.clone(), map: RwLock::default(), mapped_at };
        nodes.set_map(vec![(0..=SLOTS - 1, vec![nodes.address.seeds[0].clone()])]);
        if nodes.is_cluster() {
            nodes.read_map()?;
        }
        for node in nodes.known() {
            let checked = nodes.on_node(&node, |link| {
                link.check_primary()?;
                if options.durable { link.confirmation().map(drop) } else { Ok(()) }
            });
            match checked {
                Err(Error::Unreachable { .. }) if nodes.is_cluster() => {}
                Err(error @ Error::NotDurable { .. }) => tracing::warn!(%error, "writes will fail"),
                checked => checked?,
            }
        }
        Ok(nodes)
    }

    pub fn address(&self) -> &Address {
        &self.address
    }

    pub fn is_cluster(&self) -> bool {
        self.address.is_cluster
    }

    /// Runs `attempt` on a connection to the primary that has `key`, and again until `deadline`
    /// while that is [`Error::Unreachable`]. An attempt that failed so may have taken effect.
    ///
    /// `ASK` is not followed: a partition is whole on neither server while its slot moves.
    pub fn call<T>(
        &self,
        key: &str,
        deadline: Instant,
        mut attempt: impl FnMut(&mut Link) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut pause = FIRST_PAUSE;
        loop {
            let result = self.on_primary(&self.primary_of(key), &mut attempt);
            let Err(error @ Error::Unreachable { .. }) = &result else { return result };
            tracing::debug!(%error, "a call to the store failed");
            self.refresh_map();
            if Instant::now() + pause > deadline {
                return result;
            }
            thread::sleep(pause);
            pause = (pause * 2).min(PAUSE_MAX);
        }
    }

    /// The replies to commands that only read, each given with its key, in few round trips.
    pub fn read_all<T: FromRedisValue>(
        &self,
        commands: &[(String, Cmd)],
        deadline: impl Fn() -> Instant,
    ) -> Result<Vec<T>, Error> {
        let mut by_node = AHashMap::<Endpoint, Vec<usize>>::new();
        for (index, (key, _)) in commands.iter().enumerate() {
            by_node.entry(self.primary_of(key).endpoint.clone()).or_default().push(index);
        }
        let mut replies: Vec<Option<T>> = commands.iter().map(|_| None).collect();
        for indexes in by_node.values().flat_map(|all| all.chunks(COMMANDS_PER_PIPELINE)) {
            self.call(&commands[indexes[0]].0, deadline(), |link| {
                let all = link.pipeline(indexes.iter().map(|&index| &commands[index].1))?;
                for (&index, reply) in indexes.iter().zip(all) {
                    replies[index] = link.accept(reply).ok();
                }
                Ok(())
            })?;
        }
        // Those that were redirected or refused go again, one by one.
        let again =
            |(key, command): &(String, Cmd)| self.call(key, deadline(), |link| link.query(command));
        let replies = replies.into_iter().zip(commands);
        replies.map(|(reply, command)| reply.map_or_else(|| again(command), Ok)).collect()
    }

    /// With a slot that no one serves, any primary: it will say so.
    fn primary_of(&self, key: &str) -> Arc<Node> {
        let (slot, primaries) = (slot_of(key), &self.map.read().primaries);
        let index = primaries.partition_point(|(slots, _)| *slots.end() < slot);
        Arc::clone(&primaries[index.min(primaries.len() - 1)].1)
    }

    fn known(&self) -> Vec<Arc<Node>> {
        self.map.read().known.values().cloned().collect()
    }

    fn on_primary<T>(
        &self,
        node: &Node,
        attempt: impl FnOnce(&mut Link) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.on_node(node, |link| link.check_primary().and_then(|()| attempt(link)))
    }

    fn on_node<T>(
        &self,
        node: &Node,
        attempt: impl FnOnce(&mut Link) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut link = self.link_to(node)?;
        let result = attempt(&mut link);
        let idle = &mut node.state.lock().idle;
        if link.is_broken() {
            // The others have most likely met the same end.
            idle.clear();
        } else {
            idle.push(link);
        }
        result
    }

    fn link_to(&self, node: &Node) -> Result<Link, Error> {
        let mut state = node.state.lock();
        if let Some(link) = state.idle.pop() {
            return Ok(link);
        }
        if let Some((error, until)) = &mut state.away {
            if Instant::now() < *until {
                return Err(error.clone());
            }
            *until = Instant::now() + REPLY_TIMEOUT;
        }
        drop(state);
        let opened = Link::open(&self.address, &node.endpoint, &self.options);
        let away = opened.as_ref().err().map(|error| (error.clone(), Instant::now() + REST));
        match (std::mem::replace(&mut node.state.lock().away, away), &opened) {
            (None, Err(error)) => tracing::warn!(%error, "cannot use a server of the store"),
            (Some(_), Ok(_)) => tracing::info!(server = %node.endpoint, "the server is back"),
            _ => {}
        }
        opened
    }

    fn refresh_map(&self) {
        if self.is_cluster()
            && let Some(mut mapped_at) = self.mapped_at.try_lock()
            && mapped_at.elapsed() > REST
        {
            // The call that asked for this reports its own error.
            let _ = self.read_map();
            *mapped_at = Instant::now();
        }
    }

    /// Asks some node which servers have which slots.
    fn read_map(&self) -> Result<(), Error> {
        let mut nodes = self.known();
        // Any one node may be cut off from the rest, and keep to an old map.
        fastrand::shuffle(&mut nodes);
        nodes.sort_by_cached_key(|node| {
            let state = node.state.lock();
            (state.away.is_some(), state.idle.is_empty())
        });
        let (started, mut result) = (Instant::now(), Ok(()));
        for node in nodes {
            result = self.on_node(&node, |link| {
                let ranges: Vec<Vec<Value>> = link.query(cmd("CLUSTER").arg("SLOTS"))?;
                let ranges = ranges.into_iter().map(|range| parse_range(range, &node.endpoint));
                let ranges: Vec<_> = ranges.flatten().collect();
                if ranges.is_empty() {
                    return Err(link.unreachable("its cluster serves no slots"));
                }
                self.set_map(ranges);
                Ok(())
            });
            if !matches!(result, Err(Error::Unreachable { .. }))
                || started.elapsed() > REPLY_TIMEOUT
            {
                break;
            }
        }
        result
    }

    /// Takes ranges of slots, each with its primary and then its replicas.
    fn set_map(&self, mut ranges: Vec<(RangeInclusive<u16>, Vec<Endpoint>)>) {
        ranges.sort_by_key(|(slots, _)| *slots.start());
        let mut map = self.map.write();
        let endpoints = ranges.iter().flat_map(|(_, endpoints)| endpoints);
        let node = |endpoint: &Endpoint| {
            let new = || Arc::new(Node { endpoint: endpoint.clone(), state: Mutex::default() });
            (endpoint.clone(), map.known.get(endpoint).map_or_else(new, Arc::clone))
        };
        let known: AHashMap<_, _> = endpoints.chain(&self.address.seeds).map(node).collect();
        let primaries = ranges.into_iter().map(|(slots, all)| (slots, Arc::clone(&known[&all[0]])));
        *map = Map { primaries: primaries.collect(), known };
    }
}

/// One entry of `CLUSTER SLOTS`, as told by `source`.
fn parse_range(
    range: Vec<Value>,
    source: &Endpoint,
) -> Option<(RangeInclusive<u16>, Vec<Endpoint>)> {
    let mut parts = range.into_iter();
    let slots = parse(parts.next()?).ok()?..=parse(parts.next()?).ok()?;
    let endpoint = |node| {
        let mut parts = parse::<Vec<Value>>(node).ok()?.into_iter();
        let host: Option<String> = parse(parts.next()?).ok()?;
        // No host means the one that was asked.
        let host = host.filter(|host| !host.is_empty()).unwrap_or_else(|| source.host.clone());
        Some(Endpoint { host, port: parse(parts.next()?).ok()? })
    };
    let endpoints: Vec<_> = parts.map_while(endpoint).collect();
    (!endpoints.is_empty()).then_some((slots, endpoints))
}

/// The slot of a key, which is that of its hash tag if it has one.
fn slot_of(key: &str) -> u16 {
    let tag = key.split_once('{').and_then(|(_, rest)| rest.split_once('}')).map(|(tag, _)| tag);
    let hashed = tag.filter(|tag| !tag.is_empty()).unwrap_or(key);
    crc16::State::<crc16::XMODEM>::calculate(hashed.as_bytes()) % SLOTS
}

#[cfg(test)]
mod tests {
    #[test]
    fn slots_are_those_of_the_cluster_specification() {
        assert_eq!(super::slot_of("123456789"), 0x31c3);
        assert_eq!(super::slot_of("tally:{123456789}:head"), 0x31c3);
    }
}
