use firstcall_report::{Nanos, text};

use crate::causes::prelude::*;
use crate::evidence::excess_over;

pub(crate) static CAUSE: Cause = Cause {
    id: "monitor",
    name: "A monitor polls the driver",
    clause: "a monitor keeps polling the driver",
    class: Class::Local,
    mechanism: "Tools such as nvidia-smi in a loop, nvtop and DCGM take the driver's lock for \
        each query. On most machines that costs nothing, but with many GPUs, a short interval or \
        no persistence mode, a start queues behind them.",
    symptoms: &[
        "CUDA starts slowly while nvidia-smi or DCGM runs",
        "jobs start slowly since we added GPU monitoring",
    ],
    errors: Errors::NONE,
    detection: "The start is slow while a known monitor runs. Only their count enters a report.",
    checks: &[Check {
        on: check::HOST,
        lines: &[Look::Monitors],
        shows: "A monitor is listed. It is the cause only if the start is quicker without it.",
    }],
    fix: "Stop the monitor and measure again. If the delay has gone, poll less often.",
    needs: Needs::Nothing,
    guides: &[],
    trade_off: None,
    undo: None,
    example: None,
    rules: &[&OfMachine(Stage::Remainder, find)],
};

/// A monitor does no harm on most machines, so it is a suspect only where the start is slow.
fn find(machine: &Machine) -> Option<Finding> {
    let count = machine.system.monitor_count.filter(|count| *count > 0)?;
    let excess = machine.driver_excess()?;
    let proven = machine
        .found
        .iter()
        .filter(|finding| finding.status == Status::Proven);
    if proven.map(Finding::delay).sum::<Nanos>().0 >= excess.0 / 2 {
        return None;
    }
    let evidence = match &machine.local.monitors[..] {
        [] => format!(
            "{} that poll the driver ran meanwhile.",
            text::count(count as usize, "program")
        ),
        names => format!(
            "These poll the driver, and ran meanwhile: {}.",
            names.join(", ")
        ),
    };
    // Only time that no other finding explains is charged to the monitor, so it ranks below them.
    let left = excess_over(Some(excess), machine.explained());
    Some(Finding::suspected(&CAUSE, evidence).with_delay(left))
}
