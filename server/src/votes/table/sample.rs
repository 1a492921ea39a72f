//! The votes of one group on one series, in which each key and each network has one weight.

use std::collections::BTreeMap;

use firstcall_report::Nanos;
use smallvec::SmallVec;

use super::VoteTable;
use super::reader::Observation;
use crate::votes::{ENOUGH_NETWORKS, Figures, Quartiles};

/// What a vote, a key or a network says.
#[derive(Clone, Copy)]
struct MedianOrError {
    median: Option<Nanos>,
    error: Option<u32>,
}

/// Most keys have a few votes. Those are sorted without a branch for the processor to guess wrongly.
#[inline]
fn sort(values: &mut [Nanos]) {
    if values.len() > 16 {
        return values.sort_unstable();
    }
    for end in 1..values.len() {
        let mut least = values[end].0;
        for at in (0..end).rev() {
            values[at + 1].0 = least.max(values[at].0);
            least = least.min(values[at].0);
        }
        values[0].0 = least;
    }
}

/// Several that are to count as one.
#[derive(Clone, Default)]
struct Outcomes {
    count: usize,
    medians: SmallVec<[Nanos; 4]>,
    errors: Vec<u32>,
}

impl Outcomes {
    #[inline]
    fn add(&mut self, MedianOrError { median, error }: MedianOrError) {
        self.count += 1;
        if let Some(median) = median {
            self.medians.push(median);
        }
        if let Some(error) = error {
            self.errors.push(error);
        }
    }

    /// The median of their timings, and a failure if half or more failed. It leaves none.
    #[inline(always)]
    fn merge(&mut self, table: &VoteTable) -> MedianOrError {
        let all = &mut self.medians[..];
        let mean = |a: Nanos, b: Nanos| Nanos((a.0 + b.0).div_ceil(2));
        let median = match *all {
            [] => None,
            [a] => Some(a),
            [a, b] => Some(mean(a, b)),
            _ => {
                sort(all);
                Some(mean(all[(all.len() - 1) / 2], all[all.len() / 2]))
            }
        };
        let mut error = None;
        if self.errors.len() * 2 >= self.count {
            error = self
                .errors
                .iter()
                .copied()
                .min_by_key(|&error| &table.errors[error as usize]);
        }
        self.count = 0;
        self.medians.clear();
        self.errors.clear();
        MedianOrError { median, error }
    }
}

#[derive(Clone, Default)]
pub(super) struct Sample {
    /// The key whose votes are being added, and those votes.
    contributor: u32,
    votes: Outcomes,
    /// The keys whose network has other keys somewhere on the site, each with that network.
    in_shared_networks: Vec<(u32, MedianOrError)>,
    medians: Vec<Nanos>,
    failures: BTreeMap<u32, u64>,
    figures: Figures,
}

impl Sample {
    /// One key's votes must be added one after another.
    #[inline(always)]
    pub(super) fn add(&mut self, seen: &Observation, table: &VoteTable) {
        if seen.contributor != self.contributor {
            self.finish_contributor(table);
            self.contributor = seen.contributor;
        }
        self.figures.votes += u64::from(seen.median().is_some());
        self.figures.reports += u64::from(seen.reports());
        self.votes.add(MedianOrError {
            median: seen.median(),
            error: seen.error(),
        });
    }

    /// Of samples that have no key in common.
    pub(super) fn joined(samples: Vec<Self>, table: &VoteTable) -> Self {
        let join = |mut all: Self, mut other: Self| {
            other.finish_contributor(table);
            all.in_shared_networks.extend(other.in_shared_networks);
            all.medians.extend(other.medians);
            for (error, count) in other.failures {
                *all.failures.entry(error).or_default() += count;
            }
            all.figures.contributors += other.figures.contributors;
            all.figures.reports += other.figures.reports;
            all.figures.votes += other.figures.votes;
            all.figures.attempts += other.figures.attempts;
            all
        };
        samples.into_iter().reduce(join).unwrap_or_default()
    }

    /// The figures, and the timings behind their quartiles in no order.
    pub(super) fn finish(mut self, table: &VoteTable) -> (Figures, Vec<Nanos>) {
        self.finish_contributor(table);
        let mut shared = std::mem::take(&mut self.in_shared_networks);
        shared.sort_unstable_by_key(|(network, _)| *network);
        let networks = || shared.chunk_by(|a, b| a.0 == b.0);
        // With fewer networks there is no crowd for one of them to outvote.
        let by_network = self.figures.attempts as usize + networks().count() >= ENOUGH_NETWORKS;
        let mut of_network = Outcomes::default();
        for keys in networks() {
            let keys = keys.iter().map(|(_, outcome)| *outcome);
            if by_network {
                keys.for_each(|key| of_network.add(key));
                self.count(of_network.merge(table));
            } else {
                keys.for_each(|key| self.count(key));
            }
        }
        let named = |(error, count): (u32, u64)| (table.errors[error as usize].clone(), count);
        let mut failures: Vec<_> = self.failures.into_iter().map(named).collect();
        failures.sort_by(|a, b| (b.1, &a.0).cmp(&(a.1, &b.0)));
        let figures = Figures {
            quartiles: Quartiles::of(&mut self.medians),
            failures,
            ..self.figures
        };
        (figures, self.medians)
    }

    #[inline(always)]
    fn finish_contributor(&mut self, table: &VoteTable) {
        if self.votes.count == 0 {
            return;
        }
        let outcome = self.votes.merge(table);
        self.figures.contributors += u64::from(outcome.median.is_some());
        match table.shared_network(self.contributor) {
            Some(network) => self.in_shared_networks.push((network, outcome)),
            None => self.count(outcome),
        }
    }

    #[inline]
    fn count(&mut self, outcome: MedianOrError) {
        self.figures.attempts += 1;
        self.medians.extend(outcome.median);
        if let Some(error) = outcome.error {
            *self.failures.entry(error).or_default() += 1;
        }
    }
}
