use firstcall_report::catalogue::{STALL, STALL_CONTROL, STALL_SAME_PROCESS};
use firstcall_report::{Nanos, validity};

use crate::causes::prelude::*;

pub(crate) static CAUSE: Cause = Cause {
    id: "context-stall",
    name: "Creating a context freezes other work",
    clause: "creating a context freezes other work on the GPU",
    class: Class::Local,
    mechanism: "On some cards and drivers, all work on a GPU stops for 200 ms or more while any \
        process creates a context. The scheduling flag makes no difference. The mechanism is not \
        publicly explained.",
    symptoms: &[
        "rendering freezes when a CUDA program starts",
        "creating a context stalls other processes",
    ],
    errors: Errors::NONE,
    detection: "A victim keeps launching while a context is created, and its longest gap is set \
        against that of a window with only a sleep in it.",
    checks: &[Check::BY_MEASURING],
    fix: "Create contexts before work that cannot wait, and keep them.",
    needs: Needs::Nothing,
    guides: &[],
    trade_off: Some("A kept context holds its memory."),
    undo: None,
    example: None,
    rules: &[&OfProbes(Stage::Delay, find)],
};

/// A frame at 60 Hz: a shorter stall goes unseen.
const VISIBLE: Nanos = Nanos::from_millis(16);
/// On one CPU the probe's two halves take turns, which alone gave gaps of 17 ms on an H100. Under a
/// container's quota a turn can take this long.
const LONGEST_TURN: Nanos = Nanos::from_millis(100);
/// A stall counts when it is this many times the control's longest gap.
const OVER_CONTROL: f64 = 5.0;

pub(super) fn find(probes: &Probes) -> Option<Finding> {
    let control = probes.median(&STALL_CONTROL)?;
    let shortest = if probes.host.cpu_count == Some(1) {
        LONGEST_TURN
    } else {
        VISIBLE
    };
    let is_real = |gap: &Nanos| *gap > shortest && gap.as_f64() > OVER_CONTROL * control.as_f64();
    let across = probes.median(&STALL).filter(is_real);
    let within = probes.median(&STALL_SAME_PROCESS).filter(is_real);
    let longest = across.max(within)?;
    let gaps = [
        across.map(|gap| format!("for {gap} when that happens in another process")),
        within.map(|gap| {
            format!("for {gap} when that happens on another thread of the same process")
        }),
    ];
    let evidence = format!(
        "Running work stops during context creation: {}. With a sleep in its place the longest gap is {control}.",
        gaps.into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(", and ")
    );
    let mut text = CAUSE.fix.to_owned();
    if probes.has_linux_driver() {
        text += " In the public report, MPS avoided the stall.";
    }
    // If the CPUs were overloaded, the gap may just be time in which the victim was not scheduled.
    let status = Status::proven_if(validity::starvation(probes.report).is_none());
    Some(
        Finding::new(&CAUSE, status, evidence)
            .with_cost(longest)
            .with_fix(Fix::new(text)),
    )
}
