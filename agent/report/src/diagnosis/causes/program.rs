//! Causes in the user's own program, or in its libraries.

use super::Cause;
use crate::diagnosis::{Check, Guide, Look, check};

pub(super) static PROGRAM_CAUSES: &[&Cause] = &[
    &APPLICATION_JIT,
    &SLOW_LIBRARY,
    &SLOW_CODE,
    &MANY_CONTEXTS,
    &UNUSED_CONTEXTS,
    &FORK,
    &NO_SUCH_DEVICE,
    &OLD_DRIVER,
    &NO_CODE_FOR_GPU,
    &MISSING_LIBRARY,
    &MIXED_LIBRARIES,
    &CPU_ONLY_BUILD,
    &SANITIZER,
];

pub static APPLICATION_JIT: Cause = Cause {
    id: "application-jit",
    name: "The program compiles its kernels at start",
    clause: "the program has no machine code for this GPU, so the driver compiles its PTX",
    mechanism: "A program built without this GPU's architecture carries PTX, which the driver \
        compiles as it loads. For a large library that takes minutes. A small probe cannot see it: \
        the machine itself is healthy.",
    detection: "`firstcall explain -- COMMAND` times the program's module loads and watches the \
        JIT cache grow. With --experiments it runs the program twice on an empty private cache, and \
        once with JIT disabled.",
    checks: &[Check::BY_EXPLAINING],
    fix: "Build for this GPU (nvcc -arch=native), or install a build that has its architecture. \
        Until then, keep a JIT cache that is large enough.",
    trade_off: "Each added architecture makes the binary larger.",
    example: Some("pytorch/pytorch#537"),
    ..Cause::DEFAULTS
};

pub static SLOW_LIBRARY: Cause = Cause {
    id: "slow-library",
    name: "A CUDA library is slow to start",
    clause: "the CUDA runtime or cuBLAS is slow to start",
    mechanism: "A library from before CUDA 11.7 loads all of its kernels at once. One that is older \
        than the card has no machine code for it, and has its PTX compiled. A slow disk or a slow \
        driver release can do the same to any library.",
    detection: "The runtime's start takes over a second more than the bare driver's, or cublasCreate \
        takes over a second, and no setting explains it.",
    checks: &[Check::BY_MEASURING],
    fix: "Use a current release of the library, from a local disk. `firstcall explain -- COMMAND` \
        shows which step takes the time in your program.",
    trade_off: "A new major release needs a rebuild, and perhaps a newer driver.",
    ..Cause::DEFAULTS
};

pub static SLOW_CODE: Cause = Cause {
    id: "slow-code",
    name: "The program's code is slow to reach the GPU",
    clause: "the program spends long on compiling or loading its GPU code",
    mechanism: "Even with lazy loading, each module is read, unpacked and sent to the GPU when it \
        is first used. Large modules and slow disks make that long, and so does compiling source \
        with NVRTC at every start.",
    detection: "`firstcall explain -- COMMAND` finds a second or more in loads, look-ups, first \
        launches and NVRTC, which eager loading does not explain.",
    checks: &[Check::BY_EXPLAINING],
    fix: "Look at the slowest loads that `firstcall explain` lists. Keep those files on a local \
        disk, split large modules, and cache what NVRTC makes.",
    trade_off: "A cache must be renewed when the source or the card changes.",
    ..Cause::DEFAULTS
};

pub static MANY_CONTEXTS: Cause = Cause {
    id: "many-contexts",
    name: "The program creates many contexts",
    clause: "the program creates many contexts on one GPU",
    mechanism: "Each context takes a tenth of a second or more, and hundreds of MiB. Workers that \
        each touch CUDA, ranks that touch device 0 before they choose their own, and code that \
        resets the device all pay again.",
    detection: "`firstcall explain -- COMMAND` counts the contexts on each device, over all of \
        the command's processes.",
    checks: &[Check::BY_EXPLAINING],
    fix: "Keep one context for each GPU: share the primary context, reuse worker processes, and \
        choose the device before the first CUDA call.",
    trade_off: "Work that shares a context also shares its fatal errors.",
    ..Cause::DEFAULTS
};

