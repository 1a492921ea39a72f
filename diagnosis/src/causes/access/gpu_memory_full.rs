use firstcall_report::cuda_error as code;
use firstcall_report::trace::CallRole;

use crate::causes::prelude::*;

pub(crate) static CAUSE: Cause = Cause {
    id: "gpu-memory-full",
    name: "The GPU's memory is full",
    clause: "the GPU has too little free memory",
    class: Class::Local,
    mechanism: "A context takes some hundreds of MiB. Another process may hold all of the memory, \
        even while it is idle, as JAX and TensorFlow do by default.",
    symptoms: &[
        "CUDA out of memory",
        "OOM although my model is small",
        "another process holds the GPU's memory",
    ],
    errors: Errors {
        usually: &[
            Cuda(2),
            Text(Message::CublasNotInitialized),
            Text(Message::CudnnNotInitialized),
        ],
        often: &[Cuda(46)],
        sometimes: &[],
    },
    detection: "Error 2 from a context or an allocation. NVML's free memory proves it.",
    checks: &[
        Check {
            on: check::ANYWHERE,
            lines: &[Look::GpuMemory],
            shows: "Less is free than the program needs. A context alone can take up to 1 GiB.",
        },
        Check {
            on: check::JETSON,
            lines: &[Look::HostMemory],
            shows: "Little memory is available. A Jetson's GPU shares it with the CPU.",
        },
    ],
    fix: "See what holds the memory. If it is another process, end it or use another GPU. If it is \
        your own program, use a smaller batch or model.",
    needs: Needs::Nothing,
    guides: &[],
    trade_off: None,
    undo: None,
    example: None,
    rules: &[
        &OfMachine(Stage::Start(Layer::Memory), for_context),
        &OfProgram(Stage::Failure, for_allocation),
    ],
};

/// A context takes up to this much of the largest cards.
const CONTEXT_MIB: u64 = 1024;

fn for_context(machine: &Machine) -> Option<Finding> {
    // cuInit takes none of the GPU's memory.
    if machine.start.failure.as_ref()?.before_context {
        return None;
    }
    let finding = match (machine.error()?, machine.conditions.free_memory_mib) {
        (code::OUT_OF_MEMORY | code::DEVICE_UNAVAILABLE, Some(free @ ..CONTEXT_MIB)) => {
            Finding::proven(&CAUSE, format!("NVML shows only {free} MiB free."))
        }
        (code::OUT_OF_MEMORY, None) => Finding::suspected(&CAUSE, ""),
        _ => return None,
    };
    Some(finding.with_fix(Fix::new(CAUSE.fix).look(machine, Look::Overview)))
}

fn for_allocation(program: &Program) -> Option<Finding> {
    let failure = program.failure_with(code::OUT_OF_MEMORY)?;
    // Pinning fails when the host's memory is short, and not the GPU's.
    if failure.role == Some(CallRole::Pin) {
        return None;
    }
    let free = program.conditions.free_memory_mib;
    let free = free.map(|free| format!("With the program ended, the GPU has {free} MiB free."));
    let fix = Fix::new("Ask for less, or see what else holds the GPU's memory.");
    let finding = Finding::suspected(&CAUSE, failure.sentence()).with_evidence(free);
    Some(finding.with_fix(fix.look(program, Look::Overview)))
}
