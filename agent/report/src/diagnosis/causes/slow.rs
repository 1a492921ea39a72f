//! What slows CUDA on a whole machine.

use super::Cause;
use crate::diagnosis::{Check, Guide, Look, check};

pub(super) static SLOW_CAUSES: &[&Cause] = &[
    &DRIVER_NOT_KEPT_LOADED,
    &NO_HOLDER,
    &GPU_ASLEEP,
    &NOUVEAU,
    &MISSING_CARD,
    &MANY_GPUS,
    &DRIVER_CONTENTION,
    &MONITOR,
    &CPU_STARVED,
    &BUSY_GPU,
    &SLOW_STORAGE,
    &SLOW_DRIVER,
    &COLD_START,
    &CONTEXT_STALL,
    &DRIVER_MODEL,
];

pub static DRIVER_NOT_KEPT_LOADED: Cause = Cause {
    id: "driver-not-kept-loaded",
    name: "The driver is not kept loaded",
    clause: "persistence mode is off, so every process sets the GPU up again",
    mechanism: "On Linux the kernel module sets a GPU up when the first process opens it, and \
        lets it go when the last one ends. On a machine with no desktop on that GPU, every program \
        pays for the set-up.",
    detection: "NVML says that persistence mode is off, or the kernel module shows the GPU as \
        not initialised, and cuInit is slow. The doctor proves it with a holder process.",
    checks: &[Check {
        on: check::HOST,
        lines: &[Look::Persistence],
        shows: "Persistence mode is `Disabled`. That matters only if no desktop or other process \
            keeps the GPU open.",
    }],
    fix: "Run NVIDIA's daemon nvidia-persistenced, with persistence mode on. Without root, \
        `firstcall hold` does the same for as long as it runs.",
    guides: &[Guide::PERSISTENCE],
    needs_root: true,
    trade_off: "An idle GPU draws somewhat more power.",
    undo: "stop the daemon.",
    example: Some("google/gvisor#9215"),
    ..Cause::DEFAULTS
};

pub static NO_HOLDER: Cause = Cause {
    id: "no-holder",
    name: "No process holds the driver",
    clause: "no other process keeps CUDA initialised",
    mechanism: "Even with persistence mode on, most of cuInit is work that the driver undoes \
        when its last CUDA process ends. While any process has called cuInit, the next one skips \
        that work.",
    detection: "Only by experiment: the doctor alternates start-ups with and without a holder \
        process.",
    checks: &[Check::BY_DOCTOR],
    fix: "Leave `firstcall hold` running. It creates no context, so it takes no turn on the \
        GPU.",
    trade_off: "Stop it before updating the driver, resetting the GPU or suspending the \
        machine: CUDA can fail after a suspend that a CUDA process lived through.",
    ..Cause::DEFAULTS
};

pub static GPU_ASLEEP: Cause = Cause {
    id: "gpu-asleep",
    name: "The GPU was asleep",
    clause: "the GPU powers down when it is idle, and must be woken",
    mechanism: "A laptop switches its discrete GPU off some 10 to 60 seconds after its last use. \
        The next CUDA program waits for it to come back, so only a start after a pause is slow.",
    detection: "The PCI device's runtime power status is read before anything wakes it, and the \
        start from sleep is set against the starts that follow it. The doctor's holder process shows \
        what a waking GPU costs.",
    checks: &[Check {
        on: check::HOST,
        lines: &[Look::PowerState],
        shows: "After a minute in which nothing has used the GPU, not even `nvidia-smi`, its \
            status is `suspended`.",
    }],
    fix: "Run `firstcall hold --context` while you work.",
    trade_off: "It drains the battery and takes a context's memory. Stop it before suspending \
        the machine: CUDA can fail after a suspend that a CUDA process lived through.",
    example: Some("Project-HAMi/HAMi#1662"),
    ..Cause::DEFAULTS
};

pub static NOUVEAU: Cause = Cause {
    id: "nouveau",
    name: "nouveau is loaded",
    clause: "the nouveau driver is still loaded beside NVIDIA's",
    mechanism: "nouveau is the kernel's own driver for NVIDIA cards. Where it has claimed one, \
        NVIDIA's driver cannot have that card, and each start can spend seconds of CPU time on \
        trying. Persistence mode does not help.",
    detection: "The module is in /proc/modules or is bound to a card. Merely being installed is \
        harmless. No experiment can unload it.",
    checks: &[Check {
        on: check::HOST,
        lines: &[Look::LoadedModules, Look::Cards],
        shows: "nouveau is among the modules, or is the `Kernel driver in use` of a card.",
    }],
    fix: "Blacklist nouveau in /etc/modprobe.d, rebuild the initramfs, and reboot.",
    guides: Guide::LINUX_DRIVER,
    needs_root: true,
    needs_reboot: true,
    trade_off: "A display that only nouveau drives goes dark.",
    undo: "remove the entry, rebuild and reboot.",
    ..Cause::DEFAULTS
};

