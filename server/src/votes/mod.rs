//! From reports to figures. Nothing here does I/O or reads a clock.
//!
//! A report becomes a [`StoredRun`], and a contributor's runs become [`Vote`]s. The [`VoteTable`] holds
//! every vote, and gives the [`Figures`] of any group of them.

mod failure;
mod figures;
pub(crate) mod history;
pub(crate) mod influence;
mod network;
pub(crate) mod occurrence;
pub(crate) mod peers;
mod run;
mod table;
pub(crate) mod vote;

pub(crate) use failure::StartFailure;
pub(crate) use figures::{ENOUGH_CONTRIBUTORS, Figures, Quartiles, VoteGroup, keep_largest};
pub(crate) use network::{ENOUGH_NETWORKS, Network};
pub(crate) use run::{StoredRun, samples_hash};
#[cfg(test)]
pub(crate) use table::{ExtractedVote, Setups};
pub(crate) use table::{ExtractedVotes, Selection, SeriesCounts, VoteTable};
pub(crate) use vote::{Contributor, Vote, VoteCounter, VoteValue};
