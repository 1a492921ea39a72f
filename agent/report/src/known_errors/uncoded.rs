//! Common messages that stand for no single error code.

use super::KnownError;
use super::nvml::NO_ANSWER_FROM_MODULE;
use crate::diagnosis::causes::*;

struct Entry {
    slug: &'static str,
    /// The first is the title.
    messages: &'static [&'static str],
    meaning: &'static str,
    causes: &'static [&'static Cause],
}

pub(super) fn errors() -> impl Iterator<Item = KnownError> {
    SPECIFIC.iter().chain(VAGUE).map(|entry| KnownError {
        slug: entry.slug.to_owned(),
        title: entry.messages[0].to_owned(),
        code: None,
        constants: Vec::new(),
        messages: entry.messages.to_vec(),
        meaning: entry.meaning,
        causes: entry.causes.to_vec(),
    })
}

/// Whether `error` is often printed after another one that says more.
pub(super) fn is_vague(error: &KnownError) -> bool {
    VAGUE.iter().any(|entry| entry.slug == error.slug)
}

pub(super) static NO_LIBCUDA: &[&Cause] = &[
    &CONTAINER_WITHOUT_GPU,
    &NO_DRIVER,
    &NO_LIBRARY,
    &CONTAINER_LIBRARIES,
    &WSL_DRIVER,
    &NO_HARDWARE,
];

static SPECIFIC: &[Entry] = &[
    Entry {
        slug: "nvidia-smi-failed",
        messages: &["NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver"],
        meaning: "The driver's tools are installed, but its kernel module is not running or cannot be reached. This often begins at the first boot after a kernel update.",
        causes: NO_ANSWER_FROM_MODULE,
    },
    Entry {
        slug: "nvidia-smi-not-found",
        messages: &[
            "nvidia-smi: command not found",
            "nvidia-smi: not found",
            "Command 'nvidia-smi' not found",
            "command not found: nvidia-smi",
            "'nvidia-smi' is not recognized",
            "\"nvidia-smi\": executable file not found",
        ],
        meaning: "`nvidia-smi` comes with the driver, so there is no driver here, or its tools are not on the path. A container gets it only when it is started with a GPU.",
        causes: &[
            &NO_DRIVER,
            &CONTAINER_WITHOUT_GPU,
            &WSL_DRIVER,
            &NO_HARDWARE,
        ],
    },
    Entry {
        slug: "no-devices-were-found",
        messages: &["No devices were found"],
        meaning: "`nvidia-smi` reached the kernel module, which has no working GPU to show to this process. The kernel log usually says why.",
        causes: &[
            &NEEDS_OPEN_MODULE,
            &JOB_WITHOUT_GPU,
            &GPU_LOST,
            &FIRMWARE_MISSING,
            &NEEDS_PROPRIETARY_MODULE,
            &CARD_TOO_NEW,
            &PCI_RESOURCES,
            &GPU_NEEDS_RESET,
            &GPU_POWER,
        ],
    },
    Entry {
        slug: "libcuda-not-found",
        messages: &[
            "libcuda.so.1: cannot open shared object file",
            "Could not load dynamic library 'libcuda.so.1'",
            "Could not load dynamic library 'nvcuda.dll'",
            "nvcuda.dll was not found",
            // TensorFlow makes this code up when it has no driver to ask.
            "failed call to cuInit: UNKNOWN ERROR (303)",
        ],
        meaning: "The loader cannot find the driver's CUDA library. It comes with the driver, and never with the toolkit or a Python package.",
        causes: NO_LIBCUDA,
    },
    Entry {
        slug: "cuda-library-not-found",
        messages: &[
            "libcudart.so: cannot open shared object file",
            "libcublas.so: cannot open shared object file",
            "libcublasLt.so: cannot open shared object file",
            "libcudnn.so: cannot open shared object file",
            "libcufft.so: cannot open shared object file",
            "libcurand.so: cannot open shared object file",
            "libcusolver.so: cannot open shared object file",
            "libcusparse.so: cannot open shared object file",
            "libnccl.so: cannot open shared object file",
            "libnvrtc.so: cannot open shared object file",
            "Cannot dlopen some GPU libraries",
        ],
        meaning: "The loader cannot find a library of the CUDA toolkit, in the major version that the program was built for. The driver has no part in this.",
        causes: &[&MISSING_LIBRARY],
    },
    Entry {
        slug: "nvjitlink-undefined-symbol",
        messages: &[
            "… not defined in file libnvJitLink.so.12",
            "… version libnvJitLink.so.12",
        ],
        meaning: "A CUDA library needs a symbol that the libnvJitLink which was loaded does not have. The two are from different releases of the toolkit.",
        causes: &[&MIXED_LIBRARIES],
    },
    Entry {
        slug: "no-nvidia-driver",
        messages: &["Found no NVIDIA driver on your system"],
        meaning: "PyTorch could not load the driver's CUDA library. There is no driver, or this container or environment cannot see it.",
        causes: NO_LIBCUDA,
    },
    Entry {
        slug: "torch-without-cuda",
        messages: &["Torch not compiled with CUDA enabled"],
        meaning: "The PyTorch that is installed is a build for the CPU only. No change to the driver helps.",
        causes: &[&CPU_ONLY_BUILD],
    },
    Entry {
        slug: "forked-subprocess",
        messages: &["Cannot re-initialize CUDA in forked subprocess"],
        meaning: "The process is a fork of one that had already started CUDA, and such a child cannot use it.",
        causes: &[&FORK],
    },
    Entry {
        slug: "could-not-select-device-driver",
        messages: &[
            "could not select device driver",
            "unknown or invalid runtime name: nvidia",
            "unresolvable CDI devices nvidia.com/gpu=all",
        ],
        meaning: "The container engine was asked for a GPU, and has no way to give one. Install NVIDIA's container toolkit on the host, set it up for that engine as its guide says, and restart the engine.",
        causes: &[],
    },
    Entry {
        slug: "container-needs-newer-driver",
        messages: &["requirement error: unsatisfied condition: cuda>=…"],
        meaning: "The image asks for a later CUDA than the host's driver supports, so the container toolkit does not start it.",
        causes: &[&OLD_DRIVER],
    },
    Entry {
        slug: "module-not-found",
        messages: &[
            "modprobe: FATAL: Module nvidia not found",
            "Module nvidia not found in directory …",
        ],
        meaning: "The running kernel has no NVIDIA module to load.",
        causes: &[&MODULE_NOT_BUILT, &NO_DRIVER],
    },
    Entry {
        slug: "key-rejected",
        messages: &[
            "could not insert 'nvidia': Key was rejected by service",
            "could not insert 'nvidia': Required key not available",
        ],
        meaning: "The kernel loads only signed modules, and does not trust the key that signed NVIDIA's.",
        causes: &[&MODULE_UNSIGNED],
    },
    Entry {
        slug: "open-module-required",
        messages: &[
            "NVRM: The NVIDIA GPU requires use of the NVIDIA open kernel modules",
            "… requires use of the NVIDIA open kernel modules",
        ],
        meaning: "The proprietary kernel module is loaded, and this card works only with the open one.",
        causes: &[&NEEDS_OPEN_MODULE],
    },
    Entry {
        slug: "xid-79",
        messages: &[
            "Xid 79: GPU has fallen off the bus",
            "Xid 79",
            "… fallen off the bus",
        ],
        meaning: "The kernel module can no longer reach a GPU over PCI Express. That is a matter of power, heat or the slot more often than of software.",
        causes: &[&GPU_LOST],
    },
    Entry {
        slug: "xid-119",
        messages: &["Xid 119", "Xid 120"],
        meaning: "The GPU's firmware (GSP) did not answer the driver in time, or reported an error of its own.",
        causes: &[&GPU_NEEDS_RESET],
    },
    Entry {
        slug: "xid-48",
        messages: &["Xid 48", "Xid 64", "Xid 95", "Xid 140"],
        meaning: "The GPU's memory had an error that ECC could not correct, or the bad memory could not be retired.",
        causes: &[&GPU_MEMORY_FAULT],
    },
];

