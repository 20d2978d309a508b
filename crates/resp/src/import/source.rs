//! Reads another server's keys, many to a round trip.

use kvengine::{Clock, Set};
use redis::{Cmd, Connection, FromRedisValue, IntoConnectionInfo, RedisResult, Value, cmd};

use super::{LeftOut, Piece, connect, info_field};

const KEYS_PER_BATCH: usize = 256;
/// A first piece is small, as a whole batch of them is held at once.
const FIRST_PIECE_LEN: usize = 128;
const PIECE_LEN: usize = 4096;
/// Strings are fetched in rounds of about this much.
const ROUND_BYTES: u64 = 32 << 20;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    String,
    Hash,
    Set,
    SortedSet,
}

/// A key's first pieces, and where to go on if it has more.
pub struct Found {
    pub pieces: Vec<Piece>,
    pub rest: Option<Rest>,
}

pub struct Rest {
    kind: Kind,
    /// `None` once the scan has ended.
    cursor: Option<u64>,
    /// Set last, or a key that expired halfway would live on with its later pieces.
    expiry: Option<Piece>,
    /// The key went before it had all been read, and its last piece removes the copy.
    pub is_gone: bool,
}

/// A key that `SCAN` has given.
struct Listed {
    key: Vec<u8>,
    kind: Result<Kind, LeftOut>,
    expiry_ms: Option<i64>,
    string_bytes: u64,
}

pub type Batch = Vec<(Vec<u8>, Result<Found, LeftOut>)>;

pub struct Source {
    connection: Connection,
    info: String,
    only_database: Option<u32>,
    cursor: Option<u64>,
    listed: Vec<Listed>,
    /// `SCAN` can give a key twice.
    seen: Set,
}

impl Kind {
    /// From the reply to `TYPE`.
    fn named(name: String) -> Result<Self, LeftOut> {
        match &*name {
            "none" => Err(LeftOut::Gone),
            "string" => Ok(Self::String),
            "hash" => Ok(Self::Hash),
            "set" => Ok(Self::Set),
            "zset" => Ok(Self::SortedSet),
            _ => Err(LeftOut::Type(name)),
        }
    }

    fn request(self, key: &[u8], cursor: u64, count: usize) -> Cmd {
        let name = match self {
            Self::String => return cmd("GET").arg(key).take(),
            Self::Hash => "HSCAN",
            Self::Set => "SSCAN",
            Self::SortedSet => "ZSCAN",
        };
        cmd(name).arg(key).arg(cursor).arg("COUNT").arg(count).take()
    }

    /// The next cursor and the piece; `None` if the key has gone or has another type by now.
    fn decode(self, reply: Value) -> RedisResult<Option<(u64, Piece)>> {
        fn step<T: FromRedisValue>(
            reply: Value,
            piece: fn(Vec<T>) -> Piece,
        ) -> RedisResult<Option<(u64, Piece)>> {
            let (cursor, elements): (u64, Vec<T>) = redis::from_redis_value(reply)?;
            Ok((cursor != 0 || !elements.is_empty()).then(|| (cursor, piece(elements))))
        }
        match (self, reply) {
            (_, Value::ServerError(error)) if error.code() == "WRONGTYPE" => Ok(None),
            (_, Value::ServerError(error)) => Err(error.into()),
            (_, Value::Nil) => Ok(None),
            (Self::String, reply) => Ok(Some((0, Piece::String(redis::from_redis_value(reply)?)))),
            (Self::Hash, reply) => step(reply, Piece::Fields),
            (Self::Set, reply) => step(reply, Piece::Members),
            (Self::SortedSet, reply) => step(reply, Piece::Scores),
        }
    }
}

impl Source {
    pub fn connect(url: &str) -> RedisResult<Self> {
        let address = url.into_connection_info()?;
        let database = address.redis_settings().db();
        let only_database = (database != 0 || url.ends_with("/0")).then_some(database as u32);
        let mut connection = connect(address)?;
        let info = cmd("INFO").query(&mut connection)?;
        Ok(Self {
            connection,
            info,
            only_database,
            cursor: None,
            listed: Vec::new(),
            seen: Set::new(),
        })
    }

    pub fn info(&self, name: &str) -> Option<&str> {
        info_field(&self.info, name)
    }

    /// The databases to copy, each with how many keys it had at the start.
    pub fn databases(&self) -> Vec<(u32, u64)> {
        let parse = |line: &str| {
            let (index, counts) = line.strip_prefix("db")?.split_once(":keys=")?;
            Some((index.parse().ok()?, counts.split(',').next()?.parse().ok()?))
        };
        let is_wanted =
            |(index, _): &(u32, u64)| self.only_database.is_none_or(|only| only == *index);
        self.info.lines().filter_map(parse).filter(is_wanted).collect()
    }

    /// Starts on a database.
    pub fn select(&mut self, database: u8) -> RedisResult<()> {
        (self.cursor, self.seen) = (Some(0), Set::new());
        cmd("SELECT").arg(database).exec(&mut self.connection)
    }

    /// One reply for each command, errors among them.
    fn ask(
        &mut self,
        commands: impl Iterator<Item = Cmd>,
    ) -> RedisResult<std::vec::IntoIter<Value>> {
        let packed: Vec<_> = commands.map(|command| command.get_packed_command()).collect();
        // A batch may hold only keys that are left out, and the client refuses to send nothing.
        if !packed.is_empty() {
            self.connection.send_packed_command(&packed.concat())?;
        }
        let replies: RedisResult<Vec<_>> =
            packed.iter().map(|_| self.connection.recv_response()).collect();
        replies.map(Vec::into_iter)
    }

