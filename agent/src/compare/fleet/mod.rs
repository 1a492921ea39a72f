//! Many machines compared with each other: like cards are grouped, the nodes of each group are
//! ranked, and those that fail, lack a report or a GPU, or are slower beyond noise are named.

mod facts;
mod faults;
mod node;
mod timings;

use std::collections::BTreeMap;

use firstcall_report::{Fact, Nanos, stats, text};
use serde::Serialize;

use crate::ui::some_of;
use timings::{FEWEST_NODES, OutlierLimits};

pub use facts::{DistinctFact, FactValue, VaryingFact};
pub use node::Node;
pub use timings::SlowSeries;

#[derive(Debug, Serialize)]
pub struct Fleet {
    pub sentence: String,
    /// Whether any of the reports was generated, not measured.
    pub synthetic: bool,
    /// In the order of their cards' names.
    pub groups: Vec<CardGroup>,
}

/// The nodes with one model of card.
#[derive(Debug, Serialize)]
pub struct CardGroup {
    pub card: String,
    /// The typical first call. `None` where there are too few nodes to tell.
    pub typical_ns: Option<Nanos>,
    /// Failures that every node shares, and that so make no node an outlier.
    pub common_failures: Vec<String>,
    pub varying_facts: Vec<VaryingFact>,
    /// The fastest first call first, and then the nodes without a rank.
    pub nodes: Vec<RankedNode>,
}

/// The result for one node.
#[derive(Debug, Serialize)]
pub struct RankedNode {
    pub name: String,
    /// From 1, among the runs that count.
    pub rank: Option<usize>,
    pub verdict: NodeVerdict,
    pub outlier: bool,
    pub driver: Option<String>,
    pub first_call_ns: Option<Nanos>,
    /// The first call over the typical one.
    pub ratio: Option<f64>,
    /// Sentences on its failures, its missing GPUs, and why its timings have no verdict.
    pub reasons: Vec<String>,
    /// The first call, if that is slow, and then the largest ratio first.
    pub slow_series: Vec<SlowSeries>,
    /// What sets it apart from the typical nodes. Empty for one of those.
    pub differences: Vec<DistinctFact>,
}

/// A node gets the first of these that applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum NodeVerdict {
    NoReport,
    Failed,
    MissingGpu,
    Slower,
    NotCounted,
    Faster,
    Typical,
    Unknown,
}

impl NodeVerdict {
    pub fn label(self) -> &'static str {
        match self {
            Self::NoReport => "no report",
            Self::Failed => "failed",
            Self::MissingGpu => "missing GPU",
            Self::Slower => "slower",
            Self::NotCounted => "not counted",
            Self::Faster => "faster",
            Self::Typical => "typical",
            Self::Unknown => "cannot tell",
        }
    }

    fn is_outlier(self) -> bool {
        matches!(
            self,
            Self::NoReport | Self::Failed | Self::MissingGpu | Self::Slower
        )
    }
}

impl Fleet {
    pub fn rows(&self) -> impl Iterator<Item = &RankedNode> {
        self.groups.iter().flat_map(|group| &group.nodes)
    }

    /// Whether any node could be judged at all.
    pub fn is_conclusive(&self) -> bool {
        (self.rows())
            .any(|row| !matches!(row.verdict, NodeVerdict::NotCounted | NodeVerdict::Unknown))
    }

    fn summary(&self) -> String {
        if !self.is_conclusive() {
            return format!(
                "Too few to tell: at least {FEWEST_NODES} nodes with the same card need valid timings."
            );
        }
        let with = |verdict| self.rows().filter(|row| row.verdict == verdict).count();
        let all = self.rows().count();
        let unjudged = with(NodeVerdict::NotCounted) + with(NodeVerdict::Unknown);
        let outliers = self.rows().filter(|row| row.outlier);
        let outliers: Vec<&str> = outliers.map(|row| row.name.as_str()).collect();
        let judged = text::count(all - unjudged, "node");
        let mut sentence = match outliers.len() {
            0 => format!("No outlier among {judged}."),
            count => format!(
                "{} among {judged}: {}.",
                text::count(count, "outlier"),
                some_of(&outliers, 5)
            ),
        };
        for (count, what) in [
            (
                with(NodeVerdict::Faster),
                "started faster than the typical ones",
            ),
            (unjudged, "could not be judged"),
        ] {
            if count > 0 {
                sentence += &format!(" {} {what}.", text::count(count, "node"));
            }
        }
        sentence
    }
}

