//! Two things compared on the machines that are alike in all else.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::fit::Fit;
use super::method::{
    CLEAR_EVIDENCE, MIN_CONTRIBUTORS, SAME_RATIO, SMALLEST_FAILURE_RISE, SMALLEST_RATIO, Z_BOUND,
    Z_INTERVAL,
};
use super::parents::Parents;
use super::steps::Support;
use super::terms::{self, Response, Stratum, Term};
use crate::identity::Dimension::{self, *};
use crate::identity::{Names, Series, Setup};
use crate::votes::{ExtractedVotes, Selection};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, utoipa::ToSchema, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
#[schema(as = Verdict)]
pub(crate) enum ChangeVerdict {
    Slower,
    Faster,
    /// A clear change is ruled out.
    Same,
    /// Neither shown nor ruled out, or one of the two fails more often.
    Unknown,
}

impl ChangeVerdict {
    /// The word in the API.
    pub(crate) fn key(self) -> &'static str {
        self.into()
    }

    pub(crate) fn is_change(self) -> bool {
        matches!(self, Self::Slower | Self::Faster)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Basis {
    /// At least half of the contributors on one side measured both.
    Paired,
    /// Mostly the machines on one side against those on the other.
    BetweenMachines,
}

/// The later or second side over the first: a ratio of times, or of the shares that fail.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Estimate {
    pub(crate) ratio: f64,
    /// The 95% interval of the ratio.
    pub(crate) low: f64,
    pub(crate) high: f64,
    /// For failures: the share that fails on each side.
    pub(crate) failure_rates: Option<[f64; 2]>,
    pub(crate) contributors: [usize; 2],
    /// Contributors who measured one machine on both sides.
    pub(crate) pairs: usize,
}

impl Estimate {
    pub(super) fn new(fit: &Fit<'_>, step: usize, support: &Support, response: Response) -> Self {
        let (size, error) = match response {
            Response::Time => (fit.size(step), fit.standard_error(step)),
            Response::Failure => {
                // Katz's interval. Half a failure is added to each side, as one may have none.
                let [(before, a), (after, b)] = [0, 1].map(|side| {
                    let all = support.contributors[side] as f64 + 0.5;
                    let failed = support.means[side] * (all - 0.5) + 0.5;
                    (failed / all, 1.0 / failed - 1.0 / all)
                });
                ((after / before).ln(), (a + b).max(0.0).sqrt())
            }
        };
        let margin = Z_INTERVAL * error.min(7.0);
        Self {
            ratio: size.exp(),
            low: (size - margin).exp(),
            high: (size + margin).exp(),
            failure_rates: (response == Response::Failure).then_some(support.means),
            contributors: support.contributors,
            pairs: support.pairs,
        }
    }

    /// Low and high, where there are enough contributors for them to mean something.
    pub(crate) fn interval(&self) -> Option<[f64; 2]> {
        let has_enough = self
            .contributors
            .iter()
            .all(|&count| count >= MIN_CONTRIBUTORS);
        has_enough.then_some([self.low, self.high])
    }

    pub(crate) fn basis(&self) -> Basis {
        let smaller_side = self.contributors[0].min(self.contributors[1]);
        if self.pairs * 2 >= smaller_side.max(1) {
            Basis::Paired
        } else {
            Basis::BetweenMachines
        }
    }
}

impl Response {
    pub(super) fn smallest_step(self) -> f64 {
        match self {
            Self::Time => SMALLEST_RATIO.ln(),
            Self::Failure => SMALLEST_FAILURE_RISE,
        }
    }
}

pub(super) fn is_one_network<'a>(mut terms: impl Iterator<Item = &'a Term>) -> bool {
    let first = terms.next().map(|term| term.network);
    terms.all(|term| Some(term.network) == first)
}

/// The terms at position 1 against those at 0. `None` if no stratum has both. `is_one_network` says
/// whether every term of both sides, in any stratum, comes from the same network.
pub(super) fn two_sides(
    strata: &[Stratum],
    is_one_network: bool,
    response: Response,
) -> Option<(ChangeVerdict, Estimate, Support)> {
    let strata: Vec<_> = strata
        .iter()
        .filter(|one| one.has_several_positions())
        .collect();
    if strata.is_empty() {
        return None;
    }
    let parents = Parents::of_two_sides();
    let fit = Fit::new(&strata, &parents, vec![1]);
    let support = Support::of(&strata, &fit, 0);
    let size = fit.size(0);
    let error = fit.standard_error(0);
    let is_clear = support.evidence >= CLEAR_EVIDENCE && size.abs() >= response.smallest_step();
    // Where many values are set aside as wild, the change may be real on some machines.
    let terms = strata.iter().flat_map(|one| one.terms());
    let weight: f64 = terms.map(|(term, _)| f64::from(term.weight)).sum();
    let has_few_wild_values = support.evidence > -1.0 && fit.cost < 2.5 * weight;
    // Where there are several networks, one of them must not be a whole side.
    let is_independent = is_one_network || support.networks.iter().all(|&count| count > 1);
    let verdict = if !support.has_enough_contributors() || !is_independent {
        ChangeVerdict::Unknown
    } else if is_clear && size > 0.0 {
        ChangeVerdict::Slower
    } else if is_clear {
        ChangeVerdict::Faster
    } else if has_few_wild_values && size.abs() + Z_BOUND * error < SAME_RATIO.ln() {
        ChangeVerdict::Same
    } else {
        ChangeVerdict::Unknown
    };
    Some((verdict, Estimate::new(&fit, 0, &support, response), support))
}