    fn list_more(&mut self, cursor: u64) -> RedisResult<()> {
        let scan = cmd("SCAN").arg(cursor).arg("COUNT").arg(KEYS_PER_BATCH).take();
        let (cursor, mut keys): (u64, Vec<Vec<u8>>) = scan.query(&mut self.connection)?;
        self.cursor = (cursor != 0).then_some(cursor);
        keys.retain(|key| self.seen.insert(key));
        // Time left rather than a deadline, so that the two clocks need not agree.
        let now_ms = Clock::default().now().millis();
        let questions = |key| ["TYPE", "PTTL", "STRLEN"].map(|name| cmd(name).arg(key).take());
        let mut replies = self.ask(keys.iter().flat_map(questions))?;
        for key in keys {
            let mut next = || replies.next().unwrap_or(Value::Nil).extract_error();
            let kind: String = redis::from_redis_value(next()?)?;
            let left_ms: i64 = redis::from_redis_value(next()?)?;
            let string_bytes = if let Ok(Value::Int(len)) = next() { len as u64 } else { 0 };
            let kind = if left_ms == -2 { Err(LeftOut::Gone) } else { Kind::named(kind) };
            let expiry_ms = (left_ms >= 0).then(|| now_ms.saturating_add(left_ms));
            self.listed.push(Listed { key, kind, expiry_ms, string_bytes });
        }
        Ok(())
    }

    /// Some more keys of the selected database, until there are none.
    pub fn next_batch(&mut self) -> RedisResult<Option<Batch>> {
        while self.listed.is_empty() {
            let Some(cursor) = self.cursor else { return Ok(None) };
            self.list_more(cursor)?;
        }
        let mut bytes = 0;
        let fits = |listed: &&Listed| {
            let had_room = bytes < ROUND_BYTES;
            bytes += listed.string_bytes;
            had_room
        };
        let count = self.listed.iter().take_while(fits).count();
        let mut round: Vec<_> = self.listed.drain(..count).collect();
        self.note_field_expiries(&mut round)?;
        let request = |listed: &Listed| {
            Some(listed.kind.as_ref().ok()?.request(&listed.key, 0, FIRST_PIECE_LEN))
        };
        let mut replies = self.ask(round.iter().filter_map(request))?;
        let read = |Listed { key, kind, expiry_ms, .. }| {
            let kind = match kind {
                Ok(kind) => kind,
                Err(reason) => return Ok((key, Err(reason))),
            };
            let found =
                kind.decode(replies.next().unwrap_or(Value::Nil))?.map(|(cursor, piece)| {
                    let (mut pieces, mut expiry) =
                        (vec![Piece::Delete, piece], expiry_ms.map(Piece::Expiry));
                    let rest = (cursor != 0).then(|| Rest {
                        kind,
                        cursor: Some(cursor),
                        expiry: expiry.take(),
                        is_gone: false,
                    });
                    pieces.extend(expiry);
                    Found { pieces, rest }
                });
            Ok((key, found.ok_or(LeftOut::Gone)))
        };
        round.into_iter().map(read).collect::<RedisResult<_>>().map(Some)
    }

    /// Leaves out the hashes that have a field that expires, if the server says that any has.
    fn note_field_expiries(&mut self, round: &mut [Listed]) -> RedisResult<()> {
        let counts = self.info.split([',', '\r']).filter_map(|item| item.split_once('='));
        if !counts.into_iter().any(|(name, count)| {
            matches!(name, "subexpiry" | "keys_with_volatile_items") && count != "0"
        }) {
            return Ok(());
        }
        for listed in round.iter_mut().filter(|listed| listed.kind == Ok(Kind::Hash)) {
            let mut rest = Rest { kind: Kind::Hash, cursor: Some(0), expiry: None, is_gone: false };
            while let Some(Piece::Fields(fields)) = self.next_piece(&listed.key, &mut rest)? {
                let names: Vec<_> = fields.into_iter().map(|(name, _)| name).collect();
                let ask =
                    cmd("HPTTL").arg(&listed.key).arg("FIELDS").arg(names.len()).arg(&names).take();
                if !names.is_empty()
                    && ask.query::<Vec<i64>>(&mut self.connection)?.iter().any(|left| *left >= 0)
                {
                    (listed.kind, rest.cursor) = (Err(LeftOut::FieldExpiry), None);
                }
            }
        }
        Ok(())
    }

    pub fn next_piece(&mut self, key: &[u8], rest: &mut Rest) -> RedisResult<Option<Piece>> {
        if let Some(cursor) = rest.cursor.take() {
            let reply = self.ask([rest.kind.request(key, cursor, PIECE_LEN)].into_iter())?.next();
            if let Some((next, piece)) = rest.kind.decode(reply.unwrap_or(Value::Nil))? {
                rest.cursor = (next != 0).then_some(next);
                return Ok(Some(piece));
            }
            // An empty last step looks the same as a key that has gone.
            let kind: String = cmd("TYPE").arg(key).query(&mut self.connection)?;
            if Kind::named(kind) != Ok(rest.kind) {
                (rest.is_gone, rest.expiry) = (true, None);
                return Ok(Some(Piece::Delete));
            }
        }
        Ok(rest.expiry.take())
    }
}
