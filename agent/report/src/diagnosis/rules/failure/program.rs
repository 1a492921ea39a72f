//! Why a traced program did not get to use the GPU.

use crate::diagnosis::context::Context;
use crate::diagnosis::start::StepFailure;
use crate::diagnosis::{Finding, Fix, Line, Look, Status, causes};
use crate::trace::{Call, Library, Process, Run, Step};
use crate::{ComputeMode, Gpu, Nanos, cuda_error as code, text};

/// A command that ends within this time of an error is taken to have ended because of it.
pub(super) const FATAL_WITHIN: Nanos = Nanos::from_millis(2_000);

/// Libraries often try something, get an error and carry on. So an error matters only in a command
/// that failed or launched no kernel.
fn failed_or_ran_no_kernel(cx: &Context) -> bool {
    cx.run
        .is_some_and(|run| run.first_kernel().is_none() || run.failed())
}

/// The driver calls that failed in `process`.
fn failed_calls<'a>(
    cx: &'a Context,
    process: &'a Process,
) -> impl Iterator<Item = (&'a Call, StepFailure)> {
    // Compilers have their own error codes. "Not found" is normal when a program looks for a
    // kernel.
    let of_driver =
        |call: &&Call| call.result.is_none() || ![Step::Jit, Step::Compile].contains(&call.step);
    let calls = process.calls.iter().filter(of_driver);
    let calls = calls.filter(|call| call.result != Some(code::NOT_FOUND));
    calls.filter_map(|call| {
        let run = cx.run?;
        let failure = StepFailure::in_call(run, call)?;
        let survived = continued_after(run, process, call);
        Some((
            call,
            StepFailure {
                survived,
                ..failure
            },
        ))
    })
}

/// Whether `process` got past the failed `call`, or the command used the GPU and ran on for long.
fn continued_after(run: &Run, process: &Process, call: &Call) -> bool {
    let later = process
        .calls
        .iter()
        .filter(|other| other.start_ns >= call.end());
    let mut worked = later.filter(|other| other.succeeded());
    worked.any(|other| other.step == call.step || other.step == Step::FirstLaunch)
        || run.first_kernel().is_some() && run.wall.saturating_sub(call.end()) >= FATAL_WITHIN
}

/// The last driver call that crashed or hung, or that gave an error in a command that failed or
/// launched no kernel.
pub(super) fn failed_call(cx: &Context) -> Option<StepFailure> {
    let processes = cx.run?.processes().iter();
    let all = processes.flat_map(|process| failed_calls(cx, process));
    let counts = |(_, failure): &(&Call, StepFailure)| {
        failure.error().is_none() || failed_or_ran_no_kernel(cx)
    };
    let last = all.filter(counts).max_by_key(|(call, _)| call.start_ns);
    last.map(|(_, failure)| failure)
}

pub(super) fn fork(cx: &Context) -> Option<Finding> {
    let forks = cx.run?.processes().iter().filter(|p| p.forked_after_init);
    let mut failed = forks.flat_map(|process| failed_calls(cx, process));
    let (_, failure) =
        failed.find(|(_, failure)| failure.error() == Some(code::NOT_INITIALIZED))?;
    let evidence = "That process is a fork of one that had called cuInit.".to_owned();
    failed_or_ran_no_kernel(cx).then(|| {
        Finding::new(&causes::FORK, failure.status_as_cause(), failure.sentence())
            .with_evidence(evidence)
    })
}

/// The CUDA runtime can refuse a forked child without calling the driver. Then no call is seen to
/// fail, and the only signs are the fork and the lack of a kernel.
pub(super) fn fork_without_kernel(cx: &Context) -> Option<Finding> {
    let run = cx.run.filter(|run| run.interruption.is_none())?;
    let applies =
        cx.trace()?.forked_after_init && run.first_kernel().is_none() && failed_call(cx).is_none();
    let evidence = "A process forked after it had called cuInit, and no kernel was launched. No traced \
                call failed, but the CUDA runtime can refuse such a child without calling the driver.";
    applies.then(|| Finding::suspected(&causes::FORK, evidence))
}

/// The program asked for a device beyond those that it can see.
pub(super) fn no_such_device(cx: &Context) -> Option<Finding> {
    let visible = cx
        .conditions
        .visible_gpu_count
        .or(cx.conditions.gpu_count)?;
    let processes = cx.run?.processes().iter();
    let all = processes.flat_map(|process| failed_calls(cx, process));
    let refused = all.filter(|(_, failure)| failure.error() == Some(code::INVALID_DEVICE));
    let (device, failure) = refused
        .filter_map(|(call, failure)| Some((call.device?, failure)))
        .filter(|(device, _)| *device >= visible)
        .min_by_key(|(_, failure)| failure.survived)?;
    let evidence = format!(
        "It asked for device {device}, and sees {}.",
        text::count(visible as usize, "GPU")
    );
    failed_or_ran_no_kernel(cx)
        .then(|| Finding::new(&causes::NO_SUCH_DEVICE, failure.status_as_cause(), evidence))
}