pub static MISSING_CARD: Cause = Cause {
    id: "missing-card",
    name: "A card is missing",
    clause: "a card on the PCI bus does not reach CUDA",
    mechanism: "A card passes four steps: the PCI bus, the kernel module, NVML and CUDA. One \
        that is lost on the way is often retried at each start. Another driver may own it, it may be \
        too old for this driver, or it may lack power.",
    detection: "The cards are counted at each step. Those bound to vfio-pci, withheld from a \
        container or hidden by CUDA_VISIBLE_DEVICES are meant to be missing, and are not counted.",
    checks: &[Check {
        on: check::HOST,
        lines: &[Look::Cards, Look::Gpus],
        shows: "`lspci` lists more VGA and 3D controllers than `nvidia-smi` lists GPUs.",
    }],
    fix: "Read why the kernel gave up on it. Then reseat it, remove it, or find a driver that \
        supports all of the machine's cards.",
    needs_root: true,
    needs_reboot: true,
    ..Cause::DEFAULTS
};

pub static MANY_GPUS: Cause = Cause {
    id: "many-gpus",
    name: "Every visible GPU is set up",
    clause: "cuInit sets up every visible GPU, used or not",
    mechanism: "cuInit works through all visible GPUs, so its cost grows with their number. Much \
        host memory adds to it.",
    detection: "Start-up is measured with all GPUs visible and with only one.",
    checks: &[Check::BY_DOCTOR],
    fix: "Set CUDA_VISIBLE_DEVICES so that each process sees only the GPUs that it uses.",
    trade_off: "The program sees no other GPU, and this one becomes device 0.",
    undo: "unset the variable.",
    example: Some("rapidsai/dask-cuda#198"),
    ..Cause::DEFAULTS
};

pub static DRIVER_CONTENTION: Cause = Cause {
    id: "driver-contention",
    name: "Processes that start together wait for each other",
    clause: "many processes start at once, and wait for each other inside the driver",
    mechanism: "Much of cuInit and of creating a context runs under one lock in the kernel \
        module. Ranks or workers that start at the same moment take turns, so the last one waits \
        for all the others.",
    detection: "The `parallel` probe starts 2, 4 and 8 processes at once. `firstcall explain -- \
        COMMAND` sees the calls of a command's processes overlap.",
    checks: &[Check::BY_MEASURING_ALL],
    fix: "Start fewer CUDA processes at once: keep workers alive between tasks, and keep those \
        that need no GPU from calling CUDA.",
    ..Cause::DEFAULTS
};

pub static MONITOR: Cause = Cause {
    id: "monitor",
    name: "A monitor polls the driver",
    clause: "a monitor keeps polling the driver",
    mechanism: "Tools such as nvidia-smi in a loop, nvtop and DCGM take the driver's lock for \
        each query. On most machines that costs nothing, but with many GPUs, a short interval or \
        no persistence mode, a start queues behind them.",
    detection: "The start is slow while a known monitor runs. Only their count enters a report.",
    checks: &[Check {
        on: check::HOST,
        lines: &[Look::Monitors],
        shows: "A monitor is listed. It is the cause only if the start is quicker without it.",
    }],
    fix: "Stop the monitor and measure again. If the delay has gone, poll less often.",
    ..Cause::DEFAULTS
};

pub static CPU_STARVED: Cause = Cause {
    id: "cpu-starved",
    name: "The CPUs were too busy",
    clause: "it had to wait for a CPU",
    mechanism: "Most of CUDA's start-up is work for the CPU. On an overloaded machine, or under a \
        container's CPU quota, it takes several times as long, and the GPU is not to blame.",
    detection: "Linux counts how long a process was ready to run but waited. If that is a fifth \
        of any probe's time or more, the report counts in no comparison. On Windows the sign is \
        that the CPUs were 90% busy during a probe.",
    checks: &[Check::BY_MEASURING],
    fix: "Measure again when the machine is idle, or give the job more CPUs.",
    ..Cause::DEFAULTS
};

