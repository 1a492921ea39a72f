//! What comparisons need of one report, worked out once when it arrives.

use std::collections::BTreeMap;

use firstcall_report::catalogue::Section;
use firstcall_report::text::excerpt;
use firstcall_report::{Measurement, Nanos, Outcome, Report, Timestamp, cuda_error};
use sha2::{Digest, Sha256};

use super::StartFailure;
use crate::identity::grouping::Grouping;

use crate::identity::standing::eligibility;
use crate::identity::{Dimension, Name, Names, Series, Setup, Spelling, keys};

/// A run dated further ahead than this, in seconds, comes from a clock that is wrong. It is left
/// undated, not dated by its arrival, so that a mirror agrees.
const FURTHEST_AHEAD: i64 = 90 * 24 * 3600;

/// A run's median for one series, or the error that stopped it.
pub(crate) type Attempt = Result<Nanos, String>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct StoredRun {
    /// Unix seconds.
    pub(crate) measured_at: i64,
    pub(crate) counted: bool,
    /// What is left out of comparisons, and why.
    pub(crate) notes: Vec<String>,
    /// Its key in every dimension but the library version.
    pub(crate) setup: Setup,
    pub(crate) spelling: Spelling,
    /// `None` where CUDA started.
    pub(crate) failure: Option<StartFailure>,
    /// By library version. Most series use no library, and keeping them apart means that a quick
    /// run and a full one share a vote on those.
    pub(crate) attempts: BTreeMap<Option<String>, BTreeMap<Series, Attempt>>,
}

impl StoredRun {
    pub(crate) fn of(report: &Report, received_at: Timestamp) -> Self {
        let grouping = Grouping::of(report);
        let eligibility = eligibility(report, grouping.card.as_ref());
        let (setup, spelling) = keys::of(report, grouping, eligibility.standing);
        let mut run = Self {
            measured_at: report.measured_at.as_second(),
            counted: eligibility.counted,
            setup,
            spelling,
            failure: StartFailure::of(report),
            notes: eligibility.notes,
            attempts: BTreeMap::new(),
        };
        if run.measured_at > received_at.as_second() + FURTHEST_AHEAD {
            run.setup = run.setup.without(Dimension::Month);
            run.notes.push(
                "Its date is far in the future, so it is in no comparison by date.".to_owned(),
            );
        }
        if let Some(driver) = &report.driver
            && run.counted
            && run.setup.get(Dimension::Driver).is_none()
        {
            run.notes.push(format!(
                "Its driver version, \"{}\", is no NVIDIA release, so it is in no comparison by driver.",
                excerpt(&driver.version, 40)
            ));
        }
        // A start that failed may have timed its first steps, which are no figures of the card.
        let compared = report.measurements.iter();
        for measurement in compared.filter(|m| !report.is_broken() || m.outcome.is_failure()) {
            let Some((series, attempt)) = Series::of(measurement).zip(attempt(measurement)) else {
                continue;
            };
            // On other metrics a library version is ignored, as it would earn a second vote.
            let uses_one = series
                .metric()
                .is_some_and(|metric| metric.section == Section::Library);
            let library = match &measurement.library_version {
                Some(version) if uses_one => Some(keys::library(version)),
                _ => None,
            };
            run.attempts
                .entry(library)
                .or_default()
                .insert(series, attempt);
        }
        run
    }

    /// For a report whose samples another key sent first.
    pub(crate) fn mark_as_copy(&mut self) {
        self.counted = false;
        let note = "Another key sent the same samples first, and samples count only once.";
        self.notes.insert(0, note.to_owned());
    }

    /// The keys that an operator can hide reports by: its card, driver and system.
    pub(crate) fn name_keys(&self) -> Vec<String> {
        let keys =
            [Dimension::Card, Dimension::Driver, Dimension::Os].map(|one| self.setup.get(one));
        keys.into_iter().flatten().map(str::to_owned).collect()
    }

    pub(crate) fn name(&self, dimension: Dimension) -> Option<Name> {
        let key = self.setup.get(dimension)?;
        Some(Name::spelt(dimension, key, &self.spelling.of(dimension)))
    }

