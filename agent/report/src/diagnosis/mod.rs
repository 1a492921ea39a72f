//! Why a machine or a program is slow or broken. [`diagnose`] is the only place that decides it, so
//! the terminal, the API and every page say the same. Nothing here is stored, and an old report
//! gains from new rules.

pub mod causes;
mod check;
mod context;
mod evidence;
pub mod experiments;
mod finding;
mod fixes;

mod peers;
mod plan;
mod platform;
mod rules;
mod start;
mod verdict;

use serde::Serialize;

pub use causes::Cause;
pub use check::Check;
pub use evidence::{Evidence, Local};
pub use finding::{Finding, Impact, Status};
pub use fixes::{Fix, Guide, Line, Look};
pub use peers::{BetterDriver, Peers, Place, Rank, Typical};
pub use plan::{PlannedExperiment, plan};
pub use rules::{jit_time, slow_metrics};
pub use start::start_failure;

use crate::{Nanos, validity};
use context::Context;
use experiments::Remedy;

/// A first call up to this long is ordinary. Healthy machines in public reports and in our own
/// take 50 to 500 ms, and the slow ones 1.4 s or more.
pub const NORMAL_FIRST_CALL: Nanos = Nanos::from_millis(800);

const TIMING_ADVICE: &str = "Every process pays this once. To keep it out of a timing, call \
     cudaFree(0) and run each kernel once before you start the clock, and synchronise before you stop it.";

#[derive(Clone, Debug, PartialEq)]
pub struct Diagnosis {
    pub verdict: Verdict,
    /// The answer, in one sentence that fits the description of a link.
    pub sentence: String,
    /// The answer in a few words, for a picture.
    pub title: &'static str,
    /// For a healthy machine: how to keep start-up out of a timing.
    pub advice: Option<&'static str>,
    /// In order: the finding that the sentence names, other faults, optional savings, and causes
    /// that were ruled out.
    pub findings: Vec<Finding>,
    /// After `firstcall doctor`: all that was proven to help.
    pub remedy: Option<Remedy>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// The wait is short, and there is no fault.
    Healthy,
    /// CUDA works, but there is a fault, or a long wait whose cause may be unknown.
    Faulty,
    /// CUDA does not start, or the program did not get to use it.
    Broken,
    /// There is nothing to judge.
    Unknown,
}

pub fn diagnose<'a>(evidence: impl Into<Evidence<'a>>) -> Diagnosis {
    let cx = Context::new(evidence.into());
    if !validity::is_credible(&cx) {
        let sentence = if cx.unread.is_some() {
            "This version of firstcall cannot read all of the report, so it gets no verdict."
        } else {
            "These timings cannot be those of an NVIDIA GPU, so they get no verdict."
        };
        return Diagnosis {
            verdict: Verdict::Unknown,
            sentence: sentence.to_owned(),
            title: "No verdict",
            advice: None,
            findings: Vec::new(),
            remedy: None,
        };
    }
    let findings = rules::apply(&cx);
    let (verdict, title, sentence) = verdict::of(&cx, &findings);
    let of_machine = cx.run.is_none();
    Diagnosis {
        advice: (of_machine && verdict == Verdict::Healthy).then_some(TIMING_ADVICE),
        remedy: of_machine.then(|| experiments::remedy(&cx)).flatten(),
        verdict,
        sentence,
        title,
        findings,
    }
}
