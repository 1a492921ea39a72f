//! What an experiment showed.

use firstcall_report::{Experiment, Nanos, stats};

/// The confidence level of the interval around a saving.
pub(super) const CONFIDENCE: f64 = 0.99;
/// A saving below this fraction of the baseline is ignored, even if it is significant.
const WORTHWHILE: f64 = 0.05;
/// A cause is ruled out when the whole interval is below this share of the baseline.
const NEGLIGIBLE: f64 = 0.15;
/// The baseline is capped at this, so that a long job does not hide a saving at its start.
const LONG_START: Nanos = Nanos::from_millis(5_000);
/// A single failure may be chance, so the baseline must fail in this many pairs.
const PAIRS_TO_PROVE_FIX: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    /// The mean of the differences between neighbouring runs, with its Student interval.
    Saves {
        saving: Nanos,
        low: Nanos,
        high: Nanos,
    },
    /// Likewise, for a change that makes it slower.
    Slows {
        cost: Nanos,
        low: Nanos,
        high: Nanos,
    },
    /// It fails every time without the change, and works with it.
    Fixes,
    /// It works without the change and fails with it.
    Breaks,
    StillFails,
    Negligible,
    /// Too noisy, or too few runs.
    Unclear,
}

impl Effect {
    pub fn of(experiment: &Experiment) -> Self {
        let (before, after) = (
            &experiment.baseline.samples_ns,
            &experiment.changed.samples_ns,
        );
        match (
            experiment.baseline.failure.is_some(),
            experiment.changed.failure.is_some(),
        ) {
            (true, true) => return Self::StillFails,
            // Runs are paired, so the baseline has failed once for each changed sample.
            (true, false) if before.is_empty() && after.len() >= PAIRS_TO_PROVE_FIX => {
                return Self::Fixes;
            }
            (false, true) => return Self::Breaks,
            _ => {}
        }
        let savings: Vec<f64> = before
            .iter()
            .zip(after)
            .map(|(b, a)| b.as_f64() - a.as_f64())
            .collect();
        let (count, Some(baseline)) = (savings.len() as f64, stats::median(before)) else {
            return Self::Unclear;
        };
        if savings.len() < 3 {
            return Self::Unclear;
        }
        let baseline = baseline.min(LONG_START);
        let mean = savings.iter().sum::<f64>() / count;
        let variance = savings.iter().map(|s| (s - mean).powi(2)).sum::<f64>() / (count - 1.0);
        let margin =
            stats::t_quantile(0.5 + CONFIDENCE / 2.0, count - 1.0) * (variance / count).sqrt();
        let size = mean.abs();
        if size > margin && size > WORTHWHILE * baseline.as_f64() {
            let [size, low, high] = [size, size - margin, size + margin].map(Nanos::from_f64);
            if mean > 0.0 {
                Self::Saves {
                    saving: size,
                    low,
                    high,
                }
            } else {
                Self::Slows {
                    cost: size,
                    low,
                    high,
                }
            }
        } else if mean + margin < NEGLIGIBLE * baseline.as_f64()
            // A possible slowdown stays unclear, so that more pairs are run.
            && -mean < NEGLIGIBLE * baseline.as_f64()
        {
            Self::Negligible
        } else {
            Self::Unclear
        }
    }

    /// The time saved, if the change helps. Fixing a failure counts as the largest gain.
    pub fn gain(self) -> Option<Nanos> {
        match self {
            Self::Saves { saving, .. } => Some(saving),
            Self::Fixes => Some(Nanos(u64::MAX)),
            _ => None,
        }
    }
}
