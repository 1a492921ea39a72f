//! `compare` with a folder, or with more than two files.

use std::process::ExitCode;

use crate::commands::CHECK_FAILED;
use crate::commands::args::CompareArgs;
use crate::compare::fleet::{self, Fleet};
use crate::compare::inputs::{self, Skipped};
use crate::compare::{output, rack};
use crate::ui;
use crate::usage::UsageError;
use anyhow::{Result, ensure};
use firstcall_report::text;
use serde::Serialize;

#[derive(Serialize)]
struct Output<'a> {
    #[serde(flatten)]
    fleet: &'a Fleet,
    skipped: &'a [Skipped],
}

pub(super) fn run(args: &CompareArgs) -> Result<ExitCode> {
    // A mistyped folder would otherwise leave a whole rack out of a check that passes.
    if let Some(absent) = (args.paths.iter()).find(|path| path.symlink_metadata().is_err()) {
        return Err(UsageError(format!("{} does not exist", absent.display())).into());
    }
    let (inputs, mut skipped) = inputs::find(&args.paths)?;
    let rack = rack::of(&inputs);
    skipped.extend(rack.skipped);
    for Skipped { file, reason } in &skipped {
        ui::note(&format!("Left out {file}: {reason}"));
    }
    ensure!(
        !rack.nodes.is_empty(),
        "there is no report to compare. Save one on each node with `firstcall --output FOLDER/NAME.json`"
    );
    let mut fleet = fleet::compare(&rack.nodes);
    if let Some(days) = rack.age_days {
        fleet.sentence += &format!(" The newest report is {days} days old.");
    }
    if !skipped.is_empty() {
        let count = text::count(skipped.len(), "file");
        fleet.sentence += &format!(" Left out {count}.");
    }
    if args.json {
        let fleet = &fleet;
        let skipped = skipped.as_slice();
        ui::print_json(&serde_json::to_vec(&Output { fleet, skipped })?)?;
    } else if args.csv {
        ui::print(&output::fleet_csv::render(&fleet)?)?;
    } else {
        ui::print(&output::fleet::render(&fleet))?;
    }
    if fleet.rows().any(|row| row.outlier) {
        return Ok(ExitCode::from(CHECK_FAILED));
    }
    // A health check must not pass because nothing could be checked.
    ensure!(
        fleet.is_conclusive(),
        "no node could be judged. `firstcall compare A B` compares two reports"
    );
    Ok(ExitCode::SUCCESS)
}
