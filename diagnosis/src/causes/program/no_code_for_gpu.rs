use firstcall_report::{Gpu, cuda_error as code};

use crate::causes::prelude::*;

pub(crate) static CAUSE: Cause = Cause {
    id: "no-code-for-gpu",
    name: "The program has no code for this GPU",
    clause: "the program has no code for this GPU's architecture",
    class: Class::Local,
    mechanism: "Machine code runs only on the architecture that it was built for. PTX runs on \
        later ones, but only under a driver at least as new as the toolkit that made it.",
    symptoms: &[
        "no kernel image is available",
        "my new GPU is not compatible with PyTorch",
        "sm_120 is not supported",
    ],
    errors: Errors {
        usually: &[Cuda(209), Cuda(222)],
        often: &[],
        sometimes: &[],
    },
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
    needs: Needs::Nothing,
    guides: &[],
    trade_off: None,
    undo: None,
    example: Some("jhj0517/Whisper-WebUI#653"),
    rules: &[
        &OfProgram(Stage::Failure, other_architecture),
        &OfProgram(Stage::Failure, newer_ptx),
    ],
};

fn on_error(program: &Program, error: i32) -> Option<Finding> {
    let failure = program.failure_with(error)?;
    // After a kernel has run, the error may be one that the program got past.
    let status = Status::proven_if(!program.launched_kernel() && !failure.survived);
    Some(Finding::new(&CAUSE, status, failure.sentence()))
}

fn other_architecture(program: &Program) -> Option<Finding> {
    let finding = on_error(program, code::NO_BINARY_FOR_GPU)?;
    let Some(generation) = program.gpu.and_then(Gpu::generation) else {
        return Some(finding);
    };
    let mut text = CAUSE.fix.to_owned();
    if let Some(last) = generation.last_cuda() {
        text += &format!(
            " CUDA {last} is the last that supports it, and many wheels for its later versions have dropped it already."
        );
    } else if let Some((major, minor)) = generation.first_cuda() {
        text += &format!(" That takes a build for CUDA {major}.{minor} or later.");
    }
    let mut card = format!("The card is of the {} generation", generation.label());
    if let Some((major, minor)) = program.gpu.and_then(Gpu::capability) {
        card += &format!(", with compute capability {major}.{minor}");
    }
    Some(finding.with_evidence(card + ".").with_fix(Fix::new(text)))
}

fn newer_ptx(program: &Program) -> Option<Finding> {
    let cuda = program.driver_cuda();
    let finding = on_error(program, code::UNSUPPORTED_PTX_VERSION)?
        .with_evidence(
            cuda.map(|cuda| format!("This driver compiles PTX of CUDA {cuda} or older.")),
        )
        .with_clause("the program's PTX is from a newer toolkit than this driver can compile")
        .with_fix(
            program.newer_driver_or("rebuild with machine code for this GPU (`nvcc -arch=native`)"),
        );
    Some(finding)
}
