//! Sentences that describe an experiment and its result.

use firstcall_report::trace::TimedSpan;
use firstcall_report::{Change, Experiment, Nanos, describe, text};

use super::effect::{CONFIDENCE, Effect};
use super::reduces_queues;
use crate::evidence::step_name;

/// What was tried and what came of it.
pub fn summary(experiment: &Experiment) -> String {
    let changes: Vec<String> = experiment.changes.iter().map(describe_change).collect();
    let on_probe = span(experiment).is_none();
    let warning = if on_probe && experiment.changes.iter().any(reduces_queues) {
        " That is not advised: fewer queues can make a program with several streams far slower."
    } else {
        ""
    };
    format!(
        "With {}, {}.{warning}",
        text::and_list(&changes),
        outcome(experiment)
    )
}

fn span(experiment: &Experiment) -> Option<TimedSpan> {
    TimedSpan::ALL
        .into_iter()
        .find(|span| span.id() == experiment.metric)
}

/// A clause, such as "the first CUDA call goes from 224 ms to 131 ms, a saving of …".
pub(super) fn outcome(experiment: &Experiment) -> String {
    let what = span(experiment).map_or_else(
        || step_name(&experiment.metric),
        |span| span.description().into(),
    );
    let (baseline, changed) = (&experiment.baseline, &experiment.changed);
    // Means, so that their difference is the saving that the sentence goes on to give.
    let [before, after] = [baseline, changed].map(|arm| {
        let total: Nanos = arm.samples_ns.iter().copied().sum();
        Nanos(total.0 / arm.samples_ns.len().max(1) as u64)
    });
    let pairs = changed.samples_ns.len().min(baseline.samples_ns.len());
    let pairs = text::count(pairs, "pair");
    let failure = changed.failure.as_ref().map(describe::failure);
    let failure = failure.unwrap_or_default();
    let interval = |low, high| {
        format!(
            "({:.0}% interval {low} to {high}, {pairs})",
            CONFIDENCE * 100.0
        )
    };
    match Effect::of(experiment) {
        Effect::Saves { saving, low, high } => format!(
            "{what} goes from {before} to {after}, a saving of {saving} {}",
            interval(low, high)
        ),
        Effect::Slows { cost, low, high } => format!(
            "{what} is slower: it goes from {before} to {after}, a slowdown of {cost} {}",
            interval(low, high)
        ),
        Effect::Fixes => format!("{what} works, in {after}, where it failed before"),
        Effect::Breaks if span(experiment).is_some() => "the command fails".to_owned(),
        Effect::Breaks => format!("it fails, in {failure}"),
        Effect::StillFails => format!("it still fails, in {failure}"),
        Effect::Negligible => {
            format!("{what} takes {after} against {before}: no saving worth having ({pairs})")
        }
        Effect::Unclear if baseline.failure.is_some() => {
            format!("{what} takes {after}, but one failure without the change may be chance")
        }
        Effect::Unclear => {
            format!("{what} takes {after} against {before}, which {pairs} cannot tell from noise")
        }
    }
}

/// A phrase for `change` that can follow "with".
pub fn describe_change(change: &Change) -> String {
    match change {
        Change::Holder => "a process holding the driver".to_owned(),
        Change::OneVisibleDevice { .. } => "only this GPU visible".to_owned(),
        Change::Set { name, value } => format!("{name}={value}"),
        Change::Unset { name } => format!("{name} unset"),
        Change::WorkingJitCache => "a working JIT cache".to_owned(),
        Change::DriverLibcuda => "the driver's own libcuda".to_owned(),
        Change::BytecodeCache => "a filled cache of Python's bytecode".to_owned(),
        Change::CompileCache => "filled compile caches in place of empty ones".to_owned(),
        Change::Other => "a change that this version does not know".to_owned(),
    }
}