static VAGUE: &[Entry] = &[
    Entry {
        slug: "cublas-not-initialized",
        messages: &[
            "CUBLAS_STATUS_NOT_INITIALIZED",
            "CUBLAS_STATUS_ALLOC_FAILED",
        ],
        meaning: "cuBLAS could not create its handle. It passes on no reason, and an earlier error in the program can cause this too.",
        causes: &[&GPU_MEMORY_FULL, &MIXED_LIBRARIES, &OLD_DRIVER],
    },
    Entry {
        slug: "cudnn-not-initialized",
        messages: &[
            "CUDNN_STATUS_NOT_INITIALIZED",
            "CUDNN_STATUS_INTERNAL_ERROR",
        ],
        meaning: "cuDNN could not start or run. It passes on no reason, and an earlier error in the program can cause this too.",
        causes: &[
            &GPU_MEMORY_FULL,
            &MIXED_LIBRARIES,
            &MISSING_LIBRARY,
            &OLD_DRIVER,
        ],
    },
    Entry {
        slug: "rminitadapter-failed",
        messages: &["RmInitAdapter failed", "rm_init_adapter failed"],
        meaning: "The kernel module has the card, and could not set it up. The lines before this one in the kernel log may say why.",
        causes: &[
            &NEEDS_OPEN_MODULE,
            &FIRMWARE_MISSING,
            &PCI_RESOURCES,
            &GPU_LOST,
            &GPU_NEEDS_RESET,
            &GPU_POWER,
        ],
    },
    Entry {
        slug: "no-device-handle",
        messages: &["Unable to determine the device handle"],
        meaning: "`nvidia-smi` knows of a GPU that it cannot open. The card has usually stopped answering, and the kernel log has an Xid.",
        causes: &[&GPU_LOST, &GPU_NEEDS_RESET, &GPU_POWER],
    },
    Entry {
        slug: "jaxlib-without-cuda",
        messages: &[
            "CUDA-enabled jaxlib is not installed",
            "An NVIDIA GPU may be present on this machine, but a CUDA-enabled jaxlib is not installed. Falling back to cpu",
        ],
        meaning: "JAX sees an NVIDIA card, but its CUDA plugin is not installed or did not start. Look for an earlier error, and if there is none, install JAX with its CUDA extra, such as `jax[cuda12]`.",
        causes: &[&MISSING_LIBRARY, &MIXED_LIBRARIES],
    },
    Entry {
        slug: "framework-finds-no-gpu",
        messages: &[
            "torch.cuda.is_available() is False",
            "torch.cuda.is_available() returns False",
            "Torch is not able to use GPU",
            "Can't initialize NVML",
            "No visible GPU devices",
            "Unable to initialize backend 'cuda'",
            "No GPU/TPU found, falling back to CPU",
            "Could not find cuda drivers on your machine",
        ],
        meaning: "The framework found no GPU that it can use, and this message does not say why. `firstcall explain -- COMMAND` shows how far the program got.",
        causes: &[
            &CPU_ONLY_BUILD,
            &OLD_DRIVER,
            &CONTAINER_WITHOUT_GPU,
            &NO_GPU,
            &JOB_WITHOUT_GPU,
            &NO_DRIVER,
            &DRIVER_UPDATED,
            &MISSING_LIBRARY,
            &MODULE_NOT_BUILT,
            &UVM,
        ],
    },
];
