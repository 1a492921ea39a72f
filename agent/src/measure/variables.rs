//! Environment variables: changing them for a child, and recording the CUDA settings among them.

use std::ffi::{OsStr, OsString};
use std::process::Command;

use firstcall_report::Conditions;

use crate::facts;

/// Variables to set, or with `None` to remove.
pub(crate) type Variables = Vec<(String, Option<OsString>)>;

pub(crate) fn apply(variables: &Variables, command: &mut Command) {
    for (name, value) in variables {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
}

/// The allow-listed CUDA settings among `variables`, so that a summary is safe to post.
pub(crate) fn conditions<T: AsRef<OsStr>>(variables: impl Iterator<Item = (T, T)>) -> Conditions {
    let variables: Vec<_> = variables.collect();
    let recorded = facts::recorded_settings(|name| {
        let (_, value) = variables.iter().find(|(other, _)| other.as_ref() == name)?;
        name.starts_with("CUDA_").then_some(value)
    });
    Conditions {
        settings: Some(recorded),
        ..Conditions::default()
    }
}
