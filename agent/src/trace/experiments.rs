//! `--experiments`: the command again, first with the `block` of settings for its caches. A setting of
//! the user's that a finding suspects is then changed alone, in turn with unchanged runs.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use firstcall_diagnosis::experiments::describe_change;
use firstcall_diagnosis::{plan, start_failure};
use firstcall_report::trace::caches::CACHES;
use firstcall_report::trace::{ActivityKind, Ending, SettingsBlock, TracedRun, subjects};
use firstcall_report::{Change, Conditions, Experiment, Failure, settings};

use super::block::{BlockFolder, is_placed, trial};
use super::machine::Surroundings;
use super::runner::Runner;
use crate::measure::experiment;
use crate::measure::variables::{Variables, conditions};
use crate::ui;

#[derive(Default)]
pub(crate) struct Experiments {
    pub(crate) block: Option<SettingsBlock>,
    pub(crate) paired: Vec<Experiment>,
    pub(crate) notes: Vec<String>,
    /// How `explain` should exit, if the user interrupted the experiments.
    pub(crate) interruption: Option<Ending>,
    /// They ended early, and not because the user interrupted them.
    pub(crate) has_failed: bool,
}

/// The command put its own value in place of ours, as a wrapper script may.
#[derive(Debug, thiserror::Error)]
#[error("the command sets that itself")]
struct Overridden;

/// `facts` are those of the `first` run. Without a `folder`, no block is tried.
pub(crate) fn run(
    runner: &Runner,
    first: &TracedRun,
    facts: &Surroundings,
    folder: Option<&BlockFolder>,
    shows_progress: bool,
) -> Experiments {
    let mut done = Experiments::default();
    if let Some(reason) = unfinished(first).or_else(|| nothing_to_try(first)) {
        let note = format!("No experiment was run, since the command {reason}.");
        done.notes.push(note);
        return done;
    }
    let mut reruns = Reruns {
        runner,
        first,
        shows_progress,
        runs: 1,
        interruption: None,
    };
    if let Err(why) = reruns.all(facts, folder, &mut done) {
        done.notes
            .push(format!("The experiments ended early: {why:#}."));
        done.has_failed = !reruns.was_interrupted();
    }
    done.interruption = reruns.interruption;
    done
}

/// Completes "the command …". A cache that the user has placed may be the very reason why the run
/// showed nothing: it can make a start too short for any sample.
fn nothing_to_try(first: &TracedRun) -> Option<&'static str> {
    let shows_nothing = first.trace.is_ok() && first.processes().is_empty() && !may_compile(first);
    let has_cache = CACHES.iter().any(|cache| is_placed(cache));
    (shows_nothing && !has_cache).then_some("made no CUDA call, and showed no Python or compiler")
}

/// A warm cache can hide its compiler, so any Python counts.
fn may_compile(run: &TracedRun) -> bool {
    let kinds = [ActivityKind::Import, ActivityKind::Compile];
    let mut rows = run.wait.account.iter().map(|row| &row.activity);
    rows.any(|row| kinds.contains(&row.kind) || row.is(subjects::UNREAD_PYTHON))
}

/// Completes "the command …".
fn unfinished(first: &TracedRun) -> Option<&'static str> {
    if first.interruption.is_some() {
        Some("was interrupted")
    } else if first.was_given_up() {
        Some("was stopped far over its budget")
    } else if !first.ending.is_success() {
        Some("failed")
    } else if first.missed_goal.is_some() {
        Some("never came to what was waited for")
    } else {
        None
    }
}

pub(super) struct Reruns<'a> {
    runner: &'a Runner<'a>,
    first: &'a TracedRun,
    shows_progress: bool,
    /// The runs so far, the user's own included.
    runs: usize,
    interruption: Option<Ending>,
}

