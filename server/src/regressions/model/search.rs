//! Looks for steps on all cards, on each generation, on each card and under each condition, and
//! keeps for every step the scope that accounts for it best.

use std::collections::{BTreeMap, BTreeSet};

use fixedbitset::FixedBitSet;

use super::compare::Estimate;
use super::finding::{Confidence, DriverFinding, EventKind, Step};
use super::fit::Fit;
use super::levels::Levels;
use super::method::*;
use super::place::WidePlace;
use super::reach::{End, Reach};
use super::steps::{Support, departs, segment};
use super::terms::{KNOWN_OF_A_FAILURE, Releases, Response, Stratum};
use super::tree::is_later;
use crate::identity::{Dimension, Setup};
use crate::votes::ENOUGH_NETWORKS;

/// Some strata, by their places among those that are searched.
type Members = FixedBitSet;

/// A finding, in the terms of the search.
#[derive(Clone)]
struct Candidate {
    finding: DriverFinding,
    /// The positions of all the steps of its fit, and of its own start and ends.
    positions: Vec<u32>,
    own_positions: Vec<u32>,
    /// Those of its scope, without the cards that it spares.
    members: Members,
}

pub(super) fn search(
    releases: &Releases,
    all: &[Stratum],
    response: Response,
) -> Vec<DriverFinding> {
    if all.is_empty() {
        return Vec::new();
    }
    let search = StepSearch {
        releases,
        response,
        all,
        scopes: scopes(releases, response, all),
    };

    // A group that follows the fit of all cards can add nothing to it, and is not searched. Where
    // one generation or condition departs from it, the step may be that of the others alone.
    let smallest = response.smallest_step();
    let parents = &releases.tree.parents;
    let (everything, all_members) = &search.scopes[0];
    let strata = &search.pick(all_members);
    let extra = search.extra(everything);
    let (pooled, supports) = segment(strata, parents, smallest, extra);
    let found = search.candidates(strata, &pooled, supports, everything, extra);
    let mut candidates: Vec<_> = found.into_iter().map(|one| (one, all_members)).collect();
    let residuals: Vec<_> = pooled.residuals(strata).collect();
    let departing = search.scopes[1..]
        .iter()
        .filter(|(_, members)| departs(members.ones().map(|at| residuals[at]), parents, smallest));
    let departing: Vec<_> = departing.flat_map(|(scope, _)| scope.iter()).collect();
    for (scope, members) in &search.scopes[1..] {
        let is_worth_a_search = |(dimension, key)| {
            departing.iter().any(|other| {
                other.0 == dimension && (dimension != Dimension::Card || other.1 == key)
            })
        };
        if scope.iter().all(is_worth_a_search) {
            let strata = search.pick(members);
            let extra = search.extra(scope);
            let (mut fit, mut supports) = segment(&strata, parents, smallest, extra);
            if let Some(wider) = with_shared_steps(&strata, &fit, &pooled) {
                (supports, fit) = (Support::of_each(&strata, &wider), wider);
            }
            let found = search.candidates(&strata, &fit, supports, scope, extra);
            candidates.extend(found.into_iter().map(|candidate| (candidate, members)));
        }
    }
    candidates.sort_by(|(a, _), (b, _)| b.finding.score.total_cmp(&a.finding.score));

    let mut accepted = Vec::new();
    for (candidate, members) in candidates {
        let Some(found) = search.retest(&candidate, &candidate.finding.scope, members, &accepted)
        else {
            continue;
        };
        let may_be_wider = found.finding.is_confirmed() && found.finding.scope != *everything;
        accepted.push(found);
        // A step that is large in one group may be there in the others too, but smaller.
        if may_be_wider {
            let found = &accepted[accepted.len() - 1];
            accepted.extend(search.retest(found, everything, all_members, &accepted));
        }
    }
    accepted
        .into_iter()
        .map(|candidate| candidate.finding)
        .collect()
}

