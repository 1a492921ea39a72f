//! The agent's own measurements of a machine.

use std::ops::Deref;

use firstcall_report::catalogue::{COPY_TO_DEVICE, COPY_TO_HOST, FIRST_CALL, Metric, ROUND_TRIP};
use firstcall_report::{Measurement, Nanos, Outcome, Report};

use super::{Machine, StepFailure};
use crate::Class;
use crate::causes::access::{shared_gpu, vgpu_licence};
use crate::usual::USUAL_FIRST_CALL;

/// Each call that waits for the GPU, and the time from which it is slow. A launch under WDDM or in
/// a virtual machine takes some tens of microseconds. In the public reports a small download took
/// up to 0.55 ms on healthy machines, and 3.2 ms under a faulty driver.
static SLOW_CALLS: [(&Metric, &str, Nanos); 3] = [
    (&ROUND_TRIP, "launch and wait", Nanos::from_micros(150)),
    (&COPY_TO_HOST, "8-byte download", Nanos::from_millis(2)),
    (&COPY_TO_DEVICE, "8-byte upload", Nanos::from_millis(2)),
];

/// It has all of its [`Machine`]'s fields and methods too.
pub(crate) struct Probes<'a> {
    pub(super) machine: &'a Machine<'a>,
    pub(crate) report: &'a Report,
}

pub(crate) struct SlowCall {
    pub(crate) metric: &'static Metric,
    /// Such as "launch and wait".
    pub(crate) name: &'static str,
    pub(crate) time: Nanos,
}

impl<'a> Deref for Probes<'a> {
    type Target = Machine<'a>;

    fn deref(&self) -> &Machine<'a> {
        self.machine
    }
}

impl<'a> Probes<'a> {
    pub(crate) fn median(&self, metric: &'static Metric) -> Option<Nanos> {
        self.report.median(metric)
    }

    /// Other work was found, so the timings say nothing more of the machine.
    pub(crate) fn is_disturbed(&self) -> bool {
        self.has_fault_of(Class::Disturbance)
    }

    /// A cause was found that can explain a delay in any metric.
    pub(crate) fn all_is_slowed(&self) -> bool {
        self.has_fault(&[&shared_gpu::CAUSE, &vgpu_licence::CAUSE])
    }

    /// The first probe that failed in any attempt.
    pub(crate) fn failed_series(&self) -> Option<&'a Measurement> {
        let mut all = self.report.measurements.iter();
        all.find(|series| series.has_failure())
    }

    /// The slowest of the calls that wait for the GPU, if one is slow.
    pub(crate) fn slow_call(&self) -> Option<SlowCall> {
        let slow = SLOW_CALLS.iter().filter_map(|&(metric, name, limit)| {
            let time = self.median(metric).filter(|time| *time > limit)?;
            Some(SlowCall { metric, name, time })
        });
        slow.max_by_key(|call| call.time)
    }
}

/// The evidence for a probe that failed.
pub(crate) fn failure_of(series: &Measurement) -> String {
    let sentence = StepFailure::in_series(series).sentence();
    if series.outcome == Outcome::Measured {
        return format!("{sentence} Other attempts worked.");
    }
    sentence
}

/// The metrics in which `report` may be slow. The server looks up peers on the same driver for
/// each.
pub fn slow_metrics(report: &Report) -> Vec<&'static Metric> {
    let limits = SLOW_CALLS.iter().map(|&(metric, _, limit)| (metric, limit));
    let limits = limits.chain([(&FIRST_CALL, USUAL_FIRST_CALL)]);
    let slow = limits.filter(|(metric, limit)| report.median(metric) > Some(*limit));
    slow.map(|(metric, _)| metric).collect()
}
