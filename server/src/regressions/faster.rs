//! Which releases are confirmed to be faster than a report's own.

use firstcall_diagnosis::BetterDriver;

use super::advice::{DriverKnowledge, is_fast, nearest_first};
use super::model::{self, Confidence, DriverFinding, EventKind, Presence};
use crate::identity::Dimension;
use crate::identity::grouping::DriverVersion;
use crate::votes::StoredRun;

impl DriverKnowledge {
    /// Releases that are confirmed to be faster than a report's in a series that it measured: the
    /// ways out of each regression that it shows, and later improvements. Each was measured with
    /// the report's card. Its leading series comes first.
    pub(crate) fn faster_than(&self, run: &StoredRun) -> Vec<FasterRelease<'_>> {
        let driver = run
            .setup
            .get(Dimension::Driver)
            .and_then(DriverVersion::parse);
        let (Some(driver), Some(platform)) = (driver, run.setup.get(Dimension::Platform)) else {
            return Vec::new();
        };
        let findings = self
            .on_platform(platform)
            .flat_map(|one| &one.event.findings);
        let findings = findings.filter(|one| {
            one.confidence == Confidence::Confirmed
                && one.may_affect(&run.setup)
                && run.median(&one.series).is_some()
                && !is_fast(run, one)
        });
        let os = model::driver_os(platform);
        let is_update = |other: &DriverVersion| model::is_update(os, driver, *other);
        let mut faster = Vec::new();
        for finding in findings {
            // What the report's release must have of the finding, and what a faster one must.
            let (is_slow, wanted) = match finding.kind {
                EventKind::Slower => (
                    finding.presence(driver) >= Presence::Likely,
                    Presence::Absent,
                ),
                EventKind::Faster => (!finding.may_be_in(driver), Presence::Known),
                EventKind::Fails => continue,
            };
            if !is_slow {
                continue;
            }
            let measured = finding.fast_releases(&run.setup).into_iter();
            let (updates, earlier): (Vec<_>, Vec<_>) =
                nearest_first(measured, driver, platform, &run.setup)
                    .filter(|other| finding.presence(*other) == wanted)
                    .filter(|other| self.warnings(*other, platform, &run.setup).is_empty())
                    .partition(is_update);
            let mut ways = Vec::from_iter(updates.first());
            if finding.kind == EventKind::Slower {
                ways.extend(earlier.first());
            }
            faster.extend(
                ways.into_iter()
                    .map(|other| FasterRelease::new(*other, finding)),
            );
        }
        let lead = run.lead().map(|(series, _)| series);
        faster.sort_by_key(|other| {
            let finding = other.finding;
            (
                Some(&finding.series) != lead,
                finding.kind,
                !is_update(&other.driver),
            )
        });
        faster
    }
}

pub(crate) struct FasterRelease<'a> {
    pub(crate) driver: DriverVersion,
    /// Its time over that of the report's driver.
    pub(crate) ratio: f64,
    pub(crate) finding: &'a DriverFinding,
}

impl<'a> FasterRelease<'a> {
    fn new(driver: DriverVersion, finding: &'a DriverFinding) -> Self {
        let step = finding.start.estimate.ratio;
        let fix = finding.fixes.iter().find(|fix| fix.first_after == driver);
        Self {
            driver,
            ratio: fix.map_or(step.min(step.recip()), |fix| fix.estimate.ratio),
            finding,
        }
    }

    /// As the diagnosis takes it.
    pub(crate) fn evidence(&self) -> BetterDriver {
        let DriverFinding {
            kind,
            series,
            start,
            ..
        } = self.finding;
        let is_regression = *kind == EventKind::Slower;
        BetterDriver {
            version: self.driver.to_string(),
            metric: series.metric_id().to_owned(),
            ratio: if is_regression {
                start.estimate.ratio
            } else {
                self.ratio.recip()
            },
            regressed_in: is_regression.then(|| start.first_after.to_string()),
        }
    }
}
