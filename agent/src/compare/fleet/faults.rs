//! What makes a node an outlier whatever its timings are.

use firstcall_report::{stats, text};

use super::{Node, index};

/// For each node, sentences on its failures. Then the failures of probes that several nodes tried
/// and none passed, which say something about the software and nothing about one node. A failure
/// to start is never among those: a rack on which CUDA does not start must not pass.
pub(super) fn failures(nodes: &[&Node]) -> (Vec<Vec<String>>, Vec<String>) {
    let attempts = nodes.iter().flat_map(|node| &node.attempts);
    let tried = index(&mut attempts.clone().map(|(metric, _)| *metric).enumerate());
    let successes = attempts.filter(|(_, failure)| failure.is_none());
    let worked = index(&mut successes.map(|(metric, _)| *metric).enumerate());
    let mut each = Vec::new();
    let mut common = Vec::new();
    for node in nodes {
        if let Some(failure) = &node.start_failure {
            each.push(vec![failure.clone()]);
            continue;
        }
        let mut own = Vec::new();
        for (metric, failure) in &node.attempts {
            let is_common = tried[metric].len() > 1 && !worked.contains_key(metric);
            match failure {
                Some(failure) if !is_common => own.push(failure.clone()),
                Some(failure) if !common.contains(failure) => common.push(failure.clone()),
                _ => {}
            }
        }
        each.push(own);
    }
    (each, common)
}

/// For each node with fewer GPUs than is usual in its group, a sentence on the first layer that
/// lacks one. A node is never held to its own PCI bus: a container sees all of that bus, however
/// few of the GPUs it was given.
pub(super) fn missing_gpus(nodes: &[&Node]) -> Vec<Option<String>> {
    const LAYERS: [&str; 4] = [
        "The PCI bus has",
        "The kernel module lists",
        "The driver offers",
        "CUDA sees",
    ];
    let mut missing = vec![None; nodes.len()];
    for (layer, words) in LAYERS.iter().enumerate() {
        let counts = nodes.iter().filter_map(|node| node.gpu_counts[layer]);
        let usual = most_common(counts.map(f64::from).collect());
        for (node, sentence) in nodes.iter().zip(&mut missing) {
            if let Some(count) = node.gpu_counts[layer].filter(|count| *count < usual) {
                let count = text::count(count as usize, "GPU");
                sentence.get_or_insert(format!("{words} {count}, where {usual} is usual."));
            }
        }
    }
    missing
}

/// Of several that are equally common, the largest.
fn most_common(counts: Vec<f64>) -> u32 {
    let counts = stats::sorted(counts);
    let longest = counts.chunk_by(f64::eq).max_by_key(|equal| equal.len());
    longest.map_or(0, |equal| equal[0] as u32)
}
