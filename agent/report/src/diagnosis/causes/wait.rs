//! Causes that the account of a program's whole wait shows.

use super::Cause;
use crate::diagnosis::Check;

pub(super) static WAIT_CAUSES: &[&Cause] = &[
    &SLOW_IMPORTS,
    &NO_BYTECODE,
    &WORKER_IMPORTS,
    &COLD_COMPILE_CACHE,
    &COMPILING,
    &RECOMPILING,
    &CUDNN_BENCHMARK,
    &PINNED_MEMORY,
    &MOVING_MEMORY,
    &READING_FILES,
    &DOWNLOADS,
    &PROGRAM_STALL,
    &WAITING,
    &OWN_CODE,
    &GPU_WORK,
];

pub static SLOW_IMPORTS: Cause = Cause {
    id: "slow-imports",
    name: "Python's imports are slow",
    clause: "Python spends long on imports",
    mechanism: "Importing a framework maps gigabytes of libraries and runs thousands of modules. It \
        is often taken for a slow GPU, and no driver setting shortens it.",
    detection: "`firstcall explain -- COMMAND` samples Python's stacks from outside, and charges \
        each import to the package that the program asked for.",
    checks: &[Check::BY_EXPLAINING],
    fix: "Import a package only where it is needed, uninstall optional ones that a framework loads \
        when it finds them, or keep one process running between jobs.",
    ..Cause::DEFAULTS
};

pub static NO_BYTECODE: Cause = Cause {
    id: "no-bytecode",
    name: "Python has no .pyc files",
    clause: "Python has no .pyc files, and compiles every module that it imports",
    mechanism: "uv, and pip with --no-compile, install no bytecode. Python then compiles each module \
        as it imports it. Where it cannot save the result, or the container is new, it does so at \
        every start.",
    detection: "`firstcall explain -- COMMAND` sees Python's compiler at work inside imports, and \
        looks whether bytecode was saved. With --experiments it gives Python a private folder for it.",
    checks: &[Check::BY_EXPLAINING],
    fix: "Compile the environment when you build it: set UV_COMPILE_BYTECODE=1 for uv, and \
        leave out pip's `--no-compile`. Or give Python a folder that it can write.",
    trade_off: "The bytecode takes about as much space as the source.",
    ..Cause::DEFAULTS
};

pub static WORKER_IMPORTS: Cause = Cause {
    id: "worker-imports",
    name: "Workers import everything again",
    clause: "its workers import again what it had imported",
    mechanism: "A process that is spawned starts a new interpreter, which runs the main module's \
        imports before it does any work. A DataLoader does that for each epoch.",
    detection: "`firstcall explain -- COMMAND` sees the program wait for a child that imports a \
        package which its parent had imported.",
    checks: &[Check::BY_EXPLAINING],
    fix: "Use the forkserver start method, and name the large packages in \
        `multiprocessing.set_forkserver_preload`, or fork before the first CUDA call. Keep a \
        DataLoader's workers with `persistent_workers=True`.",
    trade_off: "A fork of a process that has started CUDA cannot use it.",
    ..Cause::DEFAULTS
};

pub static COLD_COMPILE_CACHE: Cause = Cause {
    id: "cold-compile-cache",
    name: "A compile cache is cold",
    clause: "its compiler found nothing in its cache",
    mechanism: "torch.compile, Triton and others keep what they compile in a folder. The usual one \
        is lost with the container, and JAX keeps nothing unless it is given one.",
    detection: "`firstcall explain -- COMMAND` times the compiler, and looks whether its cache grew \
        and where it is. With --experiments it sets an empty private cache against a filled one.",
    checks: &[Check::BY_EXPLAINING],
    fix: "Keep the compiler's cache in a folder that lasts, such as a volume, or fill it when you \
        build the image.",
    trade_off: "A cache is valid for one version of the framework and one kind of GPU.",
    ..Cause::DEFAULTS
};

pub static COMPILING: Cause = Cause {
    id: "compiling",
    name: "The program runs a compiler",
    clause: "the program runs a compiler",
    mechanism: "Frameworks trace, compile and tune kernels when they are first used. A cache saves \
        only a part of that.",
    detection: "`firstcall explain -- COMMAND` sees a known compiler on Python's stack, in a \
        library call or as a child process.",
    checks: &[Check::BY_EXPLAINING],
    fix: "Compile less at start, or compile ahead of time.",
    ..Cause::DEFAULTS
};

pub static RECOMPILING: Cause = Cause {
    id: "recompiling",
    name: "The program compiles again and again",
    clause: "the same line of the program compiles again and again",
    mechanism: "Compiled code and tuned plans are made for one shape of input. Each new length or \
        batch size pays again. A model that is compiled in many pieces looks the same.",
    detection: "`firstcall explain -- COMMAND` sees one line of the program enter a compiler on \
        separate occasions.",
    checks: &[Check::BY_EXPLAINING],
    fix: "Pad the inputs to a few fixed shapes, or compile for dynamic ones.",
    trade_off: "Padding wastes some work, and code for dynamic shapes can be slower.",
    ..Cause::DEFAULTS
};