/// A part of the fleet may have too few users to find steps that the whole has shown. Its own steps
/// must not take their size, so they are added where they clearly fit.
fn with_shared_steps<'a>(strata: &[&Stratum], own: &Fit<'a>, pooled: &Fit<'_>) -> Option<Fit<'a>> {
    /// A needless step lowers the cost by 1 on average.
    const EVIDENCE_FOR_EACH: f64 = 2.0;
    if pooled.positions.iter().all(|at| own.positions.contains(at)) {
        return None;
    }
    let positions = [&own.positions[..], &pooled.positions].concat();
    let both = Fit::new(strata, own.parents, positions);
    let added = (both.positions.len() - own.positions.len()) as f64;
    (own.cost - both.cost > CLEAR_EVIDENCE + EVIDENCE_FOR_EACH * added).then_some(both)
}

impl Candidate {
    /// Whether `other` is this one's start or its fix, seen in another scope.
    fn accounts_for(&self, other: &Self) -> bool {
        let start = other.finding.start;
        let mut fixes = self.finding.fixes.iter();
        (self.finding.kind == other.finding.kind && self.finding.start.overlaps(&start))
            || (other.finding.kind == EventKind::Faster && fixes.any(|fix| fix.overlaps(&start)))
    }
}

struct StepSearch<'a> {
    releases: &'a Releases,
    response: Response,
    all: &'a [Stratum],
    scopes: Vec<(Setup, Members)>,
}

