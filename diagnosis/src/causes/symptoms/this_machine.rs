use firstcall_report::catalogue::Metric;

use super::unexplained_delay;
use crate::Typical;
use crate::causes::prelude::*;

pub(crate) static CAUSE: Cause = Cause {
    id: "this-machine",
    name: "This machine is slower than others with its driver",
    clause: "this machine is far slower than others with the same card and driver",
    class: Class::Symptom,
    mechanism: "Other machines with the same card, platform and driver are fast, and no known \
        cause shows in the report. A failing card or link, a security tool or an overloaded host \
        can each do that.",
    symptoms: &[
        "one machine is much slower than the same machine next to it",
        "others with my card and driver are faster",
    ],
    errors: Errors::NONE,
    detection: "Only a server can tell. The report takes over twice as long as three quarters of \
        the machines on its driver.",
    checks: &[Check::BY_UPLOADING],
    fix: "Run the doctor, and look for the driver's errors in the system's log. Link this report \
        when you ask for help.",
    needs: Needs::Nothing,
    guides: &[],
    trade_off: None,
    undo: None,
    example: None,
    rules: &[&OfProbes(Stage::Unexplained, find)],
};

/// This machine stands out if it takes this many times the upper quartile of those on its driver.
const FAR_SLOWER: f64 = 2.0;

/// What other machines take on the same driver, where this one is far slower.
pub(crate) fn much_faster_peers<'a>(
    probes: &Probes<'a>,
    metric: &'static Metric,
) -> Option<&'a Typical> {
    let own = probes.median(metric)?;
    let typical = probes.peers.on_same_driver(metric)?;
    (own.as_f64() > FAR_SLOWER * typical.q3_ns.as_f64()).then_some(typical)
}

fn find(probes: &Probes) -> Option<Finding> {
    let delay = unexplained_delay::of_machine(probes)?;
    much_faster_peers(probes, delay.metric)?;
    let mut fix = probes.read_log(CAUSE.fix);
    if probes.experiments.is_empty() {
        fix = fix.look(probes, Look::Doctor);
    }
    Some(Finding {
        cause: &CAUSE,
        fix,
        ..delay.finding
    })
}
