//! The lines that show whether a cause holds. A cause has instructions where it has a check.

use super::driver_checks;
use crate::diagnosis::platform::Distribution::NixOs;
use crate::diagnosis::platform::Platform::{self, Container, Jetson, Linux, Windows, Wsl};
use crate::diagnosis::{Cause, causes};

/// Lines that change nothing, and what they show when the cause holds.
pub(super) type Check = (&'static [&'static str], &'static str);

const LIBCUDA: &str = r"/sbin/ldconfig -p | grep 'libcuda\.so'";
const LIBRARY_PATH: &str = "printenv LD_LIBRARY_PATH";
const DEVICES: &str = "ls -l /dev/nvidia*";
const VISIBLE: &str = "env | grep '^CUDA_VISIBLE_DEVICES='";
const WINDOWS_SETTINGS: &str = "Get-ChildItem Env:CUDA_*";
const WINDOWS_CARDS: &str = "Get-CimInstance Win32_PnPEntity | Where-Object PNPDeviceID -like 'PCI\\VEN_10DE*' | Select-Object Name, Status";
const EXPLAIN: &str = "firstcall explain -- COMMAND";

/// The lines for `cause` on `platform`, and what to expect from them.
pub(super) fn check(cause: &Cause, platform: Platform) -> Option<(Vec<String>, String)> {
    let of_driver = match platform {
        // NixOS builds the module together with its kernel.
        Linux(NixOs) if cause.id == "module-not-built" => None,
        Linux(_) | Container(_) => driver_checks::check(cause.id),
        Wsl | Jetson | Windows => None,
    };
    let own = of_access(cause.id, platform).or_else(|| of_software(cause.id, platform));
    let (lines, expect) = match (own, of_driver) {
        (None, Some((lines, expect))) if platform.is_container() => (
            lines,
            format!("Run this on the host, outside the container. {expect}"),
        ),
        (Some((lines, expect)), _) | (None, Some((lines, expect))) => (lines, expect.to_owned()),
        (None, None) => return by_agent(cause, platform),
    };
    Some((lines.iter().map(|&line| line.to_owned()).collect(), expect))
}

/// For a cause that only a measurement or a trace can show.
fn by_agent(cause: &Cause, platform: Platform) -> Option<(Vec<String>, String)> {
    let is_traced =
        causes::is_of_program(cause) || matches!(cause.id, "before-cuda" | "slow-driver-start");
    let line = match (cause.id, platform) {
        // Windows has neither the trace nor a count of the time spent waiting for a CPU.
        ("cpu-starved", Windows) => return None,
        (id, Windows) if is_traced && id != "slow-library" => return None,
        ("many-gpus" | "unused-contexts", Jetson) => return None,
        ("driver-contention", _) => "firstcall --full",
        ("slow-library" | "cold-start" | "context-stall", _) => "firstcall",
        _ if is_traced => EXPLAIN,
        ("no-holder" | "many-gpus" | "jit-cache" | "eager-loading" | "unexplained-delay", _) => {
            "firstcall doctor"
        }
        ("cpu-starved" | "slow-storage" | "hang-or-crash" | "other-error", _) => "firstcall",
        ("slow-driver" | "this-machine", _) => "firstcall --upload",
        _ => return None,
    };
    let first = match line {
        EXPLAIN => "Put your own command in place of `COMMAND`. ",
        "firstcall --upload" => {
            "This takes other people's reports, so the agent shows its own and asks before it publishes that. "
        }
        _ => "",
    };
    let expect = format!(
        "{first}The findings include \"{}\", and do not rule it out.",
        cause.name
    );
    Some((vec![line.to_owned()], expect))
}

