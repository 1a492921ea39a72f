//! The child process: the only place where CUDA or NVML is loaded. Any process that has called
//! `cuInit` hides most of the cost that we measure, so the parent must never do so. Every loader
//! here takes a [`Child`], which only [`main`] can make.

pub(crate) mod blas;
pub(crate) mod cuda;
pub(crate) mod device;
pub(crate) mod holder;
pub(crate) mod kernel;
mod library;
pub(crate) mod nvml;
pub(crate) mod runtime;

use std::io::Write;
use std::process::ExitCode;
use std::time::Instant;

use firstcall_report::catalogue::Metric;
use firstcall_report::{Measurement, Nanos};
use serde::de::DeserializeOwned;

use crate::measure::protocol::{ChildEvent, ChildJob, EVENT_PREFIX, ProbeError};
use crate::{facts, os};

/// Something that a child process can be started to do.
pub(crate) struct ChildRole {
    pub(crate) name: &'static str,
    pub(crate) body: fn(&mut Child) -> Result<(), ProbeError>,
}

pub(crate) struct Child {
    job: ChildJob,
    /// Buffered events. They are written together when the next step begins.
    pending: Vec<u8>,
}

/// Runs the role that `job` names: one of `probe_roles`, or one of this module's own.
pub(crate) fn main(job: &str, probe_roles: impl Iterator<Item = &'static ChildRole>) -> ExitCode {
    os::become_child();
    let Ok(job) = serde_json::from_str::<ChildJob>(job) else {
        return ExitCode::from(2);
    };
    let mut roles = probe_roles.chain([&nvml::ROLE, &device::LIST, &holder::ROLE]);
    let Some(role) = roles.find(|role| role.name == job.role) else {
        return ExitCode::from(2);
    };
    let mut child = Child {
        job,
        pending: Vec::new(),
    };
    let last = (role.body)(&mut child).map_or_else(ChildEvent::Failed, |()| ChildEvent::Done);
    if let Some(contention) = facts::cpu_contention() {
        child.send(&ChildEvent::Contention(contention));
    }
    child.send(&last);
    child.flush();
    ExitCode::SUCCESS
}

impl Child {
    pub(crate) fn args<T: DeserializeOwned>(&self) -> Result<T, ProbeError> {
        T::deserialize(&self.job.args)
            .map_err(|_| ProbeError::failed("the probe's job was malformed"))
    }

    pub(crate) fn send(&mut self, event: &ChildEvent) {
        // Start a new line, in case a library printed text without ending its line.
        self.pending.push(b'\n');
        self.pending.extend(EVENT_PREFIX.as_bytes());
        // Only a path that is not Unicode fails. The parent skips the broken line.
        let _ = serde_json::to_writer(&mut self.pending, event);
        self.pending.push(b'\n');
    }

    pub(crate) fn record(&mut self, series: Measurement) {
        self.send(&ChildEvent::Series(series));
    }

    /// Announces the step that follows, which also renews the child's deadline.
    pub(crate) fn step(&mut self, metric: &Metric) {
        self.send(&ChildEvent::Step(metric.id.to_owned()));
        self.flush();
    }

    /// Announces `work` and takes one sample of it, with its CPU time. Neither the announcement
    /// nor the reading of the CPU clock is inside the timed span.
    pub(crate) fn sample<T>(
        &mut self,
        metric: &Metric,
        work: impl FnOnce() -> Result<T, ProbeError>,
    ) -> Result<(T, Measurement), ProbeError> {
        self.step(metric);
        let cpu_before = os::cpu_time();
        let (value, wall) = timed(work)?;
        let mut series = Measurement::measured(metric, vec![wall]);
        series.cpu_ns = vec![os::cpu_time().saturating_sub(cpu_before)];
        Ok((value, series))
    }

    /// Tells the parent that this child is ready, and returns the parent's next line. `None` once
    /// the parent has closed our input.
    pub(crate) fn ready(&mut self) -> Option<String> {
        self.send(&ChildEvent::Ready);
        self.flush();
        std::io::stdin().lines().next()?.ok()
    }

    fn flush(&mut self) {
        if std::io::stdout().write_all(&self.pending).is_err() {
            // The parent has exited, so there is no reason to continue.
            std::process::exit(1);
        }
        self.pending.clear();
    }
}

#[inline(always)]
pub(crate) fn timed<T>(
    work: impl FnOnce() -> Result<T, ProbeError>,
) -> Result<(T, Nanos), ProbeError> {
    let start = Instant::now();
    let result = work();
    let elapsed = start.elapsed();
    // A span shorter than the clock's tick still took time, and 0 must never mean "measured".
    Ok((result?, Nanos::from(elapsed).max(Nanos(1))))
}
