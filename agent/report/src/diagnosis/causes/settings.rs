//! Variables and folders of the user's that cost time.

use super::Cause;
use crate::diagnosis::{Check, Look, check};

pub(super) static SETTINGS_CAUSES: &[&Cause] =
    &[&WORK_QUEUES, &JIT_CACHE, &EAGER_LOADING, &SLOWING_SETTING];

pub static WORK_QUEUES: Cause = Cause {
    id: "work-queues",
    name: "The context has many work queues",
    clause: "each context sets up many work queues",
    mechanism: "A context opens one hardware queue for each of CUDA_DEVICE_MAX_CONNECTIONS, 8 \
        unless it is set, and each takes time to create.",
    detection: "The variable is recorded. Where it is above the default, the doctor tries the \
        default. It never offers fewer, which can make a program with several streams far slower.",
    checks: &[
        Check {
            on: check::LINUX,
            lines: &[Look::Settings],
            shows: "`CUDA_DEVICE_MAX_CONNECTIONS` is above 8.",
        },
        Check {
            on: check::WINDOWS,
            lines: &[Look::WindowsSettings],
            shows: "`CUDA_DEVICE_MAX_CONNECTIONS` is above 8.",
        },
    ],
    fix: "Go back to the default, unless your program keeps more than 8 streams busy.",
    trade_off: "Streams that share a queue can wait for each other, so time a program that uses \
        several.",
    ..Cause::DEFAULTS
};

pub static JIT_CACHE: Cause = Cause {
    id: "jit-cache",
    name: "The JIT cache does not help",
    clause: "the JIT cache cannot keep compiled kernels, so every start compiles them again",
    mechanism: "The driver keeps what it has compiled in ~/.nv/ComputeCache or CUDA_CACHE_PATH. \
        If that is disabled, unwritable, full, on a slow network mount or lost with the container, \
        programs that carry PTX pay again at every start.",
    detection: "The settings and the folder are looked at, never changed. The doctor loads a PTX \
        module with the cache as it is and with a private one that works.",
    checks: &[Check::BY_DOCTOR],
    fix: "Give the cache a writable local folder that lasts, and raise CUDA_CACHE_MAXSIZE if it \
        is full.",
    trade_off: "It takes up to 1 GiB of disk, or 4 GiB if raised.",
    example: Some("FORTH-ModelBasedTracker/HandTracker#7"),
    ..Cause::DEFAULTS
};

pub static EAGER_LOADING: Cause = Cause {
    id: "eager-loading",
    name: "Modules load eagerly",
    clause: "every kernel of every library is loaded at start, used or not",
    mechanism: "With eager loading, a library such as cuBLAS loads thousands of kernels before \
        its first call returns. Lazy loading is the default from CUDA 12.2 (12.3 on Windows), and \
        can be chosen from 11.7. The bare driver shows no difference.",
    detection: "The driver reports its loading mode. The doctor times cublasCreate both ways, \
        and `firstcall explain` counts what a program loads.",
    checks: &[Check::BY_DOCTOR],
    fix: "Choose lazy loading, with CUDA_MODULE_LOADING=LAZY.",
    trade_off: "Each kernel's first launch is a little slower, and kernels that must run at the \
        same time may need loading beforehand.",
    undo: "set the variable to EAGER.",
    ..Cause::DEFAULTS
};

pub static SLOWING_SETTING: Cause = Cause {
    id: "slowing-setting",
    name: "A setting slows CUDA",
    clause: "a setting in the environment slows CUDA or stops it",
    mechanism: "Some variables are meant for one debugging run and get left in a shell profile \
        or an image. CUDA_LAUNCH_BLOCKING makes every launch wait, CUDA_FORCE_PTX_JIT ignores all \
        machine code, CUDA_DISABLE_PTX_JIT refuses all PTX, CUDA_DISABLE_PERF_BOOST keeps clocks \
        low, and LD_PRELOAD can put anything between a program and the driver.",
    detection: "They are recorded from an allow-list. The doctor removes each in turn and times \
        what it affects.",
    checks: &[
        Check {
            on: check::LINUX,
            lines: &[Look::Settings],
            shows: "One of the variables named above is set, to something other than 0.",
        },
        Check {
            on: check::WINDOWS,
            lines: &[Look::WindowsSettings],
            shows: "One of the variables named above is set, to something other than 0.",
        },
    ],
    fix: "Remove the variable, and the line that sets it.",
    trade_off: "You lose what it was set for, such as errors reported at the launch that caused \
        them.",
    ..Cause::DEFAULTS
};
