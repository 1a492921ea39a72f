//! How every question is answered: filter the rows, group them, and take exact quartiles.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use firstcall_report::{Nanos, PublicKey};

use super::sample::Sample;
use super::{Dictionary, Field, VoteTable, code};
use crate::identity::{Dimension, Filter, Series, Setup};
use crate::votes::vote::month_number;
use crate::votes::{Figures, StartFailure, VoteGroup};

/// Anyone can invent parameters, so a question about every series takes this many of them.
const MOST_SERIES: usize = 150;
/// A question about every series copies about this many values at a time.
const VALUES_AT_ONCE: usize = 2_000_000;

/// The series that some votes have, each with its numbers of timed votes and of reports.
pub(crate) type SeriesCounts = BTreeMap<Series, (u64, u64)>;

/// The rows that pass a filter, in the table's order.
#[derive(Clone)]
pub(crate) struct Selection<'a> {
    table: &'a VoteTable,
    rows: Vec<u32>,
}

/// What one vote says of one series, with the vote's group.
pub(super) struct Observation {
    row: u32,
    group: usize,
    /// An index into the series that were asked for.
    series: usize,
    /// Equal for the votes of one contributor.
    pub(super) contributor: u32,
    pub(super) median: Option<Nanos>,
    pub(super) reports: u32,
    pub(super) error: Option<u32>,
}

/// The votes on one series, copied out so that long work on them does not hold the table.
pub(crate) struct ExtractedVotes {
    pub(crate) keys: Vec<String>,
    pub(crate) strata: Vec<Setup>,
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
    pub(crate) median: Option<Nanos>,
    /// Whether the latest run failed. `None` if it did, and that is proven to be the machine's fault.
    pub(crate) failed: Option<bool>,
}

/// Rows, each with its group.
struct Grouped<'a> {
    table: &'a VoteTable,
    /// A row, and an index into `setups`.
    rows: Vec<(u32, u32)>,
    setups: Vec<Setup>,
}

impl VoteTable {
    pub(crate) fn select(&self, filter: &Filter) -> Selection<'_> {
        let mut rows: Vec<_> = (0..self.rows.len() as u32).collect();
        for (dimension, wanted) in filter.setup.iter() {
            let column = self.column(dimension);
            column.retain(&mut rows, |key| key == wanted);
        }
        let since = month_number(filter.since.as_deref());
        rows.retain(|&row| {
            let [first, last] = self.rows[row as usize].since;
            (first..=last).contains(&since)
        });
        Selection { table: self, rows }
    }

    /// Tells whether a row has a failure that passes `test`.
    fn failure_test(&self, test: impl Fn(&StartFailure) -> bool) -> impl Fn(u32) -> bool {
        let passes = self
            .failures
            .iter()
            .map(|one| one.as_ref().is_some_and(&test));
        let passes: Vec<_> = passes.collect();
        move |row| passes[self.rows[row as usize].failure as usize]
    }
}

impl<'a> Selection<'a> {
    #[must_use]
    pub(crate) fn without(mut self, contributor: PublicKey) -> Self {
        if let Some(own) = self.table.code_of(contributor) {
            let all = &self.table.rows;
            self.rows
                .retain(|&row| all[row as usize].contributor != own);
        }
        self
    }

    /// One series' figures for each group that has it, in the order of the groups' set-ups. No
    /// dimensions give one group, or none without votes.
    pub(crate) fn groups(&self, by: &[Dimension], series: &Series) -> Vec<VoteGroup> {
        let grouped = self.with_series(series).group(by);
        let figures = grouped.figures(std::slice::from_ref(series));
        let groups = grouped.setups.into_iter().zip(figures);
        let groups = groups.filter(|(_, figures)| figures.attempts > 0);
        let mut groups: Vec<_> = groups
            .map(|(setup, figures)| VoteGroup { setup, figures })
            .collect();
        groups.sort_unstable_by(|a, b| a.setup.cmp(&b.setup));
        groups
    }

