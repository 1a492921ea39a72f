//! Which nodes of a group are slower than the typical ones beyond noise. All arithmetic is on the
//! logarithms of medians.

use serde::Serialize;

use super::node::Series;
use super::{Node, Verdict, index};
use crate::catalogue::{FIRST_CALL, Section};
use crate::{Nanos, stats};

/// With fewer, nothing says which of the nodes is the unusual one.
pub(super) const FEWEST_NODES: usize = 3;
/// The accepted chance that noise alone makes an outlier anywhere in a comparison.
const FALSE_ALARM_RATE: f64 = 0.01;
/// The drift of most series between runs. No series is trusted to be steadier between machines.
const LEAST_SPREAD: f64 = 0.07;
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
pub(super) struct Timing {
    pub(super) verdict: Verdict,
    /// Why there is no verdict.
    pub(super) reason: Option<String>,
    pub(super) ratio: Option<f64>,
    pub(super) slow_series: Vec<SlowSeries>,
}

/// The typical nodes' level in one series.
struct Baseline {
    centre: f64,
    /// Of a typical node's distance from the centre, without the spread of its own samples.
    variance: f64,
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
/// of a false alarm, so the limit grows with their number (Bonferroni's correction): it is about 4
/// for 8 default runs, and 5 for 1,000.
pub(super) fn limit(nodes: &[Node]) -> f64 {
    /// Enough for Student's t to be the normal distribution.
    const FREEDOM: f64 = 1000.0;
    let tests: usize = nodes.iter().map(|node| node.series.len()).sum();
    stats::t_quantile(1.0 - FALSE_ALARM_RATE / tests.max(1) as f64, FREEDOM)
}

/// A result for each node, and the typical first call.
pub(super) fn judge(
    nodes: &[&Node],
    missing_gpus: &[Option<String>],
    limit: f64,
) -> (Vec<Timing>, Option<Nanos>) {
    // A node starts faster with fewer GPUs, or while another process holds the driver. A minority
    // of such nodes must not make the others look slow.
    let mostly_held = nodes.iter().filter(|node| node.held).count() * 2 > nodes.len();
    let sets_baseline = |at: usize| missing_gpus[at].is_none() && (mostly_held || !nodes[at].held);
    let mut all: Vec<(usize, &Series)> = Vec::new();
    for (at, node) in nodes.iter().enumerate() {
        all.extend(node.series.iter().map(|series| (at, series)));
    }
    let mut timings: Vec<Timing> = nodes.iter().map(|node| Timing::unjudged(node)).collect();
    let mut typical_first_call = None;
    let mut labels = all.iter().map(|(_, s)| s.label.as_str()).enumerate();
    for members in index(&mut labels).values() {
        let members = || members.iter().map(|&member| all[member]);
        let peers = members().filter(|(at, _)| sets_baseline(*at));
        let peers: Vec<&Series> = peers.map(|(_, series)| series).collect();
        let enough = peers.len() >= FEWEST_NODES;
        let Some(baseline) = Baseline::of(&peers).filter(|_| enough) else {
            continue;
        };
        for (at, series) in members() {
            timings[at].add(series, &baseline, limit);
        }
        if peers[0].is_headline() {
            typical_first_call = Some(baseline.time());
        }
    }
    (timings, typical_first_call)
}

impl Series {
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
    fn of(peers: &[&Series]) -> Option<Self> {
        const ROUNDS: usize = 5;
        const KEPT_DEVIATIONS: f64 = 3.0;
        let levels = Vec::from_iter(peers.iter().map(|series| series.level()));
        let levels = stats::sorted(levels);
        let mut centre = *levels.get(levels.len().div_ceil(4).max(2) - 1)?;
        // A few nodes can agree by chance, so their spread is never taken to be less than that
        // between runs of one machine.
        let drifts = peers.iter().map(|series| series.drift);
        let drift = drifts.fold(LEAST_SPREAD, f64::max);
        let (mut spread, mut count) = (drift, 0);
        for _ in 0..ROUNDS {
            let below = |bound: f64| levels.partition_point(|level| *level < bound);
            let reach = KEPT_DEVIATIONS * spread;
            let kept = &levels[below(centre - reach)..below(centre + reach)];
            centre = stats::quantile(kept, 0.5)?;
            spread = drift.max(stats::median_deviation(kept)? * stats::MAD_SCALE);
            count = kept.len();
        }
        // The centre is itself uncertain.
        let variance = spread * spread * (1.0 + 1.0 / count as f64);
        Some(Self { centre, variance })
    }

    fn time(&self) -> Nanos {
        Nanos::from_f64(self.centre.exp())
    }
}

impl Timing {
    fn unjudged(node: &Node) -> Self {
        let too_few = "Too few nodes with this card can be compared with it.";
        let (verdict, reason) = match &node.exclusion {
            Some(exclusion) => (Verdict::NotCounted, Some(exclusion.clone())),
            None => (Verdict::Unknown, node.first_call.map(|_| too_few.into())),
        };
        Self {
            verdict,
            reason,
            ratio: None,
            slow_series: Vec::new(),
        }
    }

    fn add(&mut self, series: &Series, baseline: &Baseline, limit: f64) {
        let distance = series.level() - baseline.centre;
        let noise = limit * (baseline.variance + series.variance).sqrt();
        let (ratio, typical_ns) = (distance.exp(), baseline.time());
        let loss = series.median.as_f64() - typical_ns.as_f64();
        let is_repeated = matches!(series.metric.section, Section::Latency | Section::Bandwidth);
        if series.is_headline() {
            (self.ratio, self.reason) = (Some(ratio), None);
        }
        if distance > noise && (is_repeated || loss >= SMALLEST_STEP_LOSS.as_f64()) {
            let comes_before = |other: &SlowSeries| {
                !series.is_headline() && (other.metric == FIRST_CALL.id || other.ratio > ratio)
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
            (self.verdict, self.reason) = (Verdict::Slower, None);
        } else if series.is_headline() && self.verdict != Verdict::Slower {
            self.verdict = if distance < -noise {
                Verdict::Faster
            } else if distance <= noise && distance > limit * baseline.variance.sqrt() {
                let reason = "Its first call looks slow, but its samples vary too widely to tell.";
                self.reason = Some(format!("{reason} Measure it again."));
                Verdict::Unknown
            } else {
                Verdict::Typical
            };
        }
    }
}
