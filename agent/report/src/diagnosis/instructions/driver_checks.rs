//! Checks of the Linux driver and of the cards, which are run on the machine that has them.

use super::checks::Check;

const CARDS: &str = "lspci -k -d 10de:";
const MODULE: &str = "cat /proc/driver/nvidia/version";
/// On Debian, only root has /sbin on the path.
const INSTALLED: &str = "PATH=$PATH:/sbin modinfo -F version nvidia";
const RUNNING: &str = "grep '^nvidia' /proc/modules";
const XIDS: &str = "sudo dmesg | grep 'NVRM: Xid'";
const LOG: &str = "sudo dmesg | grep NVRM | tail -n 20";

pub(super) fn check(cause: &str) -> Option<Check> {
    Some(match cause {
        "driver-not-kept-loaded" => (
            &["nvidia-smi --query-gpu=name,persistence_mode --format=csv"],
            "Persistence mode is `Disabled`. That matters only if no desktop or other process keeps the GPU open.",
        ),
        "gpu-asleep" => (
            &["grep -H . /sys/bus/pci/drivers/nvidia/*/power/runtime_status"],
            "After a minute in which nothing has used the GPU, not even `nvidia-smi`, its status is `suspended`.",
        ),
        "nouveau" => (
            &["grep '^nouveau' /proc/modules", CARDS],
            "nouveau is among the modules, or is the `Kernel driver in use` of a card.",
        ),
        "missing-card" => (
            &[CARDS, "nvidia-smi -L"],
            "`lspci` lists more VGA and 3D controllers than `nvidia-smi` lists GPUs.",
        ),
        "monitor" => (
            &[
                "ps -e -o pid,comm | grep -E 'nvidia-smi|nvtop|nvitop|gpustat|dcgm-exporter|nv-hostengine'",
            ],
            "A monitor is listed. It is the cause only if the start is quicker without it.",
        ),
        "no-hardware" => (&[CARDS], "It prints nothing."),
        "no-driver" => (
            &[CARDS, RUNNING, INSTALLED],
            "A card is listed, but no module is running, and `modinfo` finds none.",
        ),
        "module-not-built" => (
            &[
                "uname -r",
                "find /lib/modules/ -name 'nvidia*.ko*'",
                "PATH=$PATH:/usr/sbin dkms status",
            ],
            "No nvidia.ko is in the running kernel's folder, although another kernel has one or DKMS knows the driver.",
        ),
        "module-unsigned" => (
            &[
                "mokutil --sb-state",
                RUNNING,
                "sudo dmesg | grep -iE 'is rejected|unsigned module'",
            ],
            "Secure Boot is enabled, no NVIDIA module is running, and the log says that a module was refused.",
        ),
        "module-blacklisted" => (
            &[
                "grep -rE '^(blacklist|alias|install) +nvidia(\\s|$)' /etc/modprobe.d /lib/modprobe.d",
                "grep -o '[^ ]*blacklist=[^ ]*' /proc/cmdline",
            ],
            "A file or the kernel's command line names `nvidia`.",
        ),
        "module-not-loaded" => (
            &[INSTALLED, RUNNING],
            "The first line prints a version, and the second nothing.",
        ),
        "needs-open-module" => (
            &[MODULE, LOG],
            "The version does not say `Open Kernel Module`, and the log says that the card `requires use of the NVIDIA open kernel modules`.",
        ),
        "needs-proprietary-module" => (
            &[CARDS, LOG],
            "The card is a Maxwell, Pascal or Volta (its chip begins with GM, GP or GV), and the log says that it `is not supported by open` nvidia.ko.",
        ),
        "card-retired" => (
            &[LOG],
            "The log says that the card is supported through the `Legacy drivers`, and names their branch.",
        ),
        "card-too-new" => (
            &[LOG],
            "The log says that the card `is not supported by the` driver release that is installed.",
        ),
        "firmware-missing" => (
            &[
                "sudo dmesg | grep -iE 'firmware.*(nvidia|gsp)|No firmware image'",
                "ls /lib/firmware/nvidia",
            ],
            "The log says that the firmware could not be loaded, and there may be no folder named after the driver's version.",
        ),
        "card-reserved" => (
            &[CARDS],
            "Each card's `Kernel driver in use` is `vfio-pci` or `pci-stub`.",
        ),
        "driver-updated" => (
            &[MODULE, INSTALLED, "nvidia-smi"],
            "The running module's version is not that of the one on the disk, and `nvidia-smi` says `Driver/library version mismatch`.",
        ),
        "hmm" => (
            &[
                MODULE,
                "cat /sys/module/nvidia_uvm/parameters/uvm_disable_hmm",
            ],
            "The module is the `Open Kernel Module`, and the parameter is `N`. Healthy machines show that too, so it counts only with error 3 from `cuInit`.",
        ),
        "uvm" => (
            &[
                "ls -l /dev/nvidia-uvm",
                "cat /sys/power/suspend_stats/success",
            ],
            "The device file does not exist, or the count of suspends is above 0 and CUDA has given error 999 since the last.",
        ),
        "fabric-manager" => (
            &[
                "systemctl status nvidia-fabricmanager --no-pager",
                "nvidia-smi -q | grep -A2 ' Fabric$'",
            ],
            "The service is missing, inactive or failed, or the fabric's state is `In Progress` or `Not Started`.",
        ),
        "device-files-missing" => (
            &[MODULE, "ls -l /dev/nvidia*"],
            "The module is running, but /dev/nvidiactl or every numbered file, such as /dev/nvidia0, is missing.",
        ),
        "mig-without-instance" => (
            &[
                "nvidia-smi --query-gpu=name,mig.mode.current --format=csv",
                "nvidia-smi -L",
            ],
            "MIG is `Enabled`, and no `MIG` device is listed under the GPU.",
        ),
        "gpu-lost" => (
            &[XIDS, CARDS],
            "The log has Xid 79, or the card is gone from the list or shows `rev ff`.",
        ),
        "gpu-power" => (
            &[LOG],
            "The log says that the GPU does not have the `necessary power cables` connected.",
        ),
        "gpu-memory-fault" => (
            &[
                "nvidia-smi --query-gpu=name,ecc.errors.uncorrected.volatile.total --format=csv",
                XIDS,
            ],
            "The count is above 0, or the log has Xid 48, 64, 95 or 140.",
        ),
        "gpu-needs-reset" => (&[XIDS], "The log has Xid 62, 74, 119, 120 or 143."),
        "pci-resources" => (
            &["lspci -v -d 10de: | grep 'Memory at'", LOG],
            "A region is `unassigned` or `ignored`, or the log says that a `PCI I/O region` of the card is invalid.",
        ),
        "gpu-init-failed" => (
            &[LOG],
            "The log says `RmInitAdapter failed`, and no line before that says why.",
        ),
        _ => return None,
    })
}
