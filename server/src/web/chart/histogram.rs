//! A histogram of many machines, with one of them marked.

use firstcall_report::Nanos;

use super::scale::{Scale, Share, Tick};

const BINS: usize = 48;
/// The bars stand on this line, in pixels from the top; the marks' labels need the room above them.
const BASELINE: f64 = 170.0;
const TALLEST: f64 = 120.0;
/// So that a few machines look like a few, and not like a full histogram.
const MOST_FOR_ONE: f64 = 28.0;

pub(crate) struct Histogram {
    pub(crate) ticks: Vec<Tick>,
    pub(crate) baseline: f64,
    pub(crate) bar_width: Share,
    pub(crate) bars: Vec<HistogramBar>,
    pub(crate) mine: Marker,
    pub(crate) median: Marker,
}

pub(crate) struct HistogramBar {
    pub(crate) start: Share,
    pub(crate) top: f64,
    pub(crate) height: f64,
    pub(crate) count: usize,
}

pub(crate) struct Marker {
    pub(crate) at: Share,
    pub(crate) value: Nanos,
    /// The `text-anchor` that keeps its label inside the chart.
    pub(crate) anchor: &'static str,
}

impl Histogram {
    pub(crate) fn new(values: &[Nanos], median: Nanos, mine: Nanos) -> Self {
        let scale = Scale::logarithmic(values.iter().chain([&mine]).map(|value| value.as_f64()));
        let mut bins = [0; BINS];
        for value in values {
            bins[((scale.at(value.as_f64()).0 * BINS as f64) as usize).min(BINS - 1)] += 1;
        }
        let unit = (TALLEST / bins.into_iter().max().unwrap_or(0).max(1) as f64).min(MOST_FOR_ONE);
        let bar = |(index, count): (usize, u64)| {
            let height = (count as f64 * unit).round().max(2.0);
            let start = Share(index as f64 / BINS as f64);
            (count > 0).then_some(HistogramBar {
                start,
                top: BASELINE - height,
                height,
                count: count as usize,
            })
        };
        let marker = |value: Nanos| {
            let at = scale.at(value.as_f64());
            let anchor = match at.0 {
                ..0.25 => "start",
                0.75.. => "end",
                _ => "middle",
            };
            Marker { at, value, anchor }
        };
        Self {
            ticks: scale.ticks(),
            baseline: BASELINE,
            bar_width: Share(0.88 / BINS as f64),
            bars: bins.into_iter().enumerate().filter_map(bar).collect(),
            mine: marker(mine),
            median: marker(median),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lone_slow_machine_stays_visible_beside_thousands() {
        let chart = Histogram::new(
            &[vec![Nanos(200_000_000); 5000], vec![Nanos(13_000_000_000)]].concat(),
            Nanos(200_000_000),
            Nanos(40_000_000_000),
        );
        let bars: Vec<_> = chart
            .bars
            .iter()
            .map(|bar| (bar.count, bar.height))
            .collect();
        assert_eq!(bars, [(5000, TALLEST), (1, 2.0)]);
        assert!(chart.mine.at > chart.bars[1].start && chart.mine.at < Share(1.0));
        assert_eq!(chart.mine.anchor, "end");
    }
}
