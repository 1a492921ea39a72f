//! One dimension of the table: the key of each row, and how contributors spell it.

use std::ops::Range;

use smol_str::SmolStr;

use super::{Dictionary, code};
use crate::identity::{Dimension, Name, NameInUse};
use crate::votes::Vote;

/// The code of a row that has no key in this dimension.
const ABSENT: u32 = 0;

pub(super) struct KeyColumn {
    dimension: Dimension,
    /// For each row, an index into `spellings`.
    codes: Vec<u32>,
    /// A key's code with one way to write it. Only cards and systems have several ways.
    spellings: Dictionary<(u32, [SmolStr; 3])>,
    /// For each spelling, the contributors who use it. Each counts for one spelling of a key.
    contributors: Vec<u32>,
    keys: Dictionary<SmolStr>,
}

impl KeyColumn {
    pub(super) fn new(dimension: Dimension) -> Self {
        Self {
            dimension,
            codes: Vec::new(),
            spellings: [(ABSENT, Default::default())].into_iter().collect(),
            contributors: vec![0],
            keys: [SmolStr::default()].into_iter().collect(),
        }
    }

    pub(super) fn spelling_count(&self) -> usize {
        self.spellings.len()
    }

    pub(super) fn key(&self, code: u32) -> &str {
        &self.keys[code as usize]
    }

    /// Gives the code of a row's key.
    pub(super) fn key_codes(&self) -> impl Fn(u32) -> Option<u32> {
        let keys: Vec<_> = self.spellings.iter().map(|(key, _)| *key).collect();
        move |row| Some(keys[self.codes[row as usize] as usize]).filter(|key| *key != ABSENT)
    }

    /// Keeps the rows that have a key which passes `test`.
    pub(super) fn retain(&self, rows: &mut Vec<u32>, test: impl Fn(&str) -> bool) {
        let passes = |&(key, _): &(u32, _)| key != ABSENT && test(self.key(key));
        let passes: Vec<_> = self.spellings.iter().map(passes).collect();
        rows.retain(|&row| passes[self.codes[row as usize] as usize]);
    }

    pub(super) fn add_contributor(&mut self, votes: &[Vote]) {
        let start = self.codes.len();
        for vote in votes {
            let spelling = vote.setup.get(self.dimension).map_or(ABSENT, |key| {
                let key = code(&mut self.keys, key.into());
                code(&mut self.spellings, (key, vote.spelling.of(self.dimension)))
            });
            self.codes.push(spelling);
        }
        self.contributors.resize(self.spellings.len(), 0);
        for spelling in self.one_spelling_of_each_key(start..self.codes.len()) {
            self.contributors[spelling] += 1;
        }
    }

    /// Each range is all the rows of one contributor. They are in ascending order.
    pub(super) fn remove_contributors(&mut self, ranges: &[Range<usize>]) {
        for range in ranges {
            for spelling in self.one_spelling_of_each_key(range.clone()) {
                self.contributors[spelling] -= 1;
            }
        }
        let Some(first) = ranges.first() else { return };
        let later_starts = ranges[1..].iter().map(|range| range.start);
        let mut length = first.start;
        for (range, next) in ranges.iter().zip(later_starts.chain([self.codes.len()])) {
            self.codes.copy_within(range.end..next, length);
            length += next - range.end;
        }
        self.codes.truncate(length);
    }

    fn one_spelling_of_each_key(&self, rows: Range<usize>) -> Vec<usize> {
        let mut spellings: Vec<_> = self.codes[rows].iter().map(|&c| c as usize).collect();
        spellings.sort_unstable_by_key(|&spelling| &self.spellings[spelling]);
        spellings.dedup_by_key(|spelling| self.spellings[*spelling].0);
        spellings
    }

    /// The keys in use. A spelling that we do not know is listed once its rows have `enough`
    /// distinct sources, and a key is spelt in a listed way if it has one.
    pub(super) fn names(&self, source: impl Fn(usize) -> u32, enough: usize) -> Vec<NameInUse> {
        let spelt =
            |(key, spelling): &(u32, _)| Name::spelt(self.dimension, self.key(*key), spelling);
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
        if names.iter().any(may_pass) {
            let mut sources = vec![Vec::new(); names.len()];
            for (row, &code) in self.codes.iter().enumerate() {
                let name = &mut names[code as usize];
                let sources = &mut sources[code as usize];
                if may_pass(name) && !sources.contains(&source(row)) {
                    sources.push(source(row));
                    name.is_listed = sources.len() == enough;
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
