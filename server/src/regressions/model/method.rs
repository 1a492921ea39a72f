//! The numbers behind every verdict. The method page is rendered from them.
//!
//! Evidence is the fall in the sum of squared residuals, each in standard deviations, that a step
//! brings. For clean data it is the square of a z-score. The thresholds are set by the simulations
//! in `tests`. They are fixed, so that a growing site takes no warning back.

/// A residual counts as at most this many standard deviations, which limits what one wild value or
/// one false report can add to the evidence.
pub(crate) const LARGEST_RESIDUAL: f64 = 3.0;

/// The evidence for a suspected step, and for a confirmed one, in the first call on all cards.
pub(crate) const SUSPECTED: f64 = 10.0;
pub(crate) const CONFIRMED: f64 = 15.0;
/// There are many other metrics, and many parts of the fleet, so chance finds more steps in them.
/// They need this much more evidence.
pub(crate) const EXTRA_FOR_ANOTHER_METRIC: f64 = 9.0;
pub(crate) const EXTRA_FOR_A_GROUP: f64 = 6.0;
pub(crate) const EXTRA_FOR_ONE_CARD: f64 = 8.0;
/// A confirmed step keeps this much evidence without the network that gives it the most.
pub(crate) const WITHOUT_ANY_ONE_NETWORK: f64 = 7.0;

/// Evidence that is enough where the question is already asked: to keep a step in the model, to
/// call a fix, to rule out a place for a step, and to rank two things that a visitor has chosen.
pub(crate) const CLEAR_EVIDENCE: f64 = 6.0;

/// A verdict needs this many contributors on each side.
pub(crate) const MIN_CONTRIBUTORS: usize = 3;
/// Once there are enough networks, all the keys of one weigh as much as this many.
pub(crate) const NETWORK_WEIGHT: f64 = 2.0;

/// A smaller ratio of times, or a smaller rise in the share that fails, is not reported.
pub(crate) const SMALLEST_RATIO: f64 = 1.1;
pub(crate) const SMALLEST_FAILURE_RISE: f64 = 0.15;
/// `same` rules out this ratio in both directions.
pub(crate) const SAME_RATIO: f64 = 1.15;
/// `fine` rules out this slowdown, and needs at most this share of failures.
pub(crate) const FINE_RATIO: f64 = 1.25;
pub(crate) const FINE_FAILURES: f64 = 0.2;

/// A group with under one in this many of a release's contributors does not decide the advice for others.
pub(crate) const SMALL_GROUP: usize = 10;

/// The z-scores of a two-sided and of a one-sided 95% interval.
pub(super) const Z_INTERVAL: f64 = 1.96;
pub(super) const Z_BOUND: f64 = 1.645;
