//! The report crate, through its public items.

mod format;
mod properties;
mod recorded;
mod samples;