    /// The figures of the whole selection, for each of `series` that it has.
    pub(crate) fn figures(&self, series: &[Series]) -> BTreeMap<Series, Figures> {
        let whole = self.group(&[]);
        let passes = series.chunks((VALUES_AT_ONCE / self.rows.len().max(1)).max(1));
        let figures = series
            .iter()
            .cloned()
            .zip(passes.flat_map(|some| whole.figures(some)));
        figures
            .filter(|(_, figures)| figures.attempts > 0)
            .collect()
    }

    /// The figures of the whole selection, for every series.
    pub(crate) fn overview(&self) -> BTreeMap<Series, Figures> {
        self.figures(&self.series().into_keys().collect::<Vec<_>>())
    }

    /// The timings behind the quartiles of one series, in no order.
    pub(crate) fn medians(&self, series: &Series) -> Vec<Nanos> {
        let whole = self.group(&[]);
        let series = std::slice::from_ref(series);
        whole
            .samples(series)
            .flat_map(|(_, medians)| medians)
            .collect()
    }

    /// Keeps the rows that have one of `keys`.
    #[must_use]
    pub(crate) fn among(self, dimension: Dimension, keys: &[&str]) -> Self {
        self.having(dimension, |key| keys.contains(&key))
    }

    #[must_use]
    pub(crate) fn having(mut self, dimension: Dimension, test: impl Fn(&str) -> bool) -> Self {
        self.table.column(dimension).retain(&mut self.rows, test);
        self
    }

    /// Keeps the rows in whose latest run CUDA did not start, in a way that passes `test`.
    #[must_use]
    pub(crate) fn failing(mut self, test: impl Fn(&StartFailure) -> bool) -> Self {
        let passes = self.table.failure_test(test);
        self.rows.retain(|&row| passes(row));
        self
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
        let column = self.table.column(along);
        let key_of = column.key_codes();
        let mut keys = Dictionary::default();
        let mut rows = Vec::new();
        let mut votes = Vec::new();
        let is_machine_fault = table.failure_test(|failure| failure.machine_fault);
        self.group(&[])
            .for_each(std::slice::from_ref(series), |seen| {
                if let Some(key) = key_of(seen.row) {
                    rows.push(seen.row);
                    votes.push(ExtractedVote {
                        key: code(&mut keys, key),
                        stratum: 0,
                        contributor: seen.contributor,
                        network: table.source(seen.contributor),
                        median: seen.median,
                        failed: (!is_machine_fault(seen.row)).then_some(seen.error.is_some()),
                    });
                }
            });
        let grouped = Selection { table, rows }.group_with_absent(strata);
        // Sorted, so that every server does its sums in one order, whatever the order of its rows.
        let mut strata = grouped.setups.clone();
        strata.sort_unstable();
        let sorted = grouped
            .setups
            .iter()
            .map(|setup| strata.partition_point(|other| other < setup) as u32);
        let sorted: Vec<_> = sorted.collect();
        for (vote, (_, stratum)) in votes.iter_mut().zip(grouped.rows) {
            vote.stratum = sorted[stratum as usize];
        }
        let keys = keys.into_iter().map(|key| column.key(key).to_owned());
        ExtractedVotes {
            keys: keys.collect(),
            strata,
            votes,
        }
    }

