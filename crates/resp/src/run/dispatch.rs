//! The checks that every command passes, in Redis's order, and the call to its handler.

use std::panic::{AssertUnwindSafe, catch_unwind};

use kvengine::{Role, StoreError};

use super::{Context, Stop};
use crate::{
    commands::{Access, Args, Command, Handler},
    error::{Error, Result, quoted},
    keys::Keys,
    wire::{Reply, Written},
};

impl Context<'_> {
    /// Answers one request, unless it has to wait.
    #[inline]
    pub(super) fn attempt(
        &mut self,
        command: Option<&'static Command>,
        words: Args,
    ) -> Option<Stop> {
        if let stop @ Some(_) = self.obstacle() {
            return stop;
        }
        if !command.is_some_and(Command::is_job) && !self.session.awaited.is_empty() {
            return Some(Stop::Awaiting);
        }
        if words.is_empty() {
            return None;
        }
        self.turn.commands += 1;
        let before = (self.out.bytes.len(), self.session.replies, self.session.awaited.len());
        match self.admit(command, words) {
            Ok((command, args)) => {
                match &mut self.session.transaction {
                    Some(transaction) if !command.is_immediate => {
                        transaction.push(command, args);
                        self.out.status("QUEUED");
                    }
                    _ => self.call(command, args),
                }
                self.session.replies += usize::from(self.session.awaited.is_empty());
            }
            Err(error) => self.refuse(command, error),
        }
        if self.session.muted > 0 {
            self.mute(before);
        }
        None
    }

    /// Drops the reply that was written or promised since these were counted.
    #[cold]
    fn mute(&mut self, (bytes, replies, awaited): (usize, usize, usize)) {
        self.out.bytes.truncate(bytes);
        (self.session.replies, self.session.muted) = (replies, self.session.muted - 1);
        for mut promised in self.session.awaited.split_off(awaited) {
            self.session
                .awaited
                .push_back(Box::new(move |context, _| promised(context, &mut Reply::default())));
        }
    }

    /// The command or subcommand to run, and its arguments.
    #[inline]
    fn admit<'w>(
        &mut self,
        command: Option<&'static Command>,
        words: Args<'w>,
    ) -> Result<(&'static Command, Args<'w>)> {
        let (command, args) = command.ok_or_else(|| unknown(words))?.resolve(&words[1..])?;
        self.session.command = &command.name;
        match (self.session.role, command.access) {
            (Some(Role::Writer), _) | (_, Access::Open) | (Some(_), Access::Read) => {}
            (None, _) => return Err(Error::new("NOAUTH Authentication required.")),
            (Some(Role::Reader), _) => {
                let name = &command.name;
                return Err(format!("NOPERM the read-only token may not run '{name}'").into());
            }
        }
        match command.handler {
            Handler::Keys(_) if command.access.writes() => {
                self.keys()?.0.writable(command.access == Access::Free)?;
            }
            _ if command.is_lone && self.session.transaction.is_some() => {
                return Err(Error::IN_TRANSACTION);
            }
            Handler::Unsupported(what) => return Err(unsupported(command, what)),
            _ => {}
        }
        Ok((command, args))
    }

    /// A refusal dooms the transaction in progress, and that of `EXEC` ends it.
    #[cold]
    fn refuse(&mut self, command: Option<&Command>, mut error: Error) {
        if let Some(transaction) = &mut self.session.transaction {
            transaction.is_doomed = true;
        }
        if command.is_some_and(|command| command.name == "exec") {
            self.session.transaction = None;
            self.unwatch();
            error = error.aborting();
        }
        self.fail(error);
    }

    /// Runs a command that has been admitted. If it fails, the error replaces what it had written.
    #[inline]
    pub fn call(&mut self, command: &'static Command, args: Args) {
        let start = self.out.bytes.len();
        let result = catch_unwind(AssertUnwindSafe(|| self.handle(command, args)));
        let result = result.unwrap_or_else(|_| Err(self.after_panic(command)));
        if let Err(error) = self.out.check_size().and(result) {
            self.out.bytes.truncate(start);
            if self.session.awaited.is_empty() {
                self.out.error(&error);
            } else {
                self.fail(error);
            }
        }
    }

    #[inline]
    fn handle(&mut self, command: &'static Command, args: Args) -> Result<Written> {
        match command.handler {
            Handler::Keys(handler) => {
                let database = self.session.database;
                let (keys, out) = self.keys()?;
                keys.command(database, |keys| handler(keys, args, out))
            }
            Handler::Session(handler) => handler(self, args),
            Handler::Job(handler) => {
                self.unlock();
                handler(self, args)
            }
            Handler::Container => Err(Error::arity(&command.name)),
            Handler::Unsupported(what) => Err(unsupported(command, what)),
        }
    }

    #[cold]
    fn after_panic(&self, command: &Command) -> Error {
        if self.locked.as_ref().is_some_and(Keys::is_half_changed) {
            tracing::error!(
                command = command.name,
                "a write failed halfway; stopping, so that a restart undoes it"
            );
            std::process::abort();
        }
        tracing::error!(command = command.name, "a command panicked");
        StoreError::Panicked.into()
    }
}

#[cold]
fn unknown(words: Args) -> Error {
    let mut shown = String::new();
    for word in &words[1..] {
        let Some(room @ 1..) = 128_usize.checked_sub(shown.len()) else { break };
        shown += &format!("'{}' ", quoted(&word[..word.len().min(room)]));
    }
    format!("ERR unknown command '{}', with args beginning with: {shown}", quoted(words[0])).into()
}

#[cold]
fn unsupported(command: &Command, what: &str) -> Error {
    format!("ERR '{}' is not supported: Tally has no {what}", command.name).into()
}
