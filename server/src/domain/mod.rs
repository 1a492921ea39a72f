//! The rules of comparison. Nothing here does I/O or reads a clock.
//!
//! A report becomes a [`Run`], and a contributor's runs become [`Vote`]s. The [`VoteTable`] holds
//! every vote, and gives the [`Figures`] of any group of them.

pub(crate) mod advice;
mod dimension;
mod failure;
mod figures;
pub(crate) mod grouping;
pub(crate) mod history;
pub(crate) mod influence;
pub(crate) mod model;
mod names;
mod network;
pub(crate) mod occurrence;
pub(crate) mod peers;
pub(crate) mod publication;
mod run;
pub(crate) mod search;
mod series;
mod setup;
mod standing;
pub(crate) mod subject_advice;
mod table;
pub(crate) mod vote;

use firstcall_report::catalogue;

pub(crate) use dimension::Dimension;
pub(crate) use failure::Failure;
pub(crate) use figures::{ENOUGH_CONTRIBUTORS, Figures, Group, Quartiles, keep_largest};
pub(crate) use firstcall_report::validity::CEILING;
pub(crate) use names::{Name, Names, Spelling};
pub(crate) use network::{ENOUGH_NETWORKS, Network};
pub(crate) use run::{Run, samples_hash};
pub(crate) use series::Series;
pub(crate) use setup::{Filter, Setup};
pub(crate) use standing::Standing;
#[cfg(test)]
use table::ExtractedVote;
pub(crate) use table::{ExtractedVotes, Selection, SeriesCounts, VoteTable};
pub(crate) use vote::{Contributor, Vote, VoteCounter, VoteValue};

/// Raise this with any change to how a report becomes a run, or runs become votes. That includes
/// the cause that the diagnosis gives a failure.
const RULES_VERSION: u32 = 7;

/// Names the rules that runs and votes are made by. A server that finds other rules in its
/// database reindexes before it serves.
pub(crate) fn rules() -> String {
    let metrics = catalogue::ALL.iter();
    let metrics =
        metrics.map(|m| format!("{}@{}:{}>{}", m.id, m.revision, m.default_params, m.floor.0));
    format!("{RULES_VERSION} {}", metrics.collect::<Vec<_>>().join(" "))
}
