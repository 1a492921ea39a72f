//! `first_call` and its phases. One sample is one fresh process:
//!
//! ```text
//! | load | init | query | context | first_alloc | module_load | first_launch | second_launch | teardown
//! |<------------------------------ first_call ------------------------------>|
//! ```
//!
//! At each bar the child tells the parent where it is, so that a hang can be named. That takes
//! microseconds and is left out: `first_call` is the sum of its phases.

use std::time::{Duration, Instant};

use anyhow::Result;
use firstcall_report::catalogue::{
    CONTEXT, FIRST_ALLOC, FIRST_CALL, FIRST_LAUNCH, INIT, LOAD, MODULE_LOAD, Metric, QUERY,
    SECOND_LAUNCH, Section, TEARDOWN,
};
use firstcall_report::{Measurement, Nanos, Outcome, Profile};
use serde::{Deserialize, Serialize};

use crate::measure::child::cuda::{Context, Cuda, Device};
use crate::measure::child::kernel::{Kernel, RESULT_BYTES};
use crate::measure::child::{Child, ChildRole, device};
use crate::measure::protocol::{ChildEvent, ProbeError};
use crate::measure::session::{ChildResults, ChildTask, Repeat, Session, placeholder};

/// Its argument is a [`Mode`], or none for an ordinary start.
pub(crate) static ROLE: ChildRole = ChildRole {
    name: "startup",
    body,
};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Mode {
    /// The child waits for a line before it starts, and again before it releases its context.
    Together,
    /// The child ends once it has found the device.
    WithoutContext,
}

/// Stopping rules, as a number of samples and seconds. Sampling ends once both are reached for any
/// rule. So a healthy machine gives ten or more samples, one that takes 13 s gives three, and one
/// that takes minutes gives one.
fn stops(profile: Profile) -> &'static [(usize, u64)] {
    match profile {
        Profile::Quick => &[(3, 0), (1, 60)],
        Profile::Full => &[(30, 0), (10, 20), (3, 60), (1, 180)],
        _ => &[(15, 0), (10, 3), (3, 20), (1, 60)],
    }
}

/// Takes samples until there are enough. `results` may hold the first already.
pub(crate) fn sample(
    session: &Session,
    device: u32,
    profile: Profile,
    results: &mut ChildResults,
) -> Result<()> {
    let start = Instant::now();
    let mut told = false;
    loop {
        let samples = results.of(&FIRST_CALL).map_or(&[][..], |s| &s.samples_ns);
        let enough = |(count, seconds): &(usize, u64)| {
            samples.len() >= *count && start.elapsed() >= Duration::from_secs(*seconds)
        };
        if results.error.is_some() || stops(profile).iter().any(enough) {
            return Ok(());
        }
        if let Some(slow) = samples
            .last()
            .filter(|s| !told && **s > Nanos::from_millis(2_000))
        {
            told = true;
            let note =
                format!("CUDA takes {slow} to start here, so each probe takes fewer samples.");
            session.progress.say(&note);
        }
        session.progress.part(samples.len(), stops(profile)[0].0);
        session.run(&ChildTask::new(&ROLE, device), results)?;
    }
}

/// The run's series. An error is recorded on `first_call` and on the phase that failed. Later
/// phases are marked as skipped.
pub(crate) fn finish(results: ChildResults) -> Vec<Measurement> {
    let phase = results
        .error
        .as_ref()
        .map(|error| error.failure.phase.clone());
    let steps = || Section::Phase.metrics().chain([&SECOND_LAUNCH, &TEARDOWN]);
    let broken = steps().filter(|step| Some(step.id) == phase.as_deref());
    let within = Section::Phase
        .metrics()
        .any(|step| Some(step.id) == phase.as_deref());
    let blamed = broken.chain(within.then_some(&FIRST_CALL));
    let mut series = results.finish(blamed.map(placeholder));
    for step in steps() {
        if series.iter().all(|s| s.metric != step.id) {
            series.push(Measurement::unmeasured(
                step,
                Outcome::Skipped,
                "an earlier step failed",
            ));
        }
    }
    let headline = series.iter().position(|s| s.metric == FIRST_CALL.id);
    series[..=headline.unwrap_or(0)].rotate_right(1);
    series
}

