//! The commands that only look at a machine. A test runs each of them on a read-only root.

use strum::{EnumIter, IntoStaticStr};

/// For a POSIX shell, unless its name begins with `Windows`, which is for PowerShell. Those that
/// run only `nvidia-smi` or the agent suit both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumIter, IntoStaticStr)]
pub enum Look {
    // The agent.
    #[strum(serialize = "firstcall")]
    Measure,
    #[strum(serialize = "firstcall --full")]
    MeasureFull,
    #[strum(serialize = "firstcall doctor")]
    Doctor,
    #[strum(serialize = "firstcall --upload")]
    Upload,
    #[strum(serialize = "firstcall explain -- COMMAND")]
    Explain,

    // The cards.
    #[strum(serialize = "lspci -k -d 10de:")]
    Cards,
    #[strum(serialize = "lspci -v -d 10de: | grep 'Memory at'")]
    CardRegions,
    #[strum(serialize = "grep -H . /sys/bus/pci/drivers/nvidia/*/power/runtime_status")]
    PowerState,
    #[strum(serialize = "nvidia-smi")]
    Overview,
    #[strum(serialize = "nvidia-smi -L")]
    Gpus,
    #[strum(serialize = "nvidia-smi --query-gpu=name,persistence_mode --format=csv")]
    Persistence,
    #[strum(serialize = "nvidia-smi --query-gpu=name,compute_mode,mig.mode.current --format=csv")]
    Modes,
    #[strum(serialize = "nvidia-smi --query-gpu=name,memory.free,memory.total --format=csv")]
    GpuMemory,
    #[strum(serialize = "nvidia-smi --query-gpu=name,utilization.gpu --format=csv")]
    GpuLoad,
    #[strum(
        serialize = "nvidia-smi --query-gpu=name,ecc.errors.uncorrected.volatile.total --format=csv"
    )]
    EccErrors,
    #[strum(serialize = "nvidia-smi --query-gpu=name,compute_cap --format=csv")]
    Capability,
    #[strum(serialize = "nvidia-smi --query-gpu=name,driver_model.current --format=csv")]
    DriverModel,
    #[strum(serialize = "nvidia-smi -q | grep -A2 ' Fabric$'")]
    Fabric,
    #[strum(serialize = "nvidia-smi -q | grep -iE 'Virtualization Mode|License Status'")]
    Licence,
    #[strum(serialize = "nvidia-smi -q | Select-String 'Virtualization Mode|License Status'")]
    WindowsLicence,

    // The kernel and its modules.
    #[strum(serialize = "uname -r")]
    Kernel,
    #[strum(serialize = "cat /proc/driver/nvidia/version")]
    RunningModule,
    #[strum(serialize = "grep -E '^(nvidia|nouveau)' /proc/modules")]
    LoadedModules,
    /// Debian renames the module, and has /sbin only on root's path.
    #[strum(serialize = "PATH=$PATH:/sbin modinfo -F version nvidia nvidia-current 2>/dev/null")]
    InstalledModule,
    #[strum(serialize = "find /lib/modules/ -name 'nvidia*.ko*'")]
    ModuleFiles,
    #[strum(serialize = "ls /var/lib/dkms")]
    DkmsModules,
    #[strum(
        serialize = "grep -H . /sys/kernel/security/lockdown /sys/module/module/parameters/sig_enforce"
    )]
    Lockdown,
    /// Debian's driver has an `install nvidia` line of its own, which must not be listed.
    #[strum(
        serialize = r"grep -RnsE '^\s*(blacklist\s+nvidia|alias\s+nvidia\s+off|install\s+nvidia\s+\S*/(false|true))\s*$' /etc/modprobe.d /run/modprobe.d /lib/modprobe.d"
    )]
    Blacklists,
    #[strum(serialize = "grep -o '[^ ]*blacklist=[^ ]*' /proc/cmdline")]
    BootBlacklists,
    #[strum(serialize = "cat /sys/module/nvidia_uvm/parameters/uvm_disable_hmm")]
    Hmm,
    #[strum(serialize = "cat /sys/power/suspend_stats/success")]
    Suspends,
    #[strum(serialize = "ls /lib/firmware/nvidia")]
    Firmware,
    #[strum(serialize = "sudo dmesg | grep -iE 'NVRM|nvidia|nvgpu|dxg' | tail -n 20")]
    DriverLog,
    #[strum(serialize = "sudo dmesg | grep 'NVRM: Xid'")]
    Xids,
    #[strum(serialize = "sudo dmesg | grep -iE 'is rejected|unsigned module'")]
    SignatureLog,
    #[strum(serialize = "sudo dmesg | grep -iE 'firmware.*(nvidia|gsp)|No firmware image'")]
    FirmwareLog,
    #[strum(serialize = "sudo tail -n 20 /var/log/fabricmanager.log")]
    FabricLog,

    // What a process may use.
    #[strum(serialize = "ls -l /dev/nvidia*")]
    DeviceFiles,
    #[strum(serialize = "ls -l /dev/nvmap")]
    JetsonDeviceFile,
    #[strum(serialize = "ls /dev/dxg /usr/lib/wsl/lib/libcuda.so.1")]
    WslFiles,
    #[strum(serialize = "id")]
    Groups,
    #[strum(
        serialize = "grep -H . /sys/fs/selinux/enforce /sys/fs/selinux/booleans/container_use_devices"
    )]
    Selinux,
    #[strum(serialize = "grep '^Seccomp:' /proc/self/status")]
    Seccomp,
    #[strum(serialize = "grep 'address space' /proc/self/limits")]
    AddressSpace,
    #[strum(serialize = "free -m")]
    HostMemory,
    #[strum(serialize = "pgrep -l 'nvidia-smi|nvtop|nvitop|gpustat|dcgm-exporter|nv-hostengine'")]
    Monitors,
    #[strum(serialize = "pgrep -l 'nvidia-cuda-mps|nv-fabricmanage'")]
    Daemons,

    // Settings and libraries.
    #[strum(serialize = "env | grep -E '^(CUDA_|LD_PRELOAD=)'")]
    Settings,
    #[strum(serialize = "Get-ChildItem Env:CUDA_*")]
    WindowsSettings,
    #[strum(
        serialize = "env | grep -E '^(SLURM_JOB_ID|PBS_JOBID|LSB_JOBID|CUDA_VISIBLE_DEVICES)='"
    )]
    Job,
    #[strum(serialize = "printenv NVIDIA_DRIVER_CAPABILITIES")]
    ContainerCapabilities,
    #[strum(serialize = "printenv LD_LIBRARY_PATH")]
    LibraryPath,
    #[strum(serialize = r"/sbin/ldconfig -p | grep -E 'libcuda\.so|ptxjitcompiler'")]
    DriverLibraries,
    #[strum(serialize = r"Test-Path $env:SystemRoot\System32\nvcuda.dll")]
    WindowsDriverLibrary,
    #[strum(serialize = "find /usr/ /run/opengl-driver/ -name 'libcuda.so*' 2>/dev/null")]
    LibcudaCopies,
    #[strum(
        serialize = r#"find "$(python3 -c 'import sys; print(sys.prefix)')" /usr/local/cuda*/ \( -name 'libcu*.so.*' -o -name 'libnv*.so.*' \) | sort -u"#
    )]
    ToolkitLibraries,
    #[strum(serialize = "python3 -c 'import torch; print(torch.__version__, torch.version.cuda)'")]
    TorchBuild,
    #[strum(serialize = "python -c 'import torch; print(torch.__version__, torch.version.cuda)'")]
    WindowsTorchBuild,
}

impl Look {
    pub fn text(self) -> &'static str {
        self.into()
    }
}
