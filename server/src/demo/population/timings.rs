//! How long things typically take in one made-up run, in nanoseconds. The base figures are near an
//! H100's on Linux; the factors are invented.

use firstcall_report::{Conditions, Platform, settings};

use super::cards::CardClass;
use super::dice::Dice;
use super::drivers::{Release, Work};
use super::machine::DemoMachine;

pub(super) const MICROSECOND: f64 = 1e3;
pub(super) const MILLISECOND: f64 = 1e6;

/// The standard deviation of the logarithm between two runs on one machine.
const RUN_SPREAD: f64 = 0.03;

pub(super) struct Timings {
    /// Scales the steps that have no figure of their own here.
    pub(super) pace: f64,
    pub(super) init: f64,
    /// What the first call takes extra after a pause.
    pub(super) waking: f64,
    pub(super) context: f64,
    pub(super) jit: f64,
    pub(super) launch: f64,
    /// A call that waits for the GPU.
    pub(super) synchronous_call: f64,
    pub(super) stall: f64,
    /// To or from pinned memory.
    pub(super) bytes_per_nanosecond: f64,
}

impl Timings {
    pub(super) fn of(
        machine: &DemoMachine,
        release: &Release,
        conditions: &Conditions,
        dice: &mut Dice,
    ) -> Self {
        let pace = machine.slowness * dice.factor(RUN_SPREAD);
        let start_up = pace * machine.card.start_up_cost;
        let (opening, calling) = match machine.system.platform {
            Platform::Linux | Platform::Gvisor => (1.0, 1.0),
            Platform::Windows => (0.7, 2.2),
            Platform::Wsl2 | Platform::Wsl1 => (1.9, 4.0),
            Platform::Jetson => (0.6, 2.8),
        };
        let contention = if conditions.busy == Some(true) {
            12.0 * dice.factor(0.8)
        } else {
            1.0
        };
        let queues = conditions
            .setting(settings::MAX_CONNECTIONS)
            .map_or(1.0, |_| 4.3);

        let gpus = f64::from(machine.gpu_count);
        let mut init = 103.0 * MILLISECOND * start_up * opening * (0.3 + 0.7 * gpus);
        init *= release.cost_of(Work::Init);
        if conditions.held == Some(true) {
            init /= 10.0;
        } else if machine.persistence == Some(false) {
            init += 900.0 * MILLISECOND * start_up * gpus;
        }
        if machine.nouveau {
            init += 13_000.0 * MILLISECOND * pace;
        }

        let context = 118.0 * MILLISECOND * start_up * opening * queues;
        let gpu = &machine.card.gpu;
        // A third-generation lane carries about 0.8 GB/s of payload, and each later one doubles it.
        let lane = 0.8 * 2_f64.powi(gpu.pcie_generation.unwrap_or(3) as i32 - 3);
        Self {
            pace,
            init,
            waking: match machine.card.class {
                CardClass::Laptop => 1400.0 * MILLISECOND * pace,
                _ => 80.0 * MILLISECOND * pace,
            },
            context,
            jit: 180.0 * MILLISECOND * pace * release.cost_of(Work::Jit),
            launch: 3.4 * MICROSECOND * pace * calling,
            synchronous_call: 7.6
                * MICROSECOND
                * pace
                * calling
                * contention
                * release.cost_of(Work::SynchronousCall),
            stall: match machine.system.platform {
                Platform::Windows | Platform::Wsl2 => context * 0.4,
                _ => 1.6 * MILLISECOND * pace * contention,
            },
            bytes_per_nanosecond: lane
                * f64::from(gpu.pcie_lanes.unwrap_or(8))
                * dice.factor(RUN_SPREAD),
        }
    }
}
