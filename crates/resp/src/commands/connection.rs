//! Greeting, authenticating and leaving.

use super::{
    Access, Args, Row,
    args::{C_INT, Options, database, integer_in},
    client::label,
    info::REDIS_VERSION,
    session,
};
use crate::{
    error::{Error, Result, quoted},
    run::Context,
    wire::{Written, number::parse_integer},
};

#[rustfmt::skip]
pub const ROWS: &[Row] = &[
    session("AUTH [username] password", "Shows a token. The only user is `default`.", auth).access(Access::Open),
    session("ECHO message", "Gives the message.", |context, args| Ok(context.out.bulk(args[0]))),
    session("HELLO [protocol [AUTH username password] [SETNAME name]]", "Chooses RESP2 or RESP3, and describes the server.", hello).access(Access::Open),
    session("PING [message]", "Gives `PONG`, or the message.", ping),
    session("QUIT [...]", "Closes the connection.", quit).access(Access::Open).immediate(),
    session("RESET", "Makes the connection as good as new.", reset).access(Access::Open).immediate(),
    session("SELECT index", "Turns to one of the 16 databases.", select),
];

fn ping(context: &mut Context, args: Args) -> Result<Written> {
    match args {
        [] => Ok(context.out.status("PONG")),
        [message] => Ok(context.out.bulk(message)),
        _ => Err(Error::arity("ping")),
    }
}

fn sign_in(context: &mut Context, user: &[u8], password: &[u8]) -> Result<()> {
    let role = context.shared.config.tokens.role_of(password).filter(|_| user == b"default");
    let wrong = Error::new("WRONGPASS invalid username-password pair or user is disabled.");
    context.session.role = Some(role.ok_or(wrong)?);
    Ok(())
}

fn auth(context: &mut Context, args: Args) -> Result<Written> {
    match args {
        [_] if context.shared.config.tokens.anonymous().is_some() => Err(Error::new(
            "ERR AUTH <password> called without any password configured for the default user. \
             Are you sure your configuration is correct?",
        )),
        [password] => sign_in(context, b"default", password),
        [user, password] => sign_in(context, user, password),
        _ => Err(Error::SYNTAX),
    }?;
    Ok(context.out.ok())
}

fn hello(context: &mut Context, args: Args) -> Result<Written> {
    let mut options = Options(args);
    let resp3 = match options.value().map(parse_integer) {
        Err(_) => context.out.resp3,
        Ok(Some(version @ (2 | 3))) => version == 3,
        Ok(Some(_)) => return Err(Error::new("NOPROTO unsupported protocol version")),
        Ok(None) => {
            return Err(Error::new("ERR Protocol version is not an integer or out of range"));
        }
    };
    let (mut credentials, mut name) = (None, None);
    while let Some((option, written)) = options.name() {
        match (&*option, options.0.len()) {
            (b"AUTH", 2..) => credentials = Some(options.values(2)?),
            (b"SETNAME", 1..) => name = Some(label("Client names", options.value()?)?),
            _ => {
                return Err(
                    format!("ERR Syntax error in HELLO option '{}'", quoted(written)).into()
                );
            }
        }
    }
    if let Some([user, password]) = credentials {
        sign_in(context, user, password)?;
    }
    context.session.role.ok_or(Error::new(
        "NOAUTH HELLO must be called with the client already authenticated, otherwise the \
         HELLO <proto> AUTH <user> <pass> option can be used to authenticate the client and select \
         the RESP protocol version at the same time",
    ))?;
    let (client, out) = (&context.session.client, &mut *context.out);
    if let Some(name) = name {
        client.activity.lock().name = name;
    }
    out.resp3 = resp3;
    out.map(7);
    out.field("server").bulk("redis");
    out.field("version").bulk(REDIS_VERSION);
    out.field("proto").integer(2 + i64::from(resp3));
    out.field("id").count(client.id);
    out.field("mode").bulk("standalone");
    out.field("role").bulk("master");
    Ok(out.field("modules").array(0))
}

fn quit(context: &mut Context, _: Args) -> Result<Written> {
    context.session.is_closing = true;
    Ok(context.out.ok())
}

fn reset(context: &mut Context, _: Args) -> Result<Written> {
    context.unwatch();
    context.session.sign_out(context.shared);
    context.session.muted = 0;
    context.session.client.activity.lock().name.clear();
    (context.session.transaction, context.session.database, context.out.resp3) = (None, 0, false);
    Ok(context.out.status("RESET"))
}

fn select(context: &mut Context, args: Args) -> Result<Written> {
    context.session.database = database(integer_in(args[0], C_INT)?)?;
    Ok(context.out.ok())
}
