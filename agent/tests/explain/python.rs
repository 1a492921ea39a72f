//! A machine with a real Python, and small stand-ins for packages, whose costs are sleeps.

use std::sync::LazyLock;

use super::*;

/// The interpreter itself, since `python3` may be a version manager's script.
pub(super) static PYTHON: LazyLock<String> = LazyLock::new(|| {
    let asked = Command::new("python3")
        .args(["-c", "import sys; print(sys.executable)"])
        .output();
    let asked = RunResult::from(asked.expect("python3, which scripts/test installs"));
    asked.ended(0).stdout.trim().to_owned()
});

/// Every script starts with this. `start()` goes as far as a first kernel. `settle()` gives the
/// sampler time to attach on a busy machine.
const PRELUDE: &str = "\
import ctypes, os, sys, time
cuda = ctypes.CDLL('libcuda.so.1')
handle = ctypes.byref(ctypes.c_void_p())
def start():
    cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(handle, 0)
    cuda.cuLaunchKernel(handle, 1, 1, 1, 1, 1, 1, 0, None, None, None)
def settle(): time.sleep(1)
def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end: pass
";

/// A compiler that takes 0.7 s for each new key, and keeps it in Triton's cache.
const TRITON: &str = "\
import os, time
def _do_compile(key):
    folder = os.environ.get('TRITON_CACHE_DIR', os.path.expanduser('~/.triton/cache'))
    if not os.path.exists(f'{folder}/{key}'):
        time.sleep(0.7)
        os.makedirs(folder, exist_ok=True)
        open(f'{folder}/{key}', 'w').write('code' * 4096)
";

/// `script` becomes `main.py`. The package `torch` takes 0.8 s to import.
pub(super) fn machine_with(script: &str) -> Machine {
    let mut machine = Machine::new();
    let packages = machine.path("root/site-packages");
    machine
        .file(
            "site-packages/torch/__init__.py",
            "import time, sympy\ntime.sleep(0.4)\n",
        )
        .file("site-packages/sympy.py", "import time\ntime.sleep(0.4)\n")
        .file("site-packages/triton/runtime/jit.py", TRITON)
        .env("PYTHONPATH", packages);
    std::fs::write(machine.path("main.py"), [PRELUDE, script].concat()).unwrap();
    machine
}

/// Explains `main.py`. `flags` end in a space, if there are any.
pub(super) fn explain_script(machine: &Machine, flags: &str) -> Value {
    let (ran, summary) = explain(machine, &format!("{flags}{} main.py", *PYTHON));
    ran.ended(0);
    summary
}
