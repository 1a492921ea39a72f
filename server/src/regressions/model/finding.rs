//! A step that the search has found, and the releases and machines that it applies to.

use serde::Serialize;

use super::compare::Estimate;
use super::method::MIN_CONTRIBUTORS;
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Confidence {
    Suspected,
    Confirmed,
}

/// A step came after `last_before`, and no later than `first_after`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Step {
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
        self.last_before < first_after && last_before < self.first_after
    }
}

/// A regression or an improvement in one series and one scope.
#[derive(Clone, Debug)]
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
    /// The last release that is known to have it, and the last by the best estimate.
    pub(crate) last_known: DriverVersion,
    pub(crate) last_likely: DriverVersion,
    pub(crate) fix: Option<Step>,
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
        !is_among(&self.spared) && self.scope.iter().all(fits)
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
            EventKind::Faster => {
                self.start.last_before < driver && driver <= self.start.first_after
            }
            _ => self.may_be_in(driver) || self.fix.is_some_and(|fix| fix.first_after == driver),
        }
    }

    pub(crate) fn is_known_in(&self, driver: DriverVersion) -> bool {
        (self.start.first_after..=self.last_known).contains(&driver)
    }

    /// Whether `driver` has it, by the best estimate.
    pub(crate) fn is_likely_in(&self, driver: DriverVersion) -> bool {
        (self.start.likely..=self.last_likely).contains(&driver)
    }

    /// Whether `driver` lies after the last release that is known not to have it, and before any fix.
    pub(crate) fn may_be_in(&self, driver: DriverVersion) -> bool {
        /// Without a known fix, it is not held against branches more than about two years later.
        const REACH: u32 = 50;
        self.start.last_before < driver
            && match self.fix {
                Some(fix) => driver < fix.first_after,
                None => driver.major() <= self.last_known.major() + REACH,
            }
    }
}
