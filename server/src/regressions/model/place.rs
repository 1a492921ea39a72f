//! Where in the tree a step may lie.

use super::fit::{Fit, cost};
use super::method::CLEAR_EVIDENCE;
use super::terms::Stratum;

/// The step may lie at any position on the way down from `earliest` to `latest`.
#[derive(Clone, Copy, Debug)]
pub(super) struct StepPlace {
    pub(super) earliest: u32,
    pub(super) best: u32,
    pub(super) latest: u32,
}

impl StepPlace {
    /// Tries the step at each position above and below it, up to other steps, with all else as it is.
    pub(super) fn of(strata: &[&Stratum], fit: &Fit<'_>, step: usize) -> Self {
        let parents = fit.parents;
        let position = fit.positions[step];
        let size = fit.size(step);
        let is_reached = parents.below([position]);
        // For each position: what the step would add to the cost there, and the terms that it would reach.
        let mut sums = vec![[0.0; 2]; parents.len()];
        for (stratum, residuals) in fit.comparable(strata) {
            for ((term, noise), &residual) in stratum.terms().zip(residuals) {
                let shift = size / f64::from(noise);
                let without = f64::from(residual) + term.sign(&is_reached) * shift;
                let fork = parents.fork(term.from, term.to);
                for (end, shift) in [(term.to, shift), (term.from, -shift)] {
                    if end != fork {
                        let difference = cost(term, without - shift) - cost(term, without);
                        sums[end as usize][0] += difference;
                        sums[fork as usize][0] -= difference;
                    }
                }
                sums[term.to as usize][1] += 1.0;
            }
        }
        parents.sum_up(&mut sums, &[]);

        let above = parents.lineage(position).skip(1);
        let above = above.take_while(|at| *at > 0 && !fit.positions.contains(at));
        let below = parents.positions().filter(|&at| {
            at == position || (fit.segment(at) == step + 1 && sums[at as usize][1] > 0.0)
        });
        let tried: Vec<_> = above.chain(below).collect();
        let cost_at = |at: u32| sums[at as usize][0];
        let least = tried.iter().copied().map(cost_at).fold(f64::MAX, f64::min);
        let within = |margin: f64| {
            let all = tried.iter().copied();
            all.filter(move |&at| cost_at(at) <= least + margin)
        };
        // Of equally good positions, the last is the one at a release that was measured.
        let best = within(1e-6).max().unwrap_or(position);
        let earlier = within(CLEAR_EVIDENCE).filter(|&at| parents.fork(at, best) == at);
        let later = within(CLEAR_EVIDENCE).filter(|&at| parents.fork(at, best) == best);
        Self {
            earliest: earlier.min().unwrap_or(best),
            best,
            latest: later.max().unwrap_or(best),
        }
    }
}

/// A step's place, widened until the releases on either side were measured on two networks, where
/// there are such releases before the next step. One report must not name the last good release or
/// the fix.
pub(super) struct WidePlace {
    pub(super) earliest: u32,
    pub(super) best: u32,
    /// The positions that are known to come after the step, as are all below them. Ascending, and
    /// never empty.
    pub(super) known: Vec<u32>,
}

impl WidePlace {
    pub(super) fn of(strata: &[&Stratum], fit: &Fit<'_>, step: usize) -> Self {
        let parents = fit.parents;
        let place = StepPlace::of(strata, fit, step);
        let mut first_network = vec![None; parents.len()];
        let mut has_two = vec![false; parents.len()];
        for term in fit.comparable(strata).flat_map(|(one, _)| &one.singles) {
            let at = term.to as usize;
            has_two[at] |= *first_network[at].get_or_insert(term.network) != term.network;
        }
        let solid_in = |segment| {
            let has_two = &has_two;
            let all = parents.positions();
            all.filter(move |&at| has_two[at as usize] && fit.segment(at) == segment)
        };

        // A well-measured release on a side branch vouches for the release at its fork.
        let is_in_doubt = parents.below([place.earliest]);
        let before = solid_in(fit.before(step)).filter(|&at| !is_in_doubt[at as usize]);
        let is_vouched_for = parents.above(before);
        let earliest = parents
            .lineage(place.earliest)
            .take_while(|&at| at > 0 && fit.segment(parents.of(at)) == fit.before(step))
            .find(|&at| is_vouched_for[parents.of(at) as usize]);

        let is_after = parents.below([place.latest]);
        let after = solid_in(step + 1).filter(|&at| is_after[at as usize]);
        let mut known: Vec<_> = after.collect();
        if known.is_empty() {
            known.push(place.latest);
        }
        Self {
            earliest: earliest.unwrap_or(place.earliest),
            best: place.best,
            known,
        }
    }

    pub(super) fn first_after(&self) -> u32 {
        self.known[0]
    }
}
