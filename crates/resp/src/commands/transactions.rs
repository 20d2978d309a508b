//! `MULTI`, `EXEC` and `WATCH`. What `EXEC` runs shares one lock and one log record.

use super::{Access, Args, Handler, Row, session};
use crate::{
    error::{Error, Result},
    keys::Keys,
    run::{Context, Transaction},
    wire::Written,
};

#[rustfmt::skip]
pub const ROWS: &[Row] = &[
    session("DISCARD", "Drops the queued commands.", discard).immediate(),
    session("EXEC", "Runs the queued commands as one change, also across a crash.", exec).immediate(),
    session("MULTI", "Starts to queue commands.", multi).immediate(),
    session("UNWATCH", "Ends all watches.", unwatch),
    session("WATCH key [key ...]", "Makes the next `EXEC` do nothing if one of the keys has changed.", watch).immediate(),
];

fn multi(context: &mut Context, _: Args) -> Result<Written> {
    if context.session.transaction.is_some() {
        return Err(Error::new("ERR MULTI calls can not be nested"));
    }
    context.session.transaction = Some(Transaction::default());
    Ok(context.out.ok())
}

fn discard(context: &mut Context, args: Args) -> Result<Written> {
    context.session.transaction.take().ok_or(Error::new("ERR DISCARD without MULTI"))?;
    unwatch(context, args)
}

fn unwatch(context: &mut Context, _: Args) -> Result<Written> {
    context.unwatch();
    Ok(context.out.ok())
}

fn watch(context: &mut Context, args: Args) -> Result<Written> {
    if context.session.transaction.is_some() {
        return Err(Error::new("ERR WATCH inside MULTI is not allowed"));
    }
    let database = context.session.database;
    for key in args {
        let place = (database, Box::from(*key));
        if !context.session.watched.contains_key(&place) {
            let keys = context.keys()?.0;
            keys.command(database, |keys| keys.purge(key));
            let watch = keys.watch(key);
            context.session.watched.insert(place, watch);
        }
    }
    Ok(context.out.ok())
}

fn exec(context: &mut Context, _: Args) -> Result<Written> {
    let transaction =
        context.session.transaction.take().ok_or(Error::new("ERR EXEC without MULTI"))?;
    let may_run = may_run(context, &transaction);
    context.unwatch();
    if !may_run? {
        return Ok(context.out.null_array());
    }
    let written = context.out.array(transaction.commands().len());
    transaction.for_each(|command, args| context.call(command, args));
    Ok(written)
}

/// False if a watched key has changed. All writes are allowed or refused here, at once.
fn may_run(context: &mut Context, transaction: &Transaction) -> Result<bool> {
    if transaction.is_doomed {
        return Err(Error::new("EXECABORT Transaction discarded because of previous errors."));
    }
    for command in transaction.commands() {
        if matches!(command.handler, Handler::Keys(_)) && command.access.writes() {
            context.keys()?.0.writable(command.access == Access::Free).map_err(Error::aborting)?;
        }
    }
    if context.session.watched.is_empty() {
        return Ok(true);
    }
    let watched = std::mem::take(&mut context.session.watched);
    let are_unchanged = context.keys().map(|(keys, _): (&mut Keys, _)| {
        watched
            .iter()
            .all(|((database, key), watch)| keys.select(*database).is_unchanged(key, watch))
    });
    context.session.watched = watched;
    are_unchanged
}
