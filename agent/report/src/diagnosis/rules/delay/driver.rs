//! A slow driver release, which only other people's reports can show.

use crate::catalogue::{self, FIRST_CALL};
use crate::diagnosis::context::Context;
use crate::diagnosis::start::step_name;
use crate::diagnosis::{Finding, Fix, causes};
use crate::{Nanos, text};

pub(super) fn slow_release(cx: &Context) -> Option<Finding> {
    let better = cx
        .peers
        .better_driver
        .as_ref()
        .filter(|better| better.ratio > 1.0)?;
    let metric = catalogue::find(&better.metric)?;
    let (own, other) = (cx.driver_version()?, text::excerpt(&better.version, 20));
    let (what, ratio) = (step_name(metric.id), better.ratio.min(999.0));
    let (clause, evidence) = match &better.regressed_in {
        Some(release) => (
            format!("driver {own} has a known regression on this card"),
            format!(
                "On this card, {what} became {ratio:.1} times as slow with driver {}.",
                text::excerpt(release, 20)
            ),
        ),
        // That another release is faster is a fault only if the start is slow.
        None if *metric == FIRST_CALL && cx.driver_is_slow() => (
            format!("driver {own} is slow on this card"),
            format!("On this card, {what} takes {ratio:.1} times as long as with driver {other}."),
        ),
        None => return None,
    };
    // The release cannot account for more than it costs the other machines that run it.
    let typical = cx.peers.on_same_driver(metric);
    let cost = cx
        .median(metric)
        .map(|own| typical.map_or(own, |typical| own.min(typical.median_ns)))
        .map(|time| Nanos::from_f64(time.as_f64() * (1.0 - ratio.recip())));
    let branch = better
        .version
        .split('.')
        .next()
        .and_then(|branch| branch.parse().ok());
    let fix = if branch.is_some_and(|branch| cx.branch_suits_every_card(branch)) {
        cx.driver_fix(&format!(
            "Move to driver {other}, which does better on this card, and check with `firstcall compare`."
        ))
        .reboot()
    } else {
        Fix::new(format!(
            "No faster driver is known that runs every card of this machine. Driver {other} does not."
        ))
        .alternative()
    };
    let finding = Finding::proven(&causes::SLOW_DRIVER, evidence)
        .with_evidence("That is from other people's reports, in like conditions.".to_owned())
        .with_clause(clause)
        .with_fix(fix);
    Some(match *metric == FIRST_CALL {
        true => finding.with_delay(cost),
        false => finding.with_cost(cost),
    })
}
