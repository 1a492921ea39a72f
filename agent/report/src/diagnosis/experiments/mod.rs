//! What an experiment showed, and what that means for a finding. The agent runs the experiments,
//! for `doctor` and for `explain`.

mod effect;
mod remedy;
mod summary;

pub use effect::Effect;
pub(super) use remedy::remedy;
pub use remedy::{Remedy, helpful_changes};
pub use summary::{describe_change, summary};

use super::context::Context;
use super::{Finding, Fix, Impact, Line, Status};
use crate::catalogue::FIRST_CALL;
use crate::trace::Span;
use crate::{Change, Experiment, settings};

impl Context<'_> {
    /// The experiment that tried `change` on its own. Of several, the one that helped most.
    pub(super) fn experiment_with(&self, change: &Change) -> Option<&Experiment> {
        let applies = |experiment: &&Experiment| matches!(&experiment.changes[..], [one] if is_same(one, change));
        let all = self.experiments.iter().filter(applies);
        all.max_by_key(|experiment| Effect::of(experiment).gain())
    }

    /// Marks `finding` as proven or ruled out, according to the experiment with `change` if there
    /// was one. It also adds the command for `change` to the fix, unless that could do harm.
    pub(super) fn apply_experiment(&self, finding: Finding, change: &Change) -> Finding {
        let Some(experiment) = self.experiment_with(change) else {
            let fix = self.offer(&finding.fix.text, change, false);
            return finding.with_fix(fix);
        };
        let (effect, mut finding) = (
            Effect::of(experiment),
            finding.with_evidence(summary(experiment)),
        );
        match effect {
            Effect::Saves { saving, .. } => {
                (finding.status, finding.impact) = (Status::Proven, Impact::Time(saving));
                finding.delays_start |= experiment.metric == FIRST_CALL.id;
            }
            // What failed may be only one probe, so this does not mean that CUDA does not start.
            Effect::Fixes => finding.status = Status::Proven,
            Effect::Negligible | Effect::Slows { .. } => return finding.ruled_out(),
            // Failed runs have no timings, so they cannot rule out a delay. They rule out a cause
            // of a start-up failure if both arms failed in the same way.
            Effect::StillFails
                if self.failed() && experiment.baseline.failure == experiment.changed.failure =>
            {
                return finding.ruled_out();
            }
            Effect::Breaks => {
                return finding
                    .with_fix(Fix::new("None is known: the change that was tried fails."));
            }
            Effect::StillFails | Effect::Unclear => {}
        }
        let helps_whole_run =
            effect.gain().is_some() && experiment.metric != Span::ToFirstKernel.id();
        let fix = self.offer(&finding.fix.text, &experiment.changes[0], helps_whole_run);
        finding.with_fix(fix)
    }

    /// The fix that applies `change`. A setting that shortens a program's start can slow the rest
    /// of it, so `explain` gives the command only if the whole program was faster with it, or if it
    /// restores a default.
    fn offer(&self, text: &str, change: &Change, helps_whole_run: bool) -> Fix {
        let Some(run) = self.run else {
            return self.by_change(text, change);
        };
        let sets_itself = match change {
            Change::Set { name, .. } | Change::Unset { name } => {
                run.given.setting(name) != self.conditions.setting(name)
            }
            _ => false,
        };
        if sets_itself {
            return Fix::new(format!(
                "{text} The command sets the variable itself, so change it there."
            ));
        }
        let restores_default = match change {
            Change::Unset { name } => name != settings::MAX_CONNECTIONS,
            Change::Set { value, .. } => value == "LAZY",
            // A cache changes nothing that the program computes.
            Change::BytecodeCache | Change::CompileCache => true,
            other => *other == Change::DriverLibcuda,
        };
        if restores_default || helps_whole_run {
            return self.by_change(text, change);
        }
        let timed = self
            .experiments
            .iter()
            .any(|e| e.metric != Span::ToFirstKernel.id());
        match Line::experiments(self) {
            Some(line) if !timed => Fix::new(format!(
                "{text} Before you keep the change, measure the whole command with it:"
            ))
            .line(line),
            _ => Fix::new(format!(
                "{text} Before you keep the change, measure your whole command with it."
            )),
        }
    }
}

impl Finding {
    pub(super) fn ruled_out(self) -> Self {
        Self {
            status: Status::RuledOut,
            impact: Impact::Unknown,
            fix: Fix::general(self.cause),
            ..self
        }
    }
}

fn is_same(experiment: &Change, wanted: &Change) -> bool {
    let queues = settings::MAX_CONNECTIONS;
    match (experiment, wanted) {
        (Change::OneVisibleDevice { .. }, Change::OneVisibleDevice { .. }) => true,
        // Reports from the first release set the default count, and later ones unset the variable.
        _ if *wanted == Change::unset(queues) && *experiment == Change::set(queues, "8") => true,
        _ => experiment == wanted,
    }
}

/// Fewer work queues than the default save 60 ms once, and made programs with several streams up
/// to 7 times slower on an H100. A probe has one stream, so it cannot show that.
fn reduces_queues(change: &Change) -> bool {
    matches!(change, Change::Set { name, value }
        if name == settings::MAX_CONNECTIONS
            && value.parse().is_ok_and(|count: u32| count < settings::DEFAULT_CONNECTIONS))
}
