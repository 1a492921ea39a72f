//! How one error shows in the reports: with which causes, and on which drivers and cards.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use firstcall_diagnosis::errors::{Code, KnownError};
use firstcall_diagnosis::{Cause, causes};

use super::{Selection, StartFailure, VoteGroup, VoteTable};
use crate::identity::{Dimension, Filter, Name, Names, Series};

const MOST_GROUPS: usize = 10;

/// Every count is of contributors, among whom a key and a network each count once.
pub(crate) struct Occurrence {
    pub(crate) failed: u64,
    /// The commonest first. The error's other known causes follow, with 0.
    pub(crate) causes: Vec<(&'static Cause, u64)>,
    /// Those for whom the diagnosis names no cause.
    pub(crate) unexplained: u64,
    pub(crate) drivers: Vec<Rate>,
    pub(crate) cards: Vec<Rate>,
}

pub(crate) struct Rate {
    pub(crate) name: Name,
    pub(crate) failed: u64,
    pub(crate) all: u64,
}

impl Occurrence {
    pub(crate) fn of(error: &KnownError, votes: &VoteTable, names: &Names) -> Self {
        let counted = votes.select(&Filter::counted());
        let failing = counted.clone().failing(|failure| has(failure, error));
        let with_cause = |id: Option<&str>| {
            contributors(
                &failing
                    .clone()
                    .failing(|failure| failure.cause.as_deref() == id),
            )
        };
        let seen = votes.failures().filter(|failure| has(failure, error));
        let seen: BTreeSet<_> = seen
            .filter_map(|failure| failure.cause.as_deref())
            .collect();
        let unlisted = seen
            .into_iter()
            .filter_map(causes::find)
            .filter(|cause| !error.causes.contains(cause));
        let possible = error.causes.iter().copied().chain(unlisted);
        let mut causes: Vec<_> = possible
            .map(|cause| (cause, with_cause(Some(cause.id))))
            .collect();
        causes.retain(|(cause, count)| *count > 0 || error.causes.contains(cause));
        causes.sort_by_key(|(_, count)| Reverse(*count));
        Self {
            failed: contributors(&failing),
            causes,
            unexplained: with_cause(None),
            drivers: rates(&failing, &counted, Dimension::Driver, names),
            cards: rates(&failing, &counted, Dimension::Card, names),
        }
    }
}

/// A report holds codes and no messages, so an error without a code is in none.
fn has(failure: &StartFailure, error: &KnownError) -> bool {
    match error.code {
        Some(Code::Cuda(code)) => failure.cuda_error == Some(code),
        Some(Code::Nvml(code)) => failure.nvml_error == Some(code),
        None => false,
    }
}

fn contributors(votes: &Selection<'_>) -> u64 {
    let whole = votes.groups(&[], &Series::headline()).pop();
    whole.map_or(0, |whole| whole.figures.attempts)
}

/// The groups in which most have failed.
fn rates(failing: &Selection<'_>, all: &Selection<'_>, by: Dimension, names: &Names) -> Vec<Rate> {
    let counts = |votes: &Selection<'_>| -> BTreeMap<String, u64> {
        let groups = votes.groups(&[by], &Series::headline()).into_iter();
        let count =
            |group: VoteGroup| Some((group.setup.get(by)?.to_owned(), group.figures.attempts));
        groups.filter_map(count).collect()
    };
    let mut failed: Vec<_> = counts(failing).into_iter().collect();
    failed.retain(|(key, _)| names.is_listed(by, key));
    failed.sort_by_key(|(_, count)| Reverse(*count));
    failed.truncate(MOST_GROUPS);
    if failed.is_empty() {
        return Vec::new();
    }
    let keys: Vec<_> = failed.iter().map(|(key, _)| key.as_str()).collect();
    let all = counts(&all.clone().among(by, &keys));
    let rate = |(key, failed): &(String, u64)| Rate {
        name: names.get(by, key),
        failed: *failed,
        // A network counts as one only among enough others, which the failing alone may not be.
        all: all.get(key).map_or(*failed, |all| *all.max(failed)),
    };
    failed.iter().map(rate).collect()
}
