use super::failed_step;
use crate::causes::prelude::*;

pub(crate) static CAUSE: Cause = Cause {
    id: "other-error",
    name: "A call failed",
    clause: "a call failed",
    class: Class::Symptom,
    mechanism: "The driver or a library returned an error, or a wrong result, and no fact shows \
        why.",
    symptoms: &[
        "CUDA gives an error that I cannot find",
        "CUDA unknown error",
    ],
    errors: Errors::NONE,
    detection: "The report names the step and the code, also one that is newer than the agent.",
    checks: &[Check::BY_MEASURING],
    fix: "Look for the driver's errors in the system's log. Link this report when you ask for \
        help.",
    needs: Needs::Nothing,
    guides: &[],
    trade_off: None,
    undo: None,
    example: None,
    rules: &[
        &OfMachine(Stage::Start(Layer::Unknown), at_start),
        &OfProgram(Stage::Failure, in_program),
        &OfProbes(Stage::ProbeFailure, in_later_probe),
    ],
};

fn at_start(machine: &Machine) -> Option<Finding> {
    failed_step::at_start(machine, &CAUSE)
}

fn in_program(program: &Program) -> Option<Finding> {
    failed_step::in_program(program, &CAUSE)
}

fn in_later_probe(probes: &Probes) -> Option<Finding> {
    failed_step::in_later_probe(probes, &CAUSE)
}
