//! Which driver releases changed something, and what to advise. Nothing here does I/O or reads a clock.
//!
//! The [`model`] finds events in the votes, [`publication`] gives each a lasting id, and [`advice`]
//! answers from them.

pub(crate) mod advice;
pub(crate) mod faster;
pub(crate) mod model;
pub(crate) mod publication;
pub(crate) mod ranking;
pub(crate) mod subject_events;