/// `first_call` with every other GPU hidden.
pub(crate) fn with_one_visible(session: &Session, device: u32) -> Result<Measurement> {
    let mut results = ChildResults::default();
    let task = ChildTask::new(&ROLE, device).hide_other_gpus();
    session.repeat(&task, Repeat::up_to(5, 5), &mut results)?;
    Ok(total_only(results, &FIRST_CALL).with("visible", 1))
}

/// Only the total of some start-ups, as a series of `metric`.
pub(crate) fn total_only(results: ChildResults, metric: &Metric) -> Measurement {
    let mut series = results.finish([placeholder(&FIRST_CALL)]).into_iter();
    let total = series.find(|series| series.metric == FIRST_CALL.id);
    Measurement {
        metric: metric.id.to_owned(),
        revision: metric.revision,
        ..total.unwrap_or_else(|| placeholder(metric))
    }
}

fn body(child: &mut Child) -> Result<(), ProbeError> {
    let mode: Option<Mode> = child.args()?;
    let together = mode == Some(Mode::Together);
    if together {
        child.ready();
    }
    let target = child.target();
    let mut phases = Phases {
        child,
        wall: Nanos(0),
        cpu: Nanos(0),
        earlier_wait: cpu_wait(),
    };
    let cuda = phases.time(&LOAD, || Cuda::load(&target))?;
    if let Some(file) = cuda.file() {
        phases.child.send(&ChildEvent::Libcuda(file));
    }
    if mode == Some(Mode::WithoutContext) {
        let found = find_device(&mut phases, &cuda);
        child.send(&ChildEvent::Device(device::facts(child, &cuda)));
        return found.map(drop);
    }
    let started = start(phases, &cuda);
    child.send(&ChildEvent::Device(device::facts(child, &cuda)));
    let (device, context) = started?;
    if together {
        child.ready();
    }
    let ((), teardown) = child.sample(&TEARDOWN, || cuda.release_primary(context, device))?;
    child.record(teardown);
    Ok(())
}

fn find_device(phases: &mut Phases, cuda: &Cuda) -> Result<Device, ProbeError> {
    let target = phases.child.target();
    phases.time(&INIT, || cuda.init())?;
    phases.time(&QUERY, || cuda.device(&target))
}

fn start(mut phases: Phases, cuda: &Cuda) -> Result<(Device, Context), ProbeError> {
    let seed = fastrand::u64(..);
    let device = find_device(&mut phases, cuda)?;
    let context = phases.time(&CONTEXT, || cuda.primary_context(device))?;
    let result = phases.time(&FIRST_ALLOC, || cuda.allocate(RESULT_BYTES))?;
    let kernel = phases.time(&MODULE_LOAD, || Kernel::load(cuda, result))?;
    phases.time(&FIRST_LAUNCH, || kernel.run_checked(cuda, seed))?;

    let mut total = Measurement::measured(&FIRST_CALL, vec![phases.wall]);
    total.cpu_ns = vec![phases.cpu];
    // The count includes the moments between the phases, which are no part of the total.
    let waits = cpu_wait().zip(phases.earlier_wait);
    let wait = waits.map(|(now, earlier)| now.saturating_sub(earlier).min(phases.wall));
    total.cpu_wait_ns.extend(wait);
    phases.child.record(total);
    phases.time(&SECOND_LAUNCH, || kernel.run_checked(cuda, !seed))?;
    Ok((device, context))
}

fn cpu_wait() -> Option<Nanos> {
    Some(crate::facts::cpu_contention()?.contended)
}

/// Records phases and keeps their sum.
struct Phases<'a> {
    child: &'a mut Child,
    wall: Nanos,
    cpu: Nanos,
    /// What the process had waited for a CPU before the first phase.
    earlier_wait: Option<Nanos>,
}

impl Phases<'_> {
    fn time<T>(
        &mut self,
        phase: &Metric,
        work: impl FnOnce() -> Result<T, ProbeError>,
    ) -> Result<T, ProbeError> {
        let (value, series) = self.child.sample(phase, work)?;
        self.wall = series.samples_ns.iter().copied().chain([self.wall]).sum();
        self.cpu = series.cpu_ns.iter().copied().chain([self.cpu]).sum();
        self.child.record(series);
        Ok(value)
    }
}