pub static CUDNN_BENCHMARK: Cause = Cause {
    id: "cudnn-benchmark",
    name: "cuDNN benchmarks each new shape",
    clause: "cuDNN benchmarks its algorithms for each new shape",
    mechanism: "With cudnn.benchmark, the first convolution of each shape builds and times many \
        plans. Where shapes keep changing, that never pays off.",
    detection: "`firstcall explain -- COMMAND` sees a thread run one cuDNN plan after another, and \
        read a timer after each.",
    checks: &[Check::BY_EXPLAINING],
    fix: "Set `torch.backends.cudnn.benchmark = False`, or pad the inputs to a few fixed shapes.",
    trade_off: "A long job on fixed shapes may run faster with the benchmark.",
    ..Cause::DEFAULTS
};

pub static PINNED_MEMORY: Cause = Cause {
    id: "pinned-memory",
    name: "The program pins much memory",
    clause: "the program pins much host memory",
    mechanism: "The kernel must clear and lock every page, and the driver must map it for the GPU. \
        Other threads' CUDA calls can stall meanwhile.",
    detection: "`firstcall explain -- COMMAND` sees the time in cuMemHostAlloc and \
        cuMemHostRegister.",
    checks: &[Check::BY_EXPLAINING],
    fix: "Pin a small buffer and reuse it, or grow the pool after the first answer.",
    trade_off: "Copies from memory that is not pinned are slower, and cannot overlap with kernels.",
    ..Cause::DEFAULTS
};

pub static MOVING_MEMORY: Cause = Cause {
    id: "moving-memory",
    name: "Allocating and copying take long",
    clause: "the program spends long on allocating, copying and freeing memory",
    mechanism: "A copy from a mapped file also reads that file. A free or a large copy first waits \
        for the kernels before it.",
    detection: "`firstcall explain -- COMMAND` sees the time in those calls.",
    checks: &[Check::BY_EXPLAINING],
    fix: "Reuse allocations, create tensors on the GPU in the type that they will have, and copy \
        through a small pinned buffer.",
    ..Cause::DEFAULTS
};

pub static READING_FILES: Cause = Cause {
    id: "reading-files",
    name: "Reading files takes long",
    clause: "the program spends long on reading files",
    mechanism: "Weights and libraries come to gigabytes. The first start after a boot, a network \
        file system and an image that is pulled lazily all read them slowly.",
    detection: "`firstcall explain -- COMMAND` sees the program wait for the disk, or read a large \
        file.",
    checks: &[Check::BY_EXPLAINING],
    fix: "Keep the weights and the environment on a local disk. If a second run is quick, the disk \
        was only cold.",
    ..Cause::DEFAULTS
};

pub static DOWNLOADS: Cause = Cause {
    id: "downloads",
    name: "The program downloads at start",
    clause: "the program waits for downloads",
    mechanism: "Libraries fetch weights and data when they are first used, into a cache that is lost \
        with the container. Some ask the server for a newer version at every start.",
    detection: "`firstcall explain -- COMMAND` sees a known downloader or HTTP client on Python's \
        stack or as a child process.",
    checks: &[Check::BY_EXPLAINING],
    fix: "Fetch the files once, into the image or a volume.",
    ..Cause::DEFAULTS
};

pub static PROGRAM_STALL: Cause = Cause {
    id: "program-stall",
    name: "One thread's call stalls the others",
    clause: "a slow call in one thread stalls the GPU work of another",
    mechanism: "Loading code, pinning, freeing and creating a context hold locks in the driver, and \
        some first wait for every running kernel. Other threads' launches wait behind them.",
    detection: "`firstcall explain -- COMMAND` sees a launch, or a copy or synchronisation that is \
        usually brief, wait for 50 ms or more while another thread is in such a call.",
    checks: &[Check::BY_EXPLAINING],
    fix: "Load modules, run each kernel once and pin memory before the work that must not wait. \
        Reuse memory, or free it with cudaFreeAsync.",
    trade_off: "The start takes longer by what is moved into it.",
    ..Cause::DEFAULTS
};

pub static WAITING: Cause = Cause {
    id: "waiting",
    name: "The program sleeps or waits",
    clause: "the program sleeps, or waits for a lock or a socket",
    mechanism: "A fixed delay, a slow poll or a peer that is not ready keeps the program from \
        running at all.",
    detection: "`firstcall explain -- COMMAND` sees that nothing which the main thread could be \
        waiting for is running.",
    checks: &[Check::BY_EXPLAINING],
    fix: "Look at what the function or program that the account names is waiting for.",
    ..Cause::DEFAULTS
};

pub static OWN_CODE: Cause = Cause {
    id: "own-code",
    name: "The program's own code takes long",
    clause: "the program's own code takes long",
    mechanism: "Building a model on the CPU, filling weights that are then overwritten and preparing \
        data all come before the first answer.",
    detection: "`firstcall explain -- COMMAND` sees the program run outside imports, compilers and \
        CUDA, and for Python it names the function.",
    checks: &[Check::BY_EXPLAINING],
    fix: "Do less of that before the first answer, or save its result. A profiler such as py-spy or \
        perf shows what is inside it.",
    ..Cause::DEFAULTS
};

pub static GPU_WORK: Cause = Cause {
    id: "gpu-work",
    name: "The program waits for its own kernels",
    clause: "the program waits for its own kernels",
    mechanism: "This is the GPU's real work, and no cost of starting. Warm-up runs count here too.",
    detection: "`firstcall explain -- COMMAND` sees the time in synchronisations, small copies and \
        repeated launches.",
    checks: &[Check::BY_EXPLAINING],
    fix: "Warm up on fewer or smaller inputs. Nsight Systems shows which kernels take the time.",
    ..Cause::DEFAULTS
};
