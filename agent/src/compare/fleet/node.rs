//! What a comparison of many machines needs of one report.

use firstcall_diagnosis::diagnose;
use firstcall_report::catalogue::{self, FIRST_CALL, Metric};
use firstcall_report::{Fact, Measurement, Nanos, Report, describe, text, validity};

use crate::compare::pair;

const UNIDENTIFIED: &str = "Unidentified GPU";

#[derive(Clone, Debug, Default)]
pub struct Node {
    pub(super) name: String,
    /// Why it has no usable, current report, if it has none. Then nothing else is known of it.
    pub(super) absence: Option<String>,
    pub(super) synthetic: bool,
    card: Option<String>,
    /// The PCI device id of the card that was measured, or else of the first on the bus.
    device_id: Option<String>,
    pub(super) facts: Vec<(Fact, String)>,
    /// GPUs on the PCI bus, in the kernel module, in NVML and in CUDA.
    pub(super) gpu_counts: [Option<u32>; 4],
    pub(super) held: bool,
    pub(super) first_call: Option<Nanos>,
    /// Why CUDA does not start, if it does not.
    pub(super) start_failure: Option<String>,
    /// Each metric that was tried, with a sentence on its failure if it had one.
    pub(super) attempts: Vec<(&'static str, Option<String>)>,
    /// Why its timings do not describe the machine, if they do not.
    pub(super) exclusion: Option<String>,
    /// Empty unless the run counts.
    pub(super) series: Vec<NodeSeries>,
}

#[derive(Clone, Debug)]
pub(super) struct NodeSeries {
    pub(super) metric: &'static Metric,
    pub(super) label: String,
    pub(super) median: Nanos,
    /// The variance of the median's logarithm that the samples' own spread gives.
    pub(super) variance: f64,
    /// The standard deviation of the median's logarithm between runs of one machine.
    pub(super) drift: f64,
}

impl Node {
    /// `name` is the label that the results give the node. No report holds one.
    pub fn new(name: String, report: &Report) -> Self {
        let gpu = report.gpu.as_ref();
        let on_bus = report.system.pci_gpus.as_ref();
        let device_id = match gpu {
            Some(gpu) => gpu.pci_device_id.clone(),
            None => on_bus.and_then(|gpus| Some(gpus.first()?.device_id.clone())),
        };
        let exclusion = exclusion(report);
        let mut series = Vec::new();
        if exclusion.is_none() && !report.is_broken() {
            series.extend(report.measurements.iter().filter_map(NodeSeries::of));
        }
        let attempts = catalogue::ALL.iter().filter_map(|m| attempt(report, m));
        Self {
            name,
            absence: None,
            synthetic: report.synthetic,
            card: gpu.map(|gpu| gpu.name.clone()),
            device_id,
            facts: describe::values(report),
            gpu_counts: [
                on_bus.map(|gpus| gpus.len() as u32),
                report.system.kernel_gpu_count,
                report.conditions.gpu_count,
                report.conditions.visible_gpu_count,
            ],
            held: report.conditions.held == Some(true),
            first_call: report.median(&FIRST_CALL),
            start_failure: report.is_broken().then(|| diagnose(report).sentence),
            attempts: attempts.collect(),
            exclusion,
            series,
        }
    }

    /// `reason` is a clause, such as "the file is empty".
    pub fn without_report(name: String, reason: &str) -> Self {
        Self {
            name,
            absence: Some(text::capitalised(reason) + "."),
            ..Self::default()
        }
    }

    pub(super) fn fact(&self, what: Fact) -> Option<&str> {
        let found = self.facts.iter().find(|(name, _)| *name == what);
        found.map(|(_, value)| value.as_str())
    }

    pub(super) fn counted_first_call(&self) -> Option<Nanos> {
        if self.series.is_empty() {
            return None;
        }
        self.first_call
    }
}

impl NodeSeries {
    fn of(series: &Measurement) -> Option<Self> {
        let metric = series.known_metric()?;
        let median = series.median()?;
        Some(Self {
            metric,
            label: series.label(),
            median,
            variance: pair::variance(series, 0.0)?,
            drift: pair::drift(metric, &series.params, median),
        })
    }
}

fn exclusion(report: &Report) -> Option<String> {
    if report.is_broken() {
        return None;
    }
    let cause = match report.median(&FIRST_CALL) {
        Some(_) => validity::why_not_counted(report)?,
        None => "It has no first call that this version can compare.",
    };
    Some(format!("Its run does not count. {cause}"))
}

fn attempt(report: &Report, metric: &'static Metric) -> Option<(&'static str, Option<String>)> {
    let Some(failed) = report.series(metric).find(|series| series.has_failure()) else {
        let worked = report.series(metric).any(|s| !s.samples_ns.is_empty());
        return worked.then_some((metric.name, None));
    };
    let outcome = if failed.outcome.is_failure() {
        failed.outcome.label()
    } else {
        "failed in one attempt"
    };
    let place = failed.failure.as_ref().map(describe::failure);
    let own_step = format!("\"{}\"", metric.name);
    let place = place.map(|place| match place.strip_prefix(&own_step) {
        Some(detail) => detail.to_owned(),
        None => format!(" at {place}"),
    });
    let sentence = format!(
        "\"{}\" {outcome}{}.",
        metric.name,
        place.unwrap_or_default()
    );
    Some((metric.name, Some(sentence)))
}

/// The card under which each node is grouped. Where CUDA and NVML both failed, a report names no
/// card. Such a node joins those with its PCI device id or, if it has none, the only group.
pub(super) fn cards(nodes: &[Node]) -> Vec<&str> {
    let named = || nodes.iter().filter(|node| node.card.is_some());
    let first = named().next();
    let only = first.filter(|first| named().all(|node| node.card == first.card));
    let cards = nodes.iter().map(|node| {
        let alike = match (&node.card, &node.device_id) {
            (Some(_), _) => Some(node),
            (None, Some(_)) => named().find(|other| other.device_id == node.device_id),
            (None, None) => only,
        };
        alike.and_then(|node| node.card.as_deref())
    });
    cards.map(|card| card.unwrap_or(UNIDENTIFIED)).collect()
}
