//! Axes of time.

use std::fmt;

use firstcall_report::Nanos;

/// Labels any closer together than this many to an axis collide on a phone.
const MOST_TICKS: usize = 6;

/// A position along an axis, from 0 to 1. Displays as an SVG percentage.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) struct Share(pub(crate) f64);

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.2}%", self.0 * 100.0)
    }
}

pub(crate) struct Tick {
    pub(crate) at: Share,
    pub(crate) label: String,
}

pub(super) struct Scale {
    ticks: Vec<f64>,
    ends: (f64, f64),
    logarithmic: bool,
}

impl Scale {
    /// Slow machines are the subject, so none is cut off, however far out it lies.
    pub(super) fn logarithmic(values: impl IntoIterator<Item = f64>) -> Self {
        let widen = |(low, high): (f64, f64), value: f64| (low.min(value), high.max(value));
        let values = values.into_iter().map(|value| value.max(1.0));
        let (low, high) = values.fold((f64::INFINITY, 1.0), widen);
        // A span of at least 2 keeps a difference of a few percent from looking large.
        let margin = (2.0 * low.min(high) / high).sqrt().max(1.1);
        let low = low.min(high) / margin;
        let high = high * margin;
        let ladders: [&[f64]; 6] = [
            &[1.0, 1.5, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0],
            &[1.0, 1.5, 2.0, 3.0, 5.0, 7.0],
            &[1.0, 2.0, 3.0, 5.0],
            &[1.0, 2.0, 5.0],
            &[1.0, 3.0],
            &[1.0],
        ];
        let rungs = |ladder: &[f64]| -> Vec<f64> {
            let all =
                (0..17).flat_map(|power| ladder.iter().map(move |step| step * 10f64.powi(power)));
            all.filter(|tick| (low..=high).contains(tick) && tick.fract() == 0.0)
                .collect()
        };
        let roomy = |ticks: &Vec<f64>| {
            let gap = |pair: &[f64]| (pair[1] / pair[0]).ln() / (high / low).ln();
            ticks
                .windows(2)
                .all(|pair| gap(pair) >= 1.0 / MOST_TICKS as f64)
        };
        let sparse = (2..).map(|step| rungs(&[1.0]).into_iter().step_by(step).collect());
        let ticks = ladders
            .into_iter()
            .map(rungs)
            .chain(sparse)
            .find(roomy)
            .unwrap_or_default();
        Self {
            ticks,
            ends: (low.ln(), high.ln()),
            logarithmic: true,
        }
    }

    pub(super) fn from_zero(most: f64) -> Self {
        let most = most.max(1.0);
        let mut steps =
            (0..19).flat_map(|power| [1.0, 2.0, 5.0].map(|step| step * 10f64.powi(power)));
        let step = steps
            .find(|step| most / step < MOST_TICKS as f64)
            .unwrap_or(most);
        let ticks = (0..).map(|index| f64::from(index) * step);
        Self {
            ticks: ticks.take_while(|tick| *tick <= most).collect(),
            ends: (0.0, most),
            logarithmic: false,
        }
    }

    pub(super) fn at(&self, value: f64) -> Share {
        let value = if self.logarithmic {
            value.max(1.0).ln()
        } else {
            value
        };
        Share((value - self.ends.0) / (self.ends.1 - self.ends.0))
    }

    pub(super) fn ticks(&self) -> Vec<Tick> {
        let tick = |&value: &f64| Tick {
            at: self.at(value),
            label: round_label(value),
        };
        self.ticks.iter().map(tick).collect()
    }
}

/// "2 ms" where a measurement would be "2.00 ms".
fn round_label(nanos: f64) -> String {
    let text = Nanos::from_f64(nanos).to_string();
    match text.split_once(' ') {
        Some(("0", _)) => "0".to_owned(),
        Some((number, unit)) if number.contains('.') => {
            format!(
                "{} {unit}",
                number.trim_end_matches('0').trim_end_matches('.')
            )
        }
        _ => text,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn labels(scale: &Scale) -> Vec<String> {
        scale.ticks().into_iter().map(|tick| tick.label).collect()
    }

    #[test]
    fn ticks_are_round() {
        let wide = Scale::logarithmic([287e6, 13.37e9]);
        assert_eq!(labels(&wide), ["500 ms", "1 s", "2 s", "5 s", "10 s"]);
        assert_eq!(
            labels(&Scale::from_zero(224e6)),
            ["0", "50 ms", "100 ms", "150 ms", "200 ms"]
        );
    }

    proptest! {
        #[test]
        fn every_value_is_on_the_axis(powers in prop::collection::vec(-1.0..53.0_f64, 1..4)) {
            let values: Vec<_> = powers.iter().map(|power| power.exp2().floor()).collect();
            let scale = Scale::logarithmic(values.clone());
            prop_assert!((1..=MOST_TICKS).contains(&scale.ticks().len()));
            for pair in scale.ticks().windows(2) {
                prop_assert!(pair[1].at.0 - pair[0].at.0 > 0.16);
            }
            for value in values {
                prop_assert!((0.0..=1.0).contains(&scale.at(value).0));
            }
        }
    }
}
