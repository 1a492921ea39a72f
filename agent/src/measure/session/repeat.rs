//! The stopping rule for samples.

use std::time::{Duration, Instant};

/// How often to repeat something: up to `most` times, but no new round starts after `budget`.
#[derive(Clone, Copy)]
pub(crate) struct Repeat {
    pub(crate) most: usize,
    pub(crate) budget: Duration,
}

impl Repeat {
    pub(crate) const fn up_to(most: usize, budget_seconds: u64) -> Self {
        let budget = Duration::from_secs(budget_seconds);
        Self { most, budget }
    }

    /// The rounds' numbers. There is always a first.
    pub(crate) fn rounds(self) -> impl Iterator<Item = usize> {
        let start = Instant::now();
        (0..self.most).take_while(move |round| *round == 0 || start.elapsed() < self.budget)
    }
}
