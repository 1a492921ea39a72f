//! Every vote, in memory. [`query`] answers questions about them.
//!
//! Each dimension is a column of small integer codes, so that a filter reads little memory. The
//! rows lie in blocks that a clone shares, so a clone is a cheap snapshot.

mod block;
mod column;
mod groups;
mod packed;
mod query;
mod reader;
mod sample;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use firstcall_report::PublicKey;
use strum::{EnumCount, VariantArray};

use super::{Contributor, ENOUGH_NETWORKS, Network, StartFailure, Vote};
use crate::identity::{Dimension, Names, Series};
use block::{Block, Row};
use column::KeyColumn;
pub(crate) use query::{ExtractedVotes, Selection, SeriesCounts};
#[cfg(test)]
pub(crate) use {groups::Setups, query::ExtractedVote};

/// Gives each distinct value a code: its index.
type Dictionary<T> = indexmap::IndexSet<T, foldhash::fast::RandomState>;

/// Dictionaries with no more entries than this are not worth cleaning.
const FEW_ENTRIES: usize = 500_000;

#[derive(Clone)]
pub(crate) struct VoteTable {
    blocks: Vec<Arc<Block>>,
    /// In the order of the dimensions.
    columns: [KeyColumn; Dimension::COUNT],
    /// It is large and only grows, so all snapshots share it. It may have keys that came after this
    /// snapshot, whose own count is the length of `network_of`.
    contributors: Arc<Mutex<Dictionary<[u8; 32]>>>,
    /// For each contributor, an index into `networks`.
    network_of: Vec<Option<u32>>,
    /// Each network with its number of contributors.
    networks: indexmap::IndexMap<Network, u32, foldhash::fast::RandomState>,
    /// The first and last of [`Vote::since`].
    since: Dictionary<[u16; 2]>,
    failures: Dictionary<Option<StartFailure>>,
    /// The series that a vote has, as indexes into `series`. Most votes have one of a few layouts.
    layouts: Dictionary<Arc<[u32]>>,
    /// A layout, with a detail for each of its series.
    details: Dictionary<(u32, Arc<[Detail]>)>,
    series: Dictionary<Series>,
    errors: Dictionary<String>,
    /// The sum of the lengths of the layouts and the details.
    fields: usize,
    entries_when_loaded: usize,
    /// Made when first asked for after a change.
    names: OnceLock<Arc<Names>>,
}

/// All that a vote says of one series, apart from its median.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Detail {
    /// Zero where there is no median.
    reports: u32,
    error: Option<u32>,
}

impl Default for VoteTable {
    fn default() -> Self {
        Self {
            blocks: Vec::new(),
            columns: std::array::from_fn(|index| KeyColumn::new(Dimension::VARIANTS[index])),
            contributors: Arc::default(),
            network_of: Vec::new(),
            networks: Default::default(),
            since: Dictionary::default(),
            failures: Dictionary::default(),
            layouts: Dictionary::default(),
            details: Dictionary::default(),
            series: Dictionary::default(),
            errors: Dictionary::default(),
            fields: 0,
            entries_when_loaded: 0,
            names: OnceLock::new(),
        }
    }
}

