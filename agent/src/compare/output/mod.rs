//! Comparisons as text and as CSV.

pub(crate) mod fleet;
pub(crate) mod fleet_csv;
pub(crate) mod pair;
