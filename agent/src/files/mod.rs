//! The user's files: those that are read, those that are written, and the agent's own folder.

pub(crate) mod home;
mod input;
pub(crate) mod output;

pub(crate) use input::{read, read_report};
