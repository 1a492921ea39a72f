//! `firstcall explain`: where the wait for someone else's program goes.
//!
//! `run` starts the command with the tracer inside, `machine` looks at where it ran, `experiments`
//! repeats the run, and `output` words the diagnosis of all three.

mod args;
mod experiments;
#[cfg(unix)]
mod linux;
mod machine;
mod output;
mod output_file;
mod run;
mod spawn_error;
#[cfg(windows)]
mod windows;

use std::process::ExitCode;

use anyhow::{Result, bail};
use firstcall_report::Nanos;
use firstcall_report::diagnosis::diagnose;

pub(crate) use args::Explain;
#[cfg(unix)]
use linux as platform;
#[cfg(windows)]
use windows as platform;

use crate::cli::OutputArgs;
use crate::commands::{CHECK_FAILED, Reporter};
use crate::usage::UsageError;
use crate::{facts, files, ui};
use experiments::Experiments;
use machine::Facts;
use output::Explanation;
use output_file::OutputFile;
use run::Runner;
use spawn_error::SpawnError;

pub(crate) fn run(args: &Explain) -> Result<ExitCode> {
    // Open the output files first, so that a bad path fails before a long run and not after it.
    let summary_file = args.output.as_deref().map(OutputFile::open).transpose()?;
    let trace_file = args.trace.as_deref().map(OutputFile::open).transpose()?;
    if let (Some(summary), Some(trace)) = (&summary_file, &trace_file)
        && summary.identity() == trace.identity()
    {
        bail!(UsageError("--output and --trace name the same file".into()));
    }
    let report_file = args
        .report
        .as_ref()
        .and_then(|path| path.canonicalize().ok());
    let mut others = summary_file.iter().chain(&trace_file);
    if others.any(|other| Some(other.identity()) == report_file) {
        bail!(UsageError("--report needs a file of its own".into()));
    }
    args.report
        .as_deref()
        .map_or(Ok(()), files::refuse_other_content)?;
    let delivery = OutputArgs {
        output: args.report.clone(),
        json: false,
        upload: args.upload,
        to: args.to.clone(),
    };
    let wants_report = args.report.is_some() || args.upload;
    let reporter = wants_report
        .then(|| Reporter::prepare(&delivery))
        .transpose()?;
    let runner = Runner::new(&args.command, args.goal())?;
    // This must follow `Runner::new`, which blocks signals, so that the threads started here cannot
    // receive one.
    let machine = facts::gather();
    let (mut first, mut notes) = match runner.first_run() {
        Ok(first) => first,
        Err(error) => {
            let status = error.downcast_ref().map(SpawnError::exit_status);
            let Some(status) = status else {
                return Err(error);
            };
            ui::note(&format!("error: {error}"));
            return Ok(status.into());
        }
    };
    let command: Vec<String> = args
        .command
        .iter()
        .map(|word| word.to_string_lossy().into())
        .collect();
    let mut facts = Facts::of(
        machine,
        &first,
        &output::command_line(&command),
        wants_report,
    );
    let experiments = match args.experiments {
        true => experiments::run(&runner, &first, &facts),
        false => Experiments::default(),
    };
    first.missed_goal = args.until().filter(|_| !first.wait.until.is_chosen());
    notes.extend(
        first
            .missed_goal
            .map(|goal| format!("The command never {}.", goal.event())),
    );
    notes.extend(experiments.notes);
    (facts.report.experiments, first.jit_experiment) = (experiments.paired, experiments.jit);

    let diagnosis = diagnose(facts.evidence(&first));
    let paired = &facts.report.experiments;
    let explanation = Explanation::new(command, &first, diagnosis.clone(), paired, notes);
    console::set_colors_enabled(summary_file.is_none() && console::colors_enabled_stderr());
    let summary = match (args.json, args.markdown) {
        (true, _) => output::json(&explanation),
        (_, true) => output::markdown(&explanation),
        _ => output::text(&explanation),
    };
    // From here on, errors are printed, but the exit status stays that of the command.
    if let Some(Err(error)) = trace_file.map(|file| file.write(&output::perfetto(&first))) {
        ui::note(&format!("error: {error:#}"));
    }
    match summary_file.map(|file| file.write(&summary)) {
        Some(Ok(())) => {}
        Some(Err(error)) => ui::note(&format!("error: {error:#}\n{}", summary.trim_end())),
        None => ui::note(summary.trim_end()),
    }
    if let Some(reporter) = reporter {
        if args.upload {
            runner.release_signals();
        }
        let report = facts.public_report(&first);
        if let Err(error) = reporter.deliver_explained(&report, &diagnosis, &delivery) {
            ui::note(&format!("error: {error:#}"));
        }
    }
    let ending = experiments.interruption.unwrap_or(first.ending);
    let (wait, budget) = (first.wait.ns, args.budget.map(Nanos::from));
    let miss = budget.and_then(|budget| match first.missed_goal {
        _ if wait > budget => Some(format!(
            "The wait of {wait} is over the budget of {budget}."
        )),
        Some(goal) => Some(format!(
            "The budget is not met, since the command never {}.",
            goal.event()
        )),
        None => None,
    });
    miss.iter().for_each(|miss| ui::note(miss));
    Ok(match miss.is_some() && ending.is_success() {
        true => ExitCode::from(CHECK_FAILED),
        false => platform::end_as(ending),
    })
}