    /// Of more than [`MOST_SERIES`], it gives the agent's own and then those with the most votes.
    pub(crate) fn series(&self) -> SeriesCounts {
        let table = self.table;
        let mut rows_of_layout = vec![0; table.layouts.len()];
        for &row in &self.rows {
            rows_of_layout[table.rows[row as usize].layout as usize] += 1;
        }
        let mut counts = vec![None; table.series.len()];
        for (layout, rows) in table.layouts.iter().zip(rows_of_layout) {
            if rows == 0 {
                continue;
            }
            for field in layout {
                let (votes, reports) = counts[field.series as usize].get_or_insert((0, 0));
                *votes += rows * u64::from(field.reports > 0);
                *reports += rows * u64::from(field.reports);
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

    fn with_series(&self, series: &Series) -> Self {
        let table = self.table;
        let code = table.series.get_index_of(series).map(|code| code as u32);
        let mut has_it = vec![None; table.layouts.len()];
        let rows = self.rows.iter().copied().filter(|&row| {
            let layout = table.rows[row as usize].layout as usize;
            *has_it[layout].get_or_insert_with(|| {
                table.layouts[layout]
                    .iter()
                    .any(|field| Some(field.series) == code)
            })
        });
        Self {
            table,
            rows: rows.collect(),
        }
    }

    /// Leaves out the rows that lack a key in one of `by`.
    fn group(&self, by: &[Dimension]) -> Grouped<'a> {
        let mut grouped = self.group_with_absent(by);
        let is_whole = |setup: &Setup| by.iter().all(|one| setup.get(*one).is_some());
        let whole: Vec<_> = grouped.setups.iter().map(is_whole).collect();
        if whole.contains(&false) {
            grouped.rows.retain(|&(_, group)| whole[group as usize]);
        }
        grouped
    }

    /// Rows that lack a key in one of `by` get groups whose set-ups lack it too.
    fn group_with_absent(&self, by: &[Dimension]) -> Grouped<'a> {
        let mut rows: Vec<_> = self.rows.iter().map(|&row| (row, 0)).collect();
        let mut setups = vec![Setup::default()];
        // Each dimension splits the groups that the earlier ones made.
        for &dimension in by {
            let column = self.table.column(dimension);
            let key_of = column.key_codes();
            let mut groups = Dictionary::default();
            // A contributor's rows mostly have the same keys, which saves most of the lookups.
            let mut last = None;
            for (row, group) in &mut rows {
                let keys = (*group, key_of(*row));
                *group = match last {
                    Some((last_keys, split)) if last_keys == keys => split,
                    _ => code(&mut groups, keys),
                };
                last = Some((keys, *group));
            }
            let setup = |(group, key): (u32, Option<u32>)| {
                let wider = setups[group as usize].clone();
                key.into_iter()
                    .fold(wider, |setup, key| setup.with(dimension, column.key(key)))
            };
            setups = groups.into_iter().map(setup).collect();
        }
        let table = self.table;
        Grouped {
            table,
            rows,
            setups,
        }
    }
}

impl Grouped<'_> {
    /// Visits every value of these series. Those of one contributor come one after another.
    fn for_each(&self, series: &[Series], mut visit: impl FnMut(Observation)) {
        let table = self.table;
        let codes = series.iter().map(|one| table.series.get_index_of(one));
        let codes: Vec<_> = codes.collect();
        let find = |layout: &[Field]| -> Vec<(usize, usize, Field)> {
            let fields = layout.iter().enumerate().filter_map(|(position, field)| {
                let is_it = |code: &Option<usize>| *code == Some(field.series as usize);
                Some((codes.iter().position(is_it)?, position, *field))
            });
            fields.collect()
        };
        // For each layout met so far, which of the series it has and where.
        let mut found = vec![None; table.layouts.len()];
        for &(number, group) in &self.rows {
            let row = &table.rows[number as usize];
            let layout = row.layout as usize;
            let fields = found[layout].get_or_insert_with(|| find(&table.layouts[layout]));
            for &(series, position, field) in fields.iter() {
                visit(Observation {
                    row: number,
                    group: group as usize,
                    series,
                    contributor: row.contributor,
                    median: field.median(row.medians[position]),
                    reports: field.reports,
                    error: field.error,
                });
            }
        }
    }

    /// For each group in turn, the figures of each of `series` with the timings behind them.
    fn samples(&self, series: &[Series]) -> impl Iterator<Item = (Figures, Vec<Nanos>)> {
        let mut samples = vec![Sample::default(); self.setups.len() * series.len()];
        self.for_each(series, |seen| {
            samples[seen.group * series.len() + seen.series].add(&seen, self.table);
        });
        samples.into_iter().map(|sample| sample.finish(self.table))
    }

    fn figures(&self, series: &[Series]) -> Vec<Figures> {
        self.samples(series).map(|(figures, _)| figures).collect()
    }
}
