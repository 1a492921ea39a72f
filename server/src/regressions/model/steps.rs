//! Finds the positions at which some terms step up or down, and weighs the evidence for each.

use fixedbitset::FixedBitSet;
use foldhash::{HashMap, HashSet};

use super::fit::{Fit, cost};
use super::method::{CLEAR_EVIDENCE, CONFIRMED, LARGEST_RESIDUAL, MIN_CONTRIBUTORS, SUSPECTED};
use super::parents::Parents;
use super::place::StepPlace;
use super::terms::{Stratum, Term};
use crate::votes::ENOUGH_NETWORKS;

/// One change can take a step on each of several branches, and as many to end it.
const MOST_STEPS: usize = 24;
/// The most positions in a range that is tried as a whole. A longer one is found step by step.
const LONGEST_RANGE: usize = 40;
/// A range takes two steps, so it must promise this much more than a single one.
const EXTRA_FOR_A_RANGE: f64 = 3.0;

/// Adds the most promising step or range until that stops helping, and then drops the steps that
/// have become needless. Steps smaller than about `smallest` are not looked for. `extra` is the
/// evidence beyond the usual that a step in these terms needs to be reported. It also gives what
/// speaks for each step.
pub(super) fn segment<'a>(
    strata: &[&Stratum],
    parents: &'a Parents,
    smallest: f64,
    extra: f64,
) -> (Fit<'a>, Vec<Support>) {
    let mut fit = Fit::new(strata, parents, Vec::new());
    while fit.positions.len() < MOST_STEPS
        && let Some(more) = most_promising(
            fit.residuals(strata),
            parents,
            &fit.positions,
            CLEAR_EVIDENCE * 0.75,
            smallest,
        )
    {
        let wider = Fit::new(strata, parents, [fit.positions.clone(), more].concat());
        if fit.cost - wider.cost < CLEAR_EVIDENCE {
            break;
        }
        fit = move_to_best_places(strata, wider);
    }
    loop {
        let steps = 0..fit.positions.len();
        let supports = Support::of_each(strata, &fit);
        let evidence: Vec<_> = supports.iter().map(|support| support.evidence).collect();
        let needless = steps.filter(|&step| {
            evidence[step] < evidence_to_keep(strata, &fit, step, &evidence, extra)
        });
        match needless.min_by(|&a, &b| evidence[a].total_cmp(&evidence[b])) {
            Some(step) => fit = move_to_best_places(strata, fit.without(strata, step)),
            None => return (fit, supports),
        }
    }
}

/// A needless step must not hide its neighbour: by leaving it too few contributors on one side,
/// or by taking half of its size, and with that its evidence. So a step in the same direction as
/// its neighbour stays only if it can be reported, and one of the two can still be confirmed.
fn evidence_to_keep(
    strata: &[&Stratum],
    fit: &Fit<'_>,
    step: usize,
    evidence: &[f64],
    extra: f64,
) -> f64 {
    let earlier = fit.before(step).checked_sub(1);
    let needed = earlier
        .into_iter()
        .chain(fit.next_steps(step))
        .map(|other| {
            let mut between = HashSet::default();
            let mut contributors = strata
                .iter()
                .flat_map(|one| &one.singles)
                .filter(|term| fit.segment(term.to) == step.min(other) + 1);
            if !contributors
                .any(|term| between.insert(term.contributor) && between.len() == MIN_CONTRIBUTORS)
            {
                f64::INFINITY
            } else if fit.size(step) * fit.size(other) <= 0.0 {
                CLEAR_EVIDENCE
            } else if evidence[other] >= CONFIRMED + extra {
                SUSPECTED + extra
            } else {
                CONFIRMED + extra
            }
        });
    needed.fold(CLEAR_EVIDENCE, f64::max)
}

/// Whether some terms show a step in the residuals that a wider fit leaves of them.
pub(super) fn departs<'a>(
    parts: impl Iterator<Item = WithResiduals<'a>>,
    parents: &Parents,
    smallest: f64,
) -> bool {
    most_promising(parts, parents, &[], CLEAR_EVIDENCE, smallest).is_some()
}

type WithResiduals<'a> = (&'a Stratum, &'a [f32]);

