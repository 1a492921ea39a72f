use firstcall_report::cuda_error as code;

use crate::causes::prelude::*;

pub(crate) static CAUSE: Cause = Cause {
    id: "hmm",
    name: "Heterogeneous memory management fails",
    clause: "the UVM module's heterogeneous memory management (HMM) fails on this kernel",
    class: Class::DriverBug,
    mechanism: "With the open kernel module, UVM maps GPU memory into the kernel's own address \
        range. Some x86 kernels leave no room for that when they randomise their addresses (KASLR), \
        and cuInit then gives error 3 although nvidia-smi looks well.",
    symptoms: &[
        "cuInit gives an initialization error, but nvidia-smi works",
        "CUDA fails only with the open driver",
    ],
    errors: Errors {
        usually: &[],
        often: &[Cuda(3)],
        sometimes: &[],
    },
    detection: "Error 3 from cuInit on x86-64 while NVML is healthy, the module is the open one of \
        driver 535 or later, and its uvm_disable_hmm is off. Nothing that a user can read proves it.",
    checks: &[Check {
        on: check::HOST,
        lines: &[Look::RunningModule, Look::Hmm],
        shows: "The module is the `Open Kernel Module`, and the parameter is `N`. Healthy \
            machines show that too, so it counts only with error 3 from `cuInit`.",
    }],
    fix: "Give the nvidia_uvm module the option `uvm_disable_hmm=1`, in a file under \
        /etc/modprobe.d, and reboot.",
    needs: Needs::RootAndReboot,
    guides: &[],
    trade_off: Some("Kernels can no longer read memory from plain malloc."),
    undo: Some("remove that file, and reboot."),
    example: Some("NVIDIA/open-gpu-kernel-modules#797"),
    rules: &[&OfMachine(Stage::Start(Layer::SystemCalls), find)],
};

/// The first branch whose UVM module reserves addresses for HMM by default.
const FIRST_BRANCH: u32 = 535;

/// NVIDIA lists this among the known issues of CUDA 13.2. The proprietary module has no HMM.
fn find(machine: &Machine) -> Option<Finding> {
    let has_hmm = machine.module_is_open() == Some(true)
        && machine.driver_branch() >= Some(FIRST_BRANCH)
        && machine.system.hmm_disabled == Some(false);
    let applies = has_hmm
        && machine.host.arch == "x86_64"
        && machine.init_gave(code::NOT_INITIALIZED)
        && machine.nvml_sees_gpu();
    if !applies {
        return None;
    }
    let evidence = "NVML is healthy, and the open kernel module has HMM on.";
    Some(Finding::suspected(&CAUSE, evidence))
}