impl VoteTable {
    /// Gives each of these contributors, which must be distinct, exactly these votes.
    pub(crate) fn replace(&mut self, contributors: Vec<Contributor>) {
        let mut by_block = BTreeMap::<u32, BTreeMap<u32, Vec<Vote>>>::new();
        for one in contributors {
            if one.votes.is_empty() && self.code_of(one.key).is_none() {
                continue;
            }
            let contributor = code(&mut self.contributors(), *one.key.as_bytes());
            self.set_network(contributor, one.network.filter(|_| !one.votes.is_empty()));
            let of_block = by_block.entry(contributor / block::CONTRIBUTORS);
            of_block.or_default().insert(contributor, one.votes);
        }
        let blocks = self
            .contributor_count()
            .div_ceil(block::CONTRIBUTORS as usize);
        self.blocks.resize_with(blocks, || Arc::new(Block::of(&[])));
        for (index, changed) in by_block {
            self.change_block(index as usize, changed);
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
        self.fields + spellings + self.series.len() + self.contributor_count() + self.failures.len()
    }

    /// It includes those whose votes have been removed since the table was loaded.
    pub(crate) fn contributor_count(&self) -> usize {
        self.network_of.len()
    }

    /// Every key that some vote has, spelt as most of its contributors spell it.
    pub(crate) fn names(&self) -> Arc<Names> {
        let source = |contributor| self.source(contributor);
        let names = |column: &KeyColumn| column.names(&self.blocks, source, ENOUGH_NETWORKS);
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
            self.contributor_count() as u32 + network
        })
    }

    /// The key and the network of an [`ExtractedVotes`] contributor.
    pub(crate) fn sender(&self, contributor: u32) -> (PublicKey, Option<Network>) {
        let network = self.network_of[contributor as usize]
            .and_then(|index| self.networks.get_index(index as usize));
        (
            PublicKey::from_bytes(self.contributors()[contributor as usize]),
            network.map(|(network, _)| *network),
        )
    }

    fn column(&self, dimension: Dimension) -> &KeyColumn {
        &self.columns[dimension as usize]
    }

    fn contributors(&self) -> MutexGuard<'_, Dictionary<[u8; 32]>> {
        self.contributors
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// A key that came after this snapshot has a code too, but no row here has that code.
    fn code_of(&self, contributor: PublicKey) -> Option<u32> {
        let code = self.contributors().get_index_of(contributor.as_bytes());
        code.map(|code| code as u32)
    }

    fn set_network(&mut self, contributor: u32, network: Option<Network>) {
        if contributor as usize >= self.network_of.len() {
            self.network_of.resize(contributor as usize + 1, None);
        }
        if let Some(earlier) = self.network_of[contributor as usize] {
            self.networks[earlier as usize] -= 1;
        }
        self.network_of[contributor as usize] = network.map(|network| {
            let entry = self.networks.entry(network);
            let index = entry.index() as u32;
            *entry.or_default() += 1;
            index
        });
    }

    fn change_block(&mut self, index: usize, changed: BTreeMap<u32, Vec<Vote>>) {
        let mut rows = self.blocks[index].rows(|layout| self.layouts[layout].len());
        for (contributor, votes) in changed {
            let is_own = |row: &mut Row| row.codes[block::CONTRIBUTOR] == contributor;
            let old: Vec<_> = rows.extract_if(.., is_own).collect();
            let new: Vec<_> = votes
                .into_iter()
                .map(|vote| self.row(contributor, vote))
                .collect();
            for column in &mut self.columns {
                column.count_contributor(&old, -1);
                column.count_contributor(&new, 1);
            }
            rows.extend(new);
        }
        self.blocks[index] = Arc::new(Block::of(&rows));
    }

    fn row(&mut self, contributor: u32, vote: Vote) -> Row {
        let mut codes = [0; block::CODES];
        for (code, column) in codes.iter_mut().zip(&mut self.columns) {
            *code = column.code_of(&vote);
        }
        let count = vote.values.len();
        let mut layout = Vec::with_capacity(count);
        let mut details = Vec::with_capacity(count);
        let mut medians = Vec::with_capacity(count);
        for value in vote.values {
            layout.push(code(&mut self.series, value.series));
            details.push(Detail {
                reports: value.reports,
                error: value.error.map(|error| code(&mut self.errors, error)),
            });
            medians.push(value.median.unwrap_or_default().0);
        }
        let lists = self.layouts.len() + self.details.len();
        codes[block::CONTRIBUTOR] = contributor;
        codes[block::SINCE] = code(&mut self.since, vote.since.into_inner().into());
        codes[block::FAILURE] = code(&mut self.failures, vote.failure);
        codes[block::LAYOUT] = code(&mut self.layouts, layout.into());
        codes[block::DETAILS] = code(&mut self.details, (codes[block::LAYOUT], details.into()));
        self.fields += (self.layouts.len() + self.details.len() - lists) * count;
        Row { codes, medians }
    }
}

fn code<T: std::hash::Hash + Eq>(dictionary: &mut Dictionary<T>, value: T) -> u32 {
    dictionary.insert_full(value).0 as u32
}