pub static UNUSED_CONTEXTS: Cause = Cause {
    id: "unused-contexts",
    name: "The program sets up GPUs that it does not use",
    clause: "the program creates contexts on GPUs that it does not use",
    mechanism: "Some libraries create a context on every visible GPU as they start. Each takes a \
        tenth of a second or more, and hundreds of MiB of a GPU that may be someone else's.",
    detection: "`firstcall explain -- COMMAND` sees contexts on several GPUs, and kernels on only \
        some.",
    checks: &[Check::BY_EXPLAINING],
    fix: "Show the program only the GPUs that it uses, with CUDA_VISIBLE_DEVICES.",
    trade_off: "The program sees no other GPU, and the first that is named becomes device 0.",
    example: Some("torch/cutorch#475"),
    ..Cause::DEFAULTS
};

pub static FORK: Cause = Cause {
    id: "fork",
    name: "A process forked after it had started CUDA",
    clause: "the program forked after it had started CUDA, and such a child cannot use it",
    mechanism: "The driver's state does not survive a fork. A child of a process that has called \
        cuInit gets error 3, and even `torch.cuda.is_available()` calls it.",
    detection: "`firstcall explain -- COMMAND` sees a CUDA call fail in a fork of a process that \
        had called cuInit. Such a fork in a command that launches no kernel is a suspect too.",
    checks: &[Check::BY_EXPLAINING],
    fix: "Start the workers with spawn (in Python, \
        `multiprocessing.set_start_method(\"spawn\")`), or fork before the first CUDA call.",
    trade_off: "A spawned worker imports everything again.",
    example: Some("vllm-project/vllm#32611"),
    ..Cause::DEFAULTS
};

pub static OLD_DRIVER: Cause = Cause {
    id: "old-driver",
    name: "The driver is too old for the runtime",
    clause: "the driver is too old for the CUDA runtime",
    mechanism: "Each major release of the CUDA runtime needs a driver of at least that release. \
        Installing a toolkit or a Python package does not update the driver.",
    detection: "Error 35 from the runtime, or a program that loads a later runtime than the \
        driver supports, and stops.",
    checks: &[Check {
        on: check::ANYWHERE,
        lines: &[Look::Overview],
        shows: "The CUDA version at the top has a lower major number than the CUDA that the \
            program was built for, which in PyTorch is `torch.version.cuda`.",
    }],
    fix: "Update the driver, or use a build of your program for the CUDA release that this driver \
        supports.",
    guides: Guide::LINUX_DRIVER,
    needs_root: true,
    needs_reboot: true,
    example: Some("THUDM/ChatGLM3#100"),
    ..Cause::DEFAULTS
};

pub static NO_SUCH_DEVICE: Cause = Cause {
    id: "no-such-device",
    name: "The program asks for a GPU that it cannot see",
    clause: "the program asks for a device number beyond the GPUs that it can see",
    mechanism: "CUDA numbers the visible GPUs from 0, whatever their numbers on the machine. A \
        rank that is given one GPU sees it as device 0, and fails if it selects its own rank.",
    detection: "`firstcall explain -- COMMAND` sees error 101 for a context on such a device. The \
        CUDA runtime refuses the number without calling the driver, which is not seen.",
    checks: &[Check::BY_EXPLAINING],
    fix: "Select a device below the count of visible GPUs, or show the program more of them. In \
        Slurm, `--gpus-per-task` hides the other tasks' GPUs, and `--gpus-per-node` does not.",
    ..Cause::DEFAULTS
};

pub static NO_CODE_FOR_GPU: Cause = Cause {
    id: "no-code-for-gpu",
    name: "The program has no code for this GPU",
    clause: "the program has no code for this GPU's architecture",
    mechanism: "Machine code runs only on the architecture that it was built for. PTX runs on \
        later ones, but only under a driver at least as new as the toolkit that made it.",
    detection: "`firstcall explain -- COMMAND` sees a load or a launch give error 209 or 222, and \
        the program fail.",
    checks: &[
        Check {
            on: check::ANYWHERE,
            lines: &[Look::Capability],
            shows: "The program was not built for that compute capability. PyTorch lists its own \
                with `torch.cuda.get_arch_list()`.",
        },
        Check::BY_EXPLAINING,
    ],
    fix: "Rebuild for this GPU (`nvcc -arch=native`), or install a build that has its \
        architecture.",
    example: Some("jhj0517/Whisper-WebUI#653"),
    ..Cause::DEFAULTS
};

