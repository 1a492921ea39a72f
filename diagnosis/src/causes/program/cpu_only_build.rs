use firstcall_report::trace::TracedLibrary;

use crate::causes::prelude::*;

pub(crate) static CAUSE: Cause = Cause {
    id: "cpu-only-build",
    name: "The framework was built without CUDA",
    clause: "its PyTorch is a CPU-only build",
    class: Class::Local,
    mechanism: "PyTorch comes in builds with and without CUDA. Some indexes and platforms give \
        the CPU-only one by default, and it never asks for the driver.",
    symptoms: &[
        "torch.cuda.is_available() is False, but nvidia-smi works",
        "PyTorch does not find my GPU",
        "pip installed the CPU version",
    ],
    errors: Errors {
        usually: &[
            Text(Message::TorchWithoutCuda),
            Text(Message::FrameworkFindsNoGpu),
        ],
        often: &[],
        sometimes: &[],
    },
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
    needs: Needs::Nothing,
    guides: &[],
    trade_off: None,
    undo: None,
    example: Some("pytorch/pytorch#168065"),
    rules: &[&OfProgram(Stage::Failure, find)],
};

fn find(program: &Program) -> Option<Finding> {
    let trace = program.trace()?;
    let is_for_gpu =
        |library: &TracedLibrary| ["libtorch_cuda", "libtorch_hip"].contains(&library.name());
    let applies = trace.has_loaded("libtorch_cpu")
        && !trace.libraries.iter().any(is_for_gpu)
        && !program.launched_kernel();
    let evidence = "The program loaded libtorch_cpu, and never looked for libtorch_cuda.";
    applies.then(|| Finding::proven(&CAUSE, evidence))
}
