//! Giving a process the device files, the memory and the system calls that CUDA needs.

use super::{Fix, UNTIL_REBOOT};
use crate::ContainerRuntime;
use crate::diagnosis::causes;
use crate::diagnosis::context::Context;
use crate::diagnosis::platform::Platform;

impl Context<'_> {
    pub(in crate::diagnosis) fn create_device_files(&self) -> Fix {
        self.root_fix(causes::DEVICE_FILES_MISSING.fix, &["sudo nvidia-smi -L"])
            .with_expiry("Without nvidia-modprobe it lasts until the next reboot.")
    }

    /// Lets this user open the device files. `by_group` says that their group already may.
    pub(in crate::diagnosis) fn open_device_files(&self, by_group: bool) -> Fix {
        let is_jetson = self.host.jetson.is_some();
        let pattern = if is_jetson {
            "/dev/nvmap"
        } else {
            "/dev/nvidia*"
        };
        // Lists the groups of the files that only their group may open. Root's group is left out,
        // because joining it gives away far more than the GPU.
        let groups = |format: &str| {
            format!(
                r"find {pattern} -maxdepth 0 -perm -g=rw ! -perm -o=rw ! -gid 0 -printf '{format}\n' | sort -u"
            )
        };
        match (self.platform, by_group) {
            (Platform::Container(Some(ContainerRuntime::Podman)), true) => Fix::new(
                "Start the container with `--group-add keep-groups`, as a user who is in the files' group.",
            ),
            (Platform::Container(_), true) => Fix::new(
                "Add the files' group, usually video, to the container's user with `--group-add NUMBER`. This prints the number:"
            )
            .line(groups("%G")),
            (_, true) => self.root_fix(
                "Add the user to the files' group, and log in again. Restart a service that runs as that user.",
                &[&format!("{} | xargs -I {{}} sudo usermod -aG {{}} \"$(id -un)\"", groups("%g"))],
            ),
            _ if is_jetson => self.root_fix(
                "Jetson Linux's udev rules give the GPU's files to the group video, so apply them again. \
                 The user must be in that group too.",
                &["sudo udevadm trigger"],
            ),
            _ => self
                .root_fix(
                    "Open the files to every user, which is the driver's default. If they close again, \
                     look for NVreg_DeviceFileMode in /etc/modprobe.d, or a udev rule.",
                    &["sudo chmod a+rw /dev/nvidiactl /dev/nvidia[0-9]* /dev/nvidia-uvm*"],
                )
                .with_expiry(UNTIL_REBOOT),
        }
    }

    /// For SELinux.
    pub(in crate::diagnosis) fn allow_container_devices(&self) -> Fix {
        self.root_fix(
            causes::SELINUX.fix,
            &["sudo setsebool -P container_use_devices on"],
        )
    }

    pub(in crate::diagnosis) fn lift_seccomp_filter(&self) -> Fix {
        let kind = match self.platform {
            Platform::Container(Some(ContainerRuntime::Kubernetes)) => {
                "For a pod, set the `seccompProfile` type to `Unconfined`."
            }
            Platform::Container(_) => {
                "Start the container with `--security-opt seccomp=unconfined`."
            }
            _ => "In a systemd service, the filter is `SystemCallFilter=`.",
        };
        Fix::new(format!("{} {kind}", causes::SANDBOX.fix))
    }
}

impl Fix {
    pub(in crate::diagnosis) fn lift_address_limit() -> Self {
        Self::new("Lift the limit. If that is refused, it is a hard one, from /etc/security/limits.conf or a service's LimitAS.")
            .line("ulimit -v unlimited")
            .with_expiry("It lasts for this shell only.")
    }

    /// For AddressSanitizer.
    pub(in crate::diagnosis) fn unprotect_shadow_gap() -> Self {
        Self::new(causes::SANITIZER.fix)
            .line("export ASAN_OPTIONS=protect_shadow_gap=0${ASAN_OPTIONS:+:$ASAN_OPTIONS}")
            .with_expiry("It lasts for this shell only.")
    }

    /// A fix with `text`, and the line that shows what holds the GPU's memory.
    pub(in crate::diagnosis) fn show_memory(text: &str) -> Self {
        Self::new(text).line("nvidia-smi")
    }
}
