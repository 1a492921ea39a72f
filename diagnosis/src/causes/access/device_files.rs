//! What the causes that lie in the device files share.

use firstcall_report::{DeviceFiles, nvml_error};

use crate::causes::prelude::*;

/// The state of the device files, where it can be why CUDA does not start.
pub(super) fn state(machine: &Machine) -> Option<DeviceFiles> {
    if machine.is_wsl() || machine.lacks_libcuda() {
        return None;
    }
    match machine.access.device_files? {
        DeviceFiles::Missing | DeviceFiles::Usable if machine.nvml_sees_gpu() => None,
        state => Some(state),
    }
}

/// The files' mode allows this user, and NVML was refused all the same.
pub(super) fn is_refused(machine: &Machine) -> bool {
    state(machine) == Some(DeviceFiles::Usable)
        && machine.system.nvml_error == Some(nvml_error::NO_PERMISSION)
}

/// Why this process cannot open the files, whether by their mode or for another reason.
pub(super) fn denial(machine: &Machine) -> Option<&'static str> {
    match state(machine)? {
        DeviceFiles::Denied | DeviceFiles::GroupOnly if machine.is_jetson() => {
            Some("This process may not open /dev/nvmap.")
        }
        DeviceFiles::Denied | DeviceFiles::GroupOnly => Some(
            "This process may not open one of /dev/nvidiactl, /dev/nvidia-uvm and the GPU's own device file.",
        ),
        _ if is_refused(machine) => {
            Some("The device files' mode allows this user, so something else forbids them.")
        }
        _ => None,
    }
}

pub(super) const BLOCKED: &str = "The device files are there, but a device cgroup forbids them.";
