//! How every question is answered: filter the rows, group them, and take exact quartiles.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use firstcall_report::{Nanos, PublicKey};
use foldhash::HashMap;
use rayon::prelude::*;

use super::block::{Block, CONTRIBUTOR, CONTRIBUTORS, DETAILS, FAILURE, SINCE};
use super::groups::{Numbering, Setups};
use super::reader::Reader;
use super::sample::Sample;
use super::{Dictionary, VoteTable, code};
use crate::identity::{Dimension, Filter, Series};
use crate::votes::vote::month_number;
use crate::votes::{Figures, StartFailure, VoteGroup};

/// Anyone can invent parameters, so a question about every series takes this many of them.
const MOST_SERIES: usize = 150;
/// Fewer values are not worth handing to another thread.
const VALUES_FOR_A_CORE: usize = 20_000;
const BLOCKS_FOR_A_CORE: usize = 200;

/// The series that some votes have, each with its numbers of timed votes and of reports.
pub(crate) type SeriesCounts = BTreeMap<Series, (u64, u64)>;

/// The rows that pass a filter, in the table's order.
#[derive(Clone)]
pub(crate) struct Selection<'a> {
    pub(super) table: &'a VoteTable,
    pub(super) parts: Vec<Part<'a>>,
}

/// Some rows of one block.
#[derive(Clone)]
pub(super) struct Part<'a> {
    pub(super) block: &'a Block,
    pub(super) rows: Vec<u32>,
}

/// The votes on one series, copied out so that long work on them does not hold the table.
pub(crate) struct ExtractedVotes {
    pub(crate) keys: Vec<String>,
    pub(crate) strata: Setups,
    /// Those of one contributor are next to each other.
    pub(crate) votes: Vec<ExtractedVote>,
}

#[derive(Clone, Copy)]
pub(crate) struct ExtractedVote {
    /// Indexes into [`ExtractedVotes::keys`] and [`ExtractedVotes::strata`].
    pub(crate) key: u32,
    pub(crate) stratum: u32,
    /// These two numbers are only compared for equality.
    pub(crate) contributor: u32,
    pub(crate) network: u32,
    /// In nanoseconds. Seven digits are plenty for the statistics.
    pub(crate) median: Option<f32>,
    /// Whether the latest run failed. `None` if it did, and that is proven to be the machine's fault.
    pub(crate) failed: Option<bool>,
}

impl VoteTable {
    pub(crate) fn select(&self, filter: &Filter) -> Selection<'_> {
        let month = month_number(filter.since.as_deref());
        let has_month = |[first, last]: &[u16; 2]| (first..=last).contains(&&month);
        let has_key = |(dimension, wanted): (Dimension, &str)| {
            let passes = self.column(dimension).passing(|key| key == wanted);
            (dimension as usize, passes)
        };
        // The dimensions begin with those that leave the fewest rows.
        let mut tests: Vec<_> = filter.setup.iter().map(has_key).collect();
        tests.push((SINCE, self.since.iter().map(has_month).collect()));
        let blocks = self.blocks.par_iter().with_min_len(BLOCKS_FOR_A_CORE);
        let parts = blocks.map_init(Vec::new, |rows, block| {
            rows.clear();
            rows.extend(0..block.len());
            for (column, passes) in &tests {
                block.column(*column).retain(rows, passes);
            }
            Part {
                block,
                rows: rows.clone(),
            }
        });
        Selection {
            table: self,
            parts: parts.filter(|part| !part.rows.is_empty()).collect(),
        }
    }

    /// For each of `failures`, whether it passes `test`.
    fn failure_test(&self, test: impl Fn(&StartFailure) -> bool) -> Vec<bool> {
        let passes = |one: &Option<StartFailure>| one.as_ref().is_some_and(&test);
        self.failures.iter().map(passes).collect()
    }
}

impl<'a> Selection<'a> {
    pub(super) fn len(&self) -> usize {
        self.parts.iter().map(|part| part.rows.len()).sum()
    }

