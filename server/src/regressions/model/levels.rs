//! What a step means in times, so that one run, or one card on one release, can be held against it.

use std::collections::{BTreeMap, BTreeSet};

use firstcall_report::{Nanos, stats};
use serde::{Deserialize, Serialize};

use super::fit::Fit;
use super::terms::{Releases, Stratum, Term};
use crate::identity::{Dimension, Setup};

/// The times of each card, under each of the conditions that were measured on both sides of a step.
/// A middle is the logarithm of the time that lies half-way between the slow and the fast side.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Levels {
    cards: BTreeMap<String, CardLevels>,
    /// Set-ups without their card. Many cards share each.
    conditions: Vec<Setup>,
    /// The card and conditions that were measured most, with their middle.
    example: Option<(Setup, f64)>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct CardLevels {
    /// An index into [`Levels::conditions`], and the middle under those conditions.
    middles: Vec<(u32, f32)>,
    /// The positions at which the median of some conditions is below their middle.
    fast_positions: Vec<u32>,
}

impl Levels {
    pub(super) fn new(
        releases: &Releases,
        strata: &[&Stratum],
        fit: &Fit<'_>,
        step: usize,
        spanning: &BTreeSet<u32>,
    ) -> Self {
        let mut levels = Self::default();
        let mut conditions = indexmap::IndexSet::<_, foldhash::fast::RandomState>::default();
        let mut most_terms = 0;
        for (stratum, residuals) in fit.residuals(strata) {
            if !spanning.contains(&stratum.index) {
                continue;
            }
            let first = stratum.singles[0];
            let fitted = f64::from(first.value - residuals[0] * stratum.noise);
            let baseline = fitted - fit.levels[fit.segment(first.to)];
            let middle = baseline + fit.levels[step + 1] - fit.size(step) / 2.0;
            let is_fast = |cell: &&[Term]| {
                let values = cell.iter().map(|term| f64::from(term.value));
                stats::median_of(values).is_some_and(|own| own < middle)
            };
            let fast = stratum.cells().filter(is_fast).map(|cell| cell[0].to);
            let setup = releases.votes.strata.setup(stratum.index);
            let (index, _) = conditions.insert_full(setup.clone().without(Dimension::Card));
            let card = levels
                .cards
                .entry(releases.card(stratum.index).to_owned())
                .or_default();
            card.middles.push((index as u32, middle as f32));
            card.fast_positions.extend(fast);
            if stratum.len() >= most_terms {
                most_terms = stratum.len();
                levels.example = Some((setup, middle));
            }
        }
        for card in levels.cards.values_mut() {
            card.fast_positions.sort_unstable();
            card.fast_positions.dedup();
            card.fast_positions.shrink_to_fit();
            card.middles.shrink_to_fit();
        }
        levels.conditions = conditions.into_iter().collect();
        levels
    }

    /// The card and conditions that were measured most, with their times before and after a step of
    /// this ratio.
    pub(crate) fn example(&self, ratio: f64) -> Option<(&Setup, [Nanos; 2])> {
        let (setup, middle) = self.example.as_ref()?;
        let middle = middle.exp();
        let times = [middle / ratio.sqrt(), middle * ratio.sqrt()];
        Some((setup, times.map(Nanos::from_f64)))
    }

    fn of_card(&self, setup: &Setup) -> Option<&CardLevels> {
        self.cards.get(setup.get(Dimension::Card)?)
    }

    /// Whether a run's `time` is nearer to the fast side than to the slow one, for its card and
    /// conditions. Where those conditions were not measured, it must be so under all that were.
    pub(crate) fn is_on_fast_side(&self, setup: &Setup, time: Nanos) -> bool {
        let is_alike = |(index, _): &&(u32, f32)| {
            let mut keys = self.conditions[*index as usize].iter();
            keys.all(|(dimension, key)| setup.get(dimension).is_none_or(|own| own == key))
        };
        let of_card = self
            .of_card(setup)
            .into_iter()
            .flat_map(|card| &card.middles);
        let middle = |(_, middle): &(u32, f32)| f64::from(*middle);
        let alike = of_card.clone().filter(is_alike).map(middle);
        let lowest = alike
            .reduce(f64::min)
            .or_else(|| of_card.map(middle).reduce(f64::min));
        lowest.is_some_and(|middle| time.as_f64().ln() < middle)
    }

    /// The positions at which the card of `setup` was measured, and was on the fast side.
    pub(super) fn fast_positions(&self, setup: &Setup) -> &[u32] {
        self.of_card(setup).map_or(&[], |card| &card.fast_positions)
    }
}