impl StepSearch<'_> {
    fn pick(&self, members: &Members) -> Vec<&Stratum> {
        members.ones().map(|at| &self.all[at]).collect()
    }

    /// The candidate's step in `scope`, if it holds up there without the strata that an accepted
    /// account of the same step covers, and beside the other accepted steps.
    fn retest(
        &self,
        candidate: &Candidate,
        scope: &Setup,
        members: &Members,
        accepted: &[Candidate],
    ) -> Option<Candidate> {
        let mut rest = members.clone();
        let mut positions = candidate.positions.clone();
        let related = accepted
            .iter()
            .filter(|other| !other.members.is_disjoint(members));
        for other in related {
            if other.accounts_for(candidate) {
                rest.difference_with(&other.members)
            } else {
                positions.extend(&other.own_positions)
            }
        }
        let is_whole = rest == *members;
        if is_whole
            && positions
                .iter()
                .all(|position| candidate.positions.contains(position))
        {
            return Some(candidate.clone());
        }
        // What is left of a scope may have a name of its own. It needs no extra evidence, since an
        // accepted step has already said where to look.
        let named = self.scopes.iter().find(|(_, members)| *members == rest);
        let scope = named.map_or(scope, |(scope, _)| scope);
        let extra = if is_whole { self.extra(scope) } else { 0.0 };
        let strata = self.pick(&rest);
        let fit = Fit::new(&strata, &self.releases.tree.parents, positions);
        let again = self.candidates(&strata, &fit, Support::of_each(&strata, &fit), scope, extra);
        let identity = |one: &Candidate| (one.finding.kind, one.own_positions[0]);
        again
            .into_iter()
            .find(|again| identity(again) == identity(candidate))
    }

    /// The evidence that a step in this series and scope needs beyond the usual.
    fn extra(&self, scope: &Setup) -> f64 {
        let is_headline = self.releases.series.is_headline();
        extra_for(scope)
            + if is_headline {
                0.0
            } else {
                EXTRA_FOR_ANOTHER_METRIC
            }
    }

    /// The steps of a fit that are strong and large enough to report.
    fn candidates(
        &self,
        strata: &[&Stratum],
        fit: &Fit<'_>,
        supports: Vec<Support>,
        scope: &Setup,
        extra: f64,
    ) -> Vec<Candidate> {
        let series = &self.releases.series;
        let mut found = Vec::new();
        let tree = &self.releases.tree;
        // The steps that only take an earlier one back, and are no events of their own.
        let mut endings = Vec::new();
        for (step, support) in supports.iter().enumerate() {
            let size = fit.size(step);
            let score = support.evidence - extra;
            let kind = match (self.response, size > 0.0) {
                _ if endings.contains(&step) => continue,
                (Response::Time, true) => EventKind::Slower,
                (Response::Failure, true) => EventKind::Fails,
                (Response::Time, false) => EventKind::Faster,
                (Response::Failure, false) => continue,
            };
            if score < SUSPECTED
                || size.abs() < self.response.smallest_step()
                || !support.has_enough_contributors()
            {
                continue;
            }
            let is_confirmed = score >= CONFIRMED
                && support.without_top_network >= WITHOUT_ANY_ONE_NETWORK
                && support.has_enough_networks();
            let end_steps = self.ends(fit, step);
            let end = |&end: &usize| End {
                place: WidePlace::of(strata, fit, end),
                is_sure: supports[end].has_enough_contributors()
                    && (!is_confirmed || supports[end].networks[1] >= ENOUGH_NETWORKS)
                    && supports[end].evidence >= CLEAR_EVIDENCE,
            };
            let ends: Vec<_> = end_steps.iter().map(end).collect();
            let place = WidePlace::of(strata, fit, step);
            let start = self.step(strata, fit, step, support, &place);
            let spanning: BTreeSet<_> =
                support.strata.iter().map(|(stratum, _)| *stratum).collect();
            let measured = strata
                .iter()
                .filter(|one| spanning.contains(&one.index))
                .flat_map(|one| &one.singles);
            let reach = Reach::new(tree, &place, &ends, measured.map(|term| term.to));

            let mut fixes = Vec::new();
            for (&index, end) in end_steps.iter().zip(&ends) {
                let ending = self.step(strata, fit, index, &supports[index], &end.place);
                let undoes_it = undoes(&ending, &start, &reach);
                if kind != EventKind::Faster && undoes_it && end.is_sure {
                    fixes.push(ending);
                }
                // To lose an improvement is a regression.
                if kind != EventKind::Faster || !undoes_it {
                    endings.push(index);
                }
            }
            fixes.sort_by_key(|fix| fix.first_after);

            let (spared, cards) = self.spared_and_other_cards(strata, fit, step, support);
            let mut members = Members::with_capacity(self.all.len());
            for stratum in strata {
                if !spared
                    .iter()
                    .any(|card| card == self.releases.card(stratum.index))
                {
                    members.insert(self.all.partition_point(|one| one.index < stratum.index));
                }
            }
            let finding = DriverFinding {
                kind,
                confidence: if is_confirmed {
                    Confidence::Confirmed
                } else {
                    Confidence::Suspected
                },
                score,
                series: series.clone(),
                scope: scope.clone(),
                cards,
                spared,
                start,
                fixes,
                reach,
                levels: match self.response {
                    Response::Time => Levels::new(self.releases, strata, fit, step, &spanning),
                    Response::Failure => Levels::default(),
                },
            };
            found.push(Candidate {
                finding,
                positions: fit.positions.clone(),
                own_positions: [step]
                    .into_iter()
                    .chain(end_steps)
                    .map(|own| fit.positions[own])
                    .collect(),
                members,
            });
        }
        found
    }

    /// On each way down from a step, the first step after which no more than a quarter of it is
    /// left, or half of it and too little to report.
    fn ends(&self, fit: &Fit<'_>, step: usize) -> Vec<usize> {
        let size = fit.size(step);
        let left = (size.abs() / 4.0).max((size.abs() / 2.0).min(self.response.smallest_step()));
        let mut ends = Vec::new();
        let mut open: Vec<_> = fit.next_steps(step).collect();
        while let Some(later) = open.pop() {
            if (fit.levels[later + 1] - fit.levels[fit.before(step)]) * size.signum() < left {
                ends.push(later);
            } else {
                open.extend(fit.next_steps(later));
            }
        }
        ends
    }

    /// Of the cards that were measured on both sides. It takes several networks to spare one.
    fn spared_and_other_cards(
        &self,
        strata: &[&Stratum],
        fit: &Fit<'_>,
        step: usize,
        support: &Support,
    ) -> (Vec<String>, Vec<String>) {
        let mut evidence = BTreeMap::<_, f64>::new();
        for &(stratum, own) in &support.strata {
            *evidence.entry(self.releases.card(stratum)).or_default() += own;
        }
        let networks = |card: &str, segment| {
            let of_card = strata
                .iter()
                .filter(|one| self.releases.card(one.index) == card);
            let there = of_card
                .flat_map(|one| &one.singles)
                .filter(|term| fit.segment(term.to) == segment);
            there
                .map(|term| term.network)
                .collect::<BTreeSet<_>>()
                .len()
        };
        let is_spared = |card: &String| {
            evidence[card.as_str()] <= -CLEAR_EVIDENCE
                && [fit.before(step), step + 1]
                    .into_iter()
                    .all(|side| networks(card, side) >= ENOUGH_NETWORKS)
        };
        evidence
            .keys()
            .map(|card| card.to_string())
            .partition(is_spared)
    }

    fn step(
        &self,
        strata: &[&Stratum],
        fit: &Fit<'_>,
        step: usize,
        support: &Support,
        place: &WidePlace,
    ) -> Step {
        let tree = &self.releases.tree;
        let way_down = tree.parents.lineage(place.first_after()).skip(1);
        let in_doubt = way_down
            .take_while(|&at| at >= place.earliest)
            .filter(|&at| {
                strata
                    .iter()
                    .flat_map(|one| &one.singles)
                    .any(|term| term.to == at)
            });
        Step {
            os: tree.os,
            releases_in_doubt: in_doubt.count(),
            last_before: tree.version(tree.parents.of(place.earliest)),
            likely: tree.version(place.best),
            first_after: tree.version(place.first_after()),
            estimate: Estimate::new(fit, step, support, self.response),
        }
    }
}

