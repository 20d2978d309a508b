//! `COMMAND`, which shows the command table.

use super::{
    Access, Args, Command, Handler, Row, Table,
    args::{at_least, is, keyword},
    session,
};
use crate::{
    error::{Error, Result},
    run::Context,
    wire::{Reply, Written, glob},
};

#[rustfmt::skip]
pub const ROWS: &[Row] = &[
    session("COMMAND [...]", "Describes every command.", info),
    session("COMMAND|COUNT", "Counts the commands.", |context, _| Ok(context.out.count(Table::get().supported().count()))),
    session("COMMAND|DOCS [name ...]", "Gives commands' summaries and syntax.", docs),
    session("COMMAND|GETKEYS command [argument ...]", "Gives the keys among a command's arguments.", get_keys),
    session("COMMAND|INFO [name ...]", "Gives commands' arity, flags and key positions.", info),
    session("COMMAND|LIST [FILTERBY <MODULE name | ACLCAT category | PATTERN pattern>]", "Names the commands.", list),
];

/// A subcommand of every command that has any.
pub const HELP: Row = session("", "Lists the subcommands.", help);

fn is_supported(command: &&Command) -> bool {
    !matches!(command.handler, Handler::Unsupported(_))
}

fn subcommands(command: &Command) -> Vec<&Command> {
    command.subcommands.iter().filter(is_supported).collect()
}

/// A command, or a subcommand named like `client|id`.
fn find(name: &[u8]) -> Option<&'static Command> {
    let mut parts = name.splitn(2, |byte| *byte == b'|');
    let command = Table::get().find(parts.next()?)?;
    parts.next().map_or(Some(command), |name| command.subcommand(name).ok()).filter(is_supported)
}

/// The commands named, or else all.
fn named(args: Args) -> Vec<Option<&'static Command>> {
    match args {
        [] => Table::get().supported().map(Some).collect(),
        names => names.iter().map(|name| find(name)).collect(),
    }
}

fn help(context: &mut Context, _: Args) -> Result<Written> {
    let parent = context.session.command.split('|').next().unwrap_or_default();
    let heading = format!(
        "{} <subcommand> [<arg> [value] [opt] ...]. Subcommands are:",
        parent.to_ascii_uppercase()
    );
    let mut lines = vec![heading];
    for command in find(parent.as_bytes()).into_iter().flat_map(subcommands) {
        lines
            .extend([command.usage[parent.len() + 1..].into(), format!("    {}", command.summary)]);
    }
    Ok(context.out.list(lines, |out, line| out.status(&line)))
}

/// Its flags, and its categories in Redis's access control lists.
fn traits(command: &Command) -> (Vec<&str>, Vec<String>) {
    let is_data = matches!(command.handler, Handler::Keys(_) | Handler::Job(_));
    let (mut flags, category) = match command.access {
        Access::Open => (vec!["no_auth"], None),
        Access::Read if is_data => (vec!["readonly"], Some("read")),
        Access::Read => (vec![], None),
        Access::Write => (vec!["write", "denyoom"], Some("write")),
        Access::Free => (vec!["write"], Some("write")),
        Access::Admin => (vec!["admin"], Some("admin")),
    };
    flags.extend(command.is_lone.then_some("no_multi"));
    flags.extend(command.shape.key_count_at.map(|_| "movablekeys"));
    let group = match command.group {
        "generic" => Some("keyspace"),
        "sorted-set" => Some("sortedset"),
        "transactions" => Some("transaction"),
        "server" => None,
        same => Some(same),
    };
    (flags, category.into_iter().chain(group).map(|category| format!("@{category}")).collect())
}

fn info(context: &mut Context, args: Args) -> Result<Written> {
    Ok(context.out.list(named(args), |out, command| out.optional(command, write_info)))
}

fn write_info(out: &mut Reply, command: &Command) -> Written {
    let (shape, (flags, categories)) = (&command.shape, traits(command));
    let words = (command.name.split('|').count() + shape.required) as i64;
    out.array(10);
    out.field(&command.name).integer(if shape.takes_more { -words } else { words });
    out.set(flags.len());
    out.each(flags, Reply::status);
    out.count(shape.first_key);
    out.integer(if shape.key_step > 0 { -1 } else { shape.last_key as i64 });
    out.count(shape.key_step.max(shape.first_key.min(1)));
    out.set(categories.len());
    out.each(categories, |out, category| out.status(&category));
    // Tips and key specifications are for cluster clients.
    out.set(0);
    out.set(0);
    out.list(subcommands(command), write_info)
}

fn docs(context: &mut Context, args: Args) -> Result<Written> {
    Ok(write_docs(context.out, named(args).into_iter().flatten().collect()))
}

fn write_docs(out: &mut Reply, commands: Vec<&Command>) -> Written {
    out.map(commands.len());
    out.each(commands, |out, command| {
        let subcommands = Some(subcommands(command)).filter(|found| !found.is_empty());
        out.field(&command.name).map(3 + usize::from(subcommands.is_some()));
        out.field("summary").bulk(command.summary);
        out.field("group").bulk(command.group);
        out.field("syntax").bulk(&command.usage);
        out.each(subcommands, |out, subcommands| write_docs(out.field("subcommands"), subcommands))
    })
}

fn list(context: &mut Context, args: Args) -> Result<Written> {
    let tree = |command| [command].into_iter().chain(subcommands(command));
    let mut commands: Vec<_> = Table::get().supported().flat_map(tree).collect();
    match args {
        [] => {}
        [option, filter, value] if is(option, "FILTERBY") => match &*keyword(filter) {
            b"MODULE" => commands.clear(),
            b"ACLCAT" => commands.retain(|command| {
                traits(command).1.iter().any(|category| is(value, &category[1..]))
            }),
            b"PATTERN" => commands.retain(|command| {
                glob::matches(&value.to_ascii_lowercase(), command.name.as_bytes())
            }),
            _ => return Err(Error::SYNTAX),
        },
        _ => return Err(Error::SYNTAX),
    }
    Ok(context.out.list(commands, |out, command| out.bulk(&command.name)))
}

fn get_keys(context: &mut Context, words: Args) -> Result<Written> {
    let command = find(words[0]).ok_or(Error::new("ERR Invalid command specified"))?;
    let has_keys = |form: &Command| form.shape.first_key > 0 || form.shape.key_count_at.is_some();
    let shape = match command.resolve(&words[1..]) {
        Ok((form, _)) if has_keys(form) => &form.shape,
        Err(_) if command.forms().any(has_keys) => {
            return Err(Error::new("ERR Invalid number of arguments specified for command"));
        }
        _ => return Err(Error::new("ERR The command has no key arguments")),
    };
    let mut keys = words[shape.first_key.max(1)..shape.last_key + 1].to_vec();
    if shape.key_step > 0 {
        keys.extend(words[shape.last_key..].iter().step_by(shape.key_step).skip(1));
    }
    if let Some(at) = shape.key_count_at {
        let invalid = Error::new("ERR Invalid arguments specified for command");
        keys.extend(
            words[at + 1..].get(..at_least(words[at], 1, invalid.clone())?).ok_or(invalid)?,
        );
    }
    Ok(context.out.list(keys, Reply::bulk))
}
