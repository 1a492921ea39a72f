//! The changes that the doctor proved helpful, as one block of shell commands.

use firstcall_report::catalogue::FIRST_CALL;
use firstcall_report::{Change, Experiment, Report};

use super::summary::{outcome, summary};
use super::{Effect, reduces_queues};
use crate::Line;
use crate::evidence::Probes;

#[derive(Clone, Debug, PartialEq)]
pub struct Remedy {
    pub lines: Vec<Line>,
    /// The measured effect of all the commands together, and how long it lasts.
    pub effect: String,
}

/// The changes that helped on their own, and can do no harm. The doctor tries them together.
pub fn helpful_changes(report: &Report) -> Vec<Change> {
    let helpful = report.experiments.iter().filter_map(|experiment| {
        let [change] = &experiment.changes[..] else {
            return None;
        };
        (Effect::of(experiment).gain().is_some() && !reduces_queues(change)).then(|| change.clone())
    });
    helpful.collect()
}

pub(crate) fn remedy(probes: &Probes) -> Option<Remedy> {
    let changes = helpful_changes(probes.report);
    let mut in_order: Vec<&Change> = changes.iter().collect();
    // A holder that is started last inherits the settings above it.
    in_order.sort_by_key(|change| **change == Change::Holder);
    let lines = in_order
        .into_iter()
        .filter_map(|change| Line::of_change(probes, change));
    let lines: Vec<Line> = lines.collect();

    let together = probes.experiments.iter().find(|e| e.changes == changes);
    let effect = match (together.map(outcome), changes.len()) {
        (None, _) => "They were not measured together.".to_owned(),
        (Some(outcome), 1) => format!("With it, {outcome}."),
        (Some(outcome), _) => format!("With all of them together, {outcome}."),
    };
    // The combined experiment times only the first call. Gains in other metrics, such as JIT, are
    // listed separately.
    let times_other_metric = |experiment: &&Experiment| {
        experiment.metric != FIRST_CALL.id
            && experiment.changes != changes
            && experiment
                .changes
                .iter()
                .all(|change| changes.contains(change))
    };
    let mut sentences = vec![effect];
    sentences.extend(
        probes
            .experiments
            .iter()
            .filter(times_other_metric)
            .map(summary),
    );
    sentences.push("Pasted lines do not last over a reboot.".to_owned());
    (!lines.is_empty()).then(|| Remedy {
        lines,
        effect: sentences.join(" "),
    })
}
