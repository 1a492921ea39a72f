//! Which nodes of a group are slower than the typical ones beyond noise. All arithmetic is on the
//! logarithms of medians.

use firstcall_report::catalogue::{FIRST_CALL, Section};
use firstcall_report::{Nanos, stats};
use serde::Serialize;

use super::node::NodeSeries;
use super::{Node, NodeVerdict, index};

/// With fewer, nothing says which of the nodes is the unusual one.
pub(super) const FEWEST_NODES: usize = 3;
/// The accepted chance that noise alone makes an outlier anywhere in a comparison: by a first call,
/// and by any other series. The first call has a share of its own, since it matters most.
const FIRST_CALL_ALARM_RATE: f64 = 0.004;
const OTHER_ALARM_RATE: f64 = 0.004;
/// The drift of most series between runs. No series is trusted to be steadier between machines.
const LEAST_SPREAD: f64 = 0.07;
/// The widest spread that is assumed of a series because of the other series. Without a bound, nodes
/// that are slow in everything would hide themselves.
const WIDEST_ASSUMED_SPREAD: f64 = 0.12;
/// One interrupt or cache miss can multiply a short single step, so a smaller loss is ignored.
const SMALLEST_STEP_LOSS: Nanos = Nanos::from_millis(5);

#[derive(Debug, Serialize)]
pub struct SlowSeries {
    pub metric: &'static str,
    pub label: String,
    pub median_ns: Nanos,
    pub typical_ns: Nanos,
    pub ratio: f64,
}

/// What one node's timings show.
#[derive(Default)]
pub(super) struct NodeTimings {
    /// A sentence on a series that looks slow, but not beyond noise.
    doubt: Option<String>,
    is_faster: bool,
    /// The first call over the typical one.
    pub(super) ratio: Option<f64>,
    pub(super) slow_series: Vec<SlowSeries>,
}

/// The typical nodes' level in one series.
struct Baseline {
    centre: f64,
    /// Of a typical node's distance from the centre, without the spread of its own samples.
    variance: f64,
    /// The same, if the spread were only what these nodes show in this series.
    seen_variance: f64,
}

impl std::fmt::Display for SlowSeries {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "\"{}\" takes {}, {:.2} times the typical {}.",
            self.label, self.median_ns, self.ratio, self.typical_ns
        )
    }
}

/// The standard errors beyond which a series is an outlier. Every series of every node is a chance
/// of a false alarm, so the limits grow with their number (Bonferroni's correction).
#[derive(Clone, Copy)]
pub(super) struct OutlierLimits {
    first_call: f64,
    other: f64,
}

impl OutlierLimits {
    pub(super) fn of(nodes: &[Node]) -> Self {
        /// Enough for Student's t to be the normal distribution.
        const FREEDOM: f64 = 1000.0;
        let all = || nodes.iter().flat_map(|node| &node.series);
        let first_calls = all().filter(|series| series.is_headline()).count();
        let limit =
            |rate: f64, tests: usize| stats::t_quantile(1.0 - rate / tests.max(1) as f64, FREEDOM);
        Self {
            first_call: limit(FIRST_CALL_ALARM_RATE, first_calls),
            other: limit(OTHER_ALARM_RATE, all().count() - first_calls),
        }
    }
}

/// A result for each node, and the typical first call.
pub(super) fn judge(
    nodes: &[&Node],
    missing_gpus: &[Option<String>],
    limits: OutlierLimits,
) -> (Vec<NodeTimings>, Option<Nanos>) {
    // A node starts faster with fewer GPUs, or while another process holds the driver. A minority
    // of such nodes must not make the others look slow.
    let mostly_held = nodes.iter().filter(|node| node.held).count() * 2 > nodes.len();
    let sets_baseline = |at: usize| missing_gpus[at].is_none() && (mostly_held || !nodes[at].held);
    let mut all: Vec<(usize, &NodeSeries)> = Vec::new();
    for (at, node) in nodes.iter().enumerate() {
        all.extend(node.series.iter().map(|series| (at, series)));
    }
    let mut timings: Vec<NodeTimings> = nodes.iter().map(|_| NodeTimings::default()).collect();
    let mut typical_first_call = None;
    let mut labels = all.iter().map(|(_, s)| s.label.as_str()).enumerate();
    let mut comparable = Vec::new();
    for members in index(&mut labels).values() {
        let members = Vec::from_iter(members.iter().map(|&member| all[member]));
        let peers = members.iter().filter(|(at, _)| sets_baseline(*at));
        let peers: Vec<&NodeSeries> = peers.map(|(_, series)| *series).collect();
        if peers.len() >= FEWEST_NODES {
            comparable.push((members, peers));
        }
    }
    let spreads = comparable
        .iter()
        .filter_map(|(_, peers)| spread_with_margin(peers));
    let assumed_spread = stats::median_of(spreads)
        .unwrap_or_default()
        .min(WIDEST_ASSUMED_SPREAD);
    for (members, peers) in comparable {
        let Some(baseline) = Baseline::of(&peers, assumed_spread) else {
            continue;
        };
        for (at, series) in members {
            timings[at].add(series, &baseline, limits);
        }
        if peers[0].is_headline() {
            typical_first_call = Some(baseline.time());
        }
    }
    (timings, typical_first_call)
}