    /// The keys that some row has.
    pub(crate) fn keys(&self, dimension: Dimension) -> BTreeSet<&'a str> {
        let column = self.table.column(dimension);
        let mut is_used = vec![false; column.spelling_count()];
        for Part { block, rows } in &self.parts {
            let codes = column.codes(block);
            for &row in rows {
                is_used[codes.code(row)] = true;
            }
        }
        let used = (0..is_used.len()).filter(|&code| is_used[code]);
        used.filter_map(|code| column.key(code)).collect()
    }

    /// Keeps the rows whose code in a column `passes`.
    fn passing(mut self, column: usize, passes: &[bool]) -> Self {
        self.parts.retain_mut(|part| {
            part.block.column(column).retain(&mut part.rows, passes);
            !part.rows.is_empty()
        });
        self
    }

    #[must_use]
    pub(crate) fn without(mut self, contributor: PublicKey) -> Self {
        if let Some(own) = self.table.code_of(contributor) {
            for Part { block, rows } in &mut self.parts {
                let contributors = block.column(CONTRIBUTOR);
                rows.retain(|&row| contributors.get(row) != u64::from(own));
            }
        }
        self
    }

    /// Keeps the rows that have one of `keys`.
    #[must_use]
    pub(crate) fn among(self, dimension: Dimension, keys: &[&str]) -> Self {
        self.having(dimension, |key| keys.contains(&key))
    }

    #[must_use]
    pub(crate) fn having(self, dimension: Dimension, test: impl Fn(&str) -> bool) -> Self {
        let passes = self.table.column(dimension).passing(test);
        self.passing(dimension as usize, &passes)
    }

    /// Keeps the rows in whose latest run CUDA did not start, in a way that passes `test`.
    #[must_use]
    pub(crate) fn failing(self, test: impl Fn(&StartFailure) -> bool) -> Self {
        let passes = self.table.failure_test(test);
        self.passing(FAILURE, &passes)
    }

    /// One series' figures for each group that has it, in the order of the groups' set-ups. No
    /// dimensions give one group, or none without votes. A row that lacks a key is left out.
    pub(crate) fn groups(&self, by: &[Dimension], series: &Series) -> Vec<VoteGroup> {
        let [groups] = self.groups_by_each([Some(by)], series);
        groups
    }

    /// The [`groups`](Self::groups) of several splits, in one pass. `None` gives no groups.
    pub(crate) fn groups_by_each<const N: usize>(
        &self,
        splits: [Option<&[Dimension]>; N],
        series: &Series,
    ) -> [Vec<VoteGroup>; N] {
        let table = self.table;
        let numberings = splits.map(|by| Some(Numbering::new(table, by?)));
        let sample = |parts: &[Part<'_>]| {
            let mut reader = Reader::new(table, std::slice::from_ref(series));
            let mut all = splits.map(|_| HashMap::<u128, Sample>::default());
            let mut numbers = Vec::new();
            for part in parts {
                let seen = reader.read(part.block, &part.rows);
                for (samples, numbering) in all.iter_mut().zip(&numberings) {
                    let Some(numbering) = numbering else { continue };
                    numbering.number(part.block, seen, &mut numbers);
                    for (&number, seen) in numbers.iter().zip(seen) {
                        samples.entry(number).or_default().add(seen, table);
                    }
                }
            }
            all
        };
        let mut shares = self.on_each_core(1, sample);
        let cores = shares.len().max(1);
        std::array::from_fn(|split| {
            let Some((by, numbering)) = splits[split].zip(numberings[split].as_ref()) else {
                return Vec::new();
            };
            let mut samples = BTreeMap::<u128, Vec<Sample>>::new();
            for (number, sample) in shares.iter_mut().flat_map(|all| all[split].drain()) {
                samples.entry(number).or_default().push(sample);
            }
            let group = |(number, shares): (u128, Vec<Sample>)| {
                let setup = numbering.setup(number);
                by.iter()
                    .all(|one| setup.get(*one).is_some())
                    .then(|| VoteGroup {
                        setup,
                        figures: Sample::joined(shares, table).finish(table).0,
                    })
            };
            let share = samples.len().div_ceil(cores);
            let samples = Vec::from_iter(samples).into_par_iter().with_min_len(share);
            samples.filter_map(group).collect()
        })
    }

    /// The figures of the whole selection, for each of `series` that it has.
    pub(crate) fn figures(&self, series: &[Series]) -> BTreeMap<Series, Figures> {
        let figures = self.samples(series).into_iter().map(|(figures, _)| figures);
        let mut all: BTreeMap<_, _> = series.iter().cloned().zip(figures).collect();
        all.retain(|_, figures| figures.attempts > 0);
        all
    }

    /// The figures of the whole selection, for every series.
    pub(crate) fn overview(&self) -> BTreeMap<Series, Figures> {
        self.figures(&self.series().into_keys().collect::<Vec<_>>())
    }

    /// The timings behind the quartiles of one series, in no order.
    pub(crate) fn medians(&self, series: &Series) -> Vec<Nanos> {
        let samples = self.samples(std::slice::from_ref(series));
        samples
            .into_iter()
            .flat_map(|(_, medians)| medians)
            .collect()
    }

    /// Copies the votes on one series for the statistics. Each has its key in `along`, and its
    /// stratum: its keys in `strata`, of which any may be absent.
    pub(crate) fn extract(
        &self,
        series: &Series,
        along: Dimension,
        strata: &[Dimension],
    ) -> ExtractedVotes {
        let table = self.table;
        let [by_key, by_stratum] = [&[along], strata].map(|by| Numbering::new(table, by));
        let [mut keys, mut strata] = <[Dictionary<u128>; 2]>::default();
        let is_machine_fault = table.failure_test(|failure| failure.machine_fault);
        let mut reader = Reader::new(table, std::slice::from_ref(series));
        let mut votes = Vec::with_capacity(self.len());
        let [mut of_keys, mut of_strata] = <[Vec<u128>; 2]>::default();
        for part in &self.parts {
            let seen = reader.read(part.block, &part.rows);
            by_key.number(part.block, seen, &mut of_keys);
            by_stratum.number(part.block, seen, &mut of_strata);
            let failures = part.block.column(FAILURE);
            for ((seen, &key), &stratum) in seen.iter().zip(&of_keys).zip(&of_strata) {
                let is_machine_fault = is_machine_fault[failures.code(seen.row)];
                votes.extend((key != 0).then(|| ExtractedVote {
                    key: code(&mut keys, key),
                    stratum: code(&mut strata, stratum),
                    contributor: seen.contributor,
                    network: table.source(seen.contributor),
                    median: seen.median().map(|median| median.0 as f32),
                    failed: (!is_machine_fault).then_some(seen.error().is_some()),
                }));
            }
        }
        let (keys, key_places) = by_key.sorted(keys);
        let (strata, stratum_places) = by_stratum.sorted(strata);
        for vote in &mut votes {
            vote.key = key_places[vote.key as usize];
            vote.stratum = stratum_places[vote.stratum as usize];
        }
        let key = |index| keys.get(index, along).unwrap_or_default().to_owned();
        ExtractedVotes {
            keys: (0..keys.len() as u32).map(key).collect(),
            strata,
            votes,
        }
    }

    /// Of more than [`MOST_SERIES`], it gives the agent's own and then those with the most votes.
    pub(crate) fn series(&self) -> SeriesCounts {
        let table = self.table;
        let mut rows_with = vec![0; table.details.len()];
        for Part { block, rows } in &self.parts {
            let details = block.column(DETAILS);
            for &row in rows {
                rows_with[details.code(row)] += 1;
            }
        }
        let mut counts = vec![None; table.series.len()];
        for ((layout, details), rows) in table.details.iter().zip(rows_with) {
            if rows == 0 {
                continue;
            }
            for (&series, detail) in table.layouts[*layout as usize].iter().zip(&**details) {
                let (votes, reports) = counts[series as usize].get_or_insert((0, 0));
                *votes += rows * u64::from(detail.reports > 0);
                *reports += rows * u64::from(detail.reports);
            }
        }
        let found = table.series.iter().zip(counts);
        let found = found.filter_map(|(series, counts)| Some((series, counts?)));
        let mut found: Vec<_> = found.collect();
        found.sort_by_cached_key(|&(series, counts)| {
            (!series.is_standard(), Reverse(counts), series)
        });
        let kept = found.into_iter().take(MOST_SERIES);
        kept.map(|(series, counts)| (series.clone(), counts))
            .collect()
    }

    /// For each of `series`, the whole selection's figures with the timings behind them.
    fn samples(&self, series: &[Series]) -> Vec<(Figures, Vec<Nanos>)> {
        let table = self.table;
        let keys_in = |part: &Part<'_>| part.rows.len().min(CONTRIBUTORS as usize);
        let most_keys = self.parts.iter().map(keys_in).sum();
        let sample = |parts: &[Part<'_>]| {
            let mut samples: Vec<_> = series
                .iter()
                .map(|_| Sample::with_room(most_keys))
                .collect();
            let mut reader = Reader::new(table, series);
            for Part { block, rows } in parts {
                reader.visit(block, rows, |seen| {
                    samples[seen.series as usize].add(&seen, table)
                });
            }
            samples.into_iter()
        };
        let mut shares = self.on_each_core(series.len(), sample);
        let share = series.len().div_ceil(shares.len().max(1));
        let of_next_series = |_| shares.iter_mut().flat_map(Iterator::next).collect();
        let samples: Vec<_> = series.iter().map(of_next_series).collect();
        let finish = |shares| Sample::joined(shares, table).finish(table);
        samples
            .into_par_iter()
            .with_min_len(share)
            .map(finish)
            .collect()
    }

    /// Splits the parts among the cores, and gives each core's result. Few rows or few `series` take
    /// fewer cores.
    fn on_each_core<T: Send>(
        &self,
        series: usize,
        work: impl Fn(&[Part<'_>]) -> T + Send + Sync,
    ) -> Vec<T> {
        let cores =
            (self.len() * series / VALUES_FOR_A_CORE).clamp(1, rayon::current_num_threads());
        let share = self.parts.len().div_ceil(cores).max(1);
        self.parts.par_chunks(share).map(work).collect()
    }
}
