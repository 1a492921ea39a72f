//! Who moves the figures most: how each median of a card on a driver would change without a sender.

use std::collections::{BTreeMap, BTreeSet};

use firstcall_report::{PublicKey, stats};

use super::{Network, VoteTable};
use crate::identity::{Dimension, Filter, Series};

/// A smaller change of a median is not counted.
const NOTICEABLE_RATIO: f64 = 1.1;
/// One sender cannot move the median of more than this noticeably, and the work grows with the square.
const MOST_SENDERS: usize = 50;

/// A network, or a key that has no network in common with another.
#[derive(Default)]
pub(crate) struct Influence {
    pub(crate) keys: BTreeSet<PublicKey>,
    pub(crate) network: Option<Network>,
    /// How many medians it moves, and the sum of the logarithms of those moves.
    pub(crate) medians: usize,
    total: f64,
    /// The largest move: the median with it over that without, the card and the driver.
    pub(crate) largest: Option<(f64, String, String)>,
}

/// On the first call. The sender that moves the most comes first.
pub(crate) fn of_senders(table: &VoteTable) -> Vec<Influence> {
    let extracted = table.select(&Filter::counted()).extract(
        &Series::headline(),
        Dimension::Driver,
        &[Dimension::Card],
    );
    let mut groups = BTreeMap::<_, BTreeMap<u32, Vec<_>>>::new();
    for vote in &extracted.votes {
        if let Some(median) = vote.median {
            let senders = groups.entry((vote.stratum, vote.key)).or_default();
            senders
                .entry(vote.network)
                .or_default()
                .push((vote.contributor, median.into()));
        }
    }
    let mut all = BTreeMap::<u32, Influence>::new();
    for ((stratum, driver), senders) in groups
        .into_iter()
        .filter(|(_, senders)| senders.len() <= MOST_SENDERS)
    {
        let median_of =
            |votes: &Vec<(u32, f64)>| stats::median_of(votes.iter().map(|(_, value)| *value));
        let values: Vec<_> = senders.values().filter_map(median_of).collect();
        let with = stats::median_of(values.iter().copied()).unwrap_or_default();
        for (index, (sender, votes)) in senders.iter().enumerate() {
            let others = values[..index].iter().chain(&values[index + 1..]).copied();
            let ratio = stats::median_of(others).map_or(1.0, |without| with / without);
            let size = ratio.ln().abs();
            if size >= NOTICEABLE_RATIO.ln() {
                let influence = all.entry(*sender).or_default();
                influence.keys.extend(
                    votes
                        .iter()
                        .map(|(contributor, _)| table.sender(*contributor).0),
                );
                influence.network = table.sender(votes[0].0).1;
                influence.medians += 1;
                influence.total += size;
                if influence
                    .largest
                    .as_ref()
                    .is_none_or(|(largest, ..)| largest.ln().abs() < size)
                {
                    let card = extracted
                        .strata
                        .get(stratum, Dimension::Card)
                        .unwrap_or_default();
                    influence.largest = Some((
                        ratio,
                        card.to_owned(),
                        extracted.keys[driver as usize].clone(),
                    ));
                }
            }
        }
    }
    let mut all: Vec<_> = all.into_values().collect();
    all.sort_by(|a, b| b.total.total_cmp(&a.total));
    all
}