/// What keeps a process from a GPU that works.
fn of_access(cause: &str, platform: Platform) -> Option<Check> {
    const HIDDEN: &str = "`CUDA_VISIBLE_DEVICES` is set, and is empty, is -1, repeats an entry, or begins with one that is no GPU of this machine.";
    const VGPU: &str = "nvidia-smi -q | grep -iE 'Virtualization Mode|License Status'";
    const WINDOWS_VGPU: &str = "nvidia-smi -q | Select-String 'Virtualization Mode|License Status'";
    const UNLICENSED: &str = "The mode is `VGPU`, and the status is `Unlicensed`.";
    Some(match (cause, platform) {
        ("no-gpu", Windows) => (&[WINDOWS_SETTINGS, "nvidia-smi -L"], HIDDEN),
        ("no-gpu", Jetson) => (&[VISIBLE], HIDDEN),
        ("no-gpu", _) => (&[VISIBLE, "nvidia-smi -L"], HIDDEN),
        ("job-without-gpu", Linux(_) | Container(_)) => (
            &[
                "env | grep -E '^(SLURM_JOB_ID|PBS_JOBID|LSB_JOBID|CUDA_VISIBLE_DEVICES)='",
                "nvidia-smi -L",
            ],
            "Inside the job there is a job id, but `CUDA_VISIBLE_DEVICES` names no GPU, or `nvidia-smi` finds none.",
        ),
        ("device-permissions", Linux(_) | Container(_)) => (
            &[DEVICES, "id"],
            "/dev/nvidiactl, /dev/nvidia-uvm or a numbered file is not `crw-rw-rw-`, and its group is not one of yours.",
        ),
        ("device-permissions", Jetson) => (
            &["ls -l /dev/nvmap", "id"],
            "The file's group is not one of yours, or may not use it.",
        ),
        ("container-without-gpu", Container(_)) => (
            &["ls /dev/nvidia* /dev/dxg", LIBCUDA],
            "Inside the container there is no such device file, and usually no libcuda.",
        ),
        ("container-libraries", Container(_)) => (
            &[
                "printenv NVIDIA_DRIVER_CAPABILITIES",
                "nvidia-smi -L",
                r"/sbin/ldconfig -p | grep -E 'libcuda\.so|ptxjitcompiler'",
            ],
            "Inside the container `nvidia-smi` lists a GPU, but the capabilities have neither `compute` nor `all`, or one of the two libraries is missing.",
        ),
        ("container-lost-gpu", Container(_)) => (
            &[DEVICES, "nvidia-smi"],
            "Inside the container the device files are there, but `nvidia-smi` says `Failed to initialize NVML: Unknown Error`.",
        ),
        ("selinux", Container(_)) => (
            &["getenforce", "getsebool container_use_devices"],
            "On the host, SELinux is `Enforcing` and the boolean is `off`.",
        ),
        ("sandbox", Linux(_) | Container(_) | Wsl | Jetson) => (
            &["grep '^Seccomp:' /proc/self/status"],
            "Run where the program runs, it prints 2. Most containers have a harmless filter, so that counts only with error 304.",
        ),
        ("address-space", Linux(_) | Container(_) | Wsl | Jetson) => (
            &["grep 'address space' /proc/self/limits"],
            "The soft limit is a number, and not `unlimited`.",
        ),
        ("gpu-memory-full", Jetson) => (
            &["free -m"],
            "Little memory is available. A Jetson's GPU shares it with the CPU.",
        ),
        ("gpu-memory-full", _) => (
            &["nvidia-smi --query-gpu=name,memory.free,memory.total --format=csv"],
            "Less is free than the program needs. A context alone can take up to 1 GiB.",
        ),
        ("busy-gpu", Linux(_) | Container(_) | Wsl | Windows) => (
            &["nvidia-smi --query-gpu=name,utilization.gpu --format=csv"],
            "The GPU is in use while nothing of yours runs.",
        ),
        ("vgpu-licence", Linux(_) | Container(_)) => (&[VGPU], UNLICENSED),
        ("vgpu-licence", Windows) => (&[WINDOWS_VGPU], UNLICENSED),
        ("vgpu-profile", Linux(_) | Container(_) | Windows) => (
            &["nvidia-smi -L"],
            "The GPU's name ends in a profile of the A or B series, as `T4-2B` does. With a C or Q profile and error 801, suspect the guest's driver.",
        ),
        ("shared-gpu", Linux(_) | Container(_)) => (
            &[
                "nvidia-smi --query-gpu=name,compute_mode,mig.mode.current --format=csv",
                "pgrep -l nvidia-cuda-mps",
            ],
            "The compute mode is not `Default`, MIG is `Enabled`, or an MPS daemon is listed.",
        ),
        ("shared-gpu", Windows) => (
            &["nvidia-smi --query-gpu=name,compute_mode --format=csv"],
            "The compute mode is not `Default`.",
        ),
        _ => return None,
    })
}

