use firstcall_report::trace::{Activity, ActivityKind, CallRole};

use super::part::Part;
use crate::causes::prelude::*;

pub(crate) static CAUSE: Cause = Cause {
    id: "pinned-memory",
    name: "The program pins much memory",
    clause: "the program pins much host memory",
    class: Class::PartOfWait,
    mechanism: "The kernel must clear and lock every page, and the driver must map it for the GPU. \
        Other threads' CUDA calls can stall meanwhile.",
    symptoms: &["cudaHostAlloc takes seconds", "pin_memory is slow"],
    errors: Errors::NONE,
    detection: "`firstcall explain -- COMMAND` sees the time in cuMemHostAlloc and \
        cuMemHostRegister.",
    checks: &[Check::BY_EXPLAINING],
    fix: "Pin a small buffer and reuse it, or grow the pool after the first answer.",
    needs: Needs::Nothing,
    guides: &[],
    trade_off: Some(
        "Copies from memory that is not pinned are slower, and cannot overlap with kernels.",
    ),
    undo: None,
    example: None,
    rules: &[&OfProgram(Stage::Account, find)],
};

fn find(program: &Program) -> Option<Finding> {
    let is_pinning = |activity: &Activity| {
        activity.kind == ActivityKind::Memory && activity.role() == Some(CallRole::Pin)
    };
    Part::of(program, is_pinning).itemised(&CAUSE, "pinning")
}
