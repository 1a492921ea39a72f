//! How much other work competed with a run for the CPUs. Each stage is judged on its own, so that a
//! load which spoils one probe is not averaged away by the others.
//!
//! Linux counts how long each of our processes waited for a CPU, which covers quotas and affinity
//! too. Windows only counts how long the CPUs were idle.

use std::cell::Cell;

use firstcall_report::{Conditions, Nanos};

use crate::os::{self, Contention};

/// A shorter stage is taken to be this long, so that a moment's delay is no large share of it.
const SHORTEST_STAGE: Nanos = Nanos::from_millis(250);

fn percent(stage: Contention) -> u32 {
    (100.0 * stage.contended.as_f64() / stage.total.max(SHORTEST_STAGE).as_f64()).round() as u32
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
        let wait = self.children.get().map(percent);
        worst.cpu_wait_percent = worst.cpu_wait_percent.max(wait);
        let counters = os::machine_load().zip(self.machine.get());
        let load = counters.map(|(now, before)| percent(now.since(before)));
        worst.cpu_load_percent = worst.cpu_load_percent.max(load);
    }
}
