//! Where one process's time went. Each instant counts once, so the parts add up to the whole.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use serde::{Deserialize, Serialize};

use super::{Call, Process, Step};
use crate::{Conditions, Nanos};

const SLOWEST: usize = 5;

pub struct Timeline<'a> {
    pub pid: u32,
    pub program: &'a str,
    pub conditions: &'a Conditions,
    /// From the start of the command to this process's first call.
    pub before_cuda_ns: Nanos,
    /// From then to its first kernel, outside the traced calls.
    pub between_calls_ns: Nanos,
    pub first_kernel_ns: Option<Nanos>,
    pub first_kernel: Option<&'a Call>,
    /// In the order in which they began.
    pub steps: Vec<StepTime>,
    pub contexts: Vec<&'a Call>,
    /// The slowest of the calls that load code.
    pub slowest: Vec<&'a Call>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepTime {
    pub step: Step,
    pub start_ns: Nanos,
    pub calls: usize,
    pub before_first_kernel_ns: Nanos,
    pub after_first_kernel_ns: Nanos,
}

impl<'a> Timeline<'a> {
    pub fn of(process: &'a Process) -> Self {
        let first_kernel = process.first_kernel();
        let ends = process.calls.iter().map(Call::end);
        let cut = first_kernel
            .map(Call::end)
            .or(ends.max())
            .unwrap_or_default();
        let before_cuda_ns = process
            .calls
            .iter()
            .map(|call| call.start_ns)
            .min()
            .unwrap_or(cut);
        let steps = process.steps.clone();
        let steps = steps.unwrap_or_else(|| step_times(&process.calls, cut));
        let traced = steps.iter().map(|share| share.before_first_kernel_ns).sum();

        let brings_code = |call: &&Call| Step::CODE.contains(&call.step);
        let mut slowest: Vec<&Call> = Vec::new();
        for call in process.calls.iter().filter(brings_code) {
            let place = slowest.partition_point(|other| other.duration_ns >= call.duration_ns);
            slowest.insert(place, call);
            slowest.truncate(SLOWEST);
        }
        Self {
            pid: process.pid,
            program: &process.program,
            conditions: &process.conditions,
            before_cuda_ns,
            between_calls_ns: cut.saturating_sub(before_cuda_ns).saturating_sub(traced),
            first_kernel_ns: first_kernel.map(Call::end),
            first_kernel,
            steps,
            contexts: process.calls_of(Step::Context).collect(),
            slowest,
        }
    }

    fn times_of(&self, steps: &[Step]) -> impl Iterator<Item = &StepTime> {
        self.steps
            .iter()
            .filter(move |share| steps.contains(&share.step))
    }

    /// The time in `steps` over the whole run.
    pub fn time_in(&self, steps: &[Step]) -> Nanos {
        let parts = |share: &StepTime| [share.before_first_kernel_ns, share.after_first_kernel_ns];
        self.times_of(steps).flat_map(parts).sum()
    }

    pub fn before_first_kernel(&self, steps: &[Step]) -> Nanos {
        let step_times = self.times_of(steps);
        step_times.map(|share| share.before_first_kernel_ns).sum()
    }

    /// The CUDA 11 runtime loads modules through a private interface, which is not traced.
    pub fn has_unseen_loads(&self) -> bool {
        self.count(Step::Load) == 0 && self.count(Step::Lookup) > 0
    }

    pub fn count(&self, step: Step) -> usize {
        self.times_of(&[step]).map(|share| share.calls).sum()
    }
}

/// The time in each step, split at `cut`. Where calls overlap, the time goes to the highest step.
fn step_times(calls: &[Call], cut: Nanos) -> Vec<StepTime> {
    let mut step_times: Vec<StepTime> = Vec::new();
    let mut edges = BinaryHeap::new();
    for call in calls {
        let known = step_times.iter().position(|share| share.step == call.step);
        let place = known.unwrap_or(step_times.len());
        step_times.extend(known.is_none().then_some(StepTime {
            step: call.step,
            start_ns: call.start_ns,
            calls: 0,
            before_first_kernel_ns: Nanos(0),
            after_first_kernel_ns: Nanos(0),
        }));
        step_times[place].calls += 1;
        edges.push(Reverse((call.start_ns, place, 1)));
        edges.push(Reverse((call.end(), place, -1)));
    }
    let (mut from, mut open) = (Nanos(0), vec![0; step_times.len()]);
    while let Some(Reverse((to, place, change))) = edges.pop() {
        let under_way = step_times
            .iter_mut()
            .zip(&open)
            .filter(|(_, open)| **open > 0);
        if let Some((share, _)) = under_way.max_by_key(|(share, _)| share.step) {
            share.before_first_kernel_ns.0 += to.min(cut).saturating_sub(from).0;
            share.after_first_kernel_ns.0 += to.saturating_sub(from.max(cut)).0;
        }
        open[place] += change;
        from = to;
    }
    step_times
}
