//! The card itself, or its place in the machine.

use super::Cause;
use crate::diagnosis::{Check, Look, check};

pub(super) static HARDWARE_CAUSES: &[&Cause] = &[
    &GPU_LOST,
    &GPU_POWER,
    &GPU_MEMORY_FAULT,
    &GPU_NEEDS_RESET,
    &PCI_RESOURCES,
];

pub static GPU_LOST: Cause = Cause {
    id: "gpu-lost",
    name: "A GPU has fallen off the bus",
    clause: "a GPU has fallen off the PCI bus",
    mechanism: "The card stops answering, most often for want of power, from heat, or through a \
        bad slot or riser. One lost card can stop CUDA on all of a machine's GPUs.",
    detection: "Xid 79 in the kernel log, NVML's error 15, or a PCI device that does not answer.",
    checks: &[Check {
        on: check::HOST,
        lines: &[Look::Xids, Look::Cards],
        shows: "The log has Xid 79, or the card is gone from the list or shows `rev ff`.",
    }],
    fix: "Switch the machine off and on. If it happens again, check the card's power supply, \
        cooling and seat.",
    needs_root: true,
    needs_reboot: true,
    trade_off: "That ends every job on the machine.",
    ..Cause::DEFAULTS
};

pub static GPU_POWER: Cause = Cause {
    id: "gpu-power",
    name: "The card lacks power",
    clause: "the card's power cables are not connected",
    mechanism: "The driver refuses a card whose extra power connectors are not all fed. \
        Data-centre cards take a CPU-style (EPS) cable, which looks like a PCIe one.",
    detection: "NVML's error 8, or the kernel log.",
    checks: &[Check {
        on: check::HOST,
        lines: &[Look::DriverLog],
        shows: "The log says that the GPU does not have the `necessary power cables` connected.",
    }],
    fix: "Switch the machine off, and connect all of the card's power cables.",
    ..Cause::DEFAULTS
};

pub static GPU_MEMORY_FAULT: Cause = Cause {
    id: "gpu-memory-fault",
    name: "The GPU's memory has failed",
    clause: "the GPU has had an uncorrectable ECC error in its memory",
    mechanism: "After an error that ECC cannot correct, the GPU refuses work until it is reset, \
        which retires the bad memory.",
    detection: "Error 214, NVML's count of such errors, or Xid 48, 64, 95 or 140 in the kernel \
        log.",
    checks: &[Check {
        on: check::HOST,
        lines: &[Look::EccErrors, Look::Xids],
        shows: "The count is above 0, or the log has Xid 48, 64, 95 or 140.",
    }],
    fix: "Reset the GPU, or reboot. If the errors come back, the card is faulty: have it replaced.",
    needs_root: true,
    needs_reboot: true,
    trade_off: "That ends every job on the GPU.",
    ..Cause::DEFAULTS
};

pub static GPU_NEEDS_RESET: Cause = Cause {
    id: "gpu-needs-reset",
    name: "The GPU has stopped, and needs a reset",
    clause: "the GPU has stopped answering the driver, and needs a reset",
    mechanism: "The card's firmware (GSP) or its NVLink can fail while the card stays on the bus. \
        Driver calls then hang for seconds, or fail.",
    detection: "Xid 62, 74, 119, 120 or 143 in the kernel log, or NVML's error 16.",
    checks: &[Check {
        on: check::HOST,
        lines: &[Look::Xids],
        shows: "The log has Xid 62, 74, 119, 120 or 143.",
    }],
    fix: "Reset the GPU, or reboot. If it happens again, try another driver release before you \
        suspect the card.",
    needs_root: true,
    needs_reboot: true,
    trade_off: "That ends every job on the GPU.",
    ..Cause::DEFAULTS
};

pub static PCI_RESOURCES: Cause = Cause {
    id: "pci-resources",
    name: "The card's memory has no PCI address",
    clause: "the firmware gave the card's memory (its BAR) no PCI address",
    mechanism: "Data-centre cards, and machines with many cards, need more address space than \
        lies below 4 GiB. Firmware that does not offer it leaves the card's memory windows \
        unassigned.",
    detection: "The card's `resource` file in /sys, or the kernel log.",
    checks: &[Check {
        on: check::HOST,
        lines: &[Look::CardRegions, Look::DriverLog],
        shows: "A region is `unassigned` or `ignored`, or the log says that a `PCI I/O region` \
            of the card is invalid.",
    }],
    fix: "Turn on Above 4G Decoding in the firmware, and boot by UEFI. If that is not enough, add \
        `pci=realloc` to the kernel's command line.",
    needs_root: true,
    needs_reboot: true,
    ..Cause::DEFAULTS
};
