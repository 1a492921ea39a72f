//! `--experiments`: the command again, with one setting changed, in turn with unchanged runs.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use firstcall_diagnosis::experiments::describe_change;
use firstcall_diagnosis::{Evidence, jit_time, plan, start_failure};
use firstcall_report::trace::{Ending, JitExperiment, TimedSpan, TracedRun};
use firstcall_report::{Change, Conditions, Experiment, Failure, settings};

use super::machine::Surroundings;
use super::runner::Runner;
use crate::measure::experiment;
use crate::measure::experiment::private_cache;
use crate::measure::variables::{Variables, conditions};
use crate::{facts, ui};

#[derive(Default)]
pub(crate) struct Experiments {
    pub(crate) paired: Vec<Experiment>,
    pub(crate) jit: Option<JitExperiment>,
    pub(crate) notes: Vec<String>,
    /// How `explain` should exit, if the user interrupted the experiments.
    pub(crate) interruption: Option<Ending>,
}

/// The command put its own value in place of ours, as a wrapper script may.
#[derive(Debug, thiserror::Error)]
#[error("the command sets that itself")]
struct Overridden;

/// `facts` are those of the `first` run.
pub(crate) fn run(runner: &Runner, first: &TracedRun, facts: &Surroundings) -> Experiments {
    let mut reruns = Reruns {
        runner,
        first,
        evidence: facts.evidence(first),
        driver_folder: facts.driver_folder.as_deref(),
        done: Experiments::default(),
    };
    let made_no_call = first
        .trace
        .as_ref()
        .is_ok_and(|trace| trace.processes.is_empty());
    let skip_reason = if first.interruption.is_some() {
        Some("was interrupted")
    } else if first.was_given_up() {
        Some("was stopped far over its budget")
    } else if !first.ending.is_success() {
        Some("failed")
    } else if made_no_call && plan(reruns.evidence, None).is_empty() {
        Some("made no CUDA call")
    } else {
        None
    };
    let note = match skip_reason {
        Some(skip_reason) => Some(format!(
            "No experiment was run, since the command {skip_reason}."
        )),
        None => (reruns.all().err()).map(|why| format!("The experiments ended early: {why:#}.")),
    };
    reruns.done.notes.extend(note);
    reruns.done
}

struct Reruns<'a> {
    runner: &'a Runner<'a>,
    first: &'a TracedRun,
    evidence: Evidence<'a>,
    driver_folder: Option<&'a Path>,
    done: Experiments,
}

