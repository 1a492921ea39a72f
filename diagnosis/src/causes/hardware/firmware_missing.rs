use firstcall_report::KernelMessage;

use super::signs;
use crate::causes::prelude::*;

pub(crate) static CAUSE: Cause = Cause {
    id: "firmware-missing",
    name: "The GPU's firmware is missing",
    clause: "the kernel module cannot load the GPU's firmware (GSP)",
    class: Class::Local,
    mechanism: "The module loads firmware of exactly its own release from /lib/firmware/nvidia. A \
        partial installation, or an initial RAM disk that has the module without it, leaves the \
        card unusable.",
    symptoms: &[
        "the GSP firmware fails to load",
        "no devices were found after a partial update",
    ],
    errors: Errors {
        usually: &[],
        often: &[Text(Message::RminitadapterFailed)],
        sometimes: &[Cuda(100), Text(Message::NoDevicesWereFound)],
    },
    detection: "The kernel log says that the firmware could not be loaded.",
    checks: &[Check {
        on: check::HOST,
        lines: &[Look::FirmwareLog, Look::Firmware],
        shows: "The log says that the firmware could not be loaded, and there may be no folder \
            named after the driver's version.",
    }],
    fix: "Install the same driver again, whole, and rebuild the initramfs.",
    needs: Needs::RootAndReboot,
    guides: Guide::LINUX_DRIVER,
    trade_off: None,
    undo: None,
    example: None,
    rules: &[&OfMachine(Stage::CardFault, find)],
};

fn find(machine: &Machine) -> Option<Finding> {
    let sign = signs::logged(
        machine,
        KernelMessage::FirmwareMissing,
        "the firmware could not be loaded",
    );
    let finding = signs::finding(machine, &CAUSE, signs::fault_lasts(machine), &[sign])?;
    Some(finding.with_fix(machine.driver_fix(CAUSE.fix).reboot()))
}
