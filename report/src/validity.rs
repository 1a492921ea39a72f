//! Whether a report's timings describe its machine. The diagnosis, `compare` and the server all go
//! by these answers.

use crate::catalogue::FIRST_CALL;
use crate::{Gpu, Measurement, Nanos, Report, stats};

/// A median above this is no measurement: the agent gives up on a probe long before.
pub const CEILING: Nanos = Nanos::from_millis(3_600_000);

/// A process is starved when it waits for a CPU for this share of its time, and at least this long.
const STARVED_SHARE: f64 = 0.2;
const STARVED_WAIT: Nanos = Nanos::from_millis(30);

/// With less than a tenth of the CPUs' time idle, a probe cannot count on finding one free.
const FULL_LOAD_PERCENT: u32 = 90;

/// Other work that spoilt a run's timings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Disturbance {
    BusyGpu,
    BusyCpus,
}

/// How a run showed that the CPUs were too busy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Starvation {
    /// The first call waited this long for a CPU.
    FirstCall(Nanos),
    /// Some probe waited for this percentage of the time that it wanted a CPU.
    Waited(u32),
    /// The CPUs were busy for this percentage of some probe's time.
    Loaded(u32),
}

impl Disturbance {
    pub fn sentence(self) -> &'static str {
        match self {
            Self::BusyGpu => "The GPU was busy with another job. Measure again when it is idle.",
            Self::BusyCpus => {
                "The CPUs were too busy to run it promptly. Measure again when the machine is idle."
            }
        }
    }
}

/// Why the report's timings do not describe its machine, in sentences. `None` if they do.
pub fn why_not_counted(report: &Report) -> Option<&'static str> {
    if report.unread.is_some() {
        return Some("This version cannot read all of the report.");
    }
    if !is_credible(report) {
        return Some("The timings cannot be those of an NVIDIA GPU.");
    }
    disturbances(report).next().map(Disturbance::sentence)
}

pub fn disturbances(report: &Report) -> impl Iterator<Item = Disturbance> {
    let gpu = (report.conditions.busy == Some(true)).then_some(Disturbance::BusyGpu);
    let cpus = starvation(report).map(|_| Disturbance::BusyCpus);
    gpu.into_iter().chain(cpus)
}

/// Whether it was read whole, and its timings can be those of an NVIDIA GPU.
pub fn is_credible(report: &Report) -> bool {
    report.unread.is_none()
        && !report.gpu.as_ref().is_some_and(Gpu::is_emulated)
        && impossibilities(report).is_empty()
}

/// A sentence for each figure that no GPU can have given.
pub fn impossibilities(report: &Report) -> Vec<String> {
    let timed = |series: &Measurement| series.known_metric().and(series.median()).is_some();
    // A broken run may have timings and no GPU name, because loading libcuda is timed first.
    let nameless =
        report.gpu.is_none() && !report.is_broken() && report.measurements.iter().any(timed);
    let nameless = nameless.then(|| "It has timings but names no GPU.".to_owned());
    let out_of_range = report.measurements.iter().filter_map(|series| {
        let (floor, median) = (series.known_metric()?.floor, series.median()?);
        (!(floor..=CEILING).contains(&median)).then(|| {
            format!(
                "{} took {median}, which is physically impossible: the range is {floor} to {CEILING}.",
                crate::text::excerpt(&series.label(), 100)
            )
        })
    });
    nameless.into_iter().chain(out_of_range).collect()
}

/// The sign that the CPUs were too busy at some time in the run. A failure to start counts however
/// busy they were.
pub fn starvation(report: &Report) -> Option<Starvation> {
    let first_call = report.main_series(&FIRST_CALL)?;
    let duration = first_call.median()?;
    if let Some(wait) = stats::median(&first_call.cpu_wait_ns)
        && is_starved(wait, duration)
    {
        return Some(Starvation::FirstCall(wait));
    }
    let conditions = &report.conditions;
    match (conditions.cpu_wait_percent, conditions.cpu_load_percent) {
        (Some(wait), _) if f64::from(wait) / 100.0 >= STARVED_SHARE => {
            Some(Starvation::Waited(wait))
        }
        (_, Some(load @ FULL_LOAD_PERCENT..)) => Some(Starvation::Loaded(load)),
        _ => None,
    }
}

pub fn is_starved(wait: Nanos, of: Nanos) -> bool {
    wait >= STARVED_WAIT && wait.as_f64() >= STARVED_SHARE * of.as_f64()
}
