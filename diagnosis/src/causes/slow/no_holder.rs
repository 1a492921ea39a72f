use firstcall_report::Change;

use super::driver_not_kept_loaded;
use crate::causes::prelude::*;

pub(crate) static CAUSE: Cause = Cause {
    id: "no-holder",
    name: "No process holds the driver",
    clause: "no other process keeps CUDA initialised",
    class: Class::Local,
    mechanism: "Even with persistence mode on, most of cuInit is work that the driver undoes \
        when its last CUDA process ends. While any process has called cuInit, the next one skips \
        that work.",
    symptoms: &[
        "cuInit takes 100 ms even with persistence mode",
        "CUDA starts faster while another program runs",
    ],
    errors: Errors::NONE,
    detection: "Only by experiment: the doctor alternates start-ups with and without a holder \
        process.",
    checks: &[Check::BY_DOCTOR],
    fix: "Leave `firstcall hold` running. It creates no context, so it takes no turn on the \
        GPU.",
    needs: Needs::Nothing,
    guides: &[],
    trade_off: Some(
        "Stop it before updating the driver, resetting the GPU or suspending the \
        machine: CUDA can fail after a suspend that a CUDA process lived through.",
    ),
    undo: None,
    example: None,
    rules: &[&OfMachine(Stage::Delay, find)],
};

pub(super) fn find(machine: &Machine) -> Option<Finding> {
    if driver_not_kept_loaded::find(machine).is_some() {
        return None;
    }
    let finding = Finding::suspected(&CAUSE, "").with_delay(None);
    let tested = machine.decide_by_experiment(finding, &Change::Holder);
    tested.fix_helped?;
    let is_optional = driver_not_kept_loaded::has_other_cause(machine) || !machine.driver_is_slow();
    Some(tested.optional_if(is_optional))
}
