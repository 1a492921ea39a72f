//! The votes of one group on one series, in which each key and each network has one weight.

use std::collections::BTreeMap;

use firstcall_report::Nanos;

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

#[derive(Default)]
pub(super) struct Sample {
    /// The key whose votes are being added.
    contributor: u32,
    /// The number and the errors of the open outcomes, which will be merged into one. They are one
    /// key's votes, or one network's keys.
    open: usize,
    open_errors: Vec<u32>,
    /// One timing for each key or network so far. Those of the open outcomes follow, from `settled`.
    medians: Vec<Nanos>,
    settled: usize,
    /// The keys whose network has other keys somewhere on the site, each with that network.
    in_shared_networks: Vec<(u32, MedianOrError)>,
    failures: BTreeMap<u32, u64>,
    figures: Figures,
}

impl Sample {
    /// Reserves room for this many keys, because growing a large list copies it into new memory.
    pub(super) fn with_room(keys: usize) -> Self {
        Self {
            medians: Vec::with_capacity(keys),
            ..Self::default()
        }
    }

    /// One key's votes must be added one after another.
    #[inline(always)]
    pub(super) fn add(&mut self, seen: &Observation, table: &VoteTable) {
        if seen.contributor != self.contributor {
            self.finish_contributor(table);
            self.contributor = seen.contributor;
        }
        self.figures.votes += u64::from(seen.median().is_some());
        self.figures.reports += u64::from(seen.reports());
        self.add_open(MedianOrError {
            median: seen.median(),
            error: seen.error(),
        });
    }

    /// Of samples that have no key in common.
    pub(super) fn joined(samples: Vec<Self>, table: &VoteTable) -> Self {
        let join = |mut all: Self, mut other: Self| {
            all.finish_contributor(table);
            other.finish_contributor(table);
            all.in_shared_networks.extend(other.in_shared_networks);
            all.medians.extend(other.medians);
            all.settled = all.medians.len();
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
        for keys in networks() {
            for as_one in keys.chunks(if by_network { keys.len() } else { 1 }) {
                as_one.iter().for_each(|(_, key)| self.add_open(*key));
                let error = self.merge_open(table);
                self.settle(error);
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
        if self.open == 0 {
            return;
        }
        let error = self.merge_open(table);
        self.figures.contributors += u64::from(self.medians.len() > self.settled);
        match table.shared_network(self.contributor) {
            Some(network) => {
                let median = self.medians.drain(self.settled..).next();
                self.in_shared_networks
                    .push((network, MedianOrError { median, error }));
            }
            None => self.settle(error),
        }
    }

    #[inline(always)]
    fn add_open(&mut self, MedianOrError { median, error }: MedianOrError) {
        self.open += 1;
        if let Some(median) = median {
            self.medians.push(median);
        }
        if let Some(error) = error {
            self.open_errors.push(error);
        }
    }

    /// Leaves the median of the open timings in their place, and gives an error if half or more failed.
    #[inline(always)]
    fn merge_open(&mut self, table: &VoteTable) -> Option<u32> {
        let all = &mut self.medians[self.settled..];
        if all.len() > 1 {
            if all.len() > 2 {
                sort(all);
            }
            all[0] = Nanos((all[(all.len() - 1) / 2].0 + all[all.len() / 2].0).div_ceil(2));
            self.medians.truncate(self.settled + 1);
        }
        let count = std::mem::take(&mut self.open);
        if self.open_errors.is_empty() {
            return None;
        }
        let has_failed = self.open_errors.len() * 2 >= count;
        // A key's votes mostly fail with one error, so this saves comparing its name with itself.
        self.open_errors.dedup();
        let errors = self.open_errors.drain(..).filter(|_| has_failed);
        errors.min_by_key(|&error| &table.errors[error as usize])
    }

    /// Counts what has just been merged as one attempt.
    #[inline(always)]
    fn settle(&mut self, error: Option<u32>) {
        self.settled = self.medians.len();
        self.figures.attempts += 1;
        if let Some(error) = error {
            *self.failures.entry(error).or_default() += 1;
        }
    }
}
