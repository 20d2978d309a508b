//! Copies the keys of a live Redis or Valkey, with their expiry.
//!
//! The source is only read, by `SCAN` and its kin, so it goes on serving. Each key replaces the
//! target's key of that name, which makes an import safe to repeat.

mod source;
mod target;

use std::{collections::BTreeMap, fmt};

use kvengine::{Engine, engine::DATABASES};

use source::Source;
use target::Target;

/// Where the keys go.
pub enum ImportTarget {
    /// A store that this process has open.
    Engine(Engine),
    /// A running Tally.
    Server {
        /// Its RESP port, as `HOST:PORT`.
        address: String,
        /// Its token, if it has one.
        token: Option<String>,
    },
}

/// Why an import stopped. The keys copied until then stay.
#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error("cannot read the source ({0}); give a running server as redis://[:PASSWORD@]HOST:PORT")]
    Source(redis::RedisError),
    #[error("cannot write to Tally ({0}); mend that and import again")]
    Target(redis::RedisError),
    #[error("the source and the target are the same server; give Redis's address as the source")]
    SameServer,
}

/// Why a key was not copied.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LeftOut {
    /// Tally has no such type.
    Type(String),
    /// It is in a database past the sixteenth.
    Database(u32),
    /// It expired, was deleted or changed type while it was being read.
    Gone,
    /// It is a hash with an expiry on a field, which would have lived for ever.
    FieldExpiry,
}

/// What an import did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Imported {
    /// How many keys were copied.
    pub copied: u64,
    /// How many were not, by reason.
    pub left_out: BTreeMap<LeftOut, u64>,
    /// Whether the source is one node of a cluster, and so holds only some of the keys.
    pub is_one_shard: bool,
}

impl Imported {
    fn leave_out(&mut self, reason: LeftOut, keys: u64) {
        *self.left_out.entry(reason).or_default() += keys;
    }

    fn seen(&self) -> u64 {
        self.copied + self.left_out.values().sum::<u64>()
    }
}

impl fmt::Display for Imported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let keys = |count: u64| format!("{count} key{}", if count == 1 { "" } else { "s" });
        write!(f, "copied {}", keys(self.copied))?;
        for (reason, count) in &self.left_out {
            write!(f, "\nleft out {} ", keys(*count))?;
            match reason {
                LeftOut::Type(kind) => write!(f, "of type {kind}, which Tally does not have"),
                LeftOut::Database(index) => write!(f, "in database {index}; Tally has 0 to 15"),
                LeftOut::Gone => write!(f, "that expired, went or changed type during the import"),
                LeftOut::FieldExpiry => {
                    write!(f, "with hash fields that expire; in Tally only keys do")
                }
            }?;
        }
        if self.is_one_shard {
            write!(f, "\nthe source is one node of a cluster; import each other primary too")?;
        }
        Ok(())
    }
}

/// A step in rebuilding a key.
enum Piece {
    /// Comes first, to remove what the key held.
    Delete,
    String(Vec<u8>),
    Fields(Vec<(Vec<u8>, Vec<u8>)>),
    Members(Vec<Vec<u8>>),
    Scores(Vec<(Vec<u8>, f64)>),
    /// In Unix milliseconds.
    Expiry(i64),
}

/// Copies every database of the server at `source_url`, or only the one that the URL names.
/// `progress` is told how many keys are done, and about how many there are.
pub fn import_redis(
    source_url: &str,
    target: ImportTarget,
    progress: &mut dyn FnMut(u64, u64),
) -> Result<Imported, ImportError> {
    let mut source = Source::connect(source_url).map_err(ImportError::Source)?;
    let mut target = Target::open(target)?;
    if target.run_id()?.is_some_and(|id| source.info("run_id") == Some(&id)) {
        return Err(ImportError::SameServer);
    }
    let databases = source.databases();
    let total: u64 = databases.iter().map(|(_, keys)| keys).sum();
    let mut imported = Imported {
        is_one_shard: source.info("cluster_enabled") == Some("1"),
        ..Imported::default()
    };
    for (index, keys) in databases {
        let Some(database) = u8::try_from(index).ok().filter(|index| *index < DATABASES) else {
            imported.leave_out(LeftOut::Database(index), keys);
            continue;
        };
        source.select(database).map_err(ImportError::Source)?;
        while let Some(batch) = source.next_batch().map_err(ImportError::Source)? {
            let mut pieces = Vec::new();
            let mut unfinished = Vec::new();
            for (key, found) in batch {
                match found {
                    Ok(found) => {
                        imported.copied += 1;
                        pieces.extend(found.pieces.into_iter().map(|piece| (key.clone(), piece)));
                        unfinished.extend(found.rest.map(|rest| (key, rest)));
                    }
                    Err(reason) => imported.leave_out(reason, 1),
                }
            }
            target.write(database, &pieces)?;
            for (key, mut rest) in unfinished {
                while let Some(piece) =
                    source.next_piece(&key, &mut rest).map_err(ImportError::Source)?
                {
                    target.write(database, &[(key.clone(), piece)])?;
                }
                if rest.is_gone {
                    imported.copied -= 1;
                    imported.leave_out(LeftOut::Gone, 1);
                }
            }
            progress(imported.seen(), total.max(imported.seen()));
        }
    }
    Ok(imported)
}

/// The value of a line of `INFO`.
fn info_field<'a>(info: &'a str, name: &str) -> Option<&'a str> {
    info.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))
}

fn connect(info: impl redis::IntoConnectionInfo) -> redis::RedisResult<redis::Connection> {
    const PATIENCE: std::time::Duration = std::time::Duration::from_secs(60);
    let connection = redis::Client::open(info)?.get_connection_with_timeout(PATIENCE / 6)?;
    connection.set_read_timeout(Some(PATIENCE))?;
    connection.set_write_timeout(Some(PATIENCE))?;
    Ok(connection)
}
