//! One file for each command, or for a few small ones that belong together.

mod advice;
mod compare;
mod delete;
pub(crate) mod double_click;
mod hold;
mod key;
mod list;
mod measure;
mod reporter;
mod show;
mod upload;

use std::process::ExitCode;

use anyhow::Result;

pub(crate) use reporter::Reporter;

use crate::cli::Command;
use crate::session::Interrupted;
use crate::ui;
use crate::usage::UsageError;

/// The exit status for a slower run, an outlier, or a wait over its budget.
pub(crate) const CHECK_FAILED: u8 = 3;

pub(crate) fn dispatch(command: Command) -> Result<ExitCode> {
    match command {
        Command::Run(args) => return measure::run(&args),
        Command::Doctor(args) => return measure::doctor(&args),
        Command::Explain(args) => return crate::explain::run(&args),
        Command::Compare(args) => return compare::run(&args),
        Command::Advice(args) => advice::run(&args),
        Command::Hold(args) => hold::run(&args),
        Command::Show(args) => show::show(&args),
        Command::Verify { file } => show::verify(&file),
        Command::Upload { file, to } => upload::saved(&file, &to),
        Command::Delete(args) => delete::run(&args),
        Command::List(args) => list::run(&args),
        Command::Key { action } => key::run(action),
    }
    .map(|()| ExitCode::SUCCESS)
}

/// Says what went wrong, if anything did.
pub(crate) fn exit_code(result: Result<ExitCode>) -> ExitCode {
    result.unwrap_or_else(|error| {
        if error.is::<Interrupted>() {
            ui::note("Interrupted. No probe is left running.");
            // What a shell reports for a program that Ctrl-C ended.
            return ExitCode::from(130);
        }
        let label = console::style("error:").for_stderr().red().bold();
        ui::note(&format!("{label} {error:#}"));
        ExitCode::from(if error.is::<UsageError>() { 2 } else { 1 })
    })
}
