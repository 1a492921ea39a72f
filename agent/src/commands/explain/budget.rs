//! `--budget`: whether the wait was too long, and when to give up on a command that hangs.

use std::time::Duration;

use firstcall_report::Nanos;
use firstcall_report::trace::{Ending, TracedRun};

use super::args::ExplainArgs;

/// A command runs on for this long past its budget at least, so that a slow start gets its whole
/// account.
const LEAST_OVERRUN: Duration = Duration::from_secs(5);

/// What `timeout` exits with when the time is up.
const TIMED_OUT: i32 = 124;
/// SIGKILL and SIGTERM, which a time limit sends. A shell adds 128 to them.
const STOP_SIGNALS: [i32; 2] = [9, 15];

/// How long the command may take to reach its goal. Without a goal, the user has not asked for it
/// to be stopped.
pub(super) fn patience(args: &ExplainArgs) -> Option<Duration> {
    args.until()?;
    let budget = args.budget?;
    Some(budget.saturating_add(budget.max(LEAST_OVERRUN)))
}

/// Why the budget is not met, if it is not.
pub(super) fn miss(run: &TracedRun, budget: Nanos) -> Option<String> {
    let wait = run.wait.ns;
    if wait > budget {
        return Some(format!(
            "The wait of {wait} is over the budget of {budget}."
        ));
    }
    let event = run.missed_goal?.event();
    Some(format!(
        "The budget is not met, since the command never {event}."
    ))
}

/// A failure or an interruption says more than a missed budget. Being cut off by a time limit
/// does not.
pub(super) fn keeps_own_status(run: &TracedRun) -> bool {
    let cut_off = match run.ending {
        Ending::Exit(code) => {
            code == TIMED_OUT || STOP_SIGNALS.iter().any(|signal| code == 128 + signal)
        }
        Ending::Signal(signal) => STOP_SIGNALS.contains(&signal),
        Ending::Stopped => false,
    };
    !run.ending.is_success() && (run.interruption.is_some() || !cut_off)
}
