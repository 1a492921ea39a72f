//! `firstcall explain`: where the wait for someone else's program goes.

mod args;
mod budget;
mod settings;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use firstcall_diagnosis::diagnose;

pub(crate) use args::ExplainArgs;

use super::CHECK_FAILED;
use super::reporter::Reporter;
use crate::commands::args::OutputArgs;
use crate::files::output::{OutputFile, PROGRAM_REPORT};
use crate::trace::block::env_file;
use crate::trace::output::{self, Explanation};
use crate::trace::{FirstRun, Runner, SpawnError, Surroundings, end_as};
use crate::usage::UsageError;
use crate::{facts, ui};

pub(crate) fn run(args: &ExplainArgs) -> Result<ExitCode> {
    // Open the output files first, so that a bad path fails before a long run and not after it.
    let open = |path: &Option<PathBuf>, content| {
        let file = path.as_ref().map(|path| OutputFile::open(path, content));
        file.transpose()
    };
    let summary_file = open(&args.output, output::SUMMARY)?;
    let trace_file = open(&args.trace, output::TRACE)?;
    let env_file = open(&args.env_file, env_file::KIND)?;
    let folder = settings::folder(args)?;
    let delivery = OutputArgs {
        output: args.report.clone(),
        json: false,
        check: false,
        upload: args.upload,
        to: args.to.clone(),
    };
    let wants_report = args.report.is_some() || args.upload;
    let reporter = wants_report
        .then(|| Reporter::prepare(&delivery, PROGRAM_REPORT))
        .transpose()?;
    let report_file = reporter.as_ref().and_then(|to| to.output.as_ref());
    refuse_shared_file(&[
        ("--output", summary_file.as_ref()),
        ("--trace", trace_file.as_ref()),
        ("--report", report_file),
        ("--env-file", env_file.as_ref()),
    ])?;
    let runner = Runner::new(&args.command, args.goal())?;
    // This must follow `Runner::new`, which blocks signals, so that the threads started here cannot
    // receive one.
    let machine = facts::gather();
    let FirstRun {
        run: mut first,
        mut notes,
        python,
    } = match runner.first_run(budget::patience(args)) {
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
    let mut facts = Surroundings::of(machine, &first, wants_report, python.is_some());
    if !first.wait.until.is_chosen() {
        first.missed_goal = args.until();
    }
    let mut experiments = settings::find(args, &runner, &mut first, &mut facts, &folder);
    notes.append(&mut experiments.notes);

    if experiments.interruption.is_none()
        && first.interruption.is_none()
        && facts.needs_environment(&first)
    {
        runner.release_signals();
        notes.extend(facts.examine_environment(python));
    }

    let diagnosis = diagnose(facts.evidence(&first));
    let explanation = Explanation::new(command, &first, diagnosis.clone(), &facts.report, notes);
    console::set_colors_enabled(summary_file.is_none() && console::colors_enabled_stderr());
    let report = facts.public_report(&first);
    let summary = if args.json {
        output::json(&explanation)
    } else if args.markdown {
        output::markdown(&report)
    } else {
        output::text(&explanation)
    };
    // An output that fails does not keep the others from being written.
    let mut errors = Vec::new();
    if let Some(file) = trace_file {
        errors.extend(file.write(&output::perfetto(&first)).err());
    }
    if let (Some(file), Ok(folder)) = (env_file, &folder) {
        errors.extend(settings::write(&file, &first, folder).err());
    }
    match summary_file.map(|file| file.write(&summary)) {
        Some(Ok(())) => {}
        Some(Err(error)) => {
            ui::note(summary.trim_end());
            errors.push(error);
        }
        None => ui::note(summary.trim_end()),
    }
    if let Some(reporter) = reporter {
        if args.upload {
            runner.release_signals();
        }
        errors.extend(
            reporter
                .deliver_explained(&report, &diagnosis, &delivery)
                .err(),
        );
    }
    for error in &errors {
        ui::note(&format!("error: {error:#}"));
    }
    let miss = args
        .budget
        .and_then(|budget| budget::miss(&first, budget.into()));
    if let Some(miss) = &miss {
        ui::note(miss);
    }
    if let Some(ending) = experiments.interruption {
        return Ok(end_as(ending));
    }
    if miss.is_some() && !budget::keeps_own_status(&first) {
        return Ok(CHECK_FAILED.into());
    }
    // After a status of 0, a script would take an earlier run's file for this one's.
    if !errors.is_empty() && first.ending.is_success() {
        return Ok(ExitCode::FAILURE);
    }
    Ok(end_as(first.ending))
}

fn refuse_shared_file(options: &[(&str, Option<&OutputFile>)]) -> Result<()> {
    for (place, (first, a)) in options.iter().enumerate() {
        for (second, b) in &options[place + 1..] {
            if a.zip(*b).is_some_and(|(a, b)| a.is_same_file(b)) {
                bail!(UsageError(format!(
                    "{first} and {second} name the same file"
                )));
            }
        }
    }
    Ok(())
}
