//! Finds the positions at which some terms step up or down, and weighs the evidence for each.

use foldhash::{HashMap, HashSet};

use super::fit::{Fit, cost};
use super::method::{CLEAR_EVIDENCE, LARGEST_RESIDUAL, MIN_CONTRIBUTORS};
use super::terms::Term;
use crate::votes::ENOUGH_NETWORKS;

/// For a step in the same direction as the one beside it.
const EVIDENCE_FOR_A_FURTHER_STEP: f64 = 25.0;
const MOST_STEPS: usize = 16;
/// The most positions in a range that is tried as a whole. A longer one is found step by step.
const LONGEST_RANGE: usize = 40;
/// A range takes two steps, so it must promise this much more than a single one.
const EXTRA_FOR_A_RANGE: f64 = 3.0;

/// Adds the most promising step or range until that stops helping, and then drops the steps that
/// have become needless. Steps smaller than about `smallest` are not looked for.
pub(super) fn segment(terms: &[Term], smallest: f64) -> Fit {
    let mut fit = Fit::new(terms, Vec::new());
    while fit.positions.len() < MOST_STEPS
        && let Some(more) = most_promising(
            terms,
            &fit.residuals,
            &fit.positions,
            CLEAR_EVIDENCE * 0.75,
            smallest,
        )
    {
        let wider = Fit::new(terms, [fit.positions.clone(), more].concat());
        if fit.cost - wider.cost < CLEAR_EVIDENCE {
            break;
        }
        fit = move_to_best_places(terms, wider);
    }
    loop {
        let narrower = (0..fit.positions.len()).map(|step| (step, fit.without(terms, step)));
        let needless = narrower.filter(|(step, narrower)| {
            narrower.cost - fit.cost < evidence_to_keep(terms, &fit, *step)
        });
        match needless.min_by(|(_, a), (_, b)| a.cost.total_cmp(&b.cost)) {
            Some((_, narrower)) => fit = move_to_best_places(terms, narrower),
            None => return fit,
        }
    }
}

/// A needless step must not hide its neighbour: by leaving it too few contributors on one side,
/// or by taking half of its size, and with that its evidence.
fn evidence_to_keep(terms: &[Term], fit: &Fit, step: usize) -> f64 {
    let neighbours = [
        step.checked_sub(1),
        Some(step + 1).filter(|next| *next < fit.positions.len()),
    ];
    let needed = neighbours.into_iter().flatten().map(|other| {
        let mut between = HashSet::default();
        let mut contributors = terms
            .iter()
            .filter(|term| fit.segment(term.to) == step.max(other));
        if !contributors
            .any(|term| between.insert(term.contributor) && between.len() == MIN_CONTRIBUTORS)
        {
            f64::INFINITY
        } else if fit.size(step) * fit.size(other) > 0.0 {
            EVIDENCE_FOR_A_FURTHER_STEP
        } else {
            CLEAR_EVIDENCE
        }
    });
    needed.fold(CLEAR_EVIDENCE, f64::max)
}

pub(super) fn has_several_positions(stratum: &[Term]) -> bool {
    stratum.iter().any(|term| term.to != stratum[0].to)
}

fn position_count(terms: &[Term]) -> usize {
    terms
        .iter()
        .map(|term| term.to as usize + 1)
        .max()
        .unwrap_or(0)
}

/// Whether the `residuals` that a wider fit leaves of these terms show a step.
pub(super) fn departs(terms: &[Term], residuals: &[f32], smallest: f64) -> bool {
    most_promising(terms, residuals, &[], CLEAR_EVIDENCE, smallest).is_some()
}

