use firstcall_report::{KernelMessage, nvml_error};

use super::signs;
use crate::causes::prelude::*;

pub(crate) static CAUSE: Cause = Cause {
    id: "gpu-power",
    name: "The card lacks power",
    clause: "the card's power cables are not connected",
    class: Class::Local,
    mechanism: "The driver refuses a card whose extra power connectors are not all fed. \
        Data-centre cards take a CPU-style (EPS) cable, which looks like a PCIe one.",
    symptoms: &[
        "the GPU does not have the necessary power cables connected",
        "my Tesla card is not found in a desktop",
    ],
    errors: Errors {
        usually: &[Nvml(8)],
        often: &[Text(Message::NoDeviceHandle)],
        sometimes: &[
            Cuda(100),
            Text(Message::NoDevicesWereFound),
            Text(Message::RminitadapterFailed),
        ],
    },
    detection: "NVML's error 8, or the kernel log.",
    checks: &[Check {
        on: check::HOST,
        lines: &[Look::DriverLog],
        shows: "The log says that the GPU does not have the `necessary power cables` connected.",
    }],
    fix: "Switch the machine off, and connect all of the card's power cables.",
    needs: Needs::Nothing,
    guides: &[],
    trade_off: None,
    undo: None,
    example: None,
    rules: &[&OfMachine(Stage::CardFault, find)],
};

fn find(machine: &Machine) -> Option<Finding> {
    let signs = [
        signs::nvml(machine, nvml_error::INSUFFICIENT_POWER),
        signs::logged(
            machine,
            KernelMessage::NoPowerCable,
            "the card's power cables are not connected",
        ),
    ];
    signs::finding(machine, &CAUSE, true, &signs)
}
