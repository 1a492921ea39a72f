//! A step that the search has found, and the releases and machines that it applies to.

use std::collections::BTreeSet;

use firstcall_hardware::{DriverOs, Generation, Product, Release};
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::compare::Estimate;
use super::levels::Levels;
use super::method::MIN_CONTRIBUTORS;
use super::reach::{Presence, Reach};
use super::tree::{earliest_date, is_inherited};
use crate::identity::grouping::DriverVersion;
use crate::identity::{Dimension, Series, Setup};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    utoipa::ToSchema,
    strum::IntoStaticStr,
    strum::EnumString,
    Deserialize,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
#[schema(as = Kind)]
pub(crate) enum EventKind {
    Fails,
    Slower,
    /// An improvement that is not the fix of a regression.
    Faster,
}

impl EventKind {
    pub(crate) fn key(self) -> &'static str {
        self.into()
    }
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, utoipa::ToSchema, Deserialize,
)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Confidence {
    Suspected,
    Confirmed,
}

/// A step came after `last_before`, and no later than `first_after`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Step {
    pub(super) os: DriverOs,
    pub(crate) last_before: DriverVersion,
    /// The first release after it, by the best estimate.
    pub(crate) likely: DriverVersion,
    pub(crate) first_after: DriverVersion,
    /// Measured releases between those two, which could be on either side of it.
    pub(crate) releases_in_doubt: usize,
    pub(crate) estimate: Estimate,
}

impl Step {
    /// Whether it may have come after `last_before`, and no later than `first_after`.
    pub(crate) fn may_lie_in(
        &self,
        last_before: DriverVersion,
        first_after: DriverVersion,
    ) -> bool {
        // A late update of a branch lies on no way to a newer branch, whatever its number.
        let is_passed_by = |[before, after]: [DriverVersion; 2], newer: DriverVersion| {
            before.branch() == after.branch()
                && after.branch() < newer.branch()
                && !is_inherited(Release::new(self.os, after))
        };
        self.last_before < first_after
            && last_before < self.first_after
            && !is_passed_by([last_before, first_after], self.first_after)
            && !is_passed_by([self.last_before, self.first_after], first_after)
    }

    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.may_lie_in(other.last_before, other.first_after)
    }

    /// Whether `driver` may be the release that brought it.
    pub(crate) fn may_come_with(&self, driver: DriverVersion) -> bool {
        self.last_before < driver
            && driver <= self.first_after
            && (self.is_within_a_branch() || driver.branch() != self.last_before.branch())
    }

    pub(super) fn is_within_a_branch(&self) -> bool {
        self.last_before.branch() == self.first_after.branch()
    }

    /// Whether the two may have come on one day.
    pub(super) fn may_share_a_date(&self, other: &Self) -> bool {
        let both = self.dates().zip(other.dates());
        both.is_some_and(|([after, by], [other_after, other_by])| {
            after < other_by && other_after < by
        })
    }

    /// It came after the first date, and by the second. An update that is newer than the tables
    /// may be of any later date.
    fn dates(&self) -> Option<[Date; 2]> {
        let after = earliest_date(Release::new(self.os, self.last_before))?;
        let date = Release::new(self.os, self.first_after).date;
        let by = date.or(self.is_within_a_branch().then_some(Date::MAX))?;
        Some([after.min(by.yesterday().ok()?), by])
    }
}

/// A regression or an improvement in one series and one scope.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct DriverFinding {
    pub(crate) kind: EventKind,
    pub(crate) confidence: Confidence,
    /// The evidence, less the extra that its series and its scope need.
    pub(super) score: f64,
    pub(crate) series: Series,
    /// The generation, card or condition that it is limited to, if any.
    pub(crate) scope: Setup,
    /// The cards that were measured on both sides: those that agree with it, and those that clearly do not.
    pub(crate) cards: Vec<String>,
    pub(crate) spared: Vec<String>,
    pub(crate) start: Step,
    /// At most one on any way down the tree, ordered by number. Each is later in time than the start.
    pub(crate) fixes: Vec<Step>,
    pub(super) reach: Reach,
    /// Empty for failures.
    pub(crate) levels: Levels,
}

impl DriverFinding {
    /// Whether it may affect a machine of which `setup` is known. A fact that is not known rules nothing out.
    pub(crate) fn may_affect(&self, setup: &Setup) -> bool {
        let card = setup.get(Dimension::Card);
        let is_among = |cards: &[String]| cards.iter().any(|own| Some(own.as_str()) == card);
        let fits = |(dimension, key): (Dimension, &str)| match setup.get(dimension) {
            None if dimension == Dimension::Generation && card.is_some() => is_among(&self.cards),
            known => known.is_none_or(|known| known == key || known == "unknown"),
        };
        let runs_the_card = || self.reach.known().any(runs_card(self.start.os, setup));
        !is_among(&self.spared)
            && self.scope.iter().all(fits)
            && (is_among(&self.cards) || runs_the_card())
    }

    /// Whether to list it for a machine. One that few cards have shown is listed for those alone.
    pub(crate) fn concerns(&self, setup: &Setup) -> bool {
        let is_seen_on = |card: &str| {
            self.cards.len() >= MIN_CONTRIBUTORS || self.cards.iter().any(|own| own == card)
        };
        self.may_affect(setup) && setup.get(Dimension::Card).is_none_or(is_seen_on)
    }

    pub(crate) fn is_confirmed(&self) -> bool {
        self.confidence == Confidence::Confirmed
    }

    /// Whether `driver` may have brought it, has it or ended it.
    pub(crate) fn involves(&self, driver: DriverVersion) -> bool {
        match self.kind {
            EventKind::Faster => self.start.may_come_with(driver),
            _ => self.may_be_in(driver) || self.fixes.iter().any(|fix| fix.first_after == driver),
        }
    }

    pub(crate) fn presence(&self, driver: DriverVersion) -> Presence {
        self.reach.presence(driver)
    }

    pub(crate) fn may_be_in(&self, driver: DriverVersion) -> bool {
        self.presence(driver) > Presence::Absent
    }

    /// The releases on which the card of `setup` was measured, and was on the fast side.
    pub(crate) fn fast_releases(&self, setup: &Setup) -> BTreeSet<DriverVersion> {
        let positions = self.levels.fast_positions(setup).iter();
        positions.map(|&at| self.reach.tree.version(at)).collect()
    }

    /// Of the releases that are known to have it, the one with the highest number.
    pub(crate) fn last_known(&self) -> DriverVersion {
        let last = self.reach.known().next_back();
        last.unwrap_or(self.start.first_after)
    }
}

/// Tells whether a release runs the card of `setup`, as far as the tables know.
pub(crate) fn runs_card(os: DriverOs, setup: &Setup) -> impl Fn(DriverVersion) -> bool + use<> {
    let generation = setup
        .get(Dimension::Generation)
        .and_then(Generation::of_key);
    let product = setup.get(Dimension::Card).and_then(Product::named);
    let exists = product.is_none_or(|product| product.exists_on(os));
    move |driver| exists && generation.is_none_or(|own| Release::new(os, driver).runs(own))
}
