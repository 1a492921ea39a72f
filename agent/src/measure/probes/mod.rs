//! The probes. Each file holds both halves of one: `measure` plans it in the parent, and its roles
//! run in child processes.

mod bandwidth;
mod idle;
pub(crate) mod jit;
pub(crate) mod latency;
pub(crate) mod lu;
mod parallel;
mod runtime;
mod stall;
pub(crate) mod startup;

use anyhow::Result;
use firstcall_report::catalogue::Metric;
use firstcall_report::{Measurement, Outcome, Profile};

use crate::facts::{DeviceFacts, Libraries, MachineFacts, NvmlGpu};
use crate::measure::child::ChildRole;
use crate::measure::session::{ChildTask, Repeat, Session};

/// What runs after [`startup`], in this order.
pub(crate) static ALL: &[&Probe] = &[
    &runtime::PROBE,
    &latency::PROBE,
    &bandwidth::PROBE,
    &jit::PROBE,
    &lu::PROBE,
    &stall::PROBE,
    &parallel::PROBE,
    &idle::PROBE,
];

pub(crate) struct Probe {
    /// Its name for `--only`.
    pub(crate) name: &'static str,
    /// What the progress bar says.
    pub(crate) label: &'static str,
    /// The smallest profile that includes it.
    pub(crate) from: Profile,
    /// Whether a holder process may run during this probe. That saves time if the probe does not
    /// measure start-up.
    pub(crate) held: bool,
    /// How many CPUs it keeps busy at once.
    pub(crate) cpus: u32,
    pub(crate) metrics: &'static [&'static Metric],
    pub(crate) measure: fn(&ProbeContext) -> Result<Vec<Measurement>>,
    roles: &'static [&'static ChildRole],
}

/// Everything that a probe needs in the parent process.
pub(crate) struct ProbeContext<'a> {
    pub(crate) session: &'a Session,
    pub(crate) machine: &'a MachineFacts,
    pub(crate) libraries: &'a Libraries,
    pub(crate) profile: Profile,
    /// The CUDA ordinal.
    pub(crate) device: u32,
    pub(crate) cuda: &'a DeviceFacts,
    pub(crate) nvml: &'a NvmlGpu,
}

pub(crate) fn roles() -> impl Iterator<Item = &'static ChildRole> {
    let others = ALL.iter().flat_map(|probe| probe.roles).copied();
    others.chain([&startup::ROLE])
}

impl Probe {
    pub(crate) fn is_in(&self, profile: Profile) -> bool {
        match self.from {
            Profile::Quick => true,
            Profile::Default => profile != Profile::Quick,
            _ => profile == Profile::Full,
        }
    }

    pub(crate) fn unmeasured(&self, outcome: Outcome, reason: &str) -> Vec<Measurement> {
        let entry = |metric: &&Metric| Measurement::unmeasured(metric, outcome, reason);
        self.metrics.iter().map(entry).collect()
    }
}

impl ProbeContext<'_> {
    fn task(&self, role: &ChildRole) -> ChildTask {
        ChildTask::new(role, self.device)
    }

    fn full(&self) -> bool {
        self.profile == Profile::Full
    }

    /// `usual` rounds, or `full` of them under `--full`; fewer where each takes seconds.
    fn rounds(&self, usual: usize, full: usize) -> Repeat {
        match self.profile {
            Profile::Quick => Repeat::up_to(1, 0),
            Profile::Full => Repeat::up_to(full, 20),
            _ => Repeat::up_to(usual, 5),
        }
    }

    /// The reason not to create `count` contexts at once here, or `None` if that is safe.
    fn no_room_for(&self, count: u32) -> Option<String> {
        crate::measure::safety::no_room_for(count, self.machine, self.cuda, self.nvml)
    }
}
