//! The fastest and the slowest row of a list, and how they compare like for like.

use firstcall_report::Nanos;

use super::model::LikeForLike;
use crate::identity::{Dimension, Filter, Series};
use crate::votes::{Figures, VoteTable};

/// The lists of the whole site. Their rows are too large to be compared while a visitor waits.
pub(crate) const SITE_WIDE: [Dimension; 5] = [
    Dimension::Card,
    Dimension::Generation,
    Dimension::Driver,
    Dimension::Branch,
    Dimension::Os,
];

/// The fastest and the slowest row of one such list, compared on the first CUDA call.
pub(crate) struct Ranking {
    pub(crate) by: Dimension,
    /// The fastest, and the slowest.
    pub(crate) keys: [String; 2],
    pub(crate) comparison: LikeForLike,
}

impl Ranking {
    pub(crate) fn of(table: &VoteTable, by: Dimension) -> Option<Self> {
        let (series, names) = (Series::headline(), table.names());
        let votes = table.select(&Filter::counted());
        let groups = votes.groups(&[by], &series);
        let listed = groups.iter().filter(|group| names.lists(&group.setup));
        let rows = listed.filter_map(|group| Some((group.setup.get(by)?, &group.figures)));
        let keys = ends(rows.collect())?.map(|end| end.key);
        Some(Self {
            by,
            keys: keys.map(str::to_owned),
            comparison: LikeForLike::of(&votes, by, keys, &series, &names),
        })
    }
}

#[derive(Clone, Copy)]
pub(crate) struct End<'a> {
    pub(crate) key: &'a str,
    pub(crate) median: Nanos,
    pub(crate) figures: &'a Figures,
}

/// The rows with the lowest and the highest median. Provisional ones are used only where there are
/// not two others.
pub(crate) fn ends<'a>(rows: Vec<(&'a str, &'a Figures)>) -> Option<[End<'a>; 2]> {
    let timed = |(key, figures): (_, &'a Figures)| {
        let median = figures.median()?;
        Some(End {
            key,
            median,
            figures,
        })
    };
    let mut rows: Vec<_> = rows.into_iter().filter_map(timed).collect();
    let is_settled = |row: &End<'_>| !row.figures.provisional();
    if rows.iter().filter(|row| is_settled(row)).count() >= 2 {
        rows.retain(is_settled);
    }
    rows.sort_by_key(|row| (row.median, row.key));
    match rows[..] {
        [fastest, .., slowest] => Some([fastest, slowest]),
        _ => None,
    }
}
