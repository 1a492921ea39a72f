//! A fix for one machine: a description, and the shell commands that carry it out.
//!
//! People paste these commands from other people's reports. So a command may contain only fixed
//! text, numbers, validated version numbers, and paths from [`Local`](super::Local), which no
//! report can set.

mod access;
mod modules;
mod packages;
mod services;
mod shell;

pub(super) use packages::{DriverChoice, LAST_FOR_OLD_CARDS, Release};

use super::Cause;

#[derive(Clone, Debug, PartialEq)]
pub struct Fix {
    /// The description. Code in it is between backticks.
    pub text: String,
    /// For a POSIX shell, or on Windows for PowerShell.
    pub lines: Vec<String>,
    pub needs_root: bool,
    pub needs_reboot: bool,
    /// Says when the commands' effect ends. `None` if it is permanent, or if they change nothing.
    expiry: Option<&'static str>,
    /// It does something other than the cause's default fix, whose trade-off and undo do not apply.
    is_alternative: bool,
}

pub(super) const UNTIL_REBOOT: &str = "It lasts until the next reboot.";
const THIS_SHELL: &str =
    "It lasts for this shell only; to keep it, change your shell profile or job script too.";
const WHILE_IT_RUNS: &str = "It lasts while that process runs, and not over a reboot.";

impl Fix {
    pub(super) fn new(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            lines: Vec::new(),
            needs_root: false,
            needs_reboot: false,
            expiry: None,
            is_alternative: false,
        }
    }

    /// The cause's default fix, which is not specific to a platform.
    pub fn general(cause: &Cause) -> Self {
        Self {
            needs_root: cause.needs_root,
            needs_reboot: cause.needs_reboot,
            ..Self::new(cause.fix)
        }
    }

    pub(super) fn line(mut self, line: impl Into<String>) -> Self {
        self.lines.push(line.into());
        self
    }

    /// Adds the lines of `other`.
    pub(super) fn lines_of(self, other: Self) -> Self {
        other.lines.into_iter().fold(self, Self::line)
    }

    pub(super) fn with_text(self, text: impl Into<String>) -> Self {
        let text = text.into();
        Self { text, ..self }
    }

    pub(super) fn root(self) -> Self {
        let needs_root = true;
        Self { needs_root, ..self }
    }

    pub(super) fn reboot(self) -> Self {
        let needs_reboot = true;
        Self {
            needs_reboot,
            ..self.root()
        }
    }

    pub(super) fn with_expiry(self, expiry: &'static str) -> Self {
        let expiry = Some(expiry);
        Self { expiry, ..self }
    }

    pub(super) fn alternative(self) -> Self {
        let is_alternative = true;
        Self {
            is_alternative,
            ..self
        }
    }

    /// What it needs, how long it lasts and what it costs, in up to four sentences.
    pub fn caveats(&self, cause: &Cause) -> String {
        let needs = match (self.needs_root, self.needs_reboot) {
            (true, true) => "Needs root and a reboot.",
            (true, false) => "Needs root.",
            (false, true) => "Needs a reboot.",
            (false, false) => "",
        };
        let undo = match cause.undo {
            "" => String::new(),
            undo => format!("To undo: {undo}"),
        };
        let mut parts = vec![needs, self.expiry.unwrap_or("")];
        if !self.is_alternative {
            parts.extend([cause.trade_off, &undo]);
        }
        parts.retain(|part| !part.is_empty());
        parts.join(" ")
    }
}