#[derive(Clone)]
pub(crate) struct LikeForLike {
    /// Of the times. It never favours or clears a side that fails more often.
    pub(crate) verdict: ChangeVerdict,
    /// `None` where no timings of the two are alike in all else.
    pub(crate) times: Option<Estimate>,
    pub(crate) failures: Option<Estimate>,
    /// The side that clearly fails more often.
    pub(crate) fails_more: Option<usize>,
    /// Whether each side has failures and no timing, on all its machines.
    pub(crate) always_fails: [bool; 2],
    /// The cards behind `times`, and the dimensions that were held equal.
    pub(crate) cards: Vec<String>,
    pub(crate) equal: Vec<Dimension>,
}

impl LikeForLike {
    /// Compares the second of `keys` with the first.
    pub(crate) fn of(
        votes: &Selection<'_>,
        by: Dimension,
        keys: [&str; 2],
        series: &Series,
        names: &Names,
    ) -> Self {
        let mut votes = votes.clone().among(by, &keys);
        if by != Card {
            votes = votes.having(Card, |card| names.is_listed(Card, card));
        }
        let equal = held_equal(by, are_on_two_platforms(&votes, by, keys));
        Self::within(&votes, by, keys, series, equal)
    }

    fn within(
        votes: &Selection<'_>,
        by: Dimension,
        keys: [&str; 2],
        series: &Series,
        equal: Vec<Dimension>,
    ) -> Self {
        let compare = |extracted: &ExtractedVotes, response| {
            let side = |key: &String| {
                keys.iter()
                    .position(|one| one == key)
                    .map(|side| side as u32)
            };
            let positions: Vec<_> = extracted.keys.iter().map(side).collect();
            let strata = terms::strata(extracted, &positions, response);
            let terms = strata.iter().flat_map(|one| &one.singles);
            let found = two_sides(&strata, is_one_network(terms), response);
            found.map(|(verdict, estimate, support)| {
                let cards = support
                    .strata
                    .iter()
                    .filter_map(|(stratum, _)| extracted.strata.get(*stratum, Card));
                let cards = BTreeSet::from_iter(cards).into_iter().map(str::to_owned);
                let cards: Vec<_> = cards.collect();
                (verdict, estimate, cards)
            })
        };
        let extract = |series| votes.extract(series, by, &equal);
        let headline = Series::headline();
        let (own, of_headline) = rayon::join(
            || extract(series),
            || (*series != headline).then(|| extract(&headline)),
        );
        let (times, failures) = rayon::join(
            || compare(&own, Response::Time),
            || compare(of_headline.as_ref().unwrap_or(&own), Response::Failure),
        );
        let fails_more = failures.as_ref().and_then(|(verdict, ..)| match verdict {
            ChangeVerdict::Slower => Some(1),
            ChangeVerdict::Faster => Some(0),
            _ => None,
        });
        let verdict = match (times.as_ref().map(|(verdict, ..)| *verdict), fails_more) {
            (Some(verdict), None)
            | (Some(verdict @ ChangeVerdict::Slower), Some(1))
            | (Some(verdict @ ChangeVerdict::Faster), Some(0)) => verdict,
            _ => ChangeVerdict::Unknown,
        };
        let always_fails = |key: &str| {
            let Some(key) = own.keys.iter().position(|one| one == key) else {
                return false;
            };
            let mut of_side = own.votes.iter().filter(|vote| vote.key as usize == key);
            of_side.all(|vote| vote.median.is_none())
        };
        Self {
            always_fails: keys.map(always_fails),
            verdict,
            times: times.as_ref().map(|(_, estimate, _)| *estimate),
            failures: failures.map(|(_, estimate, _)| estimate),
            fails_more,
            cards: times.into_iter().flat_map(|(.., cards)| cards).collect(),
            equal,
        }
    }
}

/// Whether the two sides are systems, or the like, that have no platform in common.
fn are_on_two_platforms(votes: &Selection<'_>, by: Dimension, keys: [&str; 2]) -> bool {
    let platforms = |key| votes.clone().among(by, &[key]).keys(Platform);
    matches!(by, Os | Platform | DriverModel) && platforms(keys[0]).is_disjoint(&platforms(keys[1]))
}

/// All that can change a time, apart from `by` and what must differ with it.
fn held_equal(by: Dimension, are_on_two_platforms: bool) -> Vec<Dimension> {
    if are_on_two_platforms {
        // Each platform has conditions of its own, and its own releases within a branch.
        return vec![GpuCount, Library, Branch, Card];
    }
    let all = Setup::LIKE_CONDITIONS.into_iter();
    let all = all.chain([Platform, Os, Driver, Card]);
    all.filter(|other| *other != by && other.family() != Some(by))
        .collect()
}
