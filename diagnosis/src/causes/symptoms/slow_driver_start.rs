use firstcall_report::trace::Step;

use super::gaps::Gap;
use crate::NORMAL_FIRST_CALL;
use crate::causes::prelude::*;

pub(crate) static CAUSE: Cause = Cause {
    id: "slow-driver-start",
    name: "The driver is slow to start",
    clause: "the driver is slow to start",
    class: Class::Symptom,
    mechanism: "cuInit and a context cost about the same in every program. Where they are slow, \
        the reason is the machine's: a driver that is not kept loaded, a sleeping GPU, many GPUs, \
        other processes starting at the same moment, or a slow release.",
    symptoms: &[
        "cuInit or the first context takes seconds in my program",
        "torch.cuda.init() is slow",
    ],
    errors: Errors::NONE,
    detection: "`firstcall explain -- COMMAND` times both inside the program, and the machine's \
        facts show no cause.",
    checks: &[Check::BY_EXPLAINING],
    fix: "This time is the machine's, and not the program's. Run the doctor, which tests its \
        causes by experiment.",
    needs: Needs::Nothing,
    guides: &[],
    trade_off: None,
    undo: None,
    example: None,
    rules: &[&OfProgram(Stage::Unexplained, find)],
};

fn find(program: &Program) -> Option<Finding> {
    let finding = Gap::DriverStart
        .finding(program, &CAUSE)
        .or_else(|| in_other_process(program))?;
    Some(finding.with_fix(Fix::general(&CAUSE).look(program, Look::Doctor)))
}

/// A slow start in a process that launched no kernel, while another process did.
fn in_other_process(program: &Program) -> Option<Finding> {
    let without_kernel = program
        .timelines
        .iter()
        .filter(|one| one.first_kernel.is_none());
    let time = without_kernel
        .map(|one| one.time_in(&[Step::Init, Step::Context]))
        .max()?;
    let left = time.saturating_sub(program.explained());
    if !program.launched_kernel() || left <= NORMAL_FIRST_CALL {
        return None;
    }
    let words = format!("spent {time} in cuInit and creating contexts");
    let finding = Finding::suspected(
        &CAUSE,
        format!("A process that launched no kernel {words}."),
    );
    Some(
        finding
            .with_clause(format!("another process {words}"))
            .with_cost(left),
    )
}