/// Whether `end` takes back the change at `start`, rather than lying on a branch that may never
/// have had it. It must be the later of the two. For a change that came in an update, a newer
/// branch must also be later than every update that is known to have it.
fn undoes(end: &Step, start: &Step, reach: &Reach) -> bool {
    let branch = start.first_after.branch();
    let is_before_end = |other| is_later(start.os, end.first_after, other);
    let mut updates = reach.known().filter(|one| one.branch() == branch);
    let leaves_the_branch = start.is_within_a_branch()
        && end.last_before.branch() == branch
        && !end.is_within_a_branch();
    is_before_end(start.first_after) && (!leaves_the_branch || updates.all(is_before_end))
}

/// Each scope with its strata. Of scopes with the same strata, only the widest is kept.
/// The scope of all cards comes first.
fn scopes(releases: &Releases, response: Response, all: &[Stratum]) -> Vec<(Setup, Members)> {
    let mut scopes = BTreeMap::new();
    for (at, stratum) in all.iter().enumerate() {
        let keys = releases.votes.strata.keys(stratum.index);
        let keys = keys.filter(|&(dimension, key)| {
            key != "unknown"
                && (response == Response::Time
                    || dimension == Dimension::Generation
                    || KNOWN_OF_A_FAILURE.contains(&dimension))
        });
        for scope in keys.map(Some).chain([None]) {
            let none = || Members::with_capacity(all.len());
            scopes.entry(scope).or_insert_with(none).insert(at);
        }
    }
    let scopes = scopes
        .into_iter()
        .map(|(key, members)| (Setup::from_iter(key), members));
    let mut scopes: Vec<_> = scopes.collect();
    scopes.sort_by(|(a, _), (b, _)| extra_for(a).total_cmp(&extra_for(b)));
    let mut seen = BTreeSet::new();
    scopes.retain(|(_, members)| seen.insert(members.clone()));
    scopes
}

fn extra_for(scope: &Setup) -> f64 {
    match scope.iter().next() {
        None => 0.0,
        Some((Dimension::Card, _)) => EXTRA_FOR_ONE_CARD,
        Some(_) => EXTRA_FOR_A_GROUP,
    }
}