impl Reruns<'_> {
    fn all(&mut self) -> Result<()> {
        let scratch = tempfile::TempDir::with_prefix("firstcall-")?;
        for planned in plan(self.evidence, None) {
            let what = describe_change(&planned.change);
            progress(&format!("with and without {what}"));
            let tried = self.pairs(planned.change, scratch.path());
            let tried = self.unless_overridden(tried, &what)?;
            self.done.paired.extend(tried);
        }
        // Without a driver nothing is compiled, so there is no JIT to time.
        let without_cuda = self.first.trace.is_ok() && self.first.first_call().is_none();
        if without_cuda || start_failure(self.first).is_some() {
            return Ok(());
        }
        progress("twice on an empty JIT cache, and once without JIT");
        let tried = self.jit(scratch.path());
        self.done.jit = self.unless_overridden(tried, "an empty JIT cache")?;
        Ok(())
    }

    fn unless_overridden<T>(&mut self, tried: Result<T>, what: &str) -> Result<Option<T>> {
        match tried {
            Err(error) if error.is::<Overridden>() => {
                self.done
                    .notes
                    .push(format!("Since {error}, {what} could not be tried."));
                Ok(None)
            }
            other => other.map(Some),
        }
    }

    fn pairs(&mut self, change: Change, scratch: &Path) -> Result<Experiment> {
        let whole = experiment::shortens_whole_wait(&change);
        let against_empty = change == Change::CompileCache;
        let timed = |run: &TracedRun| {
            if whole {
                (TimedSpan::Wall, run.wait.ns)
            } else {
                run.timed()
            }
        };
        experiment::run(&[change], timed(self.first).0.id(), |changes| {
            let run = match changes {
                // The first run has filled the user's own caches, so the baseline needs empty ones.
                [] if against_empty => {
                    let empty = tempfile::tempdir_in(scratch)?;
                    self.rerun_expecting_same_ending(&experiment::compile_caches(empty.path()))?
                }
                [] => self.rerun_expecting_same_ending(&Variables::new())?,
                _ => self.rerun(&experiment::variables(changes, scratch, self.driver_folder))?,
            };
            Ok(self.check(&run).map(|()| timed(&run).1))
        })
    }

    /// Whether `run` worked. The exit status alone does not show that, because many
    /// programs fall back to the CPU and exit with 0.
    fn check(&self, run: &TracedRun) -> Result<(), Failure> {
        if let Some(failure) = start_failure(run) {
            return Err(failure);
        }
        let stopped_earlier = self.first.first_call().is_some() && run.first_call().is_none()
            || self.first.first_kernel().is_some() && run.first_kernel().is_none();
        if stopped_earlier || run.ending != self.first.ending {
            return Err(Failure::default());
        }
        Ok(())
    }

    fn jit(&mut self, scratch: &Path) -> Result<JitExperiment> {
        let cache = scratch.join("empty");
        let variables = private_cache(&cache);
        let mut empty = self.rerun_expecting_same_ending(&variables)?;
        let cache_bytes = facts::folder_bytes(&cache);
        empty.cache_growth = cache_bytes;
        empty.given = given(&variables);
        let filled = self.rerun_expecting_same_ending(&variables)?;
        // This run needs an empty cache, or cached code would hide that JIT is disabled.
        let mut forbidden = private_cache(&scratch.join("forbidden"));
        forbidden.push((settings::DISABLE_PTX_JIT.into(), Some("1".into())));
        let without = self.rerun(&forbidden)?;
        let works_without_jit = without.ending == empty.ending
            && without.first_kernel().is_some() == empty.first_kernel().is_some();
        let empty_cache_ns = empty.timed().1;
        let filled_cache_ns = filled.timed().1;
        let cost_ns = match empty.trace {
            Ok(_) => jit_time(Evidence {
                run: Some(&empty),
                ..self.evidence
            }),
            Err(_) => (cache_bytes > 0 && !works_without_jit)
                .then(|| empty_cache_ns.saturating_sub(filled_cache_ns)),
        };
        Ok(JitExperiment {
            empty_cache_ns,
            filled_cache_ns,
            cache_bytes,
            cost_ns,
            works_without_jit,
        })
    }

    /// Runs the command again, and fails unless it ends as the first run did.
    fn rerun_expecting_same_ending(&mut self, variables: &Variables) -> Result<TracedRun> {
        let run = self.rerun(variables)?;
        ensure!(
            run.ending == self.first.ending,
            "run again with no input, the command ended otherwise than the first time"
        );
        Ok(run)
    }

    fn rerun(&mut self, variables: &Variables) -> Result<TracedRun> {
        let run = self.runner.rerun(variables)?;
        self.done.interruption = run.interruption.map(Ending::Signal);
        ensure!(run.interruption.is_none(), "they were interrupted");
        // A trace records only that the cache path is set, not its value. So whether the command
        // sets its own is known only from the first run.
        let moves_cache = variables
            .iter()
            .any(|(name, _)| name == settings::CACHE_PATH);
        if moves_cache && !self.first.uses_given_cache() || overrides(&run, variables) {
            bail!(Overridden);
        }
        Ok(run)
    }
}

/// Only on a terminal, so that redirected standard error holds just the summary.
fn progress(what: &str) {
    if console::user_attended_stderr() {
        ui::note(&format!("firstcall: running the command again, {what}"));
    }
}

fn given(variables: &Variables) -> Conditions {
    let set = variables.iter();
    conditions(set.filter_map(|(name, value)| Some((name.into(), value.clone()?))))
}

fn overrides(run: &TracedRun, variables: &Variables) -> bool {
    let given = given(variables);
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
