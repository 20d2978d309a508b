//! `CLIENT`: naming, listing and closing connections.

use std::{net::Shutdown, sync::Arc};

use super::{
    Access, Args, Row,
    args::{Options, at_least, is, keyword},
    session,
};
use crate::{
    error::{Error, Result, quoted},
    run::Context,
    server::Client,
    wire::{Reply, Written},
};

#[rustfmt::skip]
pub const ROWS: &[Row] = &[
    session("CLIENT|GETNAME", "Gives this connection's name.", get_name),
    session("CLIENT|ID", "Gives this connection's id.", |context, _| Ok(context.out.count(context.session.client.id))),
    session("CLIENT|INFO", "Describes this connection.", |context, _| Ok(describe(context, &[Arc::clone(&context.session.client)]))),
    session("CLIENT|KILL <address | filter value> [filter value ...]", "Closes connections, by `ID`, `ADDR`, `LADDR`, `TYPE`, `USER` and `SKIPME`.", kill).access(Access::Admin),
    session("CLIENT|LIST [TYPE type | ID id ...]", "Describes the connections.", list).access(Access::Admin),
    session("CLIENT|NO-EVICT <ON | OFF>", "Changes nothing, as no client is evicted.", switch),
    session("CLIENT|NO-TOUCH <ON | OFF>", "Changes nothing, as reads are not timed.", switch),
    session("CLIENT|REPLY <ON | OFF | SKIP>", "Drops all replies, or that of the next command, or none.", reply).lone(),
    session("CLIENT|SETINFO <LIB-NAME | LIB-VER> value", "Names the client library.", set_info),
    session("CLIENT|SETNAME name", "Names this connection.", set_name),
];

const LABEL_BYTES_MAX: usize = 1024;

/// Text that can stand in a line of `CLIENT LIST`.
pub fn label(what: &str, arg: &[u8]) -> Result<String> {
    if !arg.iter().all(u8::is_ascii_graphic) {
        Err(format!("ERR {what} cannot contain spaces, newlines or special characters.").into())
    } else if arg.len() > LABEL_BYTES_MAX {
        Err(format!("ERR {what} cannot be longer than {LABEL_BYTES_MAX} bytes.").into())
    } else {
        Ok(String::from_utf8_lossy(arg).into())
    }
}

fn get_name(context: &mut Context, _: Args) -> Result<Written> {
    let activity = context.session.client.activity.lock();
    Ok(context.out.optional(Some(&activity.name).filter(|name| !name.is_empty()), Reply::bulk))
}

fn set_name(context: &mut Context, args: Args) -> Result<Written> {
    context.session.client.activity.lock().name = label("Client names", args[0])?;
    Ok(context.out.ok())
}

fn set_info(context: &mut Context, args: Args) -> Result<Written> {
    let (mut activity, attribute) = (context.session.client.activity.lock(), quoted(args[0]));
    match &*keyword(args[0]) {
        b"LIB-NAME" => activity.library = label(&attribute, args[1])?,
        b"LIB-VER" => activity.library_version = label(&attribute, args[1])?,
        _ => return Err(format!("ERR Unrecognized option '{attribute}'").into()),
    }
    Ok(context.out.ok())
}

fn switch(context: &mut Context, args: Args) -> Result<Written> {
    (is(args[0], "ON") || is(args[0], "OFF")).then(|| context.out.ok()).ok_or(Error::SYNTAX)
}

fn reply(context: &mut Context, args: Args) -> Result<Written> {
    context.session.muted = match &*keyword(args[0]) {
        b"ON" => 0,
        b"OFF" => u64::MAX,
        b"SKIP" => context.session.muted.max(2),
        _ => return Err(Error::SYNTAX),
    };
    Ok(context.out.ok())
}

fn describe(context: &mut Context, clients: &[Arc<Client>]) -> Written {
    context.session.publish(context.out).query_bytes = context.input_bytes;
    context.out.verbatim(&clients.iter().map(|client| client.describe()).collect::<String>())
}

fn all_clients(context: &Context) -> Vec<Arc<Client>> {
    context.shared.clients.lock().values().cloned().collect()
}

/// Whether it is the type that all clients have here.
fn is_normal(kind: &[u8]) -> Result<bool> {
    match &*keyword(kind) {
        b"NORMAL" => Ok(true),
        b"MASTER" | b"REPLICA" | b"SLAVE" | b"PUBSUB" => Ok(false),
        _ => Err(format!("ERR Unknown client type '{}'", quoted(kind)).into()),
    }
}

fn list(context: &mut Context, args: Args) -> Result<Written> {
    let clients = match args {
        [] => all_clients(context),
        [option, kind] if is(option, "TYPE") && is_normal(kind)? => all_clients(context),
        [option, _] if is(option, "TYPE") => Vec::new(),
        [option, ids @ ..] if is(option, "ID") && !ids.is_empty() => {
            let clients = context.shared.clients.lock();
            let find = |id| {
                Ok(clients
                    .get(&(at_least(id, 0, Error::new("ERR Invalid client ID"))? as u64))
                    .cloned())
            };
            ids.iter().filter_map(|id| find(id).transpose()).collect::<Result<_>>()?
        }
        _ => return Err(Error::SYNTAX),
    };
    Ok(describe(context, &clients))
}

fn kill(context: &mut Context, args: Args) -> Result<Written> {
    let by_address = [b"ADDR", args[0], b"SKIPME", b"NO"];
    let mut filters = Options(if args.len() == 1 { &by_address } else { args });
    let (mut doomed, mut spares_me, me) = (all_clients(context), true, context.session.client.id);
    while let Some((filter, _)) = filters.name() {
        match (&*filter, filters.value()?) {
            (b"ID", id) => {
                let id = at_least(id, 1, Error::new("ERR client-id should be greater than 0"))?;
                doomed.retain(|client| client.id == id as u64);
            }
            (b"ADDR", address) => doomed.retain(|client| is(address, &client.address.to_string())),
            (b"LADDR", address) => {
                doomed.retain(|client| is(address, &client.local_address.to_string()))
            }
            (b"TYPE", kind) if !is_normal(kind)? => doomed.clear(),
            (b"TYPE", _) | (b"USER", b"default") => {}
            (b"USER", user) => return Err(format!("ERR No such user '{}'", quoted(user)).into()),
            (b"SKIPME", answer) if is(answer, "YES") || is(answer, "NO") => {
                spares_me = is(answer, "YES")
            }
            _ => return Err(Error::SYNTAX),
        }
    }
    doomed.retain(|client| client.id != me || !spares_me);
    for client in &doomed {
        if client.id == me {
            context.session.is_closing = true;
        } else {
            // Its event loop sees the hang-up, and does the rest.
            let _ = client.stream.as_ref().map(|stream| stream.shutdown(Shutdown::Both));
            context.shared.clients.lock().remove(&client.id);
        }
    }
    match (args.len(), doomed.len()) {
        (1, 0) => Err(Error::new("ERR No such client")),
        (1, _) => Ok(context.out.ok()),
        (_, count) => Ok(context.out.count(count)),
    }
}
