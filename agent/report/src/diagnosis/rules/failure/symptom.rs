//! A failure that no cause explains: what was seen, and what to try next.

use super::program::failed_call;
use crate::catalogue::Section;
use crate::diagnosis::context::Context;
use crate::diagnosis::start::{FailureKind, StepFailure};
use crate::diagnosis::{Finding, Fix, Look, causes};
use crate::{Generation, Outcome, cuda_error as code, nvml_error};

/// For a driver that did not start, or a traced call that failed later.
pub(super) fn of_failure(cx: &Context) -> Option<Finding> {
    let Some(failure) = &cx.start.failure else {
        let failure = failed_call(cx)?;
        let text = "Run the doctor to see whether the machine is healthy. If it is, run the program under `compute-sanitizer`.";
        let finding = unknown(cx, &failure).with_evidence(failure.sentence());
        return Some(finding.with_fix(Fix::new(text).look(cx, Look::Doctor)));
    };
    let nvml = match cx.system.nvml_error {
        Some(error) => Some(format!(
            "NVML gave {}.",
            nvml_error::describe_in_full(error)
        )),
        None => cx
            .nvml_sees_gpu()
            .then(|| "NVML works, and sees the GPU.".to_owned()),
    };
    let log = match &cx.system.kernel_log {
        Some(log) if !log.xids.is_empty() => {
            let xids: Vec<String> = log.xids.iter().take(8).map(u32::to_string).collect();
            Some(format!("The kernel log has Xid {}.", xids.join(", ")))
        }
        None if cx.has_linux_driver() => Some("The kernel log was not readable.".to_owned()),
        _ => None,
    };
    Some(unknown(cx, failure).with_evidence(nvml).with_evidence(log))
}

fn unknown(cx: &Context, failure: &StepFailure) -> Finding {
    let cause = match failure.kind {
        FailureKind::Hang | FailureKind::Crash(_) => &causes::HANG_OR_CRASH,
        FailureKind::Error(_) | FailureKind::Other(_) => &causes::OTHER_ERROR,
    };
    let stuck_uvm =
        failure.error() == Some(code::UNKNOWN) && cx.has_linux_driver() && cx.nvml_sees_gpu();
    let fix = match failure.kind {
        FailureKind::Hang if cx.run.is_none() => {
            cx.read_log(&format!("{} If the machine is only very slow, raise `--timeout`.", cause.fix))
        }
        _ if stuck_uvm => cx
            .read_log("Look for the driver's errors in the kernel log. Then end all CUDA programs and reload the nvidia_uvm module, or reboot, which often clears this error."),
        _ => cx.read_log(cause.fix),
    };
    let clause = match failure.error() {
        Some(code::OUT_OF_MEMORY) => format!("{} (out of memory)", failure.clause()),
        _ => failure.clause(),
    };
    Finding::suspected(cause, "")
        .with_clause(clause)
        .with_fix(fix)
}

/// The first failure of any probe, on a machine where CUDA starts.
pub(super) fn of_later_probe(cx: &Context) -> Option<Finding> {
    let series = cx.measurements.iter().find(|s| s.has_failure())?;
    let failure = StepFailure::in_series(series);
    let evidence = match series.outcome {
        Outcome::Measured => format!("{} Other attempts worked.", failure.sentence()),
        _ => failure.sentence(),
    };
    let in_library = series
        .known_metric()
        .is_some_and(|m| m.section == Section::Library);
    let generation = cx.gpu.as_ref().and_then(|gpu| gpu.generation());
    Some(match failure.kind {
        FailureKind::Error(code::INSUFFICIENT_DRIVER) => Finding::suspected(&causes::OLD_DRIVER, evidence)
            .with_clause("a CUDA runtime on this machine needs a newer driver")
            .with_fix(cx.newer_driver_or("use a runtime that this driver supports")),
        // Current agents skip a cuBLAS that is older than the card, but reports from the first
        // release have this timeout.
        FailureKind::Hang if in_library && generation >= Some(Generation::Blackwell) => {
            Finding::suspected(&causes::SLOW_LIBRARY, evidence)
                .with_evidence("A library from before CUDA 12.8 has no machine code for this card, and the driver compiles it instead.".to_owned())
        }
        _ => unknown(cx, &failure).with_evidence(evidence),
    })
}
