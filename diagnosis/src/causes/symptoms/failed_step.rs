//! What is said of a step that failed for no known cause.

use firstcall_report::cuda_error as code;

use super::{hang_or_crash, other_error};
use crate::causes::prelude::*;
use crate::evidence::{FailureKind, StepFailure, failure_of};

pub(super) fn at_start(machine: &Machine, cause: &'static Cause) -> Option<Finding> {
    let failure = machine.start.failure.as_ref()?;
    let mut nvml = machine.nvml_complaint();
    if nvml.is_none() && machine.nvml_sees_gpu() {
        nvml = Some("NVML works, and sees the GPU.".to_owned());
    }
    let log = match &machine.system.kernel_log {
        Some(log) if !log.xids.is_empty() => {
            let xids: Vec<String> = log.xids.iter().take(8).map(u32::to_string).collect();
            Some(format!("The kernel log has Xid {}.", xids.join(", ")))
        }
        None if machine.has_linux_driver() => Some("The kernel log was not readable.".to_owned()),
        _ => None,
    };
    Some(
        finding(machine, cause, failure)?
            .with_evidence(nvml)
            .with_evidence(log),
    )
}

pub(super) fn in_program(program: &Program, cause: &'static Cause) -> Option<Finding> {
    let failure = program.failure.as_ref()?;
    let text = "Run the doctor to see whether the machine is healthy. If it is, run the program under `compute-sanitizer`.";
    let finding = finding(program, cause, failure)?.with_evidence(failure.sentence());
    Some(finding.with_fix(Fix::new(text).look(program, Look::Doctor)))
}

pub(super) fn in_later_probe(probes: &Probes, cause: &'static Cause) -> Option<Finding> {
    let series = probes.failed_series()?;
    let finding = finding(probes, cause, &StepFailure::in_series(series))?;
    Some(finding.with_evidence(failure_of(series)))
}

/// `None` if `failure` is of the other symptom's kind.
fn finding(machine: &Machine, cause: &'static Cause, failure: &StepFailure) -> Option<Finding> {
    let own_cause = match failure.kind {
        FailureKind::Hang | FailureKind::Crash(_) => &hang_or_crash::CAUSE,
        FailureKind::Error(_) | FailureKind::Other(_) => &other_error::CAUSE,
    };
    if own_cause != cause {
        return None;
    }
    let mut clause = failure.clause();
    let mut text = cause.fix.to_owned();
    match failure.kind {
        FailureKind::Error(code::OUT_OF_MEMORY) => clause += " (out of memory)",
        FailureKind::Error(code::UNKNOWN)
            if machine.has_linux_driver() && machine.nvml_sees_gpu() =>
        {
            text = "Look for the driver's errors in the kernel log. Then end all CUDA programs and reload the nvidia_uvm module, or reboot, which often clears this error.".to_owned();
        }
        // Only the agent's own probes have a deadline, and only they fail outside a traced call.
        FailureKind::Hang if !failure.is_traced => {
            text += " If the machine is only very slow, raise `--timeout`."
        }
        _ => {}
    }
    Some(
        Finding::suspected(cause, "")
            .with_clause(clause)
            .with_fix(machine.read_log(&text)),
    )
}
