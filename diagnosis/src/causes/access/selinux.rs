use firstcall_report::DeviceFiles;

use super::device_files;
use crate::causes::prelude::*;

pub(crate) static CAUSE: Cause = Cause {
    id: "selinux",
    name: "SELinux keeps the container from the GPU",
    clause: "SELinux denies this container the driver's device files",
    class: Class::Local,
    mechanism: "SELinux's policy forbids containers to use the host's devices, whatever the \
        files' mode.",
    symptoms: &[
        "the GPU works only in a privileged container",
        "insufficient permissions in Podman on RHEL or Fedora",
    ],
    errors: Errors {
        usually: &[],
        often: &[Nvml(4)],
        sometimes: &[Cuda(100)],
    },
    detection: "The process runs as container_t, and may not open the device files.",
    checks: &[Check {
        on: check::HOST,
        lines: &[Look::Selinux],
        shows: "The first file holds 1, so SELinux is enforced, and the second `0 0`.",
    }],
    fix: "Turn on SELinux's boolean container_use_devices, or start this one container with \
        `--security-opt label=disable`.",
    needs: Needs::Root,
    guides: &[],
    trade_off: Some("Every container may then use the devices that it is given."),
    undo: Some("turn the boolean off."),
    example: Some("NVIDIA/nvidia-container-toolkit#33"),
    rules: &[&OfMachine(Stage::Start(Layer::DeviceFiles), find)],
};

pub(super) fn find(machine: &Machine) -> Option<Finding> {
    let access = &machine.access;
    if access.selinux != Some(true) || access.device_files == Some(DeviceFiles::GroupOnly) {
        return None;
    }
    let evidence = format!("{} SELinux confines it.", device_files::denial(machine)?);
    let finding = Finding::suspected(&CAUSE, evidence).with_evidence(machine.nvml_complaint());
    Some(finding)
}
