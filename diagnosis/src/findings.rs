//! Asks the causes' rules, stage by stage, and puts what they find in order.

use std::cmp::Reverse;
use std::ops::Range;

use firstcall_report::cuda_error as code;
use strum::IntoEnumIterator;

use crate::causes::environment::left_on_cpu;
use crate::evidence::{FailureKind, Machine, Program, Subject};
use crate::rule::{Layer, Stage};
use crate::{Cause, Class, Finding, Impact, Status, attempts, causes};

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
            finding.frameworks.is_empty(),
            !invalidates_run,
            // That the GPU stood idle says more than any part of the wait, however long.
            finding.cause != &left_on_cpu::CAUSE,
            !(is_part_of_wait && machine.wait_is_long()),
            Reverse(finding.likely_saving()),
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
        let mut named = name_one(candidates, &failure.sentence());
        named.extend(attempts::beside_failed_start(machine));
        return named;
    }
    match machine.subject() {
        Subject::Probes(_) => {
            let of_probe = best_of(at_stage(Stage::ProbeFailure, machine));
            of_probe
                .into_iter()
                .chain(attempts::of_operations(machine))
                .collect()
        }
        Subject::Program(program) => failures_of_program(&program),
    }
}

fn failures_of_program(program: &Program) -> Vec<Finding> {
    let mut traced = at_stage(Stage::Failure, program);
    if program.failed_elsewhere() {
        traced.clear();
    } else if let Some(failure) = &program.failure
        && can_be_card_fault(&failure.kind)
        && let Some(fault) = card_fault(program)
    {
        traced.push(fault.only_suspected().with_evidence(failure.sentence()));
    }
    let (of_python, others) = attempts::of_program(program, &traced);
    let mut named = name_one([of_python.clone(), traced].concat(), "");
    let is_also_fault = |finding: &Finding| {
        let is_named = |other: &Finding| other.frameworks == finding.frameworks;
        !finding.frameworks.is_empty() && !finding.cause.is_symptom() && !named.iter().any(is_named)
    };
    let also: Vec<_> = of_python.into_iter().filter(is_also_fault).collect();
    named.extend(also.into_iter().map(attempts::aside).chain(others));
    named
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
pub(crate) fn best_of(candidates: Vec<Finding>) -> Option<Finding> {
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
