//! One vote for each contributor and set-up, however often it uploads.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use firstcall_report::{Nanos, PublicKey, stats};

use super::{Network, StartFailure, StoredRun};
use crate::identity::{Dimension, Series, Setup, Spelling};

/// A key's votes are made from this many of its latest uploads.
pub(crate) const MOST_RUNS: usize = 10_000;
/// A key can invent a set-up or a series with every upload. It keeps those of its latest uploads,
/// up to this many votes, with this many values between them.
pub(crate) const MOST_VOTES: usize = 1_000;
pub(crate) const MOST_VALUES: usize = 20_000;

/// A vote is also made for each of this many of its latest months, from the runs since then.
const MOST_MONTHS: usize = 36;

/// Counts months from the year 0. No date at all is 0, which is older than any month.
pub(crate) fn month_number(month: Option<&str>) -> u16 {
    let number = |month: &str| {
        let (year, month) = month.split_once('-')?;
        let months = year.parse::<u16>().ok()?.saturating_mul(12);
        Some(months.saturating_add(month.parse().ok()?))
    };
    month.and_then(number).unwrap_or(0)
}

/// A key with all of its votes.
pub(crate) struct Contributor {
    pub(crate) key: PublicKey,
    /// That of its latest upload. Without one, the key is taken to have a network to itself.
    pub(crate) network: Option<Network>,
    pub(crate) votes: Vec<Vote>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Vote {
    pub(crate) setup: Setup,
    pub(crate) spelling: Spelling,
    /// That of the latest run.
    pub(crate) failure: Option<StartFailure>,
    /// It answers the questions whose `since` has a [`month_number`] in this range. The vote of all
    /// the runs starts at 0, and the others of its set-up leave out the older months.
    pub(crate) since: RangeInclusive<u16>,
    pub(crate) values: Vec<VoteValue>,
}

/// What a vote says of one series.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct VoteValue {
    pub(crate) series: Series,
    /// The median of the runs' medians. `None` if every run failed.
    pub(crate) median: Option<Nanos>,
    /// The number of runs behind `median`.
    pub(crate) reports: u32,
    /// The error, if the latest run failed.
    pub(crate) error: Option<String>,
}

/// Makes one contributor's votes from its runs. The order of the runs matters only to a
/// contributor that passes a limit, for whom the first ones are kept.
#[derive(Default)]
pub(crate) struct VoteCounter {
    votes: BTreeMap<Setup, SetupRuns>,
    values: usize,
}

#[derive(Default)]
struct SetupRuns {
    latest: (i64, Setup, Spelling, Option<StartFailure>),
    months: BTreeSet<u16>,
    series: BTreeMap<Series, SeriesRuns>,
}

#[derive(Default)]
struct SeriesRuns {
    /// Each with its month.
    medians: Vec<(u16, Nanos)>,
    /// The time, month and error of the latest run.
    latest: (i64, u16, Option<String>),
}

impl VoteCounter {
    pub(crate) fn add(&mut self, run: StoredRun) {
        // A run with no credible date is never the latest one.
        let dated = run.setup.get(Dimension::Month);
        let when = if dated.is_some() { run.measured_at } else { 0 };
        let month = month_number(dated);
        for (library, attempts) in run.attempts {
            let setup = match library {
                Some(library) => run.setup.clone().with(Dimension::Library, &library),
                None => run.setup.clone(),
            };
            let identity = setup.vote_identity();
            let is_full = self.votes.len() == MOST_VOTES || self.values == MOST_VALUES;
            if is_full && !self.votes.contains_key(&identity) {
                continue;
            }
            let vote = self.votes.entry(identity).or_default();
            keep_later(
                &mut vote.latest,
                (when, setup, run.spelling.clone(), run.failure.clone()),
            );
            vote.months.insert(month);
            for (series, attempt) in attempts {
                if !vote.series.contains_key(&series) {
                    if self.values == MOST_VALUES {
                        continue;
                    }
                    self.values += 1;
                }
                let runs = vote.series.entry(series).or_default();
                runs.medians
                    .extend(attempt.as_ref().ok().map(|median| (month, *median)));
                keep_later(&mut runs.latest, (when, month, attempt.err()));
            }
        }
    }

    pub(crate) fn votes(self) -> Vec<Vote> {
        let mut room = (MOST_VOTES - self.votes.len(), MOST_VALUES - self.values);
        let mut votes = Vec::new();
        for runs in self.votes.values() {
            let size = runs.series.len().max(1);
            let most = MOST_MONTHS.min(room.0).min(room.1 / size);
            let later = (runs.months.len() - 1).min(most);
            room = (room.0 - later, room.1 - later * size);
            let skipped = runs.months.len() - later;
            let months = runs.months.first().into_iter();
            let mut from = 0;
            for &month in months.chain(runs.months.iter().skip(skipped)) {
                votes.push(runs.vote(from..=month));
                from = month.saturating_add(1);
            }
        }
        votes
    }
}

impl SetupRuns {
    /// The vote of the runs from the last month of `since` on.
    fn vote(&self, since: RangeInclusive<u16>) -> Vote {
        let first = *since.end();
        let value = |(series, runs): (&Series, &SeriesRuns)| {
            let medians = runs.medians.iter().filter(|(month, _)| *month >= first);
            let medians: Vec<_> = medians.map(|(_, median)| *median).collect();
            let (_, month, error) = &runs.latest;
            (*month >= first).then(|| VoteValue {
                series: series.clone(),
                median: stats::median(&medians),
                reports: medians.len() as u32,
                error: error.clone(),
            })
        };
        let (_, setup, spelling, failure) = self.latest.clone();
        Vote {
            setup,
            spelling,
            failure,
            since,
            values: self.series.iter().filter_map(value).collect(),
        }
    }
}

/// Equal times are decided by value, so that the order of arrival does not matter.
fn keep_later<T: Ord>(kept: &mut T, other: T) {
    if other > *kept {
        *kept = other;
    }
}