/// A score test of every step and range within a segment, which gives the best above `least`. It
/// only proposes: a fit decides.
fn most_promising<'a>(
    parts: impl IntoIterator<Item = WithResiduals<'a>>,
    parents: &Parents,
    positions: &[u32],
    least: f64,
    smallest: f64,
) -> Option<Vec<u32>> {
    // Weighted residuals and weights: of the single values at and below each position in its
    // segment, and of the pairs that a step there would part.
    let mut below = vec![[0.0; 2]; parents.len()];
    let mut across = vec![[0.0; 2]; parents.len()];
    let add = |sums: &mut [f64; 2], sum: f64, weight: f64| {
        *sums = [sums[0] + sum, sums[1] + weight];
    };
    let weigh = |term: &Term, noise: f32, residual: f32| {
        let residual = f64::from(residual).clamp(-LARGEST_RESIDUAL, LARGEST_RESIDUAL);
        let weight = term.precision(noise);
        (residual * f64::from(noise) * weight, weight)
    };
    for (stratum, residuals) in parts {
        let (of_singles, of_pairs) = residuals.split_at(stratum.singles.len());
        for (term, &residual) in stratum.singles.iter().zip(of_singles) {
            let (sum, weight) = weigh(term, stratum.noise, residual);
            add(&mut below[term.to as usize], sum, weight);
        }
        for (term, &residual) in stratum.pairs.iter().zip(of_pairs) {
            let (sum, weight) = weigh(term, stratum.pair_noise, residual);
            let fork = parents.fork(term.from, term.to);
            add(&mut across[term.to as usize], sum, weight);
            add(&mut across[term.from as usize], -sum, weight);
            add(&mut across[fork as usize], 0.0, -2.0 * weight);
        }
    }
    parents.sum_up(&mut below, positions);
    parents.sum_up(&mut across, &[]);

    let mut best = (least, None);
    let mut top_of_segment: Vec<_> = parents.positions().collect();
    let is_free = |at: &u32| *at > 0 && !positions.contains(at);
    for last in parents.positions().filter(is_free) {
        let top = top_of_segment[parents.of(last) as usize];
        top_of_segment[last as usize] = top;
        let [whole_sum, whole_weight] = below[top as usize];
        let starts = parents.lineage(last).take_while(is_free);
        for start in starts.take(LONGEST_RANGE + 1) {
            let end = (start != last).then_some(last);
            let [cut, closing] =
                [&below, &across].map(|sums| end.map_or([0.0; 2], |end| sums[end as usize]));
            let [sum, weight] = [0, 1].map(|part| below[start as usize][part] - cut[part]);
            let opening = across[start as usize];
            let sum = sum - whole_sum * weight / whole_weight + opening[0] - closing[0];
            let weight = weight * (1.0 - weight / whole_weight) + opening[1] + closing[1];
            let score = sum * sum / weight - end.map_or(0.0, |_| EXTRA_FOR_A_RANGE);
            if weight > 1e-6 && score > best.0 && (sum / weight).abs() > smallest * 0.6 {
                best = (score, Some((start, end)));
            }
        }
    }
    let (start, end) = best.1?;
    Some([start].into_iter().chain(end).collect())
}

fn move_to_best_places<'a>(strata: &[&Stratum], mut fit: Fit<'a>) -> Fit<'a> {
    for step in 0..fit.positions.len() {
        let best = StepPlace::of(strata, &fit, step).best;
        if best != fit.positions[step] {
            let mut positions = fit.positions.clone();
            positions[step] = best;
            let moved = Fit::new(strata, fit.parents, positions);
            if moved.cost <= fit.cost + 1e-6 {
                fit = moved;
            }
        }
    }
    fit
}

/// What speaks for one step of a fit.
pub(super) struct Support {
    pub(super) evidence: f64,
    /// The evidence that is left without the network that gives the most. It is 0 for a step that
    /// is too weak to be confirmed.
    pub(super) without_top_network: f64,
    /// The evidence from each stratum that has terms on both sides.
    pub(super) strata: Vec<(u32, f64)>,
    /// In those strata, for the segment before and the one after: the contributors, their
    /// networks, and the weighted mean of their values.
    pub(super) contributors: [usize; 2],
    pub(super) networks: [usize; 2],
    pub(super) means: [f64; 2],
    /// Contributors who measured one machine on both sides.
    pub(super) pairs: usize,
}

impl Support {
    pub(super) fn of_each(strata: &[&Stratum], fit: &Fit<'_>) -> Vec<Self> {
        let steps = 0..fit.positions.len();
        steps.map(|step| Self::of(strata, fit, step)).collect()
    }

    pub(super) fn of(strata: &[&Stratum], fit: &Fit<'_>, step: usize) -> Self {
        let null = fit.without(strata, step);
        let is_reached = fit.parents.below([fit.positions[step]]);
        let segments = [fit.before(step), step + 1];
        let evidence = null.cost - fit.cost;
        let mut of_network = HashMap::<u32, f64>::default();
        let mut spanning = Vec::new();
        let [mut contributors, mut networks] = <[[FixedBitSet; 2]; 2]>::default();
        let mut pairs = FixedBitSet::new();
        let mut sums = [(0.0, 0.0); 2];
        for ((stratum, own), (_, null)) in fit.comparable(strata).zip(null.comparable(strata)) {
            let mut of_stratum = 0.0;
            for ((term, _), (&own, &null)) in stratum.terms().zip(own.iter().zip(null)) {
                let gain = cost(term, null.into()) - cost(term, own.into());
                of_stratum += gain;
                if evidence >= CONFIRMED {
                    *of_network.entry(term.network).or_default() += gain;
                }
            }
            let has_side = |side| {
                stratum
                    .singles
                    .iter()
                    .any(|term| is_reached[term.to as usize] == side)
            };
            if !has_side(false) || !has_side(true) {
                continue;
            }
            spanning.push((stratum.index, of_stratum));
            for term in &stratum.singles {
                if let Some(side) = segments.iter().position(|&one| one == fit.segment(term.to)) {
                    contributors[side].grow_and_insert(term.contributor as usize);
                    networks[side].grow_and_insert(term.network as usize);
                    sums[side].0 += f64::from(term.weight * term.value);
                    sums[side].1 += f64::from(term.weight);
                }
            }
            for pair in stratum
                .pairs
                .iter()
                .filter(|pair| pair.sign(&is_reached) != 0.0)
            {
                pairs.grow_and_insert(pair.contributor as usize);
            }
        }
        let top_network = of_network.into_values().reduce(f64::max);
        Self {
            evidence,
            without_top_network: top_network.map_or(0.0, |top| evidence - top.max(0.0)),
            strata: spanning,
            networks: networks.map(|side| side.count_ones(..)),
            contributors: contributors.map(|side| side.count_ones(..)),
            means: sums.map(|(sum, weight)| sum / f64::max(weight, f64::MIN_POSITIVE)),
            pairs: pairs.count_ones(..),
        }
    }

    pub(super) fn has_enough_networks(&self) -> bool {
        self.networks.iter().all(|&count| count >= ENOUGH_NETWORKS)
    }

    pub(super) fn has_enough_contributors(&self) -> bool {
        self.contributors
            .iter()
            .all(|&count| count >= MIN_CONTRIBUTORS)
    }
}