pub(super) fn exclusive_gpu(cx: &Context) -> Option<Finding> {
    let failure =
        failed_call(cx).filter(|failure| failure.error() == Some(code::DEVICE_UNAVAILABLE))?;
    let evidence = "The GPU is in exclusive mode, which admits one process at a time.".to_owned();
    let text = "Give each process its own GPU before its first CUDA call, with CUDA_VISIBLE_DEVICES or `torch.cuda.set_device`.";
    let finding = Finding::new(
        &causes::SHARED_GPU,
        failure.status_as_cause(),
        failure.sentence(),
    )
    .with_evidence(evidence);
    let clause = "the GPU is in exclusive mode, and another process holds it";
    (cx.conditions.compute_mode == Some(ComputeMode::Exclusive)).then(|| {
        finding
            .with_clause(clause)
            .with_fix(Fix::new(text).alternative())
    })
}

pub(super) fn old_driver(cx: &Context) -> Option<Finding> {
    let (run, trace, supported) = (cx.run?, cx.trace()?, cx.driver_cuda()?);
    let major: u32 = supported.split('.').next()?.parse().ok()?;
    let has_context = trace
        .calls()
        .any(|call| call.step == Step::Context && call.succeeded());
    if has_context || run.first_kernel().is_some() {
        return None;
    }
    let loaded = trace
        .libraries
        .iter()
        .filter(|library| library.folder.is_some());
    let newest = loaded.filter_map(Library::cuda_major).max();
    let (status, evidence) = match newest {
        Some(wanted) if wanted > major => (
            Status::Proven,
            format!("The program loaded the libraries of CUDA {wanted}."),
        ),
        // A runtime that is linked in asks for the version, and goes no further if that is too low.
        None if trace.processes.is_empty() && !run.ending.is_success() => (
            Status::Suspected,
            "The program asked the driver for its version, and then failed without starting CUDA."
                .to_owned(),
        ),
        _ => return None,
    };
    let limit = format!("This driver supports CUDA up to {supported}.");
    let finding = Finding::new(&causes::OLD_DRIVER, status, evidence).with_evidence(limit);
    Some(
        finding
            .with_fix(cx.newer_driver_or(&format!("use a build of the program for CUDA {major}"))),
    )
}

pub(super) fn no_code(cx: &Context) -> Option<Finding> {
    let (failure, cause) = (failed_call(cx)?, &causes::NO_CODE_FOR_GPU);
    // After a kernel has run, the error may be one that the program got past.
    let status = Status::proven_if(cx.run?.first_kernel().is_none() && !failure.survived);
    let finding = Finding::new(cause, status, failure.sentence());
    match failure.error()? {
        code::NO_BINARY_FOR_GPU => Some(for_architecture(finding, cx.gpu.as_ref())),
        code::UNSUPPORTED_PTX_VERSION => {
            let limit = cx
                .driver_cuda()
                .map(|cuda| format!("This driver compiles PTX of CUDA {cuda} or older."));
            let fix =
                cx.newer_driver_or("rebuild with machine code for this GPU (`nvcc -arch=native`)");
            let clause = "the program's PTX is from a newer toolkit than this driver can compile";
            Some(
                finding
                    .with_evidence(limit)
                    .with_clause(clause)
                    .with_fix(fix),
            )
        }
        _ => None,
    }
}

fn for_architecture(finding: Finding, gpu: Option<&Gpu>) -> Finding {
    let Some(generation) = gpu.and_then(Gpu::generation) else {
        return finding;
    };
    let hint = match (generation.last_cuda(), generation.first_cuda()) {
        (Some(last), _) => format!(
            " CUDA {last} is the last that supports it, and many wheels for its later versions have dropped it already."
        ),
        (_, Some((major, minor))) => {
            format!(" That takes a build for CUDA {major}.{minor} or later.")
        }
        _ => String::new(),
    };
    let fix = Fix::new(format!("{}{hint}", finding.cause.fix));
    let capability = gpu.and_then(Gpu::capability);
    let capability =
        capability.map(|(major, minor)| format!(", with compute capability {major}.{minor}"));
    finding
        .with_evidence(format!(
            "The card is of the {} generation{}.",
            generation.label(),
            capability.unwrap_or_default()
        ))
        .with_fix(fix)
}

pub(super) fn sanitizer(cx: &Context) -> Option<Finding> {
    let applies = cx.error_is(&[code::OUT_OF_MEMORY]) && cx.trace()?.has_loaded("libasan");
    let fix = Fix::in_shell(causes::SANITIZER.fix, Line::unprotect_shadow_gap());
    applies.then(|| {
        Finding::suspected(&causes::SANITIZER, "The program has loaded libasan.").with_fix(fix)
    })
}

pub(super) fn out_of_memory(cx: &Context) -> Option<Finding> {
    let failure = failed_call(cx).filter(|failure| failure.error() == Some(code::OUT_OF_MEMORY))?;
    // Pinned allocations fail when host memory is short, and not the GPU's.
    if failure.step.contains("Host") {
        return None;
    }
    let free = cx.conditions.free_memory_mib;
    let free = free.map(|free| format!("With the program ended, the GPU has {free} MiB free."));
    let text = "Ask for less, or see what else holds the GPU's memory.";
    let finding =
        Finding::suspected(&causes::GPU_MEMORY_FULL, failure.sentence()).with_evidence(free);
    Some(finding.with_fix(Fix::new(text).look(cx, Look::Overview)))
}

/// A hardware fault that appeared after the driver had started.
pub(super) fn card_fault_after_start(cx: &Context) -> Option<Finding> {
    let failure = failed_call(cx)?;
    let finding = super::hardware_fault(cx)?;
    Some(
        Finding {
            status: Status::Suspected,
            ..finding
        }
        .with_evidence(failure.sentence()),
    )
}
