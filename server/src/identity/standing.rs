//! Whether a report counts in comparisons.

use firstcall_report::Report;
use firstcall_report::text::{count, excerpt};
use firstcall_report::validity::{self, Objection};
use strum::{EnumString, IntoStaticStr, VariantNames};

use super::Series;
use super::grouping::Card;

/// A report's key in [`Dimension::Standing`](super::Dimension::Standing): its gravest objection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Standing {
    Counted,
    Unreadable,
    Impossible,
    Emulated,
    Busy,
    Settings,
}

impl Standing {
    fn of(objection: &Objection) -> Self {
        match objection {
            Objection::Unread(_) => Self::Unreadable,
            Objection::Impossible(_) => Self::Impossible,
            Objection::Emulated => Self::Emulated,
            Objection::BusyGpu | Objection::BusyCpus => Self::Busy,
            Objection::Setting(_) => Self::Settings,
        }
    }

    pub(crate) fn key(self) -> &'static str {
        self.into()
    }

    pub(crate) fn label(self) -> &'static str {
        match self {
            Self::Counted => "Counted",
            Self::Unreadable => "Not read whole",
            Self::Impossible => "Impossible values",
            Self::Emulated => "Emulated CUDA",
            Self::Busy => "Busy GPU or CPU",
            Self::Settings => "Timing-changing settings",
        }
    }
}

#[derive(Debug, PartialEq)]
pub(crate) struct Eligibility {
    pub(crate) standing: Standing,
    /// Some timing of the report enters comparisons.
    pub(crate) counted: bool,
    /// Sentences for the receipt and the report's page, about all that is left out.
    pub(crate) notes: Vec<String>,
}

/// [`validity`] decides whether the run counts. This adds whether it has anything to compare.
pub(crate) fn eligibility(report: &Report, card: Option<&Card>) -> Eligibility {
    if report.unread.is_none() && report.run.is_some() {
        let note = "It explains one program's wait, so it enters no comparison of machines.";
        return Eligibility {
            standing: Standing::Counted,
            counted: false,
            notes: vec![note.to_owned()],
        };
    }
    let objections = validity::objections(report);
    let standing = objections.first().map_or(Standing::Counted, Standing::of);
    let mut notes: Vec<_> = objections.iter().map(Objection::sentence).collect();
    if standing == Standing::Unreadable {
        return Eligibility {
            standing,
            counted: false,
            notes,
        };
    }
    let (compared, unknown): (Vec<_>, Vec<_>) = report
        .measurements
        .iter()
        .partition(|measurement| Series::of(measurement).is_some());
    let has_timings = !report.is_broken() && compared.iter().any(|m| !m.samples_ns.is_empty());
    if !has_timings {
        let failed =
            standing == Standing::Counted && compared.iter().any(|m| m.outcome.is_failure());
        notes.push(if failed {
            "It did not get as far as a timing, so it counts towards failure rates only.".to_owned()
        } else {
            "It has no timing that this server compares.".to_owned()
        });
    }
    if has_timings && report.gpu.is_some() && card.is_none() {
        notes.push("Its GPU's name fits no one card, so it is in no comparison by card.".into());
    }
    if let Some(first) = unknown.first() {
        notes.push(format!(
            "{} kept but not compared, as this server does not know the metric, its method or its parameters: \
             {} (revision {}){}.",
            count(unknown.len(), "measurement") + if unknown.len() == 1 { " is" } else { " are" },
            excerpt(&first.metric, 40),
            first.revision,
            if unknown.len() == 1 {
                ""
            } else {
                " and others"
            },
        ));
    }
    Eligibility {
        standing,
        counted: standing == Standing::Counted && has_timings,
        notes,
    }
}
