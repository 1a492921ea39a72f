//! Charts with one labelled row for each thing.

use firstcall_report::Nanos;

use super::Spread;
use super::scale::{Scale, Share, Tick};

/// A bar this narrow can still be seen.
const THINNEST_BAR: f64 = 0.004;

pub(crate) struct Rows {
    pub(crate) ticks: Vec<Tick>,
    pub(crate) rows: Vec<ChartRow>,
}

#[derive(Default)]
pub(crate) struct Label {
    pub(crate) text: String,
    pub(crate) link: Option<String>,
    /// Beside the value: the count behind it, or its share.
    pub(crate) note: String,
    /// Which of the series colours it has.
    pub(crate) colour: usize,
}

pub(crate) struct ChartRow {
    pub(crate) label: Label,
    pub(crate) value: Nanos,
    pub(crate) shape: Mark,
}

pub(crate) enum Mark {
    Range {
        low: Share,
        middle: Share,
        high: Share,
        provisional: bool,
    },
    Bar {
        start: Share,
        width: Share,
    },
    /// Several bars, each as its start and its width.
    Spans(Vec<(Share, Share)>),
}

type Lane = (Label, Nanos, Vec<(Nanos, Nanos)>);

impl Rows {
    /// A dot and a band for each row, on a log scale. `None` without rows.
    pub(crate) fn ranges(rows: Vec<(Label, Spread)>) -> Option<Self> {
        let scale = Scale::logarithmic(rows.iter().flat_map(|(_, spread)| spread.ends()));
        let row = |(label, spread): (Label, Spread)| {
            let [low, middle, high] =
                [spread.low, spread.middle, spread.high].map(|n| scale.at(n.as_f64()));
            let shape = Mark::Range {
                low,
                middle,
                high,
                provisional: spread.provisional,
            };
            ChartRow {
                label,
                value: spread.middle,
                shape,
            }
        };
        Self::on(&scale, rows.into_iter().map(row).collect())
    }

    /// Steps that follow one another, each starting where the last ended.
    pub(crate) fn waterfall(steps: Vec<(Label, Nanos)>) -> Option<Self> {
        let scale = Scale::from_zero(steps.iter().map(|(_, time)| time.as_f64()).sum());
        let mut elapsed = 0.0;
        let row = |(label, value): (Label, Nanos)| {
            let width = scale.at(value.as_f64()).0.max(THINNEST_BAR);
            let start = Share(scale.at(elapsed).0.min(1.0 - width));
            elapsed += value.as_f64();
            ChartRow {
                label,
                value,
                shape: Mark::Bar {
                    start,
                    width: Share(width),
                },
            }
        };
        Self::on(&scale, steps.into_iter().map(row).collect())
    }

    /// A lane for each thing: its total, and the start and the length of each of its spans.
    pub(crate) fn timeline(whole: Nanos, lanes: Vec<Lane>) -> Option<Self> {
        let scale = Scale::from_zero(whole.as_f64());
        let span =
            |(start, length): (Nanos, Nanos)| (scale.at(start.as_f64()), scale.at(length.as_f64()));
        let row = |(label, value, spans): Lane| ChartRow {
            label,
            value,
            shape: Mark::Spans(spans.into_iter().map(span).collect()),
        };
        Self::on(&scale, lanes.into_iter().map(row).collect())
    }

    fn on(scale: &Scale, rows: Vec<ChartRow>) -> Option<Self> {
        (!rows.is_empty()).then(|| Self {
            ticks: scale.ticks(),
            rows,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_waterfall_joins_its_steps_and_shows_even_the_shortest() {
        let steps = [250_000, 750_000, 0].map(|time| (Label::default(), Nanos(time)));
        let bars: Vec<_> = (Rows::waterfall(steps.into()).unwrap().rows.iter())
            .map(|row| match row.shape {
                Mark::Bar { start, width } => format!("{start}+{width}"),
                Mark::Range { .. } | Mark::Spans(_) => unreachable!(),
            })
            .collect();
        assert_eq!(bars, ["0.00%+25.00%", "25.00%+75.00%", "99.60%+0.40%"]);
    }
}
