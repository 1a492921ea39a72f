//! The votes of a few contributors. It is the unit that a change copies, and that snapshots share.

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use strum::EnumCount;

use super::packed::{Column, Matrix, PackedColumns};
use crate::identity::Dimension;

/// The contributors of a block, whose codes follow each other.
pub(super) const CONTRIBUTORS: u32 = 64;

/// The columns of codes after those of the dimensions. Each code is an index into the table's
/// dictionary of that name.
pub(super) const CONTRIBUTOR: usize = Dimension::COUNT;
pub(super) const SINCE: usize = CONTRIBUTOR + 1;
pub(super) const FAILURE: usize = CONTRIBUTOR + 2;
pub(super) const LAYOUT: usize = CONTRIBUTOR + 3;
pub(super) const DETAILS: usize = CONTRIBUTOR + 4;
pub(super) const CODES: usize = CONTRIBUTOR + 5;

/// Each layout has a column of medians for each of its series. These two columns say where a row's
/// layout has its first one, and where the row is in it.
const FIRST_MEDIANS: usize = CODES;
const PLACE_IN_MEDIANS: usize = CODES + 1;

/// A vote, unpacked.
pub(super) struct Row {
    pub(super) codes: [u32; CODES],
    /// In nanoseconds, in the order of its layout.
    pub(super) medians: Vec<u64>,
}

/// A contributor's rows are next to each other, which lets a query count contributors without a set.
pub(super) struct Block {
    len: u32,
    columns: PackedColumns,
}

impl Block {
    pub(super) fn of(rows: &[Row]) -> Self {
        let mut medians = IndexMap::<u32, (usize, Matrix), RandomState>::default();
        let mut next_column = PLACE_IN_MEDIANS + 1;
        let (mut firsts, mut places) = (Vec::new(), Vec::new());
        for row in rows {
            let columns = row.medians.len();
            let (first, matrix) = medians.entry(row.codes[LAYOUT]).or_insert_with(|| {
                next_column += columns;
                let numbers = Vec::new();
                (next_column - columns, Matrix { columns, numbers })
            });
            firsts.push(*first as u64);
            places.push((matrix.numbers.len() / columns.max(1)) as u64);
            matrix.numbers.extend(&row.medians);
        }
        // A filter reads one column of codes at a time, so each lies by itself.
        let of_codes = |column: usize| rows.iter().map(|row| row.codes[column].into()).collect();
        let alone = (0..CODES).map(of_codes).chain([firsts, places]);
        let alone = alone.map(|numbers| Matrix {
            columns: 1,
            numbers,
        });
        let all = alone.chain(medians.into_values().map(|(_, matrix)| matrix));
        Self {
            len: rows.len() as u32,
            columns: PackedColumns::of(&all.collect::<Vec<_>>()),
        }
    }

    /// `series_in` gives the number of series in a layout.
    pub(super) fn rows(&self, series_in: impl Fn(usize) -> usize) -> Vec<Row> {
        let columns: [_; CODES] = std::array::from_fn(|index| self.column(index));
        let medians = self.medians();
        let row = |row| Row {
            codes: std::array::from_fn(|index| columns[index].get(row) as u32),
            medians: (0..series_in(columns[LAYOUT].code(row)))
                .map(medians.of(row))
                .collect(),
        };
        (0..self.len).map(row).collect()
    }

    pub(super) fn len(&self) -> u32 {
        self.len
    }

    #[inline]
    pub(super) fn column(&self, index: usize) -> Column<'_> {
        self.columns.column(index)
    }

    pub(super) fn medians(&self) -> Medians<'_> {
        Medians {
            columns: &self.columns,
            firsts: self.column(FIRST_MEDIANS),
            places: self.column(PLACE_IN_MEDIANS),
        }
    }
}

pub(super) struct Medians<'a> {
    columns: &'a PackedColumns,
    firsts: Column<'a>,
    places: Column<'a>,
}

impl Medians<'_> {
    /// Gives the row's median at a place in its layout.
    #[inline(always)]
    pub(super) fn of(&self, row: u32) -> impl Fn(usize) -> u64 {
        self.columns
            .row(self.firsts.code(row), self.places.get(row) as u32)
    }
}
