//! How much other work competed with a run for the CPUs. Each stage is judged on its own, so that a
//! load which spoils one probe is not averaged away by the others.
//!
//! Linux counts how long each of our processes waited for a CPU, which covers quotas and affinity
//! too. Windows only counts how long the CPUs were idle.

use std::cell::Cell;

use firstcall_report::{Conditions, Nanos};
use serde::{Deserialize, Serialize};

use crate::os;

/// A shorter stage is taken to be this long, so that a moment's delay is no large share of it.
const SHORTEST_STAGE: Nanos = Nanos::from_millis(250);

/// A time, and the part of it in which no CPU was free.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Contention {
    pub(crate) contended: Nanos,
    pub(crate) total: Nanos,
}

impl Contention {
    fn since(self, earlier: Self) -> Self {
        Self {
            contended: self.contended.saturating_sub(earlier.contended),
            total: self.total.saturating_sub(earlier.total),
        }
    }

    fn percent(self) -> u32 {
        (100.0 * self.contended.as_f64() / self.total.max(SHORTEST_STAGE).as_f64()).round() as u32
    }
}

#[derive(Default)]
pub(crate) struct LoadMeter {
    /// The sum over the children that have ended in this stage.
    children: Cell<Option<Contention>>,
    /// The machine's counters as this stage began.
    machine: Cell<Option<Contention>>,
}

impl LoadMeter {
    pub(crate) fn begin_stage(&self) {
        self.children.set(None);
        self.machine.set(os::machine_load());
    }

    pub(super) fn add_child(&self, child: Contention) {
        let sum = self.children.get().unwrap_or_default();
        self.children.set(Some(Contention {
            contended: Nanos(sum.contended.0 + child.contended.0),
            total: Nanos(sum.total.0 + child.total.0),
        }));
    }

    /// Raises the figures in `worst` to this stage's.
    pub(crate) fn end_stage(&self, worst: &mut Conditions) {
        let wait = self.children.get().map(Contention::percent);
        worst.cpu_wait_percent = worst.cpu_wait_percent.max(wait);
        let counters = os::machine_load().zip(self.machine.get());
        let load = counters.map(|(now, before)| now.since(before).percent());
        worst.cpu_load_percent = worst.cpu_load_percent.max(load);
    }
}
