//! The statistics that the agent and the server share.

use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::Nanos;

/// A sample this many median deviations from the median is flagged, never dropped. It is a
/// modified z-score of 10 (Iglewicz and Hoaglin), the threshold that hyperfine uses.
const OUTLIER_DEVIATIONS: f64 = 14.826;

/// The `q` quantile of ascending values, interpolated between ranks as R, NumPy and Postgres'
/// `percentile_cont` do.
pub fn quantile(sorted: &[f64], q: f64) -> Option<f64> {
    let rank = q.clamp(0.0, 1.0) * sorted.len().checked_sub(1)? as f64;
    let (low, high) = (sorted[rank.floor() as usize], sorted[rank.ceil() as usize]);
    Some(low + (high - low) * rank.fract())
}

pub fn sorted(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_unstable_by(f64::total_cmp);
    values
}

pub fn median_of(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    // Fast path: a single value needs no allocation.
    let mut values = values.into_iter().peekable();
    let first = values.next()?;
    if values.peek().is_none() && first.is_finite() {
        return Some(first);
    }
    let mut values: Vec<f64> = [first].into_iter().chain(values).collect();
    let (middle, is_odd) = (values.len() / 2, values.len() % 2 == 1);
    let (below, &mut high, _) = values.select_nth_unstable_by(middle, f64::total_cmp);
    let low = match below.iter().copied().max_by(f64::total_cmp) {
        Some(low) if !is_odd => low,
        _ => high,
    };
    quantile(&[low, high], 0.5)
}

pub fn median(samples: &[Nanos]) -> Option<Nanos> {
    median_of(samples.iter().map(|sample| sample.as_f64())).map(Nanos::from_f64)
}

/// Converts a median absolute deviation to a standard deviation, for normal samples.
pub const MAD_SCALE: f64 = 1.4826;

/// The median absolute deviation from the median, unscaled.
pub fn median_deviation(values: &[f64]) -> Option<f64> {
    let centre = median_of(values.iter().copied())?;
    median_of(values.iter().map(|value| (value - centre).abs()))
}

/// The `p` quantile of Student's t. Infinite where there are no degrees of freedom.
pub fn t_quantile(p: f64, freedom: f64) -> f64 {
    StudentsT::new(0.0, 1.0, freedom).map_or(f64::INFINITY, |t| t.inverse_cdf(p.clamp(0.0, 1.0)))
}

/// The shape of one series.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Summary {
    pub count: usize,
    pub min: Nanos,
    pub q1: Nanos,
    pub median: Nanos,
    pub q3: Nanos,
    pub p99: Nanos,
    pub max: Nanos,
    /// Samples beyond 14.8 median deviations.
    pub outliers: usize,
}

impl Summary {
    pub fn of(samples: &[Nanos]) -> Option<Self> {
        let values = sorted(samples.iter().map(|sample| sample.as_f64()));
        let at = |q: f64| quantile(&values, q).map(Nanos::from_f64);
        let median = at(0.5)?;
        // A coarse clock gives many equal samples, and so no deviation at all.
        let deviation = median_deviation(&values)?.max(median.as_f64() / 100.0);
        let far = |value: &&f64| (**value - median.as_f64()).abs() > OUTLIER_DEVIATIONS * deviation;
        Some(Self {
            count: values.len(),
            min: at(0.0)?,
            q1: at(0.25)?,
            median,
            q3: at(0.75)?,
            p99: at(0.99)?,
            max: at(1.0)?,
            outliers: values.iter().filter(far).count(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_interpolate_between_ranks() {
        let values = [1.0, 2.0, 4.0, 8.0];
        assert_eq!(quantile(&values, 0.25), Some(1.75));
        assert_eq!(quantile(&values, 0.5), Some(3.0));
        assert_eq!(quantile(&values, 1.0), Some(8.0));
        assert_eq!(quantile(&[], 0.5), None);
    }

    #[test]
    fn a_median_is_the_middle_quantile() {
        let values = [8.0, 1.0, 4.0, 4.5, 2.0, 16.0, 0.5];
        for some in (0..=values.len()).map(|count| &values[..count]) {
            let exact = quantile(&sorted(some.iter().copied()), 0.5);
            assert_eq!(median_of(some.iter().copied()), exact);
        }
    }

    #[test]
    fn t_quantiles_match_the_tables() {
        assert!((t_quantile(0.975, 4.0) - 2.776).abs() < 1e-3);
        assert!((t_quantile(0.995, 58.0) - 2.663).abs() < 1e-3);
        assert_eq!(t_quantile(0.975, 0.0), f64::INFINITY);
    }

    #[test]
    fn an_outlier_is_counted_and_kept() {
        let summary = Summary::of(&[100, 102, 98, 101, 900].map(Nanos)).unwrap();
        assert_eq!(summary.median, Nanos(101));
        assert_eq!((summary.outliers, summary.max), (1, Nanos(900)));
    }
}
