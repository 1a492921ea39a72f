//! The driver works, but this process may not use a GPU.

use super::Cause;
use crate::diagnosis::{Check, Guide, Look, check};

pub(super) static ACCESS_CAUSES: &[&Cause] = &[
    &NO_GPU,
    &JOB_WITHOUT_GPU,
    &DEVICE_PERMISSIONS,
    &DEVICE_FILES_MISSING,
    &CONTAINER_WITHOUT_GPU,
    &CONTAINER_LIBRARIES,
    &CONTAINER_LOST_GPU,
    &SELINUX,
    &SANDBOX,
    &ADDRESS_SPACE,
    &GPU_MEMORY_FULL,
    &MIG_WITHOUT_INSTANCE,
    &VGPU_LICENCE,
    &VGPU_PROFILE,
    &SHARED_GPU,
];

pub static NO_GPU: Cause = Cause {
    id: "no-gpu",
    name: "CUDA_VISIBLE_DEVICES hides the GPUs",
    clause: "CUDA_VISIBLE_DEVICES selects no GPU",
    mechanism: "CUDA reads the variable up to its first entry that is no GPU. An empty value, -1, \
        a number that is too high or stray quotes leave it with none (error 100), and a repeated \
        entry is refused (error 101).",
    detection: "The value is checked against the machine's GPUs, and never recorded. The doctor \
        tries again without it, unless a scheduler has set it.",
    checks: &[
        Check {
            on: check::LINUX,
            lines: &[Look::Settings, Look::Gpus],
            shows: "`CUDA_VISIBLE_DEVICES` is set, and is empty, is -1, repeats an entry, or \
                begins with one that is no GPU of this machine.",
        },
        Check {
            on: check::WINDOWS,
            lines: &[Look::WindowsSettings, Look::Gpus],
            shows: "`CUDA_VISIBLE_DEVICES` is set, and is empty, is -1, repeats an entry, or \
                begins with one that is no GPU of this machine.",
        },
    ],
    fix: "Unset the variable, or give it the numbers of GPUs that exist, counted from 0.",
    ..Cause::DEFAULTS
};

pub static JOB_WITHOUT_GPU: Cause = Cause {
    id: "job-without-gpu",
    name: "The batch job has no GPU",
    clause: "the scheduler gave this job no GPU",
    mechanism: "A scheduler hides the GPUs that a job did not ask for, through \
        CUDA_VISIBLE_DEVICES or a device cgroup. They belong to other jobs.",
    detection: "Error 100 in a scheduler's job, with the GPUs hidden or their device files \
        forbidden.",
    checks: &[Check {
        on: check::LINUX,
        lines: &[Look::Job, Look::Gpus],
        shows: "Inside the job there is a job id, but `CUDA_VISIBLE_DEVICES` names no GPU, or \
            `nvidia-smi` finds none.",
    }],
    fix: "Ask for a GPU when you submit the job, in Slurm with `--gres=gpu:1`.",
    ..Cause::DEFAULTS
};

pub static DEVICE_PERMISSIONS: Cause = Cause {
    id: "device-permissions",
    name: "The device files are closed to this user",
    clause: "this user has no permission to open the driver's device files",
    mechanism: "CUDA reaches the driver through /dev/nvidiactl and one file for each GPU. Some \
        systems open them only to a group, such as video, and a service's own user is often not \
        in it.",
    detection: "The agent asks the kernel whether it may read and write the files, without \
        opening them. NVML gives error 4.",
    checks: &[
        Check {
            on: check::LINUX,
            lines: &[Look::DeviceFiles, Look::Groups],
            shows: "/dev/nvidiactl, /dev/nvidia-uvm or a numbered file is not `crw-rw-rw-`, and \
                its group is not one of yours.",
        },
        Check {
            on: check::JETSON,
            lines: &[Look::JetsonDeviceFile, Look::Groups],
            shows: "The file's group is not one of yours, or may not use it.",
        },
    ],
    fix: "Add the user to the group that owns /dev/nvidiactl. If that is root, ask whoever \
        closed the files, and do not join it.",
    needs_root: true,
    example: Some("ollama/ollama#2587"),
    ..Cause::DEFAULTS
};

