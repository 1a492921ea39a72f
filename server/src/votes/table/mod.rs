//! Every vote, in memory. [`query`] answers questions about them.
//!
//! A vote is a row. Each dimension is a column of small integer codes, so that a filter reads
//! little memory. A contributor's rows are always next to each other, which lets a query count
//! contributors without a set.

mod column;
mod query;
mod sample;
#[cfg(test)]
mod tests;

use std::sync::{Arc, OnceLock};

use firstcall_report::{Nanos, PublicKey};
use strum::{EnumCount, VariantArray};

use super::{Contributor, ENOUGH_NETWORKS, Network, StartFailure};
use crate::identity::{Dimension, Names, Series};
use column::KeyColumn;
#[cfg(test)]
pub(crate) use query::ExtractedVote;
pub(crate) use query::{ExtractedVotes, Selection, SeriesCounts};

/// Gives each distinct value a code: its index.
type Dictionary<T> = indexmap::IndexSet<T, foldhash::fast::RandomState>;

/// Dictionaries with no more entries than this are not worth cleaning.
const FEW_ENTRIES: usize = 500_000;

pub(crate) struct VoteTable {
    rows: Vec<VoteRow>,
    /// In the order of the dimensions.
    columns: [KeyColumn; Dimension::COUNT],
    contributors: Dictionary<[u8; 32]>,
    /// For each contributor, an index into `networks`.
    network_of: Vec<Option<u32>>,
    /// Each network with its number of contributors.
    networks: indexmap::IndexMap<Network, u32, foldhash::fast::RandomState>,
    layouts: Dictionary<Box<[Field]>>,
    series: Dictionary<Series>,
    errors: Dictionary<String>,
    failures: Dictionary<Option<StartFailure>>,
    /// The sum of the layouts' lengths.
    fields: usize,
    entries_when_loaded: usize,
    /// Made when first asked for after a change.
    names: OnceLock<Arc<Names>>,
}

struct VoteRow {
    contributor: u32,
    /// Says what each of `medians` is. Most votes have one of a few layouts.
    layout: u32,
    /// An index into `failures`.
    failure: u32,
    /// The first and last of [`Vote::since`](super::Vote::since).
    since: [u16; 2],
    /// The low 32 bits of each median, in nanoseconds. That is all of a time under 4.3 seconds.
    medians: Box<[u32]>,
}

/// All that a vote says of one series, apart from the low bits of its median.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Field {
    series: u32,
    /// Zero where there is no median.
    reports: u32,
    error: Option<u32>,
    high_bits: u32,
}

impl Field {
    fn median(self, low_bits: u32) -> Option<Nanos> {
        let nanos = u64::from(self.high_bits) << 32 | u64::from(low_bits);
        (self.reports > 0).then_some(Nanos(nanos))
    }
}

impl Default for VoteTable {
    fn default() -> Self {
        Self {
            rows: Vec::new(),
            columns: std::array::from_fn(|index| KeyColumn::new(Dimension::VARIANTS[index])),
            contributors: Dictionary::default(),
            network_of: Vec::new(),
            networks: Default::default(),
            layouts: Dictionary::default(),
            series: Dictionary::default(),
            errors: Dictionary::default(),
            failures: Dictionary::default(),
            fields: 0,
            entries_when_loaded: 0,
            names: OnceLock::new(),
        }
    }
}

impl VoteTable {
    /// Gives each of these contributors, which must be distinct, exactly these votes.
    pub(crate) fn replace(&mut self, contributors: Vec<Contributor>) {
        let known = contributors.iter().map(|one| self.code_of(one.key));
        self.remove(&known.flatten().collect::<Vec<_>>());
        for contributor in contributors.into_iter().filter(|one| !one.votes.is_empty()) {
            self.add(contributor);
        }
        self.names.take();
    }

    /// Dictionaries keep the entries of removed votes. Once they have doubled, the table should be
    /// loaded again, so that its memory follows the votes that it holds.
    pub(crate) fn needs_reloading(&self) -> bool {
        self.dictionary_entries() > (2 * self.entries_when_loaded).max(FEW_ENTRIES)
    }

    pub(crate) fn mark_as_loaded(&mut self) {
        self.entries_when_loaded = self.dictionary_entries();
    }

