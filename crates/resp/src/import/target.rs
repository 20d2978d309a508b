//! Writes pieces of keys as commands, which an open store and a running server take alike.

use redis::{Cmd, Connection, IntoConnectionInfo, Pipeline, RedisResult, cmd};

use super::{ImportError, ImportTarget, Piece, connect, info_field};
use crate::{Config, Direct};

pub enum Target {
    Here(Box<Direct>),
    Server(Box<Connection>),
}

impl Piece {
    /// `None` for a step of a scan that found nothing.
    fn command(&self, key: &[u8]) -> Option<Cmd> {
        let on_key = |name| cmd(name).arg(key).take();
        let command = match self {
            Self::Delete => return Some(on_key("DEL")),
            Self::String(bytes) => on_key("SET").arg(bytes).take(),
            Self::Fields(fields) => on_key("HSET").arg(fields).take(),
            Self::Members(members) => on_key("SADD").arg(members).take(),
            Self::Scores(scores) => {
                let pairs: Vec<_> = scores.iter().map(|(member, score)| (score, member)).collect();
                on_key("ZADD").arg(pairs).take()
            }
            Self::Expiry(at_ms) => on_key("PEXPIREAT").arg(at_ms).take(),
        };
        Some(command).filter(|command| command.args_iter().len() > 2)
    }
}

impl Target {
    pub fn open(target: ImportTarget) -> Result<Self, ImportError> {
        let sign_in = |address: &str, token: Option<String>| -> RedisResult<_> {
            let address = format!("redis://{address}").into_connection_info()?;
            let settings =
                token.into_iter().fold(address.redis_settings().clone(), |settings, token| {
                    settings.set_password(token)
                });
            connect(address.set_redis_settings(settings)).map(Box::new)
        };
        match target {
            ImportTarget::Engine(engine) => Ok(Self::Here(Direct::new(Config::new(engine)).into())),
            ImportTarget::Server { address, token } => {
                sign_in(&address, token).map(Self::Server).map_err(ImportError::Target)
            }
        }
    }

    /// What tells one running server from another.
    pub fn run_id(&mut self) -> Result<Option<String>, ImportError> {
        let Self::Server(connection) = self else { return Ok(None) };
        let info: String =
            cmd("INFO").arg("server").query(&mut **connection).map_err(ImportError::Target)?;
        Ok(info_field(&info, "run_id").map(String::from))
    }

    /// Writes the pieces as one durable change, so that a small key is never seen half copied.
    pub fn write(&mut self, database: u8, pieces: &[(Vec<u8>, Piece)]) -> Result<(), ImportError> {
        let mut transaction = redis::pipe();
        transaction.atomic().cmd("SELECT").arg(database);
        for command in pieces.iter().filter_map(|(key, piece)| piece.command(key)) {
            transaction.add_command(command);
        }
        match self {
            Self::Here(client) => run_here(client, &transaction),
            Self::Server(connection) => transaction.exec(&mut **connection),
        }
        .map_err(ImportError::Target)
    }
}

fn run_here(client: &mut Direct, transaction: &Pipeline) -> RedisResult<()> {
    let replies = client.send(&transaction.get_packed_pipeline());
    let (mut parser, mut replies) = (redis::Parser::new(), &replies[..]);
    // `MULTI` and `EXEC` answer too.
    (0..transaction.len() + 2)
        .try_for_each(|_| parser.parse_value(&mut replies)?.extract_error().map(drop))
}
