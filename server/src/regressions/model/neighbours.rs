//! Each release that one card was measured on, against the one that it was made from.

use rayon::prelude::*;

use super::compare::{ChangeVerdict, Estimate, is_one_network, two_sides};
use super::events::Event;
use super::finding::{DriverFinding, EventKind, Step};
use super::method::MIN_CONTRIBUTORS;
use super::terms::{Releases, Response, Stratum, Term};
use crate::identity::grouping::DriverVersion;
use crate::identity::{Dimension, Series, Setup};

#[derive(Clone, Debug)]
pub(crate) struct DriverChange {
    pub(crate) platform: String,
    pub(crate) series: Series,
    pub(crate) from: DriverVersion,
    pub(crate) to: DriverVersion,
    /// `slower` and `faster` are only said of the steps of confirmed events.
    pub(crate) verdict: ChangeVerdict,
    /// `None` where no two votes share their conditions.
    pub(crate) estimate: Option<Estimate>,
    /// There is a suspected event here, or a before-and-after pair but too few for a verdict.
    pub(crate) unconfirmed: bool,
    /// CUDA fails more often on one of the two.
    pub(crate) failures_differ: bool,
    pub(crate) fixed_in: Option<DriverVersion>,
}

/// `releases` are those of `card` alone, and `events` those of the same platform.
/// The changes come in ascending order.
pub(crate) fn neighbours<'a>(
    releases: &Releases,
    card: &str,
    events: impl Iterator<Item = &'a Event>,
) -> Vec<DriverChange> {
    let setup = Setup::default().with(Dimension::Card, card);
    let findings = events.flat_map(|event| &event.findings);
    let findings: Vec<_> = findings
        .filter(|one| one.cards.iter().any(|own| own == card) && one.may_affect(&setup))
        .collect();
    let steps = |one: &'a DriverFinding| {
        [(one, one.start, false)]
            .into_iter()
            .chain(one.fixes.iter().map(move |&fix| (one, fix, true)))
    };
    let (failure_steps, mut time_steps): (Vec<_>, Vec<_>) = findings
        .into_iter()
        .flat_map(steps)
        .partition(|(one, ..)| one.kind == EventKind::Fails);
    time_steps.retain(|(one, ..)| one.series == releases.series);

    let tree = &releases.tree;
    let strata = releases.strata(Response::Time);
    let mut of_release = vec![Vec::new(); tree.parents.len()];
    for stratum in &strata {
        for cell in stratum.cells() {
            of_release[cell[0].to as usize].push((stratum, cell));
        }
    }
    let is_timed = |position: &u32| !of_release[*position as usize].is_empty();
    let compare = |later: u32| {
        let earlier = tree.parents.lineage(later).skip(1).find(is_timed)?;
        let [before, after] = [earlier, later].map(|side| &of_release[side as usize]);
        let on_its_side = |term: &Term| Term {
            from: 0,
            to: u32::from(term.to == later),
            ..*term
        };
        let on_both = |&(stratum, after): &(&Stratum, &[Term])| {
            let at = before.binary_search_by_key(&stratum.index, |(own, _)| own.index);
            let first_pair =
                (stratum.pairs).partition_point(|pair| (pair.to, pair.from) < (later, earlier));
            let pairs = stratum.pairs[first_pair..].iter();
            let pairs = pairs.take_while(|pair| (pair.to, pair.from) == (later, earlier));
            Some(Stratum {
                singles: before[at.ok()?]
                    .1
                    .iter()
                    .chain(after)
                    .map(on_its_side)
                    .collect(),
                pairs: pairs.map(on_its_side).collect(),
                ..*stratum
            })
        };
        let strata: Vec<_> = after.iter().filter_map(on_both).collect();
        let terms = before.iter().chain(after).flat_map(|(_, cell)| *cell);
        let outcome = two_sides(&strata, is_one_network(terms), Response::Time);
        Some((
            earlier,
            later,
            outcome.map(|(verdict, estimate, _)| (verdict, estimate)),
        ))
    };
    let timed = tree.parents.positions().into_par_iter().filter(is_timed);
    let compared: Vec<_> = timed.filter_map(compare).collect();
    let mut changes = Vec::<DriverChange>::new();
    for (earlier, later, outcome) in compared {
        let [from, to] = [earlier, later].map(|position| tree.version(position));
        let lies_here = |(_, step, _): &&(&DriverFinding, Step, bool)| step.may_lie_in(from, to);
        let mut change = DriverChange {
            platform: releases.platform.clone(),
            series: releases.series.clone(),
            from,
            to,
            verdict: ChangeVerdict::Unknown,
            estimate: None,
            unconfirmed: false,
            failures_differ: failure_steps.iter().any(|step| lies_here(&step)),
            fixed_in: None,
        };
        let is_likely_here = |(_, step, _): &&(&DriverFinding, Step, bool)| {
            step.may_lie_in(from, to) && from < step.likely && step.likely <= to
        };
        let step_here = time_steps
            .iter()
            .find(is_likely_here)
            .or_else(|| time_steps.iter().find(lies_here));
        if let Some(&(finding, step, is_fix)) = step_here {
            // A step whose place is uncertain is one change, across all the releases that it may lie in.
            if let Some(last) = changes
                .last_mut()
                .filter(|last| last.to == from && last.estimate == Some(step.estimate))
            {
                last.to = to;
                continue;
            }
            change.estimate = Some(step.estimate);
            change.unconfirmed = !finding.is_confirmed();
            if !is_fix {
                change.fixed_in = finding.fixes.first().map(|fix| fix.first_after);
            }
            change.verdict = if change.unconfirmed {
                ChangeVerdict::Unknown
            } else if step.estimate.ratio > 1.0 {
                ChangeVerdict::Slower
            } else {
                ChangeVerdict::Faster
            };
        } else if let Some((verdict, estimate)) = outcome {
            change.estimate = Some(estimate);
            if verdict == ChangeVerdict::Same && !change.failures_differ {
                change.verdict = verdict;
            } else {
                change.unconfirmed = (1..MIN_CONTRIBUTORS).contains(&estimate.pairs);
            }
        }
        changes.push(change);
    }
    changes
}
