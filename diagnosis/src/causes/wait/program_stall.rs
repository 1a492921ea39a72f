use firstcall_report::{Nanos, text};

use crate::causes::prelude::*;

pub(crate) static CAUSE: Cause = Cause {
    id: "program-stall",
    name: "One thread's call stalls the others",
    clause: "a slow call in one thread stalls the GPU work of another",
    class: Class::PartOfWait,
    mechanism: "Loading code, pinning, freeing and creating a context hold locks in the driver, and \
        some first wait for every running kernel. Other threads' launches wait behind them.",
    symptoms: &[
        "latency spikes while another thread loads a model",
        "cudaFree blocks my other threads",
    ],
    errors: Errors::NONE,
    detection: "`firstcall explain -- COMMAND` sees a launch, or a copy or synchronisation that is \
        usually brief, wait for 50 ms or more while another thread is in such a call.",
    checks: &[Check::BY_EXPLAINING],
    fix: "Load modules, run each kernel once and pin memory before the work that must not wait. \
        Reuse memory, or free it with cudaFreeAsync.",
    needs: Needs::Nothing,
    guides: &[],
    trade_off: Some("The start takes longer by what is moved into it."),
    undo: None,
    example: None,
    rules: &[&OfProgram(Stage::Account, find)],
};

/// Stalls are a fault from this total on. A single shorter one is common while a program starts.
const LONG: Nanos = Nanos::from_millis(100);

fn find(program: &Program) -> Option<Finding> {
    let wait = &program.run.wait;
    let longest = wait.stalls.first()?;
    let total: Nanos = wait.stalls.iter().map(|stall| stall.total_ns).sum();
    let count: usize = wait.stalls.iter().map(|stall| stall.count as usize).sum();
    let evidence = format!(
        "{} took {total} in all. In the longest, of {}, {}.",
        text::count(count, "stall"),
        longest.ns,
        longest.description(),
    );
    // An overlap does not show that one call held up the other.
    let finding = Finding::suspected(&CAUSE, evidence);
    Some(
        finding
            .with_cost(total.min(wait.ns))
            .optional_if(total < LONG),
    )
}
