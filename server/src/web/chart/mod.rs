//! The geometry of charts; `templates/parts/chart_*.html` draw them.
//!
//! Horizontal positions are percentages, so a chart fills any width while its text keeps its size.

mod histogram;
mod lines;
mod rows;
mod scale;

pub(crate) use histogram::Histogram;
pub(crate) use lines::{ChartLine, Lines, Point};
pub(crate) use rows::{Label, Mark, Rows};

use firstcall_report::Nanos;

/// A median with the middle half of its values.
#[derive(Clone, Copy)]
pub(crate) struct Spread {
    pub(crate) low: Nanos,
    pub(crate) middle: Nanos,
    pub(crate) high: Nanos,
    /// Drawn hollow.
    pub(crate) provisional: bool,
}

impl Spread {
    fn ends(self) -> [f64; 2] {
        [self.low.as_f64(), self.high.as_f64()]
    }
}