pub fn compare(nodes: &[Node]) -> Fleet {
    let limits = OutlierLimits::of(nodes);
    let cards = node::cards(nodes);
    let groups = index(&mut cards.into_iter().enumerate()).into_iter();
    let groups = groups.map(|(card, members)| {
        let members: Vec<&Node> = members.iter().map(|&at| &nodes[at]).collect();
        group(card, &members, limits)
    });
    let mut fleet = Fleet {
        sentence: String::new(),
        synthetic: nodes.iter().any(|node| node.synthetic),
        groups: groups.collect(),
    };
    fleet.sentence = fleet.summary();
    fleet
}

fn group(card: &str, members: &[&Node], limits: OutlierLimits) -> CardGroup {
    let reported = members.iter().filter(|node| node.absence.is_none());
    let nodes: &[&Node] = &Vec::from_iter(reported.copied());
    let (failures, common_failures) = faults::failures(nodes);
    let missing = faults::missing_gpus(nodes);
    let (timings, typical_ns) = timings::judge(nodes, &missing, limits);
    let mut rows = Vec::new();
    let each = nodes.iter().zip(failures).zip(missing).zip(timings);
    for (((node, mut reasons), missing), timing) in each {
        let (by_timing, doubt) = timing.verdict(node);
        let verdict = if !reasons.is_empty() {
            NodeVerdict::Failed
        } else if missing.is_some() {
            NodeVerdict::MissingGpu
        } else {
            by_timing
        };
        reasons.extend(missing);
        reasons.extend(doubt);
        rows.push(RankedNode {
            name: node.name.clone(),
            rank: None,
            verdict,
            outlier: verdict.is_outlier(),
            driver: node.fact(Fact::Driver).map(str::to_owned),
            first_call_ns: node.first_call,
            ratio: timing.ratio,
            reasons,
            slow_series: timing.slow_series,
            differences: Vec::new(),
        });
    }
    facts::set_apart(nodes, &mut rows);
    let mut rows = ranked(nodes, rows);
    rows.extend(members.iter().filter_map(|node| row_without_report(node)));
    CardGroup {
        card: card.to_owned(),
        typical_ns,
        common_failures,
        varying_facts: facts::varying(nodes),
        nodes: rows,
    }
}

fn row_without_report(node: &Node) -> Option<RankedNode> {
    Some(RankedNode {
        reasons: vec![node.absence.clone()?],
        name: node.name.clone(),
        rank: None,
        verdict: NodeVerdict::NoReport,
        outlier: true,
        driver: None,
        first_call_ns: None,
        ratio: None,
        slow_series: Vec::new(),
        differences: Vec::new(),
    })
}

/// `rows` in the order of their first calls, with ranks. Equal times share a rank.
fn ranked(nodes: &[&Node], rows: Vec<RankedNode>) -> Vec<RankedNode> {
    let time = |node: &&Node| node.counted_first_call().map(Nanos::as_f64);
    let times = stats::sorted(Vec::from_iter(nodes.iter().filter_map(time)));
    // The last place is for the rows without a rank.
    let mut places: Vec<Vec<RankedNode>> = (0..=times.len()).map(|_| Vec::new()).collect();
    for (node, mut row) in nodes.iter().zip(rows) {
        let faster = time(node).map(|own| times.partition_point(|other| *other < own));
        row.rank = faster.map(|count| count + 1);
        places[faster.unwrap_or(times.len())].push(row);
    }
    places.into_iter().flatten().collect()
}

/// For each key, the positions at which it occurs.
fn index<'a>(keys: &mut dyn Iterator<Item = (usize, &'a str)>) -> BTreeMap<&'a str, Vec<usize>> {
    let mut positions = BTreeMap::<_, Vec<_>>::new();
    for (at, key) in keys {
        positions.entry(key).or_default().push(at);
    }
    positions
}
