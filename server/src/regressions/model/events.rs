//! All that the model finds on a site. What several metrics or scopes show at one release is one
//! event, and so is the same step on several branches at one date.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::coverage::{self, Coverage};
use super::finding::{DriverFinding, EventKind, Step};
use super::reach::Presence;
use super::search::search;
use super::terms::{Releases, Response};
use crate::identity::Series;
use crate::identity::grouping::DriverVersion;

/// A regression with its fix, or an improvement.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Event {
    pub(crate) platform: String,
    /// There is at least one. The first stands for the event.
    pub(crate) findings: Vec<DriverFinding>,
}

impl Event {
    pub(crate) fn lead(&self) -> &DriverFinding {
        &self.findings[0]
    }

    pub(crate) fn kind(&self) -> EventKind {
        self.lead().kind
    }

    pub(crate) fn is_regression(&self) -> bool {
        self.kind() != EventKind::Faster
    }

    pub(crate) fn is_confirmed(&self) -> bool {
        self.lead().is_confirmed()
    }

    /// The first finding on each of the branches that it came to separately, the lead's first.
    pub(crate) fn branch_leads(&self) -> Vec<&DriverFinding> {
        let mut leads = Vec::<&DriverFinding>::new();
        for finding in &self.findings {
            if !leads.iter().any(|lead| lead.start.overlaps(&finding.start)) {
                leads.push(finding);
            }
        }
        leads
    }

    fn surest_findings(&self) -> impl DoubleEndedIterator<Item = &DriverFinding> {
        let all = self.findings.iter();
        all.filter(|one| one.confidence == self.lead().confidence)
    }

    /// The latest fix among the findings that are as certain as the lead. `None` if one has no fix.
    pub(crate) fn fix(&self) -> Option<Step> {
        let fixes = self.surest_findings().map(|one| one.fixes.last().copied());
        let fixes: Option<Vec<_>> = fixes.collect();
        fixes?.into_iter().rev().max_by_key(|fix| fix.likely)
    }

    /// The release of [`fix`](Self::fix), and those that fixed the same metric and scope on other branches.
    pub(crate) fn fixed_in(&self) -> BTreeSet<DriverVersion> {
        let latest = self.fix().map(|fix| fix.first_after);
        let has_latest = |one: &&DriverFinding| {
            latest.is_some() && one.fixes.last().map(|fix| fix.first_after) == latest
        };
        let Some(last) = self.surest_findings().find(has_latest) else {
            return BTreeSet::new();
        };
        self.surest_findings()
            .filter(|one| one.series == last.series && one.scope == last.scope)
            .flat_map(|one| one.fixes.iter().map(|fix| fix.first_after))
            .collect()
    }

    pub(crate) fn last_known(&self) -> DriverVersion {
        let all = self.surest_findings().map(DriverFinding::last_known);
        all.max().unwrap_or(self.lead().start.first_after)
    }

    /// Whether `finding` lies where the event does, or is the same change on another branch.
    fn takes(&self, finding: &DriverFinding) -> bool {
        let leads = self.branch_leads();
        if leads.iter().any(|lead| lead.start.overlaps(&finding.start)) {
            return true;
        }
        let alike: Vec<_> = self
            .findings
            .iter()
            .filter(|one| one.series == finding.series)
            .collect();
        alike.iter().any(|one| is_same_change(one, finding))
            && alike
                .iter()
                .all(|one| one.start.may_share_a_date(&finding.start))
    }

    pub(crate) fn cards(&self) -> BTreeSet<&str> {
        self.findings
            .iter()
            .flat_map(|one| &one.cards)
            .map(String::as_str)
            .collect()
    }

    /// Without repeats, the lead's first.
    pub(crate) fn series(&self) -> Vec<&Series> {
        let mut seen = BTreeSet::new();
        self.findings
            .iter()
            .map(|one| &one.series)
            .filter(|series| seen.insert(*series))
            .collect()
    }
}

/// Whether two findings in one series are of a like size, on the same cards, and on two branches
/// of which neither had the other's step already.
fn is_same_change(a: &DriverFinding, b: &DriverFinding) -> bool {
    let agrees = |one: &DriverFinding, other: &DriverFinding| {
        one.start.estimate.low <= other.start.estimate.high
            && one.presence(other.start.first_after) < Presence::Likely
    };
    a.start.first_after.branch() != b.start.first_after.branch()
        && agrees(a, b)
        && agrees(b, a)
        && (a.scope == b.scope || a.cards.iter().any(|card| b.cards.contains(card)))
}

/// What some platforms and series show.
#[derive(Default)]
pub(crate) struct Analysis {
    findings: Vec<(String, DriverFinding)>,
    coverage: BTreeMap<String, BTreeMap<DriverVersion, Coverage>>,
}

impl Analysis {
    pub(crate) fn of(mut releases: Releases) -> Self {
        let times = releases.strata(Response::Time);
        let is_headline = releases.series.is_headline();
        let failures = is_headline.then(|| releases.strata(Response::Failure));
        // The terms have all that the votes had to say.
        releases.votes.votes = Vec::new();
        let mut findings = search(&releases, &times, Response::Time);
        let mut coverage = BTreeMap::new();
        if let Some(failures) = failures {
            findings.extend(search(&releases, &failures, Response::Failure));
            let own = coverage::of_releases(&releases, times, &failures, &findings);
            coverage.insert(releases.platform.clone(), own);
        }
        let on_platform = |finding| (releases.platform.clone(), finding);
        Self {
            findings: findings.into_iter().map(on_platform).collect(),
            coverage,
        }
    }

    #[must_use]
    pub(crate) fn and(mut self, other: Self) -> Self {
        self.findings.extend(other.findings);
        self.coverage.extend(other.coverage);
        self
    }

    /// The events, the newest release first, and the coverage of each platform's releases.
    pub(crate) fn finish(
        mut self,
    ) -> (
        Vec<Event>,
        BTreeMap<String, BTreeMap<DriverVersion, Coverage>>,
    ) {
        self.findings.sort_by(|(_, a), (_, b)| {
            let rank = |one: &DriverFinding| {
                let is_control = one.series.key().starts_with("stall_control");
                (
                    Reverse(one.confidence),
                    !one.series.is_headline(),
                    is_control,
                    !one.series.is_default(),
                    one.series.position(),
                )
            };
            rank(a).cmp(&rank(b)).then(b.score.total_cmp(&a.score))
        });
        let mut events = Vec::<Event>::new();
        for (platform, finding) in self.findings {
            let is_same = |event: &&mut Event| {
                (&event.platform, event.kind()) == (&platform, finding.kind)
                    && event.takes(&finding)
            };
            match events.iter_mut().find(is_same) {
                Some(event) => event.findings.push(finding),
                None => events.push(Event {
                    platform,
                    findings: vec![finding],
                }),
            }
        }
        events.sort_by_key(|event| Reverse(event.lead().start.likely));
        (events, self.coverage)
    }
}
