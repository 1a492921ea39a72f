//! What a report is of: its key in each [`Dimension`], which together are its [`Setup`], and the
//! [`Name`] that each key is shown by. Nothing here does I/O or reads a clock.

mod dimension;
pub(crate) mod grouping;
pub(crate) mod keys;
mod name_index;
mod names;
mod series;
mod setup;
pub(crate) mod standing;

pub(crate) use dimension::Dimension;
pub(crate) use name_index::{NameInUse, Names};
pub(crate) use names::{Name, Spelling};
pub(crate) use series::Series;
pub(crate) use setup::{Filter, Setup};
pub(crate) use standing::Standing;