/// A score test of every range within a segment, which gives the best above `least`. It only
/// proposes: a fit decides.
fn most_promising(
    terms: &[Term],
    residuals: &[f32],
    positions: &[u32],
    least: f64,
    smallest: f64,
) -> Option<Vec<u32>> {
    let count = position_count(terms);
    // Weighted residuals and weights: of the single values before each position, and of the pairs across it.
    let mut before = vec![[0.0; 2]; count + 1];
    let mut across = vec![[0.0; 2]; count + 1];
    for (term, &residual) in terms.iter().zip(residuals) {
        let residual =
            f64::from(residual).clamp(-LARGEST_RESIDUAL, LARGEST_RESIDUAL) * f64::from(term.noise);
        for (part, amount) in [residual * term.precision(), term.precision()]
            .into_iter()
            .enumerate()
        {
            if term.is_pair {
                across[term.from as usize + 1][part] += amount;
                across[term.to as usize + 1][part] -= amount;
            } else {
                before[term.to as usize + 1][part] += amount;
            }
        }
    }
    for sums in [&mut before, &mut across] {
        for position in 1..=count {
            sums[position] = [0, 1].map(|part| sums[position - 1][part] + sums[position][part]);
        }
    }
    let between =
        |start: usize, end: usize| [0, 1].map(|part| before[end][part] - before[start][part]);

    let edges = [0]
        .into_iter()
        .chain(positions.iter().map(|&position| position as usize))
        .chain([count]);
    let mut best = (least, None);
    for &[first, last] in edges.collect::<Vec<_>>().array_windows() {
        let [whole_sum, whole_weight] = between(first, last);
        for start in first + 1..last {
            for end in (start + 1..last).take(LONGEST_RANGE).chain([last]) {
                let [sum, weight] = between(start, end);
                let [closing_sum, closing_weight] =
                    if end == last { [0.0; 2] } else { across[end] };
                let sum = sum - whole_sum * weight / whole_weight + across[start][0] - closing_sum;
                let weight =
                    weight * (1.0 - weight / whole_weight) + across[start][1] + closing_weight;
                let score = sum * sum / weight - if end == last { 0.0 } else { EXTRA_FOR_A_RANGE };
                if weight > 1e-6 && score > best.0 && (sum / weight).abs() > smallest * 0.6 {
                    best = (score, Some((start, (end != last).then_some(end))));
                }
            }
        }
    }
    let (start, end) = best.1?;
    Some(
        [start]
            .into_iter()
            .chain(end)
            .map(|position| position as u32)
            .collect(),
    )
}

fn move_to_best_places(terms: &[Term], mut fit: Fit) -> Fit {
    for step in 0..fit.positions.len() {
        let best = StepPlace::of(terms, &fit, step).best;
        if best != fit.positions[step] {
            let mut positions = fit.positions.clone();
            positions[step] = best;
            let moved = Fit::new(terms, positions);
            if moved.cost <= fit.cost + 1e-6 {
                fit = moved;
            }
        }
    }
    fit
}

/// Where a step may lie: at any position from `earliest` to `latest`.
#[derive(Clone, Copy, Debug)]
pub(super) struct StepPlace {
    pub(super) earliest: u32,
    pub(super) best: u32,
    pub(super) latest: u32,
}

impl StepPlace {
    /// Tries the step at each position between its neighbours, with all else as it is.
    pub(super) fn of(terms: &[Term], fit: &Fit, step: usize) -> Self {
        let position = fit.positions[step];
        let size = fit.size(step);
        let count = position_count(terms);
        let mut costs = vec![0.0; count.max(position as usize) + 1];
        let weighed = terms
            .chunk_by(|a, b| a.stratum == b.stratum)
            .flat_map(|stratum| {
                // A stratum with one position has a baseline that fits any place of the step.
                let is_comparable = has_several_positions(stratum);
                stratum.iter().map(move |term| (term, is_comparable))
            });
        for ((term, _), &residual) in weighed
            .zip(&fit.residuals)
            .filter(|((_, is_comparable), _)| *is_comparable)
        {
            let shift = size / f64::from(term.noise);
            let without = f64::from(residual) + if term.shows(position) { shift } else { 0.0 };
            let difference = cost(term, without - shift) - cost(term, without);
            costs[term.from as usize + 1] += difference;
            costs[term.to as usize + 1] -= difference;
        }
        for index in 1..costs.len() {
            costs[index] += costs[index - 1];
        }
        let first = step
            .checked_sub(1)
            .map_or(1, |earlier| fit.positions[earlier] + 1);
        let end = fit
            .positions
            .get(step + 1)
            .map_or(count as u32, |&later| later.min(count as u32));
        let least = (first..end)
            .map(|at| costs[at as usize])
            .fold(f64::INFINITY, f64::min);
        let costs = &costs;
        let within =
            |margin: f64| (first..end).filter(move |&at| costs[at as usize] <= least + margin);
        Self {
            earliest: within(CLEAR_EVIDENCE).next().unwrap_or(position),
            // Of equally good positions, the last is the one at a release that was measured.
            best: within(1e-6).next_back().unwrap_or(position),
            latest: within(CLEAR_EVIDENCE).next_back().unwrap_or(position),
        }
    }