/// The driver's libraries, the settings, and a program's build.
fn of_software(cause: &str, platform: Platform) -> Option<Check> {
    const QUEUES: &str = "`CUDA_DEVICE_MAX_CONNECTIONS` is above 8.";
    const SLOWING: &str =
        "One of the variables that the fix removes is set, to something other than 0.";
    const CPU_ONLY: &str = "In the program's environment, the CUDA version is `None`.";
    const WDDM: &str = "The driver model is `WDDM`. That is Windows' default, and matters only to a program that often waits for the GPU.";
    const COPIES: &str = r#"find "$(python3 -c 'import sys; print(sys.prefix)')" /usr/local/cuda*/ \( -name 'libcu*.so.*' -o -name 'libnv*.so.*' \) | sort -u"#;
    Some(match (cause, platform) {
        ("no-hardware", Windows) => (&[WINDOWS_CARDS], "It prints nothing."),
        ("no-driver", Windows) => (
            &[
                WINDOWS_CARDS,
                r"Test-Path $env:SystemRoot\System32\nvcuda.dll",
            ],
            "A card is listed, and the second line prints `False`.",
        ),
        ("no-library" | "wrong-libcuda", Linux(NixOs)) => (
            &[LIBRARY_PATH, "ls /run/opengl-driver/lib/libcuda.so*"],
            "The driver's libcuda is in /run/opengl-driver/lib, and that is not the first folder on the path that has one.",
        ),
        ("no-library", Linux(_)) => (
            &[
                "cat /proc/driver/nvidia/version",
                r"/sbin/ldconfig -p | grep -E 'libcuda\.so|ptxjitcompiler'",
                LIBRARY_PATH,
            ],
            "The module is running, but libcuda.so.1 or libnvidia-ptxjitcompiler is not listed, and is in no folder of the path.",
        ),
        ("no-library", Jetson) => (&[LIBCUDA], "It prints nothing."),
        ("wrong-libcuda", Linux(_) | Container(_) | Jetson) => (
            &[
                LIBRARY_PATH,
                LIBCUDA,
                r"find /usr/ -name 'libcuda.so*' 2>/dev/null",
                "cat /proc/driver/nvidia/version",
            ],
            "The first libcuda on the path, or else in the loader's list, is in a `stubs` or `compat` folder, or has another version than the kernel module.",
        ),
        ("wrong-libcuda", Wsl) => (
            &[LIBRARY_PATH, LIBCUDA],
            "The first libcuda on the path, or else in the loader's list, is not the one in /usr/lib/wsl/lib.",
        ),
        ("wsl-driver", Wsl) => (
            &[
                "ls /dev/dxg /usr/lib/wsl/lib/libcuda.so.1",
                "/usr/lib/wsl/lib/nvidia-smi -L",
            ],
            "One of the files is missing, or `nvidia-smi` finds no GPU.",
        ),
        ("driver-model", Windows) => (
            &["nvidia-smi --query-gpu=name,driver_model.current --format=csv"],
            WDDM,
        ),
        ("driver-model", Wsl) => (
            &["nvidia-smi.exe --query-gpu=name,driver_model.current --format=csv"],
            WDDM,
        ),
        ("work-queues", Windows) => (&[WINDOWS_SETTINGS], QUEUES),
        ("work-queues", _) => (&["env | grep '^CUDA_DEVICE_MAX_CONNECTIONS='"], QUEUES),
        ("slowing-setting", Windows) => (&[WINDOWS_SETTINGS], SLOWING),
        ("slowing-setting", _) => (&["env | grep -E '^(CUDA_|LD_PRELOAD=)'"], SLOWING),
        ("old-driver", Linux(_) | Container(_) | Wsl | Windows) => (
            &["nvidia-smi"],
            "The CUDA version at the top has a lower major number than the CUDA that the program was built for, which in PyTorch is `torch.version.cuda`.",
        ),
        ("no-code-for-gpu", Windows) => (
            &["nvidia-smi --query-gpu=name,compute_cap --format=csv"],
            "The program was not built for that compute capability. PyTorch lists its own with `torch.cuda.get_arch_list()`.",
        ),
        ("cpu-only-build", Windows) => (
            &["python -c 'import torch; print(torch.__version__, torch.version.cuda)'"],
            CPU_ONLY,
        ),
        ("cpu-only-build", _) => (
            &["python3 -c 'import torch; print(torch.__version__, torch.version.cuda)'"],
            CPU_ONLY,
        ),
        ("missing-library", Linux(_) | Container(_) | Wsl | Jetson) => (
            &[EXPLAIN, COPIES],
            "With your own command in place of `COMMAND`, the first line names a library that the loader did not find. The second lists the copies that are installed.",
        ),
        ("mixed-libraries", Linux(_) | Container(_) | Wsl | Jetson) => (
            &[LIBRARY_PATH, COPIES],
            "A toolkit's folder is on the path, and has a library that the Python environment has too.",
        ),
        _ => return None,
    })
}
