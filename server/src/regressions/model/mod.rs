//! The one statistical model behind regressions, advice and every sentence that ranks two things.
//!
//! On a log scale, a time is a baseline for its card and conditions, plus the steps that releases
//! have brought, plus noise. The releases form a [`tree`], and a step reaches only what descends
//! from it. Failures are the same model with 0 and 1 in place of times.
//!
//! 1. [`terms`] turns votes into weighted observations, and [`noise`] measures their spread.
//! 2. [`fit`] finds the baselines and the sizes of given steps, so that wild values do no harm.
//! 3. [`steps`] finds the steps and the evidence for each, and [`place`] how far each could move.
//! 4. [`search`] does that for all cards and for each part of them, and keeps the best account.
//! 5. [`events`] joins what several metrics or branches show into one event.
//!
//! [`compare`] is the model with a single given step. [`coverage`] says which releases have been
//! measured well enough to be called fine.

mod compare;
mod coverage;
mod events;
mod finding;
mod fit;
mod levels;
mod median;
pub(crate) mod method;
mod neighbours;
mod noise;
mod parents;
mod place;
mod reach;
mod search;
mod steps;
mod terms;
#[cfg(test)]
mod tests;
mod tree;

pub(crate) use compare::{Basis, ChangeVerdict, Estimate, LikeForLike};
pub(crate) use coverage::Coverage;
pub(crate) use events::{Analysis, Event};
pub(crate) use finding::{Confidence, DriverFinding, EventKind, Step, runs_card};
pub(crate) use neighbours::{DriverChange, neighbours};
pub(crate) use reach::Presence;
pub(crate) use terms::{driver_os, releases};
pub(crate) use tree::is_update;