    /// Widens it until the release on either side was measured on two networks, where there is
    /// such a release before the next step. One report must not name the last good release or the fix.
    pub(super) fn widened(self, terms: &[Term], fit: &Fit, step: usize) -> Self {
        let mut first_network = HashMap::default();
        let mut has_two = Vec::new();
        let strata = terms.chunk_by(|a, b| a.stratum == b.stratum);
        for term in strata
            .filter(|stratum| has_several_positions(stratum))
            .flatten()
        {
            if *first_network.entry(term.to).or_insert(term.network) != term.network {
                has_two.push(term.to);
            }
        }
        let in_segment = |segment| {
            has_two
                .iter()
                .copied()
                .filter(move |&at| fit.segment(at) == segment)
        };
        let before = in_segment(step).filter(|&at| at < self.earliest).max();
        let after = in_segment(step + 1).filter(|&at| at >= self.latest).min();
        Self {
            earliest: before.map_or(self.earliest, |at| at + 1),
            latest: after.unwrap_or(self.latest),
            ..self
        }
    }

    pub(super) fn overlaps(self, other: Self) -> bool {
        self.earliest <= other.latest && other.earliest <= self.latest
    }
}

/// What speaks for one step of a fit.
pub(super) struct Support {
    pub(super) evidence: f64,
    /// The evidence that is left without the network that gives the most.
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
    pub(super) fn of(terms: &[Term], fit: &Fit, step: usize) -> Self {
        let null = fit.without(terms, step);
        let position = fit.positions[step];
        let mut gains = (terms.iter().zip(null.residuals.iter().zip(&fit.residuals)))
            .map(|(term, (&null, &own))| cost(term, null.into()) - cost(term, own.into()));
        let mut networks = HashMap::<u32, f64>::default();
        let mut strata = Vec::new();
        let mut sides = <[HashMap<u32, u32>; 2]>::default();
        let mut pairs = HashSet::default();
        let mut sums = [(0.0, 0.0); 2];
        for stratum in terms.chunk_by(|a, b| a.stratum == b.stratum) {
            let singles = || stratum.iter().filter(|term| !term.is_pair);
            let spans = singles().any(|term| term.to < position)
                && singles().any(|term| term.to >= position);
            let mut evidence = 0.0;
            for (term, gain) in stratum.iter().zip(&mut gains) {
                evidence += gain;
                *networks.entry(term.network).or_default() += gain;
                let side = fit.segment(term.to).wrapping_sub(step);
                if term.is_pair {
                    pairs.extend(term.shows(position).then_some(term.contributor));
                } else if spans && side < 2 {
                    sides[side].insert(term.contributor, term.network);
                    sums[side].0 += f64::from(term.weight * term.value);
                    sums[side].1 += f64::from(term.weight);
                }
            }
            strata.extend(spans.then_some((stratum[0].stratum, evidence)));
        }
        let evidence = null.cost - fit.cost;
        Self {
            evidence,
            without_top_network: evidence - networks.into_values().fold(0.0, f64::max),
            strata,
            networks: sides
                .each_ref()
                .map(|side| side.values().collect::<HashSet<_>>().len()),
            contributors: sides.map(|side| side.len()),
            means: sums.map(|(sum, weight)| sum / f64::max(weight, f64::MIN_POSITIVE)),
            pairs: pairs.len(),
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
