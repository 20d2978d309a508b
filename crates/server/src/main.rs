//! The `tally` binary.

mod chores;
mod client;
mod commands;
mod memory;
mod place;

use std::{
    io::{self, ErrorKind, Write},
    process::ExitCode,
};

use clap::{CommandFactory, Parser, Subcommand};
use commands::{demo, files, import_log, import_redis, migrate, serve};
use kvengine::OpenError;

const EXAMPLES: &str = "\
Examples:
  tally demo                                                Look around, with made-up data
  tally                                                     Serve from ./tally-data
  tally --http 0.0.0.0:8380 --token SECRET                  Serve to other machines
  tally import log --data tally-data --site blog access.log Count a log's visitors
  tally import redis --data tally-data redis://HOST:6379    Copy the keys of a Redis
  tally backup --server http://127.0.0.1:8380 today.backup  Back up a running server

Once it runs, the console is at http://127.0.0.1:8380/ and the API is described at /docs.";

const COMPLETIONS: &str = "\
To turn them on:
  bash  Add to ~/.bashrc:                 source <(tally completions bash)
  zsh   Add to ~/.zshrc, after compinit:  source <(tally completions zsh)
  fish  Add to config.fish:               tally completions fish | source";

/// A first-order coupon gift, article voting and unique-visitor counts, over HTTP and the Redis
/// protocol. With no command, it serves.
#[derive(Parser)]
#[command(name = "tally", version, args_conflicts_with_subcommands = true, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    serve: serve::Options,
}

#[derive(Subcommand)]
enum Command {
    /// Serve HTTP and the Redis protocol (the default)
    Serve(serve::Options),
    /// Try it out: a throwaway server with made-up data and traffic for all three jobs
    Demo(demo::Options),
    /// Bring in data from elsewhere
    #[command(subcommand)]
    Import(Import),
    /// Write a consistent copy of all the data to one file
    Backup(files::BackupOptions),
    /// Fill a new folder from a backup
    Restore(files::RestoreOptions),
    /// Verify every file of a folder that is not being served
    Check(files::CheckOptions),
    /// Copy a folder's campaigns, boards and sites to Valkey or Redis
    Migrate(migrate::Options),
    /// Print a script that completes tally's options in a shell
    #[command(after_help = COMPLETIONS)]
    Completions {
        /// The shell that will read the script
        shell: clap_complete::Shell,
    },
}

#[derive(Subcommand)]
enum Import {
    /// Count the visitors in web servers' access logs
    Log(import_log::Options),
    /// Copy the keys of a running Redis or Valkey, with their expiry
    Redis(import_redis::Options),
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    let done = match cli.command.unwrap_or(Command::Serve(cli.serve)) {
        Command::Serve(options) => serve::run(&options, |_, _| Ok(())),
        Command::Demo(options) => demo::run(options),
        Command::Import(Import::Log(options)) => import_log::run(&options),
        Command::Import(Import::Redis(options)) => import_redis::run(&options),
        Command::Backup(options) => files::backup(&options),
        Command::Restore(options) => files::restore(&options),
        Command::Check(options) => files::check(&options),
        Command::Migrate(options) => migrate::run(&options),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "tally", &mut script);
            // The reader may be `head`.
            let _ = io::stdout().write_all(&script);
            Ok(())
        }
    };
    done.map_or_else(
        |error| {
            let remedy = remedy(&error).map(|remedy| format!("; {remedy}"));
            eprintln!("tally: {}{}", message(&error), remedy.unwrap_or_default());
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

/// An error with those of its causes that it does not already state.
fn message(error: &anyhow::Error) -> String {
    let causes = error.chain().skip(1).map(ToString::to_string);
    causes.fold(error.to_string(), |said, cause| {
        if said.contains(&cause) { said } else { format!("{said}: {cause}") }
    })
}

/// What to do about a file that the system refuses, as its own words do not say.
fn remedy(error: &anyhow::Error) -> Option<&'static str> {
    let refusal = error.chain().find_map(|cause| match cause.downcast_ref() {
        Some(OpenError::Io { cause, .. }) => Some(cause),
        _ => cause.downcast_ref::<io::Error>(),
    });
    match refusal?.kind() {
        ErrorKind::NotFound => Some("check the path's spelling, and the folder that you are in"),
        ErrorKind::PermissionDenied => Some("run as its owner, or give another path"),
        ErrorKind::AlreadyExists | ErrorKind::NotADirectory => {
            Some("a file is in the way, so give another path")
        }
        _ => None,
    }
}
