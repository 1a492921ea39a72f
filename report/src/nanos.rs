use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A length of time in nanoseconds. Displays with three significant figures and a unit.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(transparent)]
pub struct Nanos(pub u64);

impl Nanos {
    pub const fn from_micros(micros: u64) -> Self {
        Self(micros * 1_000)
    }

    pub const fn from_millis(millis: u64) -> Self {
        Self(millis * 1_000_000)
    }

    /// The nearest whole count; a negative value gives zero.
    pub fn from_f64(nanos: f64) -> Self {
        Self(nanos.round() as u64)
    }

    pub const fn as_f64(self) -> f64 {
        self.0 as f64
    }

    pub const fn saturating_sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl From<Duration> for Nanos {
    fn from(duration: Duration) -> Self {
        Self(u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX))
    }
}

/// Saturates, because the times may be those of anyone's report.
impl std::ops::Add for Nanos {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl std::iter::Sum for Nanos {
    fn sum<I: Iterator<Item = Self>>(iter: I) -> Self {
        Self(iter.fold(0, |total, next| total.saturating_add(next.0)))
    }
}

impl fmt::Display for Nanos {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Each bound is the value that would round up to 1000 of the smaller unit.
        let (scale, unit) = match self.0 {
            0..1_000 => return f.pad(&format!("{} ns", self.0)),
            1_000..999_500 => (1e3, "µs"),
            999_500..999_500_000 => (1e6, "ms"),
            _ => (1e9, "s"),
        };
        let value = self.as_f64() / scale;
        let decimals = usize::from(value < 9.995) + usize::from(value < 99.95);
        f.pad(&format!("{value:.decimals$} {unit}"))
    }
}

#[cfg(test)]
mod tests {
    use super::Nanos;

    #[test]
    fn shows_three_figures_and_rolls_over_between_units() {
        for (nanos, text) in [
            (0, "0 ns"),
            (999, "999 ns"),
            (3_400, "3.40 µs"),
            (9_996, "10.0 µs"),
            (999_499, "999 µs"),
            (999_500, "1.00 ms"),
            (88_800_000, "88.8 ms"),
            (13_370_000_000, "13.4 s"),
            (121_000_000_000, "121 s"),
        ] {
            assert_eq!(Nanos(nanos).to_string(), text);
        }
        assert_eq!(format!("{:>8}", Nanos(5)), "    5 ns");
    }
}