    /// Every key in its set-up, and its library versions.
    pub(crate) fn names(&self) -> impl Iterator<Item = Name> {
        let libraries = self.attempts.keys().flatten();
        let libraries = libraries.map(|key| (Dimension::Library, key.as_str()));
        let keys = self.setup.iter().chain(libraries);
        keys.map(|(dimension, key)| Name::spelt(dimension, key, &self.spelling.of(dimension)))
    }

    /// Whether all that a list would show of it may be shown there.
    pub(crate) fn is_listed(&self, names: &Names) -> bool {
        let shown = [Dimension::Card, Dimension::Driver, Dimension::Os].map(|one| self.name(one));
        shown
            .iter()
            .flatten()
            .all(|name| names.lists_spelling(name))
            && self.lead().is_none_or(|(series, _)| series.is_listed())
    }

    pub(crate) fn series(&self) -> Vec<Series> {
        self.attempts
            .values()
            .flat_map(BTreeMap::keys)
            .cloned()
            .collect()
    }

    pub(crate) fn attempt(&self, series: &Series) -> Option<&Attempt> {
        self.attempts.values().find_map(|found| found.get(series))
    }

    pub(crate) fn median(&self, series: &Series) -> Option<Nanos> {
        self.attempt(series)?.as_ref().ok().copied()
    }

    pub(crate) fn medians(&self) -> impl Iterator<Item = (&Series, Nanos)> {
        let attempts = self.attempts.values().flatten();
        attempts.filter_map(|(series, attempt)| Some((series, *attempt.as_ref().ok()?)))
    }

    /// The series that stands for the report: the headline, or else the first that was timed.
    pub(crate) fn lead(&self) -> Option<(&Series, &Attempt)> {
        let attempts = self.attempts.values().flatten();
        attempts.min_by_key(|(series, attempt)| {
            (
                !series.is_headline(),
                attempt.is_err(),
                !series.is_default(),
                series.position(),
            )
        })
    }

    pub(crate) fn card_label(&self) -> &str {
        match self.spelling.card_label.as_str() {
            "" => "Unidentified GPU",
            label => label,
        }
    }

    /// Such as "driver 580.178.04, Ubuntu 24.04".
    pub(crate) fn software(&self) -> String {
        let driver = self
            .name(Dimension::Driver)
            .map(|name| format!("driver {}", name.label));
        let os = self.name(Dimension::Os).map(|name| name.label);
        driver.into_iter().chain(os).collect::<Vec<_>>().join(", ")
    }
}

/// A hash of all its timings, which two reports share only if one is a copy. `None` where they are
/// so few and so short that two machines could agree on them by chance.
pub(crate) fn samples_hash(report: &Report) -> Option<[u8; 16]> {
    let samples = report
        .measurements
        .iter()
        .flat_map(|measurement| &measurement.samples_ns);
    let mut samples: Vec<_> = samples.map(|sample| sample.0.to_be_bytes()).collect();
    samples.sort_unstable();
    let is_distinctive =
        samples.len() >= 2 && *samples.last()? >= Nanos::from_millis(1).0.to_be_bytes();
    let digest = Sha256::digest(samples.as_flattened());
    is_distinctive.then(|| std::array::from_fn(|index| digest[index]))
}

/// `None` where the probe did not run. Errors come from a fixed list, never from the report's text.
fn attempt(measurement: &Measurement) -> Option<Attempt> {
    if !measurement.outcome.is_failure() {
        return measurement.median().map(Ok);
    }
    let code = measurement.failure.as_ref().and_then(|f| f.cuda_error);
    let code = code.filter(|code| (1..=cuda_error::UNKNOWN).contains(code));
    Some(Err(match (code, measurement.outcome) {
        (Some(code), _) => cuda_error::describe(code),
        (None, Outcome::Failed) => "failed with no CUDA error code".to_owned(),
        (None, outcome) => outcome.label().to_owned(),
    }))
}
