//! What children have reported, merged into series.

use std::path::PathBuf;

use firstcall_report::catalogue::Metric;
use firstcall_report::{Measurement, Outcome};

use crate::facts::{DeviceFacts, NvmlFacts};
use crate::measure::protocol::{ChildEvent, ProbeError};

#[derive(Default)]
pub(crate) struct ChildResults {
    pub(crate) series: Vec<Measurement>,
    /// The first thing that went wrong.
    pub(crate) error: Option<ProbeError>,
    pub(crate) libcuda: Option<PathBuf>,
    pub(crate) device: Option<DeviceFacts>,
    pub(crate) devices: Option<Vec<Option<String>>>,
    pub(crate) nvml: Option<NvmlFacts>,
}

impl ChildResults {
    /// Empty results. If there is a `reason` not to measure, they start with that error.
    pub(crate) fn skipped_if(outcome: Outcome, reason: Option<String>) -> Self {
        Self {
            error: reason.map(|reason| ProbeError::new(outcome, reason)),
            ..Self::default()
        }
    }

    pub(super) fn handle(&mut self, event: ChildEvent) {
        match event {
            ChildEvent::Series(series) => self.add(series),
            ChildEvent::Libcuda(file) => self.libcuda = Some(file),
            ChildEvent::Device(facts) => self.device = Some(facts),
            ChildEvent::Devices(uuids) => self.devices = Some(uuids),
            ChildEvent::Nvml(facts) => self.nvml = Some(facts),
            ChildEvent::Failed(error) => self.error = self.error.take().or(Some(error)),
            ChildEvent::Step(_)
            | ChildEvent::Contention(_)
            | ChildEvent::Ready
            | ChildEvent::Done => {}
        }
    }

    /// Appends samples to the series with the same metric and parameters, or starts one.
    pub(crate) fn add(&mut self, more: Measurement) {
        match self.same_series(&more) {
            Some(series) => {
                series.samples_ns.extend(more.samples_ns);
                series.cpu_ns.extend(more.cpu_ns);
                series.cpu_wait_ns.extend(more.cpu_wait_ns);
                series.lost_ns.extend(more.lost_ns);
            }
            None => self.series.push(more),
        }
    }

    /// After a hang, each further child would most likely cost the whole timeout too.
    pub(crate) fn hung(&self) -> bool {
        self.error
            .as_ref()
            .is_some_and(|error| error.outcome == Outcome::TimedOut)
    }

    pub(crate) fn of(&self, metric: &Metric) -> Option<&Measurement> {
        self.series.iter().find(|series| series.metric == metric.id)
    }

    /// The measured series. If there was an error, it is recorded on each of the `expected` series,
    /// and those that have samples keep them.
    pub(crate) fn finish(
        mut self,
        expected: impl IntoIterator<Item = Measurement>,
    ) -> Vec<Measurement> {
        let Some(error) = self.error.take() else {
            return self.series;
        };
        let failure = error.outcome.is_failure().then_some(error.failure);
        for mut blank in expected {
            match self.same_series(&blank) {
                Some(series) => series.failure.clone_from(&failure),
                None => {
                    blank.outcome = error.outcome;
                    blank.reason = Some(error.reason.clone());
                    blank.failure.clone_from(&failure);
                    self.series.push(blank);
                }
            }
        }
        self.series
    }

    fn same_series(&mut self, other: &Measurement) -> Option<&mut Measurement> {
        let mut all = self.series.iter_mut();
        all.find(|series| series.metric == other.metric && series.params == other.params)
    }
}

/// An empty series for `metric`, to pass to [`Results::finish`] as an expected one.
pub(crate) fn placeholder(metric: &Metric) -> Measurement {
    Measurement::unmeasured(metric, Outcome::Skipped, "")
}