pub static DEVICE_FILES_MISSING: Cause = Cause {
    id: "device-files-missing",
    name: "The device files do not exist",
    clause: "the driver's device files in /dev do not exist",
    mechanism: "The kernel module does not create its device files. The first program that runs \
        as root does, or the setuid helper nvidia-modprobe. Without either, CUDA works only after \
        someone has run it as root.",
    detection: "The module is running and drives a card, but /dev/nvidiactl or every /dev/nvidiaN \
        is absent.",
    checks: &[Check {
        on: check::HOST,
        lines: &[Look::RunningModule, Look::DeviceFiles],
        shows: "The module is running, but /dev/nvidiactl or every numbered file, such as \
            /dev/nvidia0, is missing.",
    }],
    fix: "Install NVIDIA's helper nvidia-modprobe, which creates the files for any user. Until \
        the next reboot, running nvidia-smi once as root does the same.",
    needs_root: true,
    ..Cause::DEFAULTS
};

pub static CONTAINER_WITHOUT_GPU: Cause = Cause {
    id: "container-without-gpu",
    name: "The container was given no GPU",
    clause: "this container was started without a GPU",
    mechanism: "A container shares its host's kernel module, but gets the driver's libraries and \
        device files only when it is started with a GPU. The runtime then gives error 35, as if \
        the driver were too old.",
    detection: "In a container, the driver's libraries or its device files are absent.",
    checks: &[Check {
        on: check::CONTAINER,
        lines: &[Look::DeviceFiles, Look::DriverLibraries],
        shows: "Inside the container there is no libcuda, or no device file. Under WSL the file \
            is /dev/dxg instead.",
    }],
    fix: "Start the container with `--gpus all` (Docker), `--device nvidia.com/gpu=all` (Podman) \
        or `--nv` (Apptainer), or give the pod a limit of `nvidia.com/gpu`.",
    example: Some("NVIDIA/nvidia-docker#400"),
    ..Cause::DEFAULTS
};

pub static CONTAINER_LIBRARIES: Cause = Cause {
    id: "container-libraries",
    name: "The container lacks some of the driver's libraries",
    clause: "this container was given only some of the driver's libraries",
    mechanism: "NVIDIA's container toolkit mounts the libraries of the capabilities that are \
        asked for, and only those that its own version knows of. With `utility` alone, nvidia-smi \
        works and CUDA does not.",
    detection: "In a container, NVML works but libcuda is absent; or libcuda gives error 221, or \
        under WSL error 500.",
    checks: &[Check {
        on: check::CONTAINER,
        lines: &[
            Look::ContainerCapabilities,
            Look::Gpus,
            Look::DriverLibraries,
        ],
        shows: "Inside the container `nvidia-smi` lists a GPU, but the capabilities have neither \
            `compute` nor `all`, or one of the two libraries is missing.",
    }],
    fix: "Start the container with the `compute` capability, and keep the container toolkit as \
        new as the driver.",
    example: Some("NVIDIA/nvidia-container-toolkit#520"),
    ..Cause::DEFAULTS
};

pub static CONTAINER_LOST_GPU: Cause = Cause {
    id: "container-lost-gpu",
    name: "The container has lost its GPU",
    clause: "the container's device cgroup does not allow the GPU",
    mechanism: "The container toolkit allows the GPU in the container's cgroup without telling \
        systemd. When the host runs `systemctl daemon-reload`, systemd writes the rules again, \
        and a running container loses the GPU.",
    detection: "The device files are there, but the kernel forbids them whatever their mode. NVML \
        gives an unknown error.",
    checks: &[Check {
        on: check::CONTAINER,
        lines: &[Look::DeviceFiles, Look::Overview],
        shows: "Inside the container the device files are there, but `nvidia-smi` says `Failed \
            to initialize NVML: Unknown Error`.",
    }],
    fix: "Restart the container. To keep it from happening again, give it the GPU through CDI \
        (`--device nvidia.com/gpu=all`). If it never had the GPU, look for `no-cgroups = true` in \
        the host's /etc/nvidia-container-runtime/config.toml.",
    example: Some("NVIDIA/nvidia-container-toolkit#48"),
    ..Cause::DEFAULTS
};

