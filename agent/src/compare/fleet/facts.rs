//! How the set-ups of a group's nodes differ.

use std::collections::BTreeMap;

use firstcall_report::{Fact, Nanos, stats};
use serde::Serialize;

use super::{Node, NodeVerdict, RankedNode, index};

/// A fact in which one node differs from the typical ones.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct DistinctFact {
    pub what: &'static str,
    pub value: String,
    /// The most common other value among the typical nodes. `None` if they do not report this fact.
    pub others: Option<String>,
}

/// A fact that has several values in a group.
#[derive(Debug, Serialize)]
pub struct VaryingFact {
    pub what: &'static str,
    /// The commonest first.
    pub variants: Vec<FactValue>,
}

#[derive(Debug, Serialize)]
pub struct FactValue {
    pub value: String,
    pub nodes: Vec<String>,
    /// The median among those of the nodes whose runs count.
    pub first_call_ns: Option<Nanos>,
}

impl std::fmt::Display for DistinctFact {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.what, self.value)?;
        match &self.others {
            Some(others) => write!(f, " (others: {others})"),
            None => Ok(()),
        }
    }
}

/// Fills in the differences of each row that is not typical. A value sets a node apart if at most
/// a quarter of the typical nodes share it, since one that many of them have explains nothing.
///
/// No node is typical where each of two drivers is the slower in some series. Then each outlier is
/// set against all the nodes, and every fact that varies is listed.
pub(super) fn set_apart(nodes: &[&Node], rows: &mut [RankedNode]) {
    let is_typical = |row: &RankedNode| row.verdict == NodeVerdict::Typical;
    let has_typical = rows.iter().any(is_typical);
    let peers = nodes.iter().zip(&*rows);
    let peers = peers.filter(|(_, row)| !has_typical || is_typical(row));
    let peers: Vec<&Node> = peers.map(|(node, _)| *node).collect();
    for what in names(nodes) {
        let values = values(&peers, what);
        for (node, row) in nodes.iter().zip(&mut *rows) {
            if is_typical(row) {
                continue;
            }
            let Some(value) = node.fact(what) else {
                continue;
            };
            let others = values.iter().filter(|(other, _)| **other != value);
            let others = others.max_by_key(|(_, members)| members.len());
            let sets_apart = match values.get(value) {
                None => true,
                Some(_) if !has_typical => row.outlier && others.is_some(),
                Some(sharing) => others.is_some() && sharing.len() * 4 <= peers.len(),
            };
            if sets_apart {
                row.differences.push(DistinctFact {
                    what: what.label(),
                    value: value.to_owned(),
                    others: others.map(|(value, _)| (*value).to_owned()),
                });
            }
        }
    }
}

pub(super) fn varying(nodes: &[&Node]) -> Vec<VaryingFact> {
    let mut facts = Vec::new();
    for what in names(nodes) {
        let mut values = values(nodes, what);
        // Signs of trouble, such as an Xid, are absent from a healthy node's report.
        let lacking = (0..nodes.len()).filter(|&at| nodes[at].fact(what).is_none());
        let lacking: Vec<usize> = lacking.collect();
        if lacking.iter().any(|&at| nodes[at].start_failure.is_none()) {
            values.insert("not reported", lacking);
        }
        if values.len() < 2 {
            continue;
        }
        let mut variants = Vec::new();
        for (value, members) in values {
            let members = || members.iter().map(|&at| nodes[at]);
            let times: Vec<Nanos> = members().filter_map(Node::counted_first_call).collect();
            let variant = FactValue {
                value: value.to_owned(),
                nodes: members().map(|node| node.name.clone()).collect(),
                first_call_ns: stats::median(&times),
            };
            let is_commoner = |other: &FactValue| other.nodes.len() >= variant.nodes.len();
            variants.insert(variants.partition_point(is_commoner), variant);
        }
        facts.push(VaryingFact {
            what: what.label(),
            variants,
        });
    }
    facts
}

/// The facts that any of the nodes reports, in the order in which they first occur.
fn names(nodes: &[&Node]) -> Vec<Fact> {
    let mut names = Vec::new();
    for (name, _) in nodes.iter().flat_map(|node| &node.facts) {
        if !names.contains(name) {
            names.push(*name);
        }
    }
    names
}

/// Each value of a fact, with the positions of the nodes that have it.
fn values<'a>(nodes: &[&'a Node], what: Fact) -> BTreeMap<&'a str, Vec<usize>> {
    let nodes = nodes.iter().enumerate();
    index(&mut nodes.filter_map(|(at, node)| Some((at, node.fact(what)?))))
}