pub static MISSING_LIBRARY: Cause = Cause {
    id: "missing-library",
    name: "The program cannot find a CUDA library",
    clause: "the program cannot find a CUDA library",
    mechanism: "Frameworks open cuDNN, cuBLAS and others by name, and many go on with the CPU \
        when one is not found. pip puts these libraries where the loader does not look, and each \
        major version has its own name.",
    detection: "`firstcall explain -- COMMAND` sees the loader search in vain, and looks for a \
        copy in the Python environment and the toolkits. It is a suspect if the program then fails, or \
        does without the GPU although there is a copy.",
    checks: &[Check {
        on: check::LINUX,
        lines: &[Look::Explain, Look::ToolkitLibraries],
        shows: "With your own command in place of `COMMAND`, the first line names a library that \
            the loader did not find. The second lists the copies that are installed.",
    }],
    fix: "Install the library's version that the program asks for, and put its folder on \
        LD_LIBRARY_PATH.",
    example: Some("microsoft/onnxruntime#25609"),
    ..Cause::DEFAULTS
};

pub static MIXED_LIBRARIES: Cause = Cause {
    id: "mixed-libraries",
    name: "A toolkit's library hides the wheel's",
    clause: "the program mixes its wheels' CUDA libraries with another toolkit's",
    mechanism: "Python's wheels bring CUDA libraries that belong together. A toolkit on \
        LD_LIBRARY_PATH comes first, and its older copy of one of them lacks symbols that the \
        others need.",
    detection: "`firstcall explain -- COMMAND` sees a failing program load some libraries from \
        wheels, and another from elsewhere although the environment has it.",
    checks: &[Check {
        on: check::LINUX,
        lines: &[Look::LibraryPath, Look::ToolkitLibraries],
        shows: "A toolkit's folder is on the path, and has a library that the Python environment \
            has too.",
    }],
    fix: "Take the toolkit out of LD_LIBRARY_PATH, or put the wheel's folder before it.",
    example: Some("pytorch/pytorch#111469"),
    ..Cause::DEFAULTS
};

pub static CPU_ONLY_BUILD: Cause = Cause {
    id: "cpu-only-build",
    name: "The framework was built without CUDA",
    clause: "its PyTorch is a CPU-only build",
    mechanism: "PyTorch comes in builds with and without CUDA. Some indexes and platforms give \
        the CPU-only one by default, and it never asks for the driver.",
    detection: "`firstcall explain -- COMMAND` sees libtorch_cpu load without libtorch_cuda.",
    checks: &[
        Check {
            on: check::LINUX,
            lines: &[Look::TorchBuild],
            shows: "In the program's environment, the CUDA version is `None`.",
        },
        Check {
            on: check::WINDOWS,
            lines: &[Look::WindowsTorchBuild],
            shows: "In the program's environment, the CUDA version is `None`.",
        },
    ],
    fix: "Install a CUDA build of PyTorch, from the index that pytorch.org gives for your \
        platform.",
    example: Some("pytorch/pytorch#168065"),
    ..Cause::DEFAULTS
};

pub static SANITIZER: Cause = Cause {
    id: "sanitizer",
    name: "AddressSanitizer holds CUDA's address range",
    clause: "AddressSanitizer protects the address range that CUDA needs",
    mechanism: "AddressSanitizer forbids a gap in the address space, and CUDA reserves part of \
        that gap as it starts. It then gives error 2.",
    detection: "`firstcall explain -- COMMAND` sees error 2 in a program that has loaded libasan.",
    checks: &[Check::BY_EXPLAINING],
    fix: "Leave the gap unprotected, with protect_shadow_gap=0 in ASAN_OPTIONS.",
    example: Some("facebook/openzl#903"),
    ..Cause::DEFAULTS
};
