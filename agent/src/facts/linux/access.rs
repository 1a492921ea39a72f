//! What this process may use, and what confines it. No device is opened, so none is woken.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use firstcall_report::{Access, DeviceFiles};
use rustix::fs::Access as Mode;
use rustix::io::Errno;

use super::{RootFs, parse};

/// A variable that each of Slurm, PBS, LSF, Grid Engine and HTCondor sets in its jobs. For Grid
/// Engine, `JOB_ID` is too common a name, and `SGE_ROOT` is set in login shells too.
const SCHEDULERS: [&str; 5] = [
    "SLURM_JOB_ID",
    "PBS_JOBID",
    "LSB_JOBID",
    "SGE_TASK_ID",
    "_CONDOR_SLOT",
];

/// SELinux's type for a container's processes, and its name up to RHEL 7.
const CONTAINER_TYPES: [&str; 2] = [":container_t:", ":svirt_lxc_net_t:"];

pub(super) fn describe(root: &RootFs, jetson: bool) -> Access {
    let status = root.read("proc/self/status").unwrap_or_default();
    let label = root.read("proc/self/attr/current");
    let limits = root.read("proc/self/limits").unwrap_or_default();
    Access {
        root: Some(rustix::process::geteuid().is_root() && std::env::var_os("SUDO_USER").is_none()),
        device_files: Some(if jetson {
            state_of(&root.0.join("dev/nvmap"))
        } else {
            device_files(root)
        }),
        device_selection: None,
        batch_job: Some(
            SCHEDULERS
                .iter()
                .any(|name| std::env::var_os(name).is_some()),
        ),
        seccomp: parse::field(&status, "Seccomp").map(|mode| mode != "0"),
        selinux: label.map(|label| CONTAINER_TYPES.iter().any(|name| label.contains(name))),
        address_space_mib: parse::address_space_mib(&limits),
    }
}

fn device_files(root: &RootFs) -> DeviceFiles {
    let gpus: Vec<_> = root
        .list("dev/nvidia[0-9]*")
        .iter()
        .map(|file| state_of(file))
        .collect();
    // A scheduler or a container may allow only some of the GPUs.
    let best_gpu = gpus
        .iter()
        .find(|state| **state == DeviceFiles::Usable)
        .or(gpus.first());
    // The driver's helper makes this one when it is first needed.
    let uvm = Some(state_of(&root.0.join("dev/nvidia-uvm"))).filter(|s| *s != DeviceFiles::Missing);
    let control = state_of(&root.0.join("dev/nvidiactl"));
    let needed = [control, best_gpu.copied().unwrap_or(DeviceFiles::Missing)];
    let mut needed = needed.into_iter().chain(uvm);
    needed
        .find(|state| *state != DeviceFiles::Usable)
        .unwrap_or(DeviceFiles::Usable)
}

fn state_of(file: &Path) -> DeviceFiles {
    // Joining root's group would give away far more than the GPU.
    let for_group = |file: std::fs::Metadata| file.mode() & 0o066 == 0o060 && file.gid() != 0;
    match rustix::fs::access(file, Mode::READ_OK | Mode::WRITE_OK) {
        Ok(()) => DeviceFiles::Usable,
        Err(Errno::NOENT) => DeviceFiles::Missing,
        Err(Errno::PERM) => DeviceFiles::Blocked,
        Err(Errno::ACCESS) if file.metadata().is_ok_and(for_group) => DeviceFiles::GroupOnly,
        Err(Errno::ACCESS) => DeviceFiles::Denied,
        Err(_) => DeviceFiles::Other,
    }
}
