use crate::causes::prelude::*;

pub(crate) static CAUSE: Cause = Cause {
    id: "busy-gpu",
    name: "Another job was using the GPU",
    clause: "another job was using the GPU",
    class: Class::Disturbance,
    mechanism: "Processes take turns on a GPU, so beside a running job a launch waits \
        milliseconds for its slice of time, and a context may find no memory.",
    symptoms: &[
        "my kernels are slow while someone else trains",
        "timings vary on a shared GPU",
    ],
    errors: Errors::NONE,
    detection: "NVML's utilisation before and after the run, weighed by the GPU's clock.",
    checks: &[Check {
        on: check::ANYWHERE,
        lines: &[Look::GpuLoad],
        shows: "The GPU is in use while nothing of yours runs.",
    }],
    fix: "Measure again when the GPU is idle.",
    needs: Needs::Nothing,
    guides: &[],
    trade_off: Some("Until then the figures describe the sharing more than the machine."),
    undo: None,
    example: None,
    rules: &[
        &OfProbes(Stage::Delay, of_probes),
        &OfProgram(Stage::Delay, of_program),
    ],
};

fn of_probes(probes: &Probes) -> Option<Finding> {
    busy(probes, Status::Proven)
}

/// The work that NVML saw may be the program's own.
fn of_program(program: &Program) -> Option<Finding> {
    Some(busy(program, Status::Suspected)?.optional_if(!program.driver_is_slow()))
}

fn busy(machine: &Machine, status: Status) -> Option<Finding> {
    if machine.conditions.busy != Some(true) {
        return None;
    }
    let evidence = match machine.conditions.utilization_percent {
        Some(percent) => format!("The GPU was {percent}% busy with other work."),
        None => "The GPU was busy with other work.".to_owned(),
    };
    Some(Finding::new(&CAUSE, status, evidence).with_delay(machine.driver_excess()))
}
