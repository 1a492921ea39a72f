//! Asks the causes' rules, stage by stage, and puts what they find in order.

use std::cmp::Reverse;
use std::ops::Range;

use firstcall_report::cuda_error as code;
use strum::IntoEnumIterator;

use crate::evidence::{FailureKind, Machine, Subject};
use crate::rule::{Layer, Stage};
use crate::{Cause, Class, Finding, Impact, Status, causes};

/// The findings, in the order in which they deserve attention.
pub(crate) fn ranked(machine: &mut Machine) -> Vec<Finding> {
    machine.found = failures(machine);
    let failed: Vec<&Cause> = machine.found.iter().map(|finding| finding.cause).collect();
    for stage in delay_stages(machine) {
        let findings = at_stage(*stage, machine);
        machine.found.extend(findings);
    }
    let mut found = std::mem::take(&mut machine.found);

    for finding in &mut found {
        finding.fix.adapt_to(machine);
    }
    let is_program = matches!(machine.subject(), Subject::Program(_));
    found.sort_by_key(|finding| {
        let invalidates_run = !is_program && finding.cause.class == Class::Disturbance;
        // All that a program's findings cost is a part of its wait, so they go by seconds alone.
        let is_part_of_wait = finding.delays_start || is_program;
        // `false` sorts first, and each line only breaks the ties of the lines above it.
        (
            finding.status == Status::RuledOut,
            finding.optional,
            finding.impact != Impact::Fatal,
            !invalidates_run,
            !(is_part_of_wait && machine.wait_is_long()),
            Reverse(finding.impact),
            finding.status,
            !failed.contains(&finding.cause),
            !finding.delays_start,
        )
    });
    found
}

/// What the rules of `stage` find, in the order of the causes.
pub(crate) fn at_stage(stage: Stage, machine: &Machine) -> Vec<Finding> {
    causes::all()
        .flat_map(|cause| cause.findings(stage, machine))
        .collect()
}

impl Cause {
    fn findings(&self, stage: Stage, machine: &Machine) -> Vec<Finding> {
        let rules = self.rules.iter().filter(|rule| rule.stage() == stage);
        rules.flat_map(|rule| rule.apply(machine)).collect()
    }

    /// For a rule that depends on another cause of the same stage.
    pub(crate) fn delay_findings(&self, machine: &Machine) -> Vec<Finding> {
        self.findings(Stage::Delay, machine)
    }
}

/// The fault that one of the cards shows.
pub(crate) fn card_fault(machine: &Machine) -> Option<Finding> {
    let first = |stage| at_stage(stage, machine).into_iter().next();
    first(Stage::CardFault).or_else(|| first(Stage::CardHint))
}

fn delay_stages(machine: &Machine) -> &'static [Stage] {
    match machine.subject() {
        _ if machine.start.failure.is_some() => &[],
        // The machine's delays do not matter to a program that never called CUDA.
        Subject::Program(program) if program.never_called_cuda() => &[Stage::Account],
        _ => &[
            Stage::Delay,
            Stage::Account,
            Stage::Remainder,
            Stage::Unexplained,
        ],
    }
}

fn failures(machine: &Machine) -> Vec<Finding> {
    if let Some(failure) = &machine.start.failure {
        let mut candidates = Vec::new();
        let mut last_suspect = None;
        for layer in Layer::iter() {
            candidates.extend(at_stage(Stage::Start(layer), machine));
            if layer == Layer::Card && can_be_card_fault(&failure.kind) {
                match card_fault(machine) {
                    // The log may tell of a fault that is long over.
                    Some(fault) if fault.status != Status::Proven && !fault.cause.is_symptom() => {
                        last_suspect = Some(fault);
                    }
                    fault => candidates.extend(fault),
                }
            }
        }
        candidates.extend(last_suspect);
        return name_one(candidates, &failure.sentence());
    }
    if let Subject::Probes(_) = machine.subject() {
        let candidates = at_stage(Stage::ProbeFailure, machine);
        return best_of(candidates).into_iter().collect();
    }
    let (symptoms, mut candidates): (Vec<_>, Vec<_>) = at_stage(Stage::Failure, machine)
        .into_iter()
        .partition(|finding| finding.cause.is_symptom());
    if let Some(failure) = &machine.failure
        && can_be_card_fault(&failure.kind)
        && let Some(fault) = card_fault(machine)
    {
        candidates.push(fault.only_suspected().with_evidence(failure.sentence()));
    }
    candidates.extend(symptoms);
    name_one(candidates, "")
}

fn can_be_card_fault(kind: &FailureKind) -> bool {
    const ERRORS: [i32; 7] = [
        code::NOT_INITIALIZED,
        code::DEVICE_UNAVAILABLE,
        code::NO_DEVICE,
        code::INVALID_DEVICE,
        code::ECC_UNCORRECTABLE,
        code::NVLINK_UNCORRECTABLE,
        code::UNKNOWN,
    ];
    const OF_A_RUNNING_KERNEL: Range<i32> = 700..800;
    match kind {
        FailureKind::Error(error) => ERRORS.contains(error) || OF_A_RUNNING_KERNEL.contains(error),
        FailureKind::Hang | FailureKind::Crash(_) => true,
        FailureKind::Other(_) => false,
    }
}

/// The first that is proven, or else the first suspect, or else a symptom.
fn best_of(candidates: Vec<Finding>) -> Option<Finding> {
    candidates
        .into_iter()
        .min_by_key(|finding| (finding.cause.is_symptom(), finding.status))
}

/// The best of `candidates` as a fatal finding whose evidence begins with `lead`, and then those
/// that were ruled out.
fn name_one(candidates: Vec<Finding>, lead: &str) -> Vec<Finding> {
    let (cleared, open): (Vec<_>, Vec<_>) = candidates
        .into_iter()
        .partition(|finding| finding.status == Status::RuledOut);
    let named = best_of(open).map(|finding| Finding {
        impact: Impact::Fatal,
        evidence: format!("{lead} {}", finding.evidence).trim().to_owned(),
        ..finding
    });
    named.into_iter().chain(cleared).collect()
}
