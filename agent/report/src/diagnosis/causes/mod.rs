//! The catalogue of causes. Each has the text of its page, which is also the default text of its
//! findings.

mod access;
mod hardware;
mod install;
mod program;
mod settings;
mod slow;
mod symptoms;
mod wait;

pub use access::*;
pub use hardware::*;
pub use install::*;
pub use program::*;
pub use settings::*;
pub use slow::*;
pub use symptoms::*;
pub use wait::*;

use super::{Check, Guide};

#[derive(Debug, PartialEq, Eq)]
pub struct Cause {
    /// Stable, and safe in a URL.
    pub id: &'static str,
    pub name: &'static str,
    /// A clause that completes "It is slow because …".
    pub clause: &'static str,
    /// How the cause leads to the delay or the failure.
    pub mechanism: &'static str,
    /// How firstcall sees it, and the experiment that proves it where there is one.
    pub detection: &'static str,
    /// For a reader who has no report.
    pub checks: &'static [Check],
    /// In words that suit any machine.
    pub fix: &'static str,
    /// The pages that say how to carry the fix out.
    pub guides: &'static [Guide],
    pub needs_root: bool,
    pub needs_reboot: bool,
    /// The fix's drawback, or empty.
    pub trade_off: &'static str,
    /// Completes "To undo: …", where there is something to undo.
    pub undo: &'static str,
    /// A public report of it, as a GitHub `owner/repository#number`.
    pub example: Option<&'static str>,
    /// This entry describes a symptom whose cause is unknown. Its findings are never proven.
    pub is_symptom: bool,
}

/// Every cause, under the heading of its kind.
pub static GROUPS: [(&str, &[&Cause]); 8] = [
    ("The machine is slow", SLOW_CAUSES),
    ("A setting costs time", SETTINGS_CAUSES),
    ("One program is slow, or fails", PROGRAM_CAUSES),
    ("A program's first answer comes late", WAIT_CAUSES),
    ("The driver is missing, or does not fit", INSTALL_CAUSES),
    ("The GPU is out of this process's reach", ACCESS_CAUSES),
    ("The card has a fault", HARDWARE_CAUSES),
    ("The cause is unknown", SYMPTOMS_CAUSES),
];

/// Whether `cause` is a part of a program's whole wait, and not only of its way to a first kernel.
pub(super) fn is_of_whole_wait(cause: &Cause) -> bool {
    WAIT_CAUSES.contains(&cause)
}

/// Causes that invalidate a run, because its timings then reflect other work and not the machine.
pub(super) static DISTURBANCES: [&Cause; 2] = [&CPU_STARVED, &BUSY_GPU];

pub fn all() -> impl Iterator<Item = &'static Cause> {
    GROUPS.iter().flat_map(|(_, causes)| causes.iter().copied())
}

pub fn find(id: &str) -> Option<&'static Cause> {
    all().find(|cause| cause.id == id)
}

impl Cause {
    const DEFAULTS: Self = Self {
        id: "",
        name: "",
        clause: "",
        mechanism: "",
        detection: "",
        checks: &[],
        fix: "",
        guides: &[],
        needs_root: false,
        needs_reboot: false,
        trade_off: "",
        undo: "",
        example: None,
        is_symptom: false,
    };

    pub fn example_url(&self) -> Option<String> {
        let (repository, number) = self.example?.split_once('#')?;
        Some(format!("https://github.com/{repository}/issues/{number}"))
    }
}