pub static SELINUX: Cause = Cause {
    id: "selinux",
    name: "SELinux keeps the container from the GPU",
    clause: "SELinux denies this container the driver's device files",
    mechanism: "SELinux's policy forbids containers to use the host's devices, whatever the \
        files' mode.",
    detection: "The process runs as container_t, and may not open the device files.",
    checks: &[Check {
        on: check::HOST,
        lines: &[Look::Selinux],
        shows: "The first file holds 1, so SELinux is enforced, and the second `0 0`.",
    }],
    fix: "Turn on SELinux's boolean container_use_devices, or start this one container with \
        `--security-opt label=disable`.",
    needs_root: true,
    trade_off: "Every container may then use the devices that it is given.",
    undo: "turn the boolean off.",
    example: Some("NVIDIA/nvidia-container-toolkit#33"),
    ..Cause::DEFAULTS
};

pub static SANDBOX: Cause = Cause {
    id: "sandbox",
    name: "A sandbox refuses a system call",
    clause: "a sandbox, such as a seccomp filter, refuses a system call that CUDA needs",
    mechanism: "cuInit makes system calls that strict sandboxes and old container profiles do not \
        allow, and gives error 304 when one is refused.",
    detection: "Error 304 under a seccomp filter. Most containers have a harmless filter, so only \
        a run without it can prove this.",
    checks: &[Check {
        on: check::LINUX,
        lines: &[Look::Seccomp],
        shows: "Run where the program runs, it prints 2. Most containers have a harmless filter, \
            so that counts only with error 304.",
    }],
    fix: "Run it once without the filter. If that works, allow the refused call, which `strace \
        -f` shows.",
    trade_off: "Without the filter the process is less confined.",
    example: Some("abetlen/llama-cpp-python#645"),
    ..Cause::DEFAULTS
};

pub static ADDRESS_SPACE: Cause = Cause {
    id: "address-space",
    name: "The address space is limited",
    clause: "a limit on virtual memory (ulimit -v) leaves CUDA too little address space",
    mechanism: "CUDA reserves address space for all of the host's and the GPUs' memory as it \
        starts. Under a limit that fails with error 2, although both have memory to spare. Some \
        schedulers set such a limit.",
    detection: "Error 2, with a limit in /proc/self/limits.",
    checks: &[Check {
        on: check::LINUX,
        lines: &[Look::AddressSpace],
        shows: "The soft limit is a number, and not `unlimited`.",
    }],
    fix: "Lift the limit, which is set by ulimit, /etc/security/limits.conf, a service's \
        LimitAS or a scheduler.",
    example: Some("elasticluster/elasticluster#504"),
    ..Cause::DEFAULTS
};

pub static GPU_MEMORY_FULL: Cause = Cause {
    id: "gpu-memory-full",
    name: "The GPU's memory is full",
    clause: "the GPU has too little free memory",
    mechanism: "A context takes some hundreds of MiB. Another process may hold all of the memory, \
        even while it is idle, as JAX and TensorFlow do by default.",
    detection: "Error 2 from a context or an allocation. NVML's free memory proves it.",
    checks: &[
        Check {
            on: check::ANYWHERE,
            lines: &[Look::GpuMemory],
            shows: "Less is free than the program needs. A context alone can take up to 1 GiB.",
        },
        Check {
            on: check::JETSON,
            lines: &[Look::HostMemory],
            shows: "Little memory is available. A Jetson's GPU shares it with the CPU.",
        },
    ],
    fix: "See what holds the memory. If it is another process, end it or use another GPU. If it is \
        your own program, use a smaller batch or model.",
    ..Cause::DEFAULTS
};

