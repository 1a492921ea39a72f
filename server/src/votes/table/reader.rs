//! Reads the values of some series from the rows of one block after another.

use firstcall_report::Nanos;

use super::block::{Block, CONTRIBUTOR, DETAILS, LAYOUT};
use super::{Detail, VoteTable};
use crate::identity::Series;

/// What one vote says of one series.
pub(super) struct Observation {
    pub(super) row: u32,
    /// An index into the series that were asked for.
    pub(super) series: u32,
    /// Equal for the votes of one contributor.
    pub(super) contributor: u32,
    detail: Detail,
    nanos: u64,
}

impl Observation {
    pub(super) fn median(&self) -> Option<Nanos> {
        (self.reports() > 0).then_some(Nanos(self.nanos))
    }

    pub(super) fn reports(&self) -> u32 {
        self.detail.reports
    }

    pub(super) fn error(&self) -> Option<u32> {
        self.detail.error
    }
}

pub(super) struct Reader<'a> {
    table: &'a VoteTable,
    /// The codes of the series.
    wanted: Vec<Option<usize>>,
    /// For each layout met so far, which of the series it has and where.
    places: Vec<Option<Vec<(u32, usize)>>>,
    seen: Vec<Observation>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(table: &'a VoteTable, series: &[Series]) -> Self {
        Self {
            table,
            wanted: series
                .iter()
                .map(|one| table.series.get_index_of(one))
                .collect(),
            places: vec![None; table.layouts.len()],
            seen: Vec::new(),
        }
    }

    /// As [`visit`](Self::visit), but into a list.
    pub(super) fn read(&mut self, block: &Block, rows: &[u32]) -> &[Observation] {
        let mut all = std::mem::take(&mut self.seen);
        all.clear();
        self.visit(block, rows, |seen| all.push(seen));
        self.seen = all;
        &self.seen
    }

    /// The values of one contributor come one after another.
    #[inline(always)]
    pub(super) fn visit(&mut self, block: &Block, rows: &[u32], mut take: impl FnMut(Observation)) {
        let find = |layout: usize| {
            let codes = self.table.layouts[layout].iter().enumerate();
            let places = codes.filter_map(|(place, &own)| {
                let series = self
                    .wanted
                    .iter()
                    .position(|code| *code == Some(own as usize));
                Some((series? as u32, place))
            });
            places.collect()
        };
        let medians = block.medians();
        let [layouts, details, contributors] =
            [LAYOUT, DETAILS, CONTRIBUTOR].map(|index| block.column(index));
        for &row in rows {
            let layout = layouts.code(row);
            let places = self.places[layout].get_or_insert_with(|| find(layout));
            if places.is_empty() {
                continue;
            }
            let details = &*self.table.details[details.code(row)].1;
            let median = medians.of(row);
            let contributor = contributors.get(row) as u32;
            for &(series, place) in &*places {
                take(Observation {
                    row,
                    series,
                    contributor,
                    detail: details[place],
                    nanos: median(place),
                });
            }
        }
    }
}
