//! Whether a run counts. [`objections`] decides it for the terminal, `compare` and the server.

use crate::catalogue::FIRST_CALL;
use crate::text::excerpt;
use crate::{Gpu, Measurement, Nanos, Report, settings, stats};

/// A median above this is no measurement: the agent gives up on a probe long before.
pub const CEILING: Nanos = Nanos::from_millis(3_600_000);

/// A process is starved when it waits for a CPU for this share of its time, and at least this long.
const STARVED_SHARE: f64 = 0.2;
const STARVED_WAIT: Nanos = Nanos::from_millis(30);

/// With less than a tenth of the CPUs' time idle, a probe cannot count on finding one free.
const FULL_LOAD_PERCENT: u32 = 90;

/// A reason to leave a run's timings out. Being slow is never one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Objection {
    /// With the cause.
    Unread(String),
    /// With a sentence on the figure that no GPU can have given.
    Impossible(String),
    Emulated,
    BusyGpu,
    BusyCpus,
    /// With a sentence on the setting. The timings are true of the machine as it is set up, so its
    /// owner can compare them. They only cannot be pooled with those of machines at their defaults.
    Setting(String),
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

const BUSY_GPU: &str = "The GPU was busy with another job. Measure again when it is idle.";
const BUSY_CPUS: &str =
    "The CPUs were too busy to run it promptly. Measure again when the machine is idle.";

impl Objection {
    pub fn sentence(&self) -> String {
        match self {
            Self::Unread(cause) => {
                format!(
                    "This server cannot read all of it ({cause}). The signed file is kept whole."
                )
            }
            Self::Emulated => {
                "This is a translation layer, not NVIDIA's driver on an NVIDIA GPU.".into()
            }
            Self::BusyGpu => BUSY_GPU.into(),
            Self::BusyCpus => BUSY_CPUS.into(),
            Self::Impossible(sentence) | Self::Setting(sentence) => sentence.clone(),
        }
    }
}

/// The gravest comes first. A server pools only the runs that have none.
pub fn objections(report: &Report) -> Vec<Objection> {
    if let Some(cause) = &report.unread {
        return vec![Objection::Unread(cause.clone())];
    }
    let mut all = Vec::from_iter(
        impossibilities(report)
            .into_iter()
            .map(Objection::Impossible),
    );
    if report.gpu.as_ref().is_some_and(Gpu::is_emulated) {
        all.push(Objection::Emulated);
    }
    let conditions = &report.conditions;
    if conditions.busy == Some(true) {
        all.push(Objection::BusyGpu);
    }
    if starvation(report).is_some() {
        all.push(Objection::BusyCpus);
    }
    if conditions.mps == Some(true) {
        let sentence = "The Multi-Process Service was in use, which changes timings.";
        all.push(Objection::Setting(sentence.into()));
    }
    if conditions.confidential_computing == Some(true) {
        let sentence = "Confidential computing was on, which changes timings.";
        all.push(Objection::Setting(sentence.into()));
    }
    for (name, value) in settings::changing_timings(conditions) {
        let value = excerpt(value, 40);
        let sentence = format!("{name} ({value}) changes timings. Unset it and measure again.");
        all.push(Objection::Setting(sentence));
    }
    all
}

/// Why the report's timings do not describe its machine, in sentences. `None` if they do.
pub fn why_not_counted(report: &Report) -> Option<&'static str> {
    match objections(report).first()? {
        Objection::Unread(_) => Some("This version cannot read all of the report."),
        Objection::Impossible(_) | Objection::Emulated => {
            Some("The timings cannot be those of an NVIDIA GPU.")
        }
        Objection::BusyGpu => Some(BUSY_GPU),
        Objection::BusyCpus => Some(BUSY_CPUS),
        Objection::Setting(_) => None,
    }
}

/// Whether it was read whole, and its timings can be those of an NVIDIA GPU.
pub fn is_credible(report: &Report) -> bool {
    !matches!(
        objections(report).first(),
        Some(Objection::Unread(_) | Objection::Impossible(_) | Objection::Emulated)
    )
}

/// Whether CUDA started, and the report is credible. Only then is it set against other machines.
pub fn has_real_timings(report: &Report) -> bool {
    !report.is_broken() && is_credible(report)
}

/// A sentence for each figure that no GPU can have given.
fn impossibilities(report: &Report) -> Vec<String> {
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
                excerpt(&series.label(), 100)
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
