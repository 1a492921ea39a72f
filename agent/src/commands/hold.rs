//! `firstcall hold`: keeps the driver initialised.

use std::time::Duration;

use anyhow::{Result, bail};

use crate::commands::args::HoldArgs;
use crate::measure::child::holder;
use crate::measure::safety;
use crate::measure::session::{ChildResults, ChildTask, Interrupted, Session};
use crate::measure::survey::{Devices, Survey};
use crate::{facts, ui};

/// The slowest start in public reports is some minutes, and `hold` exists for such machines.
const START_TIMEOUT: Duration = Duration::from_secs(600);

pub(super) fn run(args: &HoldArgs) -> Result<()> {
    match hold(args) {
        // An interrupt is the normal way to end `hold`, so it exits with success for service
        // managers.
        Err(error) if error.is::<Interrupted>() => ui::print("Stopped holding.\n"),
        other => other,
    }
}

fn hold(args: &HoldArgs) -> Result<()> {
    let session = Session::new(START_TIMEOUT)?;
    let mut results = ChildResults::default();
    if args.context {
        let survey = Survey::begin(
            &session,
            Devices::Listed(vec![args.device]),
            &[],
            args.force,
        )?;
        survey.confirm_failure(args.device, &mut results)?;
    } else {
        // Without a context it uses no GPU memory or time, so it is safe on a busy or exclusive
        // GPU.
        safety::require_consent(&safety::before_any_call(&facts::gather()), args.force)?;
    }
    let task = ChildTask::new(&holder::ROLE, args.device).args(args.context);
    let holder = match results.error {
        None => session.hold(&task, &mut results)?,
        Some(_) => None,
    };
    let Some(mut holder) = holder else {
        let reason = results.error.map_or(String::new(), |error| error.reason);
        bail!(
            "CUDA did not start: {reason}. `{}` says why",
            ui::own_command("doctor")
        );
    };
    session.progress.clear();
    let what = if args.context {
        "a context"
    } else {
        "the driver initialised"
    };
    ui::print(&format!(
        "Holding {what}. Stop with Ctrl-C, and before updating the driver.\n"
    ))?;
    while !holder.has_ended() {
        session.pause(Duration::from_secs(1))?;
    }
    bail!("the holding process was ended from outside")
}
