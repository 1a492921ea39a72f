//! One key's runs over time: which earlier run each is compared with, and what changed between them.

use std::collections::BTreeMap;

use firstcall_report::text::excerpt;
use firstcall_report::{Report, ReportId, describe, validity};

use super::{Dimension, Run, Series};

const PROCESSOR: &str = "Processor";
const MEMORY: &str = "Host memory";
const LOAD: &str = "Load";
/// The facts that can change a timing, in the order in which changes are named. They are labels
/// from [`describe::facts`], and `LOAD`.
pub(crate) const COMPARED: [&str; 22] = [
    "Driver",
    "System",
    "Kernel",
    PROCESSOR,
    LOAD,
    "CUDA settings",
    "Persistence mode",
    "GPU already held",
    "GPUs visible",
    "Driver model",
    "Hardware scheduling",
    "Kernel module",
    "Compute mode",
    "MPS",
    "MIG",
    "Confidential computing",
    "Module loading",
    "Driver library",
    "Virtual machine",
    "Container",
    "Processor threads",
    MEMORY,
];

/// A report's facts in words, by name. One that the report does not tell is absent.
pub(crate) type Facts = BTreeMap<String, String>;

pub(crate) fn facts(report: &Report, run: &Run) -> Facts {
    let load = match run.setup.get(Dimension::Standing) {
        Some("busy") if report.conditions.busy == Some(true) => "busy GPU",
        Some("busy") => "busy processor",
        _ => "idle",
    };
    let load = (!report.is_broken() && validity::is_credible(report)).then(|| (LOAD, load.into()));
    let all = describe::facts(report).into_iter().chain(load);
    all.filter(|(name, _)| COMPARED.contains(name))
        .map(|(name, value)| (name.to_owned(), excerpt(&value, 120)))
        .collect()
}

pub(crate) struct PastRun {
    pub(crate) seq: i64,
    pub(crate) id: ReportId,
    pub(crate) run: Run,
    pub(crate) facts: Facts,
}

impl PastRun {
    fn memory_gib(&self) -> Option<f64> {
        self.facts.get(MEMORY)?.split(' ').next()?.parse().ok()
    }

    /// A system reports a little more or less memory after an update.
    fn has_same_memory(&self, other: &Self) -> bool {
        match (self.memory_gib(), other.memory_gib()) {
            (Some(own), Some(other)) => own.max(other) <= 1.15 * own.min(other),
            (own, other) => own == other,
        }
    }

    fn card(&self) -> Option<&str> {
        self.run.setup.get(Dimension::Card)
    }

    /// A report holds nothing surer to tell a machine by than its processor, memory and card. A run
    /// that failed may not know its card.
    pub(crate) fn is_same_machine(&self, other: &Self) -> bool {
        let cards = self.card().zip(other.card());
        self.facts.get(PROCESSOR) == other.facts.get(PROCESSOR)
            && self.has_same_memory(other)
            && cards.is_none_or(|(own, other)| own == other)
    }

    /// The card, and the host in words.
    pub(crate) fn machine(&self) -> String {
        let host = [PROCESSOR, MEMORY].map(|name| self.facts.get(name).map(String::as_str));
        let parts = [Some(self.run.card_label())].into_iter().chain(host);
        parts.flatten().collect::<Vec<_>>().join(", ")
    }

    /// The machine's last run with a figure. For a machine's first run, the last with that card,
    /// which may have moved to a new host. `earlier` has the latest first.
    pub(crate) fn baseline<'a>(&self, earlier: &'a [Self]) -> Option<&'a Self> {
        let headline = Series::headline();
        let mut timed = earlier
            .iter()
            .filter(|other| other.run.median(&headline).is_some());
        let own = timed.clone().find(|other| other.is_same_machine(self));
        own.or_else(|| timed.find(|other| other.card().is_some() && other.card() == self.card()))
    }

    /// Such as "Kernel: 6.8.0 → 6.11.0". A fact that either run does not tell is no change.
    pub(crate) fn changes_since(&self, before: &Self) -> Vec<String> {
        let change = |name: &str| {
            let (old, new) = before.facts.get(name).zip(self.facts.get(name))?;
            let is_noise = name == MEMORY && self.has_same_memory(before);
            (old != new && !is_noise).then(|| format!("{name}: {old} → {new}"))
        };
        COMPARED.into_iter().filter_map(change).collect()
    }
}
