//! One dimension of the table: its keys, and how contributors spell them.

use std::sync::Arc;

use smol_str::SmolStr;

use super::block::{Block, CONTRIBUTOR, Row};
use super::packed::Column;
use super::{Dictionary, code};
use crate::identity::{Dimension, Name, NameInUse};
use crate::votes::Vote;

/// The code of a row that has no key in this dimension.
const ABSENT: u32 = 0;

#[derive(Clone)]
pub(super) struct KeyColumn {
    dimension: Dimension,
    /// A row's code is an index into this. Each is a key's code with one way to write it. Only cards
    /// and systems have several ways.
    spellings: Dictionary<(u32, [SmolStr; 3])>,
    /// For each spelling, the contributors who use it. Each counts for one spelling of a key.
    contributors: Vec<u32>,
    keys: Dictionary<SmolStr>,
}

impl KeyColumn {
    pub(super) fn new(dimension: Dimension) -> Self {
        Self {
            dimension,
            spellings: [(ABSENT, Default::default())].into_iter().collect(),
            contributors: vec![0],
            keys: [SmolStr::default()].into_iter().collect(),
        }
    }

    pub(super) fn spelling_count(&self) -> usize {
        self.spellings.len()
    }

    pub(super) fn codes<'a>(&self, block: &'a Block) -> Column<'a> {
        block.column(self.dimension as usize)
    }

    /// The keys in their order, and for each code the place of its key there. Place 0 is for the
    /// rows without a key.
    pub(super) fn sorted_keys(&self) -> (Vec<SmolStr>, Vec<u32>) {
        let mut order: Vec<_> = (0..self.keys.len()).collect();
        order.sort_unstable_by_key(|&key| &self.keys[key]);
        let mut places = vec![0; order.len()];
        for (place, &key) in order.iter().enumerate() {
            places[key] = place as u32;
        }
        let place = |(key, _): &(u32, _)| places[*key as usize];
        (
            order.iter().map(|&key| self.keys[key].clone()).collect(),
            self.spellings.iter().map(place).collect(),
        )
    }

    pub(super) fn key(&self, code: usize) -> Option<&str> {
        let (key, _) = self.spellings[code];
        (key != ABSENT).then(|| self.keys[key as usize].as_str())
    }

    /// For each code, whether it has a key that passes `test`.
    pub(super) fn passing(&self, test: impl Fn(&str) -> bool) -> Vec<bool> {
        let passes = |code| self.key(code).is_some_and(&test);
        (0..self.spellings.len()).map(passes).collect()
    }

    pub(super) fn code_of(&mut self, vote: &Vote) -> u32 {
        let spelling = vote.setup.get(self.dimension).map_or(ABSENT, |key| {
            let key = code(&mut self.keys, key.into());
            code(&mut self.spellings, (key, vote.spelling.of(self.dimension)))
        });
        self.contributors.resize(self.spellings.len(), 0);
        spelling
    }

    /// Adds a contributor to the users of its spellings, or with a `change` of -1 takes it away.
    /// `rows` are all of its rows.
    pub(super) fn count_contributor(&mut self, rows: &[Row], change: i32) {
        let spelling = |row: &Row| row.codes[self.dimension as usize] as usize;
        let mut spellings: Vec<_> = rows.iter().map(spelling).collect();
        spellings.dedup();
        spellings.sort_unstable_by_key(|&spelling| &self.spellings[spelling]);
        spellings.dedup_by_key(|spelling| self.spellings[*spelling].0);
        for spelling in spellings {
            let count = &mut self.contributors[spelling];
            *count = count.saturating_add_signed(change);
        }
    }

    /// The keys in use. A spelling that we do not know is listed once its rows have `enough`
    /// distinct sources, and a key is spelt in a listed way if it has one.
    pub(super) fn names(
        &self,
        blocks: &[Arc<Block>],
        source: impl Fn(u32) -> u32,
        enough: usize,
    ) -> Vec<NameInUse> {
        let spelt = |(key, spelling): &(u32, _)| {
            Name::spelt(self.dimension, &self.keys[*key as usize], spelling)
        };
        let mut names: Vec<_> = self
            .spellings
            .iter()
            .zip(&self.contributors)
            .map(|(spelling, &contributors)| {
                let name = spelt(spelling);
                let contributors = u64::from(if spelling.0 == ABSENT {
                    0
                } else {
                    contributors
                });
                NameInUse {
                    is_listed: contributors > 0 && name.is_known(),
                    name,
                    contributors,
                }
            })
            .collect();
        let may_pass = |name: &NameInUse| !name.is_listed && name.contributors >= enough as u64;
        let mut is_open: Vec<_> = names.iter().map(may_pass).collect();
        let mut sources = vec![Vec::new(); names.len()];
        for block in blocks {
            if !is_open.contains(&true) {
                break;
            }
            let codes = self.codes(block);
            let mut rows = (0..block.len()).collect();
            codes.retain(&mut rows, &is_open);
            for row in rows {
                let code = codes.code(row);
                let source = source(block.column(CONTRIBUTOR).get(row) as u32);
                if is_open[code] && !sources[code].contains(&source) {
                    sources[code].push(source);
                    names[code].is_listed = sources[code].len() == enough;
                    is_open[code] = !names[code].is_listed;
                }
            }
        }
        names.retain(|name| name.contributors > 0);
        names.sort_unstable_by(|a, b| a.preference().cmp(&b.preference()));
        names.dedup_by(|other, best| {
            let is_same_key = other.name.key == best.name.key;
            best.contributors += if is_same_key { other.contributors } else { 0 };
            is_same_key
        });
        names
    }
}
