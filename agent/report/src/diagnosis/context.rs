//! The input of every rule: the evidence, and helpers that query it.

use super::platform::Platform;
use super::start::Start;
use super::{Evidence, Local, NORMAL_FIRST_CALL, Peers};
use crate::trace::{Run, Step, Timeline, Trace};
use crate::{
    Access, Family, KernelMessage, LibcudaKind, Nanos, NvmlState, PciDriver, PciGpu, Report, text,
};

/// A healthy machine's first call. A delay is measured from this baseline.
pub(super) const USUAL_FIRST_CALL: Nanos = Nanos::from_millis(300);
/// The longest normal time from a program's start to its first kernel.
const NORMAL_FIRST_KERNEL: Nanos = Nanos::from_millis(1_000);

pub(super) struct Context<'a> {
    report: &'a Report,
    pub(super) run: Option<&'a Run>,
    pub(super) peers: &'a Peers,
    pub(super) local: &'a Local,
    pub(super) start: Start,
    /// One for each traced process that called CUDA.
    pub(super) timelines: Vec<Timeline<'a>>,
    pub(super) platform: Platform,
    pub(super) access: Access,
}

impl std::ops::Deref for Context<'_> {
    type Target = Report;

    fn deref(&self) -> &Report {
        self.report
    }
}

impl<'a> Context<'a> {
    pub(super) fn new(evidence: Evidence<'a>) -> Self {
        let Evidence {
            report,
            run,
            peers,
            local,
        } = evidence;
        let processes = run.iter().flat_map(|run| run.processes());
        let timelines: Vec<_> = processes.map(Timeline::of).collect();
        Self {
            start: match run {
                Some(run) => Start::of_trace(run, &timelines),
                None => Start::of_probes(report),
            },
            platform: Platform::of(&report.host),
            access: report.system.access.clone().unwrap_or_default(),
            report,
            run,
            peers,
            local,
            timelines,
        }
    }

    pub(super) fn trace(&self) -> Option<&'a Trace> {
        self.run?.trace.as_ref().ok()
    }

    pub(super) fn failed(&self) -> bool {
        self.start.failure.is_some()
    }

    /// The error with which the driver did not start.
    pub(super) fn error(&self) -> Option<i32> {
        self.start.failure.as_ref()?.error()
    }

    pub(super) fn error_is(&self, codes: &[i32]) -> bool {
        self.error().is_some_and(|error| codes.contains(&error))
    }

    /// The wait that the verdict is about: the first call, or a program's time to its first kernel.
    /// If the program launched no kernel, it is the time to the end of its last CUDA call.
    pub(super) fn wait(&self) -> Option<Nanos> {
        let last_call = || self.trace()?.calls().map(|call| call.end()).max();
        match self.run {
            Some(run) => run.first_kernel().or_else(last_call),
            None => self.start.total,
        }
    }

    pub(super) fn normal_wait(&self) -> Nanos {
        self.run.map_or(NORMAL_FIRST_CALL, |_| NORMAL_FIRST_KERNEL)
    }

    pub(super) fn wait_is_long(&self) -> bool {
        self.wait() > Some(self.normal_wait())
    }

    pub(super) fn driver_is_slow(&self) -> bool {
        self.start.total > Some(NORMAL_FIRST_CALL)
    }

    /// How much longer than usual the driver took to start. `None` unless it was slow.
    pub(super) fn driver_excess(&self) -> Option<Nanos> {
        excess_over(self.start.total, USUAL_FIRST_CALL).filter(|_| self.driver_is_slow())
    }

    /// The process that spent longest in `steps`, and that time. Processes usually run
    /// concurrently, so a sum over them would overstate the wait.
    pub(super) fn longest(&self, steps: &[Step]) -> Option<(&Timeline<'a>, Nanos)> {
        let each = self.timelines.iter();
        each.map(|timeline| (timeline, timeline.time_in(steps)))
            .max_by_key(|(_, time)| *time)
    }

    pub(super) fn library_kind(&self) -> Option<LibcudaKind> {
        Some(self.system.libcuda.as_ref()?.kind)
    }

    /// Such as `13.0`.
    pub(super) fn driver_cuda(&self) -> Option<&str> {
        let version = self.system.libcuda.as_ref()?.cuda_version.as_deref();
        version.filter(|version| text::is_release(version))
    }

    /// The running driver's release, or else the installed one's. It is safe in a shell line.
    pub(super) fn driver_version(&self) -> Option<&str> {
        let running = self.system.kernel_module.as_ref().map(|m| &m.version);
        let version = running.or(self.driver.as_ref().map(|driver| &driver.version))?;
        text::is_release(version).then_some(version)
    }

    /// Such as 580.
    pub(super) fn driver_branch(&self) -> Option<u32> {
        self.driver_version()?.split('.').next()?.parse().ok()
    }

    /// The driver is NVIDIA's usual one for Linux, and not Windows' or a Jetson's.
    pub(super) fn has_linux_driver(&self) -> bool {
        let host = &self.host;
        host.os.family == Family::Linux && host.wsl.is_none() && host.jetson.is_none()
    }

    pub(super) fn module_is_open(&self) -> Option<bool> {
        self.system.kernel_module.as_ref()?.open
    }

    /// NVML starts, and lists a GPU.
    pub(super) fn nvml_sees_gpu(&self) -> bool {
        self.system.nvml == Some(NvmlState::Healthy) && self.conditions.gpu_count > Some(0)
    }

    /// The NVIDIA cards on the PCI bus. WSL's and a Jetson's GPU is not on it.
    pub(super) fn cards(&self) -> Option<&'a [PciGpu]> {
        let on_bus = self.host.wsl.is_none() && self.host.jetson.is_none();
        self.report.system.pci_gpus.as_deref().filter(|_| on_bus)
    }

    pub(super) fn cards_with(&self, driver: PciDriver) -> usize {
        let cards = self.cards().unwrap_or_default().iter();
        cards.filter(|card| card.driver == driver).count()
    }

    pub(super) fn kernel_logged(&self, message: KernelMessage) -> bool {
        let log = self.system.kernel_log.as_ref();
        log.is_some_and(|log| log.messages.contains(&message))
    }

    /// The first of `xids` that is in the kernel log.
    pub(super) fn xid_among(&self, xids: &[u32]) -> Option<u32> {
        let log = self.system.kernel_log.as_ref()?;
        xids.iter().copied().find(|xid| log.xids.contains(xid))
    }
}

/// How much `time` exceeds `usual`. `None` if it does not.
pub(super) fn excess_over(time: Option<Nanos>, usual: Nanos) -> Option<Nanos> {
    Some(time.filter(|time| *time > usual)?.saturating_sub(usual))
}
