use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

/// What this process may use, and what confines it.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Access {
    /// The user is root, and not through `sudo`.
    pub root: Option<bool>,
    pub device_files: Option<DeviceFiles>,
    pub device_selection: Option<DeviceSelection>,
    /// It runs in a job of Slurm or another scheduler.
    pub batch_job: Option<bool>,
    /// A seccomp filter checks its system calls.
    pub seccomp: Option<bool>,
    /// SELinux confines it as a container.
    pub selinux: Option<bool>,
    /// `ulimit -v`, where one is set.
    pub address_space_mib: Option<u64>,
}

/// The state of `/dev/nvidiactl` and the GPUs' own device files, for this process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DeviceFiles {
    /// It may open the control file and at least one GPU.
    Usable,
    Missing,
    /// Permission is denied, and a group that the process is not in has it.
    GroupOnly,
    /// Permission is denied, and joining a group would not help.
    Denied,
    /// A device cgroup forbids them, whatever their mode.
    Blocked,
    #[serde(other)]
    Other,
}

/// What `CUDA_VISIBLE_DEVICES` selects. Its value is never recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DeviceSelection {
    Valid,
    /// Its first entry is no GPU of this machine, so CUDA sees none.
    NoMatch,
    /// It names a GPU twice, which CUDA refuses.
    Repeated,
    #[serde(other)]
    Other,
}
