//! Comparing saved reports: a `pair` of them, or a `fleet` with one for each node.
//!
//! For a fleet, `inputs` finds the files and `rack` decides which of them stand for nodes.

pub mod fleet;
pub(crate) mod inputs;
pub(crate) mod output;
pub mod pair;
pub(crate) mod rack;