/// The spread of one series. A few nodes show too little of it, so the margin grows as they get
/// fewer: the spread is taken 2.5 times for three nodes, and 1.05 times for 64.
fn spread_with_margin(peers: &[&NodeSeries]) -> Option<f64> {
    let levels = Vec::from_iter(peers.iter().map(|series| series.level()));
    let margin = 1.0 + 3.0 / (peers.len() - 1) as f64;
    Some(stats::median_deviation(&levels)? * stats::MAD_SCALE * margin)
}

impl NodeSeries {
    fn level(&self) -> f64 {
        self.median.as_f64().max(1.0).ln()
    }

    fn is_headline(&self) -> bool {
        self.label == FIRST_CALL.name
    }
}

impl Baseline {
    /// The median and the spread of the fastest level that a quarter of the nodes reach, and at
    /// least two. The median of all would hide a driver that slows half of a rack. The level is
    /// found by sigma clipping, starting from the lower quartile.
    ///
    /// A few nodes can agree in one series by chance. So the spread is never taken to be less than
    /// `assumed_spread`, which all the series show together, or than that between one machine's runs.
    fn of(peers: &[&NodeSeries], assumed_spread: f64) -> Option<Self> {
        const ROUNDS: usize = 5;
        const KEPT_DEVIATIONS: f64 = 3.0;
        let levels = Vec::from_iter(peers.iter().map(|series| series.level()));
        let levels = stats::sorted(levels);
        let mut centre = *levels.get(levels.len().div_ceil(4).max(2) - 1)?;
        let drifts = peers.iter().map(|series| series.drift);
        let drift = drifts.fold(LEAST_SPREAD, f64::max);
        let mut seen = drift;
        let mut count = 0;
        for _ in 0..ROUNDS {
            let below = |bound: f64| levels.partition_point(|level| *level < bound);
            let reach = KEPT_DEVIATIONS * seen.max(assumed_spread);
            let kept = &levels[below(centre - reach)..below(centre + reach)];
            centre = stats::quantile(kept, 0.5)?;
            seen = drift.max(stats::median_deviation(kept)? * stats::MAD_SCALE);
            count = kept.len();
        }
        // The centre is itself uncertain.
        let variance = |spread: f64| spread * spread * (1.0 + 1.0 / count as f64);
        Some(Self {
            centre,
            variance: variance(seen.max(assumed_spread)),
            seen_variance: variance(seen),
        })
    }

    fn time(&self) -> Nanos {
        Nanos::from_f64(self.centre.exp())
    }
}

impl NodeTimings {
    fn add(&mut self, series: &NodeSeries, baseline: &Baseline, limits: OutlierLimits) {
        let is_headline = series.is_headline();
        let limit = if is_headline {
            limits.first_call
        } else {
            limits.other
        };
        let distance = series.level() - baseline.centre;
        let noise = limit * (baseline.variance + series.variance).sqrt();
        let ratio = distance.exp();
        let typical_ns = baseline.time();
        let loss = series.median.as_f64() - typical_ns.as_f64();
        let is_repeated = matches!(series.metric.section, Section::Latency | Section::Bandwidth);
        let matters = is_repeated || loss >= SMALLEST_STEP_LOSS.as_f64();
        if is_headline {
            self.ratio = Some(ratio);
            self.is_faster = distance < -noise;
        }
        if matters && distance > noise {
            let comes_before = |other: &SlowSeries| {
                !is_headline && (other.metric == FIRST_CALL.id || other.ratio > ratio)
            };
            let slow = SlowSeries {
                metric: series.metric.id,
                label: series.label.clone(),
                median_ns: series.median,
                typical_ns,
                ratio,
            };
            let place = self.slow_series.partition_point(comes_before);
            self.slow_series.insert(place, slow);
        } else if matters && distance > limit * (baseline.seen_variance + series.variance).sqrt() {
            self.doubt = Some(format!(
                "\"{}\" looks slow, but the nodes differ too widely to tell.",
                series.label
            ));
        } else if matters && is_headline && distance > limit * baseline.seen_variance.sqrt() {
            let doubt = "Its first call looks slow, but its samples vary too widely to tell.";
            self.doubt = Some(format!("{doubt} Measure it again."));
        }
    }

    /// The verdict on `node`, whose timings these are, and the reason if it could not be judged.
    pub(super) fn verdict(&self, node: &Node) -> (NodeVerdict, Option<String>) {
        if node.exclusion.is_some() {
            (NodeVerdict::NotCounted, node.exclusion.clone())
        } else if !self.slow_series.is_empty() {
            (NodeVerdict::Slower, None)
        } else if self.ratio.is_none() {
            let too_few = "Too few nodes with this card can be compared with it.";
            (
                NodeVerdict::Unknown,
                node.first_call.map(|_| too_few.into()),
            )
        } else if self.doubt.is_some() {
            (NodeVerdict::Unknown, self.doubt.clone())
        } else if self.is_faster {
            (NodeVerdict::Faster, None)
        } else {
            (NodeVerdict::Typical, None)
        }
    }
}