    fn dictionary_entries(&self) -> usize {
        let spellings: usize = self.columns.iter().map(KeyColumn::spelling_count).sum();
        self.fields + spellings + self.series.len() + self.contributors.len() + self.failures.len()
    }

    /// Every key that some vote has, spelt as most of its contributors spell it.
    pub(crate) fn names(&self) -> Arc<Names> {
        let source = |row: usize| self.source(self.rows[row].contributor);
        let names = |column: &KeyColumn| column.names(source, ENOUGH_NETWORKS);
        let all = || Arc::new(self.columns.iter().flat_map(names).collect());
        self.names.get_or_init(all).clone()
    }

    /// Every kind of failure that a vote has, and perhaps some that none has any more.
    pub(crate) fn failures(&self) -> impl Iterator<Item = &StartFailure> {
        self.failures.iter().flatten()
    }

    /// A contributor's network, if other contributors have it too.
    fn shared_network(&self, contributor: u32) -> Option<u32> {
        self.network_of[contributor as usize].filter(|&network| self.networks[network as usize] > 1)
    }

    /// A number that two contributors share only if they share a network.
    fn source(&self, contributor: u32) -> u32 {
        let network = self.shared_network(contributor);
        network.map_or(contributor, |network| {
            self.contributors.len() as u32 + network
        })
    }

    /// The key and the network of an [`ExtractedVotes`] contributor.
    pub(crate) fn sender(&self, contributor: u32) -> (PublicKey, Option<Network>) {
        let network = self.network_of[contributor as usize]
            .and_then(|index| self.networks.get_index(index as usize));
        (
            PublicKey::from_bytes(self.contributors[contributor as usize]),
            network.map(|(network, _)| *network),
        )
    }

    fn column(&self, dimension: Dimension) -> &KeyColumn {
        &self.columns[dimension as usize]
    }

    fn code_of(&self, contributor: PublicKey) -> Option<u32> {
        let code = self.contributors.get_index_of(contributor.as_bytes());
        code.map(|code| code as u32)
    }

    fn add(
        &mut self,
        Contributor {
            key,
            network,
            votes,
        }: Contributor,
    ) {
        let contributor = code(&mut self.contributors, *key.as_bytes());
        self.network_of.resize(self.contributors.len(), None);
        self.network_of[contributor as usize] = network.map(|network| {
            let entry = self.networks.entry(network);
            let index = entry.index() as u32;
            *entry.or_default() += 1;
            index
        });
        for column in &mut self.columns {
            column.add_contributor(&votes);
        }
        for vote in votes {
            let mut layout = Vec::new();
            let mut medians = Vec::with_capacity(vote.values.len());
            for value in vote.values {
                let nanos = value.median.unwrap_or_default().0;
                medians.push(nanos as u32);
                layout.push(Field {
                    series: code(&mut self.series, value.series),
                    reports: value.reports,
                    error: value.error.map(|error| code(&mut self.errors, error)),
                    high_bits: (nanos >> 32) as u32,
                });
            }
            let (layout, is_new) = self.layouts.insert_full(layout.into());
            self.fields += if is_new { medians.len() } else { 0 };
            self.rows.push(VoteRow {
                contributor,
                layout: layout as u32,
                failure: code(&mut self.failures, vote.failure),
                since: vote.since.into_inner().into(),
                medians: medians.into(),
            });
        }
    }

    fn remove(&mut self, contributors: &[u32]) {
        if contributors.is_empty() {
            return;
        }
        let mut leaves = vec![false; self.contributors.len()];
        for &contributor in contributors {
            leaves[contributor as usize] = true;
            if let Some(network) = self.network_of[contributor as usize].take() {
                self.networks[network as usize] -= 1;
            }
        }
        let mut ranges = Vec::new();
        let mut start = 0;
        for rows in self.rows.chunk_by(|a, b| a.contributor == b.contributor) {
            if leaves[rows[0].contributor as usize] {
                ranges.push(start..start + rows.len());
            }
            start += rows.len();
        }
        for column in &mut self.columns {
            column.remove_contributors(&ranges);
        }
        self.rows.retain(|row| !leaves[row.contributor as usize]);
    }
}

fn code<T: std::hash::Hash + Eq>(dictionary: &mut Dictionary<T>, value: T) -> u32 {
    dictionary.insert_full(value).0 as u32
}