impl<'a> Reruns<'a> {
    pub(super) fn first(&self) -> &'a TracedRun {
        self.first
    }

    pub(super) fn was_interrupted(&self) -> bool {
        self.interruption.is_some()
    }

    fn all(
        &mut self,
        facts: &Surroundings,
        folder: Option<&BlockFolder>,
        done: &mut Experiments,
    ) -> Result<()> {
        // A program that does without CUDA can still gain from the caches of its compilers.
        if let Some(folder) = folder
            && (start_failure(self.first).is_none() || may_compile(self.first))
        {
            self.show("trying settings for the caches, usually in three more runs.");
            trial::run(self, folder, &mut done.block)?;
        }
        for planned in plan(facts.evidence(self.first), None) {
            let what = describe_change(&planned.change);
            match self.pairs(planned.change, &what, facts.driver_folder.as_deref()) {
                Err(error) if error.is::<Overridden>() => {
                    let note = format!("Since {error}, {what} could not be tried.");
                    done.notes.push(note);
                }
                tried => done.paired.push(tried?),
            }
        }
        Ok(())
    }

    fn pairs(&mut self, change: Change, what: &str, driver: Option<&Path>) -> Result<Experiment> {
        let scratch = tempfile::TempDir::with_prefix("firstcall-")?;
        experiment::run(&[change], self.first.timed().0.id(), |changes| {
            let variables = experiment::variables(changes, scratch.path(), driver);
            let run = if changes.is_empty() {
                self.rerun_expecting_same_ending("as things are", &variables)?
            } else {
                self.rerun(&format!("with {what}"), &variables)?
            };
            if overrides(&run, &variables) {
                bail!(Overridden);
            }
            Ok(self.check(&run).map(|()| run.timed().1))
        })
    }

    /// Whether `run` worked. The exit status alone does not show that, because many
    /// programs fall back to the CPU and exit with 0.
    fn check(&self, run: &TracedRun) -> Result<(), Failure> {
        match start_failure(run) {
            Some(failure) => Err(failure),
            None if self.did_as_well(run) => Ok(()),
            None => Err(Failure::default()),
        }
    }

    /// Whether `run` came as far as the first run.
    pub(super) fn did_as_well(&self, run: &TracedRun) -> bool {
        let stopped_earlier = self.first.first_call().is_some() && run.first_call().is_none()
            || self.first.first_kernel().is_some() && run.first_kernel().is_none()
            || start_failure(self.first).is_none() && start_failure(run).is_some();
        !stopped_earlier && run.ending == self.first.ending
    }

    /// Runs the command again, and fails unless it ends as the first run did.
    pub(super) fn rerun_expecting_same_ending(
        &mut self,
        how: &str,
        variables: &Variables,
    ) -> Result<TracedRun> {
        let run = self.rerun(how, variables)?;
        ensure!(
            run.ending == self.first.ending,
            "run again with no input, the command ended otherwise than the first time"
        );
        Ok(run)
    }

    /// `how` completes "run 2, …".
    pub(super) fn rerun(&mut self, how: &str, variables: &Variables) -> Result<TracedRun> {
        self.runs += 1;
        let name = format!("run {}", self.runs);
        self.show(&format!("{name}, {how}..."));
        let run = self.runner.rerun(variables)?;
        self.interruption = run.interruption.map(Ending::Signal);
        ensure!(run.interruption.is_none(), "they were interrupted");
        self.show(&format!("{name} took {}.", run.wait.ns));
        Ok(run)
    }

    fn show(&self, progress: &str) {
        if self.shows_progress {
            ui::note(&format!("firstcall: {progress}"));
        }
    }
}

fn overrides(run: &TracedRun, variables: &Variables) -> bool {
    let set = variables.iter();
    let given = conditions(set.filter_map(|(name, value)| Some((name.into(), value.clone()?))));
    let differs = |seen: &Conditions| {
        variables.iter().any(|(name, _)| {
            let still_eager = settings::eager_variable(seen) == Some(name);
            still_eager || seen.setting(name) != given.setting(name)
        })
    };
    run.processes()
        .iter()
        .any(|process| differs(&process.conditions))
}
