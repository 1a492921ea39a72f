//! The record of a cause. Its page, the pages of its errors, its findings and the server's counts
//! are all made from it. No field has a default, so the compiler finds one that was left out.

use std::fmt;

use crate::errors::Errors;
use crate::rule::Rule;
use crate::{Check, Guide};

pub struct Cause {
    /// Stable, and safe in a URL.
    pub id: &'static str,
    pub name: &'static str,
    /// Completes the verdict's "It is slow because …" or "CUDA does not start because …".
    pub clause: &'static str,
    pub class: Class,
    /// How the cause leads to the delay or the failure.
    pub mechanism: &'static str,
    /// What people notice, in the words that they would search for.
    pub symptoms: &'static [&'static str],
    /// The errors that it gives. Each error's page lists the causes that name it, the likeliest first.
    pub(crate) errors: Errors,
    /// How firstcall sees it, and the experiment that proves it where there is one.
    pub detection: &'static str,
    /// For a reader who has no report.
    pub checks: &'static [Check],
    /// In words that suit any machine. A rule may give a finding a more exact one.
    pub fix: &'static str,
    pub needs: Needs,
    /// The pages that say how to carry the fix out.
    pub guides: &'static [Guide],
    /// The fix's drawback.
    pub trade_off: Option<&'static str>,
    /// Completes "To undo: …".
    pub undo: Option<&'static str>,
    /// A public report of it, as a GitHub `owner/repository#number`.
    pub example: Option<&'static str>,
    pub(crate) rules: &'static [&'static dyn Rule],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// It lies in one machine, its settings or a program. The server does not hold a failure that
    /// is proven to have such a cause against the driver.
    Local,
    /// A bug of some driver releases.
    DriverBug,
    /// Other work, whose timings a run then shows in place of the machine's.
    Disturbance,
    /// A part of a program's whole wait, and not only of its way to a first kernel.
    PartOfWait,
    /// What was seen, where the cause is unknown. Its findings are never proven.
    Symptom,
}

/// What a fix asks of whoever carries it out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Needs {
    Nothing,
    Root,
    RootAndReboot,
}

impl Cause {
    pub fn is_symptom(&self) -> bool {
        self.class == Class::Symptom
    }

    pub fn example_url(&self) -> Option<String> {
        let (repository, number) = self.example?.split_once('#')?;
        Some(format!("https://github.com/{repository}/issues/{number}"))
    }
}

impl PartialEq for Cause {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl fmt::Debug for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.id)
    }
}
