//! All that the model finds on a site. What several metrics or scopes show at one release is one event.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::coverage::{self, Coverage};
use super::finding::{DriverFinding, EventKind, Step};
use super::search::search;
use super::terms::{Releases, Response};
use crate::identity::Series;
use crate::identity::grouping::DriverVersion;

/// A regression with its fix, or an improvement.
#[derive(Clone, Debug)]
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

    /// The latest fix among the findings that are as certain as the lead. `None` if one has no fix.
    pub(crate) fn fix(&self) -> Option<Step> {
        let parts = self
            .findings
            .iter()
            .filter(|one| one.confidence == self.lead().confidence);
        let fixes: Option<Vec<_>> = parts.map(|one| one.fix).collect();
        fixes?.into_iter().rev().max_by_key(|fix| fix.likely)
    }

    pub(crate) fn last_known(&self) -> DriverVersion {
        let parts = self
            .findings
            .iter()
            .filter(|one| one.confidence == self.lead().confidence);
        parts
            .map(|one| one.last_known)
            .max()
            .unwrap_or(self.lead().last_known)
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

/// Takes in one platform and series at a time.
#[derive(Default)]
pub(crate) struct Analysis {
    findings: Vec<(String, DriverFinding)>,
    coverage: BTreeMap<String, BTreeMap<DriverVersion, Coverage>>,
}

impl Analysis {
    pub(crate) fn add(&mut self, releases: &Releases) {
        let times = releases.terms(Response::Time);
        let mut findings = search(releases, &times, Response::Time);
        if releases.series.is_headline() {
            let failures = releases.terms(Response::Failure);
            findings.extend(search(releases, &failures, Response::Failure));
            let coverage = coverage::of_releases(releases, [&times, &failures], &findings);
            self.coverage.insert(releases.platform.clone(), coverage);
        }
        self.findings.extend(
            findings
                .into_iter()
                .map(|finding| (releases.platform.clone(), finding)),
        );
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
                let start = event.lead().start;
                (&event.platform, event.kind()) == (&platform, finding.kind)
                    && finding
                        .start
                        .may_lie_in(start.last_before, start.first_after)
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
