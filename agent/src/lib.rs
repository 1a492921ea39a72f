//! The firstcall agent. The binary only calls [`run`]. [`command`] is for generating man pages and
//! shell completions, and [`compare`] is for tests and benchmarks. None is a stable interface.

mod client;
mod commands;
pub mod compare;
mod doctor;
mod environment;
mod facts;
mod files;
mod measure;
mod os;
mod parallel;
mod trace;
mod ui;
mod usage;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use commands::{Cli, Command};
use measure::{child, probes, protocol};

/// The definition of the agent's command line.
pub fn command() -> clap::Command {
    Cli::command()
}

/// Runs the agent with this process's arguments.
///
/// Call it directly from `main`: the agent takes each sample by starting the current executable
/// again, and that child must arrive here too.
pub fn run() -> ExitCode {
    let mut args = std::env::args_os().skip(1);
    let first = args.next();
    if first
        .as_ref()
        .is_some_and(|first| first == protocol::CHILD_FLAG)
    {
        let job = args.next().unwrap_or_default();
        return child::main(&job.to_string_lossy(), probes::roles());
    }
    let cli = Cli::parse();
    match cli.command {
        None if first.is_none() && os::has_own_window() => commands::double_click::run(&cli.run),
        command => {
            commands::exit_code(commands::dispatch(command.unwrap_or(Command::Run(cli.run))))
        }
    }
}