pub static BUSY_GPU: Cause = Cause {
    id: "busy-gpu",
    name: "Another job was using the GPU",
    clause: "another job was using the GPU",
    mechanism: "Processes take turns on a GPU, so beside a running job a launch waits \
        milliseconds for its slice of time, and a context may find no memory.",
    detection: "NVML's utilisation before and after the run, weighed by the GPU's clock.",
    checks: &[Check {
        on: check::ANYWHERE,
        lines: &[Look::GpuLoad],
        shows: "The GPU is in use while nothing of yours runs.",
    }],
    fix: "Measure again when the GPU is idle.",
    trade_off: "Until then the figures describe the sharing more than the machine.",
    ..Cause::DEFAULTS
};

pub static SLOW_STORAGE: Cause = Cause {
    id: "slow-storage",
    name: "The driver's library loads slowly",
    clause: "the driver's library is slow to find or to read",
    mechanism: "The loader tries each folder of its search path in turn, and then maps some \
        100 MB. A network folder early in that path, or a virus scanner, makes every start wait.",
    detection: "Loading the library is timed apart from starting it.",
    checks: &[Check::BY_MEASURING],
    fix: "Take network folders out of LD_LIBRARY_PATH (on Windows, PATH), or move them to its end.",
    trade_off: "A library that is in two of the folders may then come from the other one.",
    undo: "put the folders back.",
    ..Cause::DEFAULTS
};

pub static SLOW_DRIVER: Cause = Cause {
    id: "slow-driver",
    name: "A slow driver release",
    clause: "this driver release is slow on this card",
    mechanism: "Driver releases have slowed one generation's start-up tenfold, and the cost of a \
        synchronous call fivefold, until a later release fixed it. The toolkit's version makes no \
        difference, and nor does keeping the driver loaded.",
    detection: "One machine cannot show it. A server can, from other reports of this card on \
        other drivers, and so can `firstcall compare` before and after a change.",
    checks: &[Check::BY_UPLOADING],
    fix: "Install a release that does better on this card and supports the machine's others, \
        and check with `firstcall compare`.",
    guides: Guide::LINUX_DRIVER,
    needs_root: true,
    needs_reboot: true,
    trade_off: "An older driver lacks later security fixes, and may be too old for your \
        toolkit.",
    undo: "install this release again.",
    example: Some("NVIDIA/cudf#18636"),
    ..Cause::DEFAULTS
};

pub static COLD_START: Cause = Cause {
    id: "cold-start",
    name: "A start after a pause is slow",
    clause: "a start after a pause takes far longer",
    mechanism: "Starts that follow each other find the GPU awake and the driver's files in memory. \
        One on its own may have to wake the GPU, or read those files from a slow disk. That is the \
        start that a person at a prompt meets.",
    detection: "The run's first start, or the one after a pause, takes over a second more than the \
        median, and the GPU was not seen to be asleep.",
    checks: &[Check::BY_MEASURING],
    fix: "Leave `firstcall hold --context` running, and measure again. If the slow start has gone, \
        keep it running while you work.",
    trade_off: "It takes a context's memory, and an idle GPU draws more power. Stop it before \
        suspending the machine.",
    ..Cause::DEFAULTS
};

pub static CONTEXT_STALL: Cause = Cause {
    id: "context-stall",
    name: "Creating a context freezes other work",
    clause: "creating a context freezes other work on the GPU",
    mechanism: "On some cards and drivers, all work on a GPU stops for 200 ms or more while any \
        process creates a context. The scheduling flag makes no difference. The mechanism is not \
        publicly explained.",
    detection: "A victim keeps launching while a context is created, and its longest gap is set \
        against that of a window with only a sleep in it.",
    checks: &[Check::BY_MEASURING],
    fix: "Create contexts before work that cannot wait, and keep them.",
    trade_off: "A kept context holds its memory.",
    ..Cause::DEFAULTS
};

pub static DRIVER_MODEL: Cause = Cause {
    id: "driver-model",
    name: "Windows schedules the GPU's work",
    clause: "Windows' display driver model adds to each launch",
    mechanism: "Under WDDM, Windows schedules the GPU, and the driver gathers launches into \
        batches. A call that waits for a result pays for a whole submission. TCC and MCDM avoid most \
        of that, and hardware scheduling some.",
    detection: "NVML gives the driver model and the registry the scheduling setting. It is named \
        when a launch and wait is slow or a context stalls other work.",
    checks: &[Check {
        on: check::WINDOWS,
        lines: &[Look::DriverModel],
        shows: "The driver model is `WDDM`. That is Windows' default, and matters only to a \
            program that often waits for the GPU.",
    }],
    fix: "Turn on hardware-accelerated GPU scheduling in the graphics settings. A professional \
        card with no display can be switched from WDDM to TCC.",
    needs_root: true,
    needs_reboot: true,
    undo: "switch the setting back.",
    ..Cause::DEFAULTS
};
