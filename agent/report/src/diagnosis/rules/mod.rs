//! The rules. Each checks the evidence for one cause, and returns a finding or nothing.

mod delay;
mod failure;

use std::cmp::Reverse;

pub use delay::slow_metrics;
pub(super) use delay::{cache_change_to_try, cache_changes_to_try, only_gpu_used};

use super::context::Context;
use super::platform::Platform;
use super::{Evidence, Finding, Impact, Status, causes};
use crate::Nanos;

/// The findings, in the order in which they deserve attention.
pub(super) fn apply(cx: &Context) -> Vec<Finding> {
    let mut found = failure::findings(cx);
    if !cx.failed() {
        found.extend(delay::findings(cx));
    }
    // A fix's text calls the agent `firstcall`, which may not be on the user's PATH.
    let agent = format!(
        "`{}",
        cx.local.agent_line("", cx.platform == Platform::Windows)
    );
    for finding in &mut found {
        finding.fix.text = finding.fix.text.replace("`firstcall ", &agent);
    }
    found.sort_by_key(|finding| {
        let invalidates_run = cx.run.is_none() && causes::DISTURBANCES.contains(&finding.cause);
        // All that a program's findings cost is a part of its wait, so they go by seconds alone.
        let is_part_of_wait = finding.delays_start || cx.run.is_some();
        (
            finding.status == Status::RuledOut,
            finding.optional,
            finding.impact != Impact::Fatal,
            !invalidates_run,
            !(is_part_of_wait && cx.wait_is_long()),
            Reverse(finding.impact),
            finding.status,
        )
    });
    found
}

/// The time that a traced run spent in the driver's PTX compiler, where it matters.
pub fn jit_time(evidence: Evidence) -> Option<Nanos> {
    delay::compiling(&Context::new(evidence))
}
