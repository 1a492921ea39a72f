use firstcall_report::nvml_error;

use super::signs;
use crate::causes::prelude::*;

pub(crate) static CAUSE: Cause = Cause {
    id: "gpu-needs-reset",
    name: "The GPU has stopped, and needs a reset",
    clause: "the GPU has stopped answering the driver, and needs a reset",
    class: Class::Local,
    mechanism: "The card's firmware (GSP) or its NVLink can fail while the card stays on the bus. \
        Driver calls then hang for seconds, or fail.",
    symptoms: &[
        "nvidia-smi hangs, or shows ERR!",
        "timeout waiting for an RPC from the GSP",
        "the GPU requires a reset",
    ],
    errors: Errors {
        usually: &[Cuda(220), Nvml(16), Text(Message::Xid119)],
        often: &[Cuda(999), Nvml(999), Text(Message::NoDeviceHandle)],
        sometimes: &[
            Cuda(3),
            Cuda(46),
            Cuda(100),
            Cuda(101),
            Text(Message::NoDevicesWereFound),
            Text(Message::RminitadapterFailed),
        ],
    },
    detection: "Xid 62, 74, 119, 120 or 143 in the kernel log, or NVML's error 16.",
    checks: &[Check {
        on: check::HOST,
        lines: &[Look::Xids],
        shows: "The log has Xid 62, 74, 119, 120 or 143.",
    }],
    fix: "Reset the GPU, or reboot. If it happens again, try another driver release before you \
        suspect the card.",
    needs: Needs::RootAndReboot,
    guides: &[],
    trade_off: Some("That ends every job on the GPU."),
    undo: None,
    example: None,
    rules: &[&OfMachine(Stage::CardFault, find)],
};

fn find(machine: &Machine) -> Option<Finding> {
    let signs = [
        signs::xid(machine, &[119, 120, 62, 143, 74]),
        signs::nvml(machine, nvml_error::RESET_REQUIRED),
    ];
    signs::finding(machine, &CAUSE, signs::fault_lasts(machine), &signs)
}