pub static MIG_WITHOUT_INSTANCE: Cause = Cause {
    id: "mig-without-instance",
    name: "MIG is on, but has no instance",
    clause: "MIG is on, and the GPU has no MIG instance to run on",
    mechanism: "A GPU in MIG mode offers CUDA only its instances. The mode can outlast a reboot, \
        and the instances do not.",
    detection: "Error 100, while NVML shows MIG on and no instance.",
    checks: &[Check {
        on: check::HOST,
        lines: &[Look::Modes, Look::Gpus],
        shows: "MIG is `Enabled`, and no `MIG` device is listed under the GPU.",
    }],
    fix: "Create a MIG instance, or turn MIG off if nobody needs it. Instances last until the \
        next reboot.",
    guides: &[Guide::MIG],
    needs_root: true,
    trade_off: "Other users may rely on the mode.",
    ..Cause::DEFAULTS
};

pub static VGPU_LICENCE: Cause = Cause {
    id: "vgpu-licence",
    name: "The vGPU has no licence",
    clause: "the vGPU has no licence",
    mechanism: "A vGPU without a licence runs at full speed for 20 minutes after the boot. Then \
        it is throttled, and CUDA becomes very slow or fails.",
    detection: "NVML gives the licence's state. Where it cannot, a slow or failing vGPU is a \
        suspect.",
    checks: &[
        Check {
            on: check::LINUX,
            lines: &[Look::Licence],
            shows: "The mode is `VGPU`, and the status is `Unlicensed`.",
        },
        Check {
            on: check::WINDOWS,
            lines: &[Look::WindowsLicence],
            shows: "The mode is `VGPU`, and the status is `Unlicensed`.",
        },
    ],
    fix: "Check the licence. If there is none, put your licence server's token in the driver's \
        ClientConfigToken folder, and restart its licensing service.",
    needs_root: true,
    example: Some("NVIDIA/cudf#10507"),
    ..Cause::DEFAULTS
};

pub static VGPU_PROFILE: Cause = Cause {
    id: "vgpu-profile",
    name: "The vGPU does not offer CUDA",
    clause: "this vGPU's profile, or its host's driver, does not offer CUDA",
    mechanism: "Only the C and Q series of vGPU profiles have CUDA, and the guest's driver must \
        be a vGPU driver that fits the host's.",
    detection: "Error 801 on a vGPU, or a failure on a profile of the A or B series.",
    checks: &[Check {
        on: check::ANYWHERE,
        lines: &[Look::Gpus],
        shows: "The GPU's name ends in a profile of the A or B series, as `T4-2B` does. With a C \
            or Q profile and error 801, suspect the guest's driver.",
    }],
    fix: "Ask the host's administrator for a profile of the C or Q series, and for the guest \
        driver that belongs to the host's vGPU release.",
    ..Cause::DEFAULTS
};

pub static SHARED_GPU: Cause = Cause {
    id: "shared-gpu",
    name: "A sharing mode restricts the GPU",
    clause: "the GPU is shared or sandboxed, under rules that cost time or keep a process out",
    mechanism: "In exclusive mode one process at a time may hold a context, and in prohibited \
        mode none. MPS passes all work through a server, MIG or vGPU divides the card, and \
        confidential computing encrypts each transfer. All are deliberate, and all change \
        timings.",
    detection: "From NVML, the MPS pipe folder and errors 46 and 805 to 810. A probe could lock a \
        job out or displace an MPS server, so the agent stops and asks for --force.",
    checks: &[
        Check {
            on: check::LINUX,
            lines: &[Look::Modes, Look::Daemons],
            shows: "The compute mode is not `Default`, MIG is `Enabled`, or an MPS daemon is \
                listed.",
        },
        Check {
            on: check::WINDOWS,
            lines: &[Look::Modes],
            shows: "The compute mode is not `Default`.",
        },
    ],
    fix: "Ask whoever runs the machine before changing anything. Run when the GPU is free, or \
        inside your own allocation.",
    trade_off: "Other users may rely on the mode.",
    example: Some("NVIDIA/nvtrust#113"),
    ..Cause::DEFAULTS
};
