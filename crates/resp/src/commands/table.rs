//! Every command, by name.

use std::sync::LazyLock;

use hashbrown::HashMap;

use super::{
    Access, Args, GROUPS, Handler, Row, args::is, introspection, unsupported, usage::Shape,
};
use crate::error::{Error, Result, quoted};

/// A name in lower case, padded with zeros, and then its length.
type Key = [u8; 24];

pub struct Command {
    /// In lower case; a subcommand's is like `client|id`.
    pub name: String,
    pub(super) usage: String,
    pub(super) summary: &'static str,
    pub group: &'static str,
    pub access: Access,
    pub handler: Handler,
    pub is_immediate: bool,
    pub is_lone: bool,
    pub hint: Option<super::Hint>,
    pub shape: Shape,
    pub(super) subcommands: Vec<Command>,
}

impl Command {
    /// Whether it calls one of the three jobs.
    #[inline]
    pub fn is_job(&self) -> bool {
        matches!(self.handler, Handler::Job(_))
    }

    fn new(row: Row, group: &'static str, usage: &str) -> Self {
        let (name, arguments) = usage.split_once(' ').unwrap_or((usage, ""));
        Self {
            name: name.to_ascii_lowercase(),
            usage: format!("{} {arguments}", name.replace('|', " ")).trim_end().into(),
            summary: row.summary,
            group,
            access: row.access,
            handler: row.handler,
            is_immediate: row.is_immediate,
            is_lone: row.is_lone,
            hint: row.hint,
            shape: Shape::of(arguments, name.split('|').count()),
            subcommands: Vec::new(),
        }
    }

    /// This command or the subcommand that `args` name, and its own arguments, if it has enough.
    #[inline]
    pub fn resolve<'a>(&self, args: Args<'a>) -> Result<(&Self, Args<'a>)> {
        let (command, args) = match args {
            [name, rest @ ..] if !self.subcommands.is_empty() => (self.subcommand(name)?, rest),
            _ => (self, args),
        };
        if !command.shape.accepts(args.len()) {
            return Err(Error::arity(&command.name));
        }
        Ok((command, args))
    }

    pub(super) fn subcommand(&self, name: &[u8]) -> Result<&Self> {
        let found = self.subcommands.iter().find(|sub| is(name, &sub.name[self.name.len() + 1..]));
        found.ok_or_else(|| {
            let (name, parent) = (quoted(name), self.name.to_ascii_uppercase());
            format!("ERR unknown subcommand '{name}'. Try {parent} HELP.").into()
        })
    }

    /// The command if it can be run as it is, and its subcommands.
    pub(super) fn forms(&self) -> impl Iterator<Item = &Self> {
        let itself = (!matches!(self.handler, Handler::Container)).then_some(self);
        itself.into_iter().chain(&self.subcommands)
    }
}

pub struct Table {
    /// In the order of the reference.
    commands: Vec<Command>,
    by_name: HashMap<Key, usize, ahash::RandomState>,
}

impl Table {
    #[inline]
    pub fn get() -> &'static Self {
        static TABLE: LazyLock<Table> = LazyLock::new(Table::build);
        &TABLE
    }

    fn build() -> Self {
        let mut table = Self { commands: Vec::new(), by_name: HashMap::default() };
        for group in GROUPS {
            for row in group.rows.iter().copied().flatten() {
                table.add(Command::new(*row, group.name, row.usage));
            }
        }
        for parent in table.commands.iter_mut().filter(|parent| !parent.subcommands.is_empty()) {
            let usage = format!("{}|HELP", parent.name.to_ascii_uppercase());
            parent.subcommands.push(Command::new(introspection::HELP, parent.group, &usage));
        }
        for (what, names) in unsupported::PARTS {
            let row = Row::new("", "", Access::Read, Handler::Unsupported(what));
            for name in names.split(' ') {
                table.add(Command::new(row, "", &format!("{name} [...]")));
            }
        }
        table
    }

    fn add(&mut self, command: Command) {
        let Some((parent, _)) = command.name.split_once('|') else {
            let key = key(command.name.as_bytes()).expect("a command's name is short");
            assert!(
                self.by_name.insert(key, self.commands.len()).is_none(),
                "{} twice",
                command.name
            );
            return self.commands.push(command);
        };
        if self.find(parent.as_bytes()).is_none() {
            let row = Row::new("", "Has subcommands.", Access::Read, Handler::Container);
            self.add(Command::new(row, command.group, &format!("{parent} subcommand [...]")));
        }
        let parent = self.commands.iter_mut().find(|found| found.name == parent);
        parent.expect("it has been added").subcommands.push(command);
    }

    #[inline]
    pub fn find(&self, name: &[u8]) -> Option<&Command> {
        self.by_name.get(&key(name)?).map(|&index| &self.commands[index])
    }

    /// The commands that do something.
    pub(super) fn supported(&self) -> impl Iterator<Item = &Command> {
        self.commands.iter().filter(|command| !matches!(command.handler, Handler::Unsupported(_)))
    }
}

#[inline]
fn key(name: &[u8]) -> Option<Key> {
    let mut key = Key::default();
    let (len, padded) = key.split_last_mut()?;
    padded.get_mut(..name.len())?.copy_from_slice(name);
    *len = name.len() as u8;
    key.make_ascii_lowercase();
    Some(key)
}
