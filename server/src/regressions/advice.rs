//! Should one install this driver? The answer comes from the site's events, and from how well the
//! release has been measured.

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use firstcall_diagnosis::advice::Recommendation;
use firstcall_hardware::{Generation, Product, Release, ReleaseKind};
use serde::{Deserialize, Serialize};

use super::model::method::SMALL_GROUP;
use super::model::{self, Confidence, Coverage, DriverChange, DriverFinding, EventKind, Presence};
use super::publication::Published;
use crate::identity::grouping::DriverVersion;
use crate::identity::{Dimension, Name, Names, Series, Setup};
use crate::votes::{Selection, StoredRun};

/// What the latest analysis found.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct DriverKnowledge {
    /// The newest release first.
    pub(crate) events: Vec<Published>,
    /// By platform.
    pub(crate) coverage: BTreeMap<String, BTreeMap<DriverVersion, Coverage>>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Reason<'a> {
    /// A confirmed regression, in this release by the best estimate.
    Regression(&'a DriverFinding),
    /// The evidence for the regression is not strong enough yet.
    SuspectedRegression(&'a DriverFinding),
    /// The release lies between a good and a bad one, or after a bad one with no known fix.
    NearRegression(&'a DriverFinding),
    /// Too few cards, or none of its generation, have shown the regression to say whether this one has it.
    SeenOnOtherCards(&'a DriverFinding),
    /// Other machines have the regression, but the run that was asked about is as fast as without it.
    NotInThisRun(&'a DriverFinding),
    NoChange {
        contributors: usize,
    },
    /// Few of its contributors can be compared with those of another release.
    TooFew {
        contributors: usize,
    },
    /// Enough can, but they rule out neither a slowdown nor more failures.
    Unsettled {
        contributors: usize,
    },
    /// It is fine on other cards, and this one's figures do not agree.
    UnsettledOnCard,
    /// It is fine on other cards.
    NotMeasuredOnCard,
    NotMeasured,
}

impl<'a> Reason<'a> {
    pub(crate) fn recommendation(self) -> Recommendation {
        match self {
            Self::Regression(_) => Recommendation::Avoid,
            Self::NoChange { .. } => Recommendation::Fine,
            _ if self.finding().is_some() => Recommendation::Suspect,
            _ => Recommendation::Unknown,
        }
    }

    pub(crate) fn finding(self) -> Option<&'a DriverFinding> {
        match self {
            Self::Regression(one)
            | Self::SuspectedRegression(one)
            | Self::NearRegression(one)
            | Self::SeenOnOtherCards(one)
            | Self::NotInThisRun(one) => Some(one),
            _ => None,
        }
    }

    fn of(finding: &'a DriverFinding, driver: DriverVersion, setup: &Setup) -> Option<Self> {
        if finding.kind == EventKind::Faster
            || !finding.may_be_in(driver)
            || !finding.may_affect(setup)
        {
            return None;
        }
        Some(match finding.confidence {
            _ if finding.presence(driver) < Presence::Likely => Self::NearRegression(finding),
            Confidence::Suspected => Self::SuspectedRegression(finding),
            _ if !finding.concerns(setup) || is_of_other_generations(finding, setup) => {
                Self::SeenOnOtherCards(finding)
            }
            Confidence::Confirmed => Self::Regression(finding),
        })
    }
}

/// Whether every card that has shown a finding is known to be of another generation than the machine's.
fn is_of_other_generations(finding: &DriverFinding, setup: &Setup) -> bool {
    let Some(own) = setup
        .get(Dimension::Generation)
        .and_then(Generation::of_key)
    else {
        return false;
    };
    let is_own_card = |card: &String| setup.get(Dimension::Card) == Some(card);
    let is_other = |card: &String| Product::named(card).is_some_and(|it| it.generation != own);
    !finding.cards.iter().any(is_own_card) && finding.cards.iter().all(is_other)
}

pub(crate) struct Advice<'a> {
    pub(crate) driver: DriverVersion,
    pub(crate) platform: &'a str,
    pub(crate) reason: Reason<'a>,
    /// Those that the release has or may have, the gravest first.
    pub(crate) regressions: Vec<&'a Published>,
    /// Unless the release is fine itself. It runs the card, and is an update where one is known to be good.
    pub(crate) nearest_good: Option<DriverVersion>,
}

impl DriverKnowledge {
    /// The grounds of the verdict alone, which is far quicker than the whole advice.
    pub(crate) fn reason<'a>(
        &'a self,
        driver: DriverVersion,
        platform: &'a str,
        setup: &Setup,
    ) -> Reason<'a> {
        let warnings = self.warnings(driver, platform, setup);
        warnings.first().map_or_else(
            || self.measured(driver, platform, setup),
            |(reason, _)| *reason,
        )
    }

    /// `setup` is what is known of the machine: perhaps its card and generation, perhaps more.
    pub(crate) fn advise<'a>(
        &'a self,
        driver: DriverVersion,
        platform: &'a str,
        setup: &Setup,
    ) -> Advice<'a> {
        let reason = self.reason(driver, platform, setup);
        let is_fine = reason.recommendation() == Recommendation::Fine;
        Advice {
            driver,
            platform,
            reason,
            nearest_good: if is_fine {
                None
            } else {
                self.nearest_good(driver, platform, setup)
            },
            regressions: (self.warnings(driver, platform, setup).into_iter())
                .map(|(_, event)| event)
                .collect(),
        }
    }

    /// `None` where the report names no driver.
    pub(crate) fn advise_on<'a>(&'a self, run: &'a StoredRun) -> Option<Advice<'a>> {
        let driver = DriverVersion::parse(run.setup.get(Dimension::Driver)?)?;
        let platform = run.setup.get(Dimension::Platform)?;
        let mut advice = self.advise(driver, platform, &run.setup);
        let findings = advice
            .regressions
            .iter()
            .flat_map(|published| &published.event.findings);
        let reasons = findings.filter_map(|one| Reason::of(one, driver, &run.setup));
        let is_spared = |reason: &Reason| reason.finding().is_some_and(|one| is_fast(run, one));
        if let Reason::Regression(finding) | Reason::SuspectedRegression(finding) = advice.reason
            && is_fast(run, finding)
        {
            // The run may still show the regression in another metric, or another regression.
            let other = reasons.filter(|reason| !is_spared(reason)).find(|reason| {
                matches!(reason, Reason::Regression(one) if run.median(&one.series).is_some())
            });
            advice.reason = other.unwrap_or(Reason::NotInThisRun(finding));
        }
        Some(advice)
    }

    /// The releases that were measured on a platform, on `card` if one is given. The newest comes first.
    pub(crate) fn measured_releases(
        &self,
        platform: &str,
        card: Option<&str>,
    ) -> impl Iterator<Item = DriverVersion> {
        let all = self.coverage.get(platform).into_iter().flatten().rev();
        all.filter(move |(_, coverage)| card.is_none_or(|card| coverage.cards.contains_key(card)))
            .map(|(driver, _)| *driver)
    }

    /// The cards that a release was measured on.
    pub(crate) fn cards_on(
        &self,
        driver: DriverVersion,
        platform: &str,
    ) -> impl Iterator<Item = &str> {
        let coverage = self.coverage.get(platform).and_then(|all| all.get(&driver));
        coverage
            .into_iter()
            .flat_map(|it| it.cards.keys().map(String::as_str))
    }

    /// Whether to bring up a platform unasked, beside a card. Many cards exist on one alone, so a
    /// card that has been measured is taken to exist only where it was.
    pub(crate) fn has_card(&self, platform: &str, card: &str) -> bool {
        let is_on = |platform: &str| {
            self.measured_releases(platform, Some(card))
                .next()
                .is_some()
        };
        is_on(platform) || !self.coverage.keys().any(|other| is_on(other))
    }

    /// Each release of one card against the one before it, on each platform. `votes` are that card's.
    pub(crate) fn changes(
        &self,
        votes: &Selection<'_>,
        card: &str,
        series: &Series,
        names: &Names,
    ) -> Vec<DriverChange> {
        let on_platform = |platform: &Name| {
            let votes = votes.clone().among(Dimension::Platform, &[&platform.key]);
            let events = self
                .on_platform(&platform.key)
                .map(|published| &published.event);
            model::neighbours(
                &model::releases(&votes, &platform.key, series, names),
                card,
                events,
            )
        };
        names
            .in_order(Dimension::Platform)
            .into_iter()
            .flat_map(on_platform)
            .collect()
    }

    pub(crate) fn on_platform(&self, platform: &str) -> impl Iterator<Item = &Published> {
        self.events
            .iter()
            .filter(move |one| one.event.platform == platform)
    }

    pub(super) fn warnings<'a>(
        &'a self,
        driver: DriverVersion,
        platform: &'a str,
        setup: &Setup,
    ) -> Vec<(Reason<'a>, &'a Published)> {
        let gravity = |reason: &Reason| {
            let is_near = matches!(reason, Reason::NearRegression(_));
            (
                reason.recommendation() != Recommendation::Avoid,
                is_near,
                reason.finding().map(|one| one.kind),
            )
        };
        let mut warnings: Vec<_> = self
            .on_platform(platform)
            .filter_map(|published| {
                let reasons = published
                    .event
                    .findings
                    .iter()
                    .filter_map(|one| Reason::of(one, driver, setup))
                    .filter(|reason| !self.is_outweighed(*reason, driver, platform, setup));
                Some((reasons.min_by_key(gravity)?, published))
            })
            .collect();
        warnings.sort_by_key(|(reason, _)| gravity(reason));
        warnings
    }

    /// A regression in a small group is no warning for a machine that is not known to be in that
    /// group, on a release that is otherwise fine.
    fn is_outweighed(
        &self,
        reason: Reason<'_>,
        driver: DriverVersion,
        platform: &str,
        setup: &Setup,
    ) -> bool {
        let coverage = self.coverage.get(platform).and_then(|all| all.get(&driver));
        let (Some(finding), Some(coverage)) = (reason.finding(), coverage) else {
            return false;
        };
        let is_in_scope = finding
            .scope
            .iter()
            .all(|(dimension, key)| setup.get(dimension) == Some(key));
        let is_small = finding.start.estimate.contributors[1] * SMALL_GROUP < coverage.contributors;
        coverage.is_fine
            && !is_in_scope
            && (is_small || matches!(reason, Reason::NearRegression(_)))
    }

    fn measured(&self, driver: DriverVersion, platform: &str, setup: &Setup) -> Reason<'static> {
        let Some(coverage) = self.coverage.get(platform).and_then(|all| all.get(&driver)) else {
            return Reason::NotMeasured;
        };
        let contributors = coverage.contributors;
        let on_card = setup
            .get(Dimension::Card)
            .map(|card| coverage.cards.get(card));
        match (coverage.is_fine, on_card) {
            (true, None | Some(Some(true))) => Reason::NoChange { contributors },
            (true, Some(None)) => Reason::NotMeasuredOnCard,
            (true, Some(Some(false))) => Reason::UnsettledOnCard,
            (false, _) if coverage.is_comparable => Reason::Unsettled { contributors },
            (false, _) => Reason::TooFew { contributors },
        }
    }

    fn is_good(&self, driver: DriverVersion, platform: &str, setup: &Setup) -> bool {
        let measured = self.measured(driver, platform, setup);
        matches!(
            measured,
            Reason::NoChange { .. } | Reason::NotMeasuredOnCard
        ) && self.warnings(driver, platform, setup).is_empty()
    }

    fn nearest_good(
        &self,
        driver: DriverVersion,
        platform: &str,
        setup: &Setup,
    ) -> Option<DriverVersion> {
        let others = self.measured_releases(platform, None);
        nearest_first(others, driver, platform, setup)
            .find(|other| self.is_good(*other, platform, setup))
    }

    /// The advice on each platform on which the release was measured. Linux and Windows number
    /// their releases alike, so a regression on one says nothing of the other's release.
    pub(crate) fn advise_where_measured<'a>(
        &'a self,
        driver: DriverVersion,
        setup: &Setup,
    ) -> Vec<Advice<'a>> {
        let platforms = self.coverage.iter().filter(|(platform, releases)| {
            releases.contains_key(&driver)
                && setup
                    .get(Dimension::Platform)
                    .is_none_or(|own| own == *platform)
        });
        let mut all: Vec<_> = platforms
            .map(|(platform, _)| self.advise(driver, platform, setup))
            .collect();
        all.sort_by_key(|advice| advice.reason.recommendation());
        all
    }
}

/// Whether a run's own time is on the fast side of a finding's step.
pub(super) fn is_fast(run: &StoredRun, finding: &DriverFinding) -> bool {
    let time = run.median(&finding.series);
    time.is_some_and(|time| finding.levels.is_on_fast_side(&run.setup, time))
}

/// Those of `others` that run the card, in the order in which to offer them to a user of `driver`:
/// its updates, which begin on its own branch, and then the releases with lower numbers, from the
/// highest down. A release that has a higher number but is older is neither.
pub(super) fn nearest_first(
    others: impl Iterator<Item = DriverVersion>,
    driver: DriverVersion,
    platform: &str,
    setup: &Setup,
) -> impl Iterator<Item = DriverVersion> {
    let os = model::driver_os(platform);
    let runs_card = model::runs_card(os, setup);
    let is_offered = |other: &DriverVersion| {
        runs_card(*other) && Release::new(os, *other).kind != ReleaseKind::Vulkan
    };
    let mut lower: BTreeSet<_> = others.filter(is_offered).collect();
    let higher = lower.split_off(&driver).into_iter();
    higher
        .filter(move |other| model::is_update(os, driver, *other))
        .chain(lower.into_iter().rev())
}
