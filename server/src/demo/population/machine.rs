//! What stays the same about a made-up contributor, and how their machine describes itself.

use firstcall_report::{
    ComputeMode, Conditions, Driver, DriverModel, GpuState, GpuVirtualization, JitCache,
    KernelModule, Libcuda, LibcudaKind, ModuleLoading, NvmlState, PciDriver, PciGpu, Platform,
    Report, Timestamp, settings,
};

use super::Variety;
use super::cards::{CardClass, DemoCard};
use super::dice::{Dice, Stream};
use super::drivers::Release;
use super::systems::{self, DemoSystem};

const AGENT: &str = concat!(env!("CARGO_PKG_VERSION"), "-synthetic");

/// The standard deviation of the logarithm of speed between machines with one card.
const SPREAD: f64 = 0.15;

#[derive(Clone, Debug)]
pub(super) struct DemoMachine {
    pub(super) card: DemoCard,
    pub(super) system: DemoSystem,
    /// Scales everything that the processor does.
    pub(super) slowness: f64,
    /// Linux only.
    pub(super) persistence: Option<bool>,
    pub(super) gpu_count: u32,
    /// nouveau holds a second card, and every start takes many seconds.
    pub(super) nouveau: bool,
    pub(super) has_toolkit: bool,
    virtual_machine: bool,
    container: bool,
    /// How far its driver is behind the newest, as a share of the history.
    lag: f64,
}

impl DemoMachine {
    pub(super) fn of(contributor: u64, variety: Variety) -> Self {
        let mut dice = Dice::new(Stream::Machine, contributor);
        let card = DemoCard::at(dice.rank(variety.cards));
        let server = card.class == CardClass::DataCentre;
        let system = match systems::ALL[dice.rank(variety.systems)] {
            _ if card.class == CardClass::Jetson => systems::JETSON,
            system if server && system.platform != Platform::Linux => systems::ALL[0],
            system => system,
        };
        let linux = system.platform == Platform::Linux;
        Self {
            slowness: dice.factor(SPREAD),
            persistence: linux.then(|| dice.chance(if server { 0.9 } else { 0.7 })),
            gpu_count: match card.class {
                CardClass::DataCentre => dice.pick(&[1, 1, 1, 1, 4, 8]),
                CardClass::Desktop if dice.chance(0.06) => 2,
                _ => 1,
            },
            nouveau: linux && card.class == CardClass::Desktop && dice.chance(0.015),
            has_toolkit: variety.full_size || dice.chance(0.8),
            virtual_machine: server && dice.chance(0.8),
            container: server && dice.chance(0.5),
            lag: 0.03 * dice.factor(1.0),
            card,
            system,
        }
    }

    pub(super) fn release(&self, progress: f64, variety: Variety) -> Release {
        Release::at(progress - self.lag, variety.releases, self.system.platform)
    }

    /// A report with everything but the measurements.
    pub(super) fn describe(&self, release: &Release, at: Timestamp, dice: &mut Dice) -> Report {
        let server = self.card.class == CardClass::DataCentre;
        let mut host = self.system.host();
        host.cpu = Some("Synthetic processor".to_owned());
        host.cpu_count = Some(if server { 24 * self.gpu_count } else { 16 });
        host.memory_mib = host.cpu_count.map(|count| u64::from(count) * 4096);
        host.virtual_machine = Some(self.virtual_machine);
        host.container = Some(self.container);

        let mut gpu = self.card.gpu.clone();
        gpu.virtualization = Some(if gpu.name.ends_with('Q') {
            GpuVirtualization::Vgpu
        } else if self.virtual_machine {
            GpuVirtualization::Passthrough
        } else {
            GpuVirtualization::None
        });
        let on_windows = matches!(self.system.platform, Platform::Windows | Platform::Wsl2);

        let mut report = Report::new(AGENT, at, host);
        report.synthetic = true;
        report.gpu = Some(gpu);
        report.driver = Some(Driver {
            version: release.version.clone(),
            model: on_windows.then_some(DriverModel::Wddm),
            ..Driver::default()
        });
        report.conditions = self.conditions(dice);
        report.system = self.driver_parts(release);
        report
    }

    fn conditions(&self, dice: &mut Dice) -> Conditions {
        let busy = dice.chance(0.03);
        let many_queues = dice.chance(0.015);
        let settings = many_queues.then(|| (settings::MAX_CONNECTIONS.to_owned(), "32".to_owned()));
        Conditions {
            persistence: self.persistence,
            gpu_count: Some(self.gpu_count),
            visible_gpu_count: Some(self.gpu_count),
            held: Some(busy || dice.chance(0.05)),
            busy: Some(busy),
            utilization_percent: Some(if busy { 60 + dice.below(41) as u32 } else { 0 }),
            compute_mode: Some(ComputeMode::Default),
            module_loading: Some(ModuleLoading::Lazy),
            settings: Some(settings.into_iter().collect()),
            ..Conditions::default()
        }
    }

    fn driver_parts(&self, release: &Release) -> firstcall_report::System {
        let mut parts = firstcall_report::System {
            nvml: Some(NvmlState::Healthy),
            libcuda: Some(Libcuda {
                kind: match self.system.platform {
                    Platform::Wsl2 => LibcudaKind::Wsl,
                    _ => LibcudaKind::Driver,
                },
                version: Some(release.version.clone()),
                cuda_version: None,
            }),
            jit_cache: Some(JitCache {
                writable: Some(true),
                ephemeral: Some(self.container),
                ..JitCache::default()
            }),
            ..Default::default()
        };
        if self.system.platform != Platform::Linux {
            return parts;
        }
        let drivers = std::iter::repeat_n(PciDriver::Nvidia, self.gpu_count as usize)
            .chain(self.nouveau.then_some(PciDriver::Nouveau));
        parts.pci_gpus = self.card.gpu.pci_device_id.as_ref().map(|id| {
            let on_bus = |driver| PciGpu {
                responds: None,
                bars_assigned: None,
                device_id: id.clone(),
                driver,
            };
            drivers.map(on_bus).collect()
        });
        parts.kernel_gpu_count = Some(self.gpu_count);
        parts.kernel_module = Some(KernelModule {
            version: release.version.clone(),
            open: Some(true),
        });
        parts.gpu_state = Some(match self.persistence {
            Some(false) => GpuState::Uninitialised,
            _ => GpuState::Ready,
        });
        parts.nouveau_loaded = Some(self.nouveau);
        parts.uvm_device = Some(true);
        parts
    }
}
