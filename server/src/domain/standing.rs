//! Whether a report counts in comparisons.

use firstcall_report::text::{count, excerpt};
use firstcall_report::{Report, settings, validity};

use super::grouping::{Card, CardKind};
use super::{COUNTED, Series};

/// Why a report is left out by default, gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exclusion {
    Unreadable,
    Impossible,
    Emulated,
    Busy,
    Settings,
}

impl Exclusion {
    const ALL: [Self; 5] = [
        Self::Unreadable,
        Self::Impossible,
        Self::Emulated,
        Self::Busy,
        Self::Settings,
    ];

    pub(crate) fn label_of(key: &str) -> Option<&'static str> {
        let mut all = Self::ALL
            .map(Some)
            .into_iter()
            .chain([None])
            .map(Self::words);
        all.find_map(|(own, label)| (own == key).then_some(label))
    }

    /// The key and label of [`Dimension::Standing`](super::Dimension::Standing).
    pub(crate) fn words(exclusion: Option<Self>) -> (&'static str, &'static str) {
        match exclusion {
            None => (COUNTED, "Counted"),
            Some(Self::Unreadable) => ("unreadable", "Not read whole"),
            Some(Self::Impossible) => ("impossible", "Impossible values"),
            Some(Self::Emulated) => ("emulated", "Emulated CUDA"),
            Some(Self::Busy) => ("busy", "Busy GPU or CPU"),
            Some(Self::Settings) => ("settings", "Timing-changing settings"),
        }
    }
}

#[derive(Debug, PartialEq)]
pub(crate) struct Standing {
    pub(crate) exclusion: Option<Exclusion>,
    /// Some timing of the report enters comparisons.
    pub(crate) counted: bool,
    /// Sentences for the receipt and the report's page, about all that is left out.
    pub(crate) notes: Vec<String>,
}

/// The one place that decides whether a report counts. Being slow never keeps one out.
pub(crate) fn standing(report: &Report, card: Option<&Card>) -> Standing {
    if let Some(cause) = &report.unread {
        return Standing {
            exclusion: Some(Exclusion::Unreadable),
            counted: false,
            notes: vec![format!(
                "This server cannot read all of it ({cause}). The signed file is kept whole."
            )],
        };
    }
    if report.run.is_some() {
        let note = "It explains one program's wait, so it enters no comparison of machines.";
        return Standing {
            exclusion: None,
            counted: false,
            notes: vec![note.to_owned()],
        };
    }
    let (compared, unknown): (Vec<_>, Vec<_>) = report
        .measurements
        .iter()
        .partition(|measurement| Series::of(measurement).is_some());
    let has_timings = !report.is_broken() && compared.iter().any(|m| !m.samples_ns.is_empty());

    let impossible = validity::impossibilities(report).into_iter();
    let mut reasons: Vec<_> = impossible
        .map(|note| (Exclusion::Impossible, note))
        .collect();
    if card.is_some_and(|card| card.kind == CardKind::Emulated) {
        let note = "This is a translation layer, not NVIDIA's driver on an NVIDIA GPU.";
        reasons.push((Exclusion::Emulated, note.to_owned()));
    }
    reasons.extend(disturbances(report));

    let exclusion = reasons.first().map(|(exclusion, _)| *exclusion);
    let mut notes: Vec<_> = reasons.into_iter().map(|(_, note)| note).collect();
    if !has_timings {
        let failed = exclusion.is_none() && compared.iter().any(|m| m.outcome.is_failure());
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
    Standing {
        exclusion,
        counted: exclusion.is_none() && has_timings,
        notes,
    }
}

fn disturbances(report: &Report) -> Vec<(Exclusion, String)> {
    let conditions = &report.conditions;
    let busy = validity::disturbances(report);
    let busy = busy.map(|disturbance| (Exclusion::Busy, disturbance.sentence().to_owned()));
    let flags = [
        (
            conditions.mps,
            Exclusion::Settings,
            "The Multi-Process Service was in use, which changes timings.",
        ),
        (
            conditions.confidential_computing,
            Exclusion::Settings,
            "Confidential computing was on, which changes timings.",
        ),
    ];
    let flagged = flags.into_iter().filter(|(flag, ..)| *flag == Some(true));
    let flagged = flagged.map(|(_, exclusion, note)| (exclusion, note.to_owned()));
    let set = settings::changing_timings(conditions).map(|(name, value)| {
        let value = excerpt(value, 40);
        let note = format!("{name} ({value}) changes timings. Unset it and measure again.");
        (Exclusion::Settings, note)
    });
    busy.chain(flagged).chain(set).collect()
}
