//! `compare` with a folder, or with more than two files.

use std::collections::BTreeMap;
use std::process::ExitCode;

use anyhow::{Result, anyhow, bail, ensure};
use firstcall_report::fleet::{self, Fleet, Node};
use firstcall_report::{ReportId, SignedReport, text};
use serde::Serialize;

use super::inputs::{self, Input, Skipped};
use crate::cli::Compare;
use crate::commands::CHECK_FAILED;
use crate::usage::UsageError;
use crate::{files, ui};

#[derive(Serialize)]
struct Output<'a> {
    #[serde(flatten)]
    fleet: &'a Fleet,
    skipped: &'a [Skipped],
}

pub(super) fn run(args: &Compare) -> Result<ExitCode> {
    // A mistyped folder would otherwise leave a whole rack out of a check that passes.
    if let Some(absent) = (args.paths.iter()).find(|path| path.symlink_metadata().is_err()) {
        return Err(UsageError(format!("{} does not exist", absent.display())).into());
    }
    let (inputs, mut skipped) = inputs::find(&args.paths);
    let (mut nodes, mut seen) = (Vec::new(), BTreeMap::new());
    for (input, read) in inputs.iter().zip(read_all(&inputs)) {
        // A copy would count as a second node that agrees with the first.
        let unique = read.and_then(|(id, node)| match seen.get(&id.to_string()) {
            Some(first) => Err(anyhow!("it is the same report as {first}")),
            None => {
                seen.insert(id.to_string(), input.name.clone());
                Ok(node)
            }
        });
        match unique {
            Ok(node) => nodes.push(node),
            Err(error) => skipped.push(Skipped::new(&input.file, &error.root_cause())),
        }
    }
    for Skipped { file, reason } in &skipped {
        ui::note(&format!("Left out {file}: {reason}"));
    }
    ensure!(
        !nodes.is_empty(),
        "there is no report to compare. Save one on each node with `firstcall --output FOLDER/NAME.json`"
    );
    let mut fleet = fleet::compare(&nodes);
    if !skipped.is_empty() {
        let count = text::count(skipped.len(), "file");
        fleet.sentence += &format!(" Left out {count}.");
    }
    if args.json {
        let (fleet, skipped) = (&fleet, skipped.as_slice());
        ui::print_json(&serde_json::to_vec(&Output { fleet, skipped })?)?;
    } else if args.csv {
        ui::print(&ui::fleet_csv::render(&fleet)?)?;
    } else {
        ui::print(&ui::fleet::render(&fleet))?;
    }
    match fleet.rows().any(|row| row.outlier) {
        true => Ok(ExitCode::from(CHECK_FAILED)),
        // A health check must not pass because nothing could be checked.
        false if !fleet.is_conclusive() => {
            bail!("no node could be judged. `firstcall compare A B` compares two reports")
        }
        false => Ok(ExitCode::SUCCESS),
    }
}

/// Nearly all of the command's time goes into checking and parsing files, so every core takes some.
fn read_all(inputs: &[Input]) -> Vec<Result<(ReportId, Node)>> {
    /// Keeps well within the limit on threads that a shared login node may set.
    const MOST_THREADS: usize = 8;
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let shares = inputs.chunks(inputs.len().div_ceil(cores.min(MOST_THREADS)).max(1));
    std::thread::scope(|scope| {
        let start = |share| scope.spawn(move || <[Input]>::iter(share).map(read).collect());
        let threads: Vec<_> = shares.map(start).collect();
        let mut all = Vec::new();
        for thread in threads {
            all.append(&mut thread.join().expect("reading a report does not panic"));
        }
        all
    })
}

fn read(input: &Input) -> Result<(ReportId, Node)> {
    let signed = SignedReport::read(&files::read(&input.file)?)?;
    ensure!(
        signed.report().run.is_none(),
        "it is from `explain`, which times a program and not a machine"
    );
    Ok((signed.id(), Node::new(input.name.clone(), signed.report())))
}
