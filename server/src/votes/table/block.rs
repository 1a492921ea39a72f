//! The votes of a few contributors. It is the unit that a change copies, and that snapshots share.

use std::ops::Range;

use strum::EnumCount;

use super::codes::Codes;
use crate::identity::Dimension;

/// The contributors of a block, whose codes follow each other.
pub(super) const CONTRIBUTORS: u32 = 128;

/// The columns of codes after those of the dimensions. Each code is an index into the table's
/// dictionary of that name.
pub(super) const SINCE: usize = Dimension::COUNT;
pub(super) const FAILURE: usize = SINCE + 1;
pub(super) const LAYOUT: usize = SINCE + 2;
pub(super) const DETAILS: usize = SINCE + 3;
pub(super) const COLUMNS: usize = SINCE + 4;

/// A vote is a row. A contributor's rows are next to each other, which lets a query count
/// contributors without a set.
#[derive(Clone, Default)]
pub(super) struct Block {
    pub(super) contributors: Vec<u32>,
    pub(super) columns: [Codes; COLUMNS],
    /// Where each row's medians end.
    ends: Vec<u32>,
    /// The low 32 bits of each median, in nanoseconds. That is all of a time under 4.3 seconds.
    medians: Vec<u32>,
}

impl Block {
    pub(super) fn len(&self) -> u32 {
        self.ends.len() as u32
    }

    /// In the order of the row's layout.
    #[inline]
    pub(super) fn medians(&self, row: u32) -> &[u32] {
        let row = row as usize;
        let start = row.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.medians[start as usize..self.ends[row] as usize]
    }

    pub(super) fn push(&mut self, contributor: u32, codes: [u32; COLUMNS], medians: &[u32]) {
        self.contributors.push(contributor);
        for (column, code) in self.columns.iter_mut().zip(codes) {
            column.push(code);
        }
        self.medians.extend(medians);
        self.ends.push(self.medians.len() as u32);
    }

    pub(super) fn push_rows_of(&mut self, other: &Self, rows: Range<u32>) {
        for row in rows {
            let codes = std::array::from_fn(|column| other.columns[column].get(row) as u32);
            self.push(other.contributors[row as usize], codes, other.medians(row));
        }
    }

    /// Each contributor with its rows.
    pub(super) fn by_contributor(&self) -> impl Iterator<Item = (u32, Range<u32>)> {
        let mut start = 0;
        self.contributors.chunk_by(u32::eq).map(move |rows| {
            let range = start..start + rows.len() as u32;
            start = range.end;
            (rows[0], range)
        })
    }

    pub(super) fn shrink_to_fit(&mut self) {
        self.contributors.shrink_to_fit();
        self.columns.iter_mut().for_each(Codes::shrink_to_fit);
        self.ends.shrink_to_fit();
        self.medians.shrink_to_fit();
    }
}
