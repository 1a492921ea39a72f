use std::cmp::Reverse;

use firstcall_report::text;
use firstcall_report::trace::TracedLibrary;

use super::library_use::{failed_soon_after, progressed_after};
use crate::causes::prelude::*;

pub(crate) static CAUSE: Cause = Cause {
    id: "missing-library",
    name: "The program cannot find a CUDA library",
    clause: "the program cannot find a CUDA library",
    class: Class::Local,
    mechanism: "Frameworks open cuDNN, cuBLAS and others by name, and many go on with the CPU \
        when one is not found. pip puts these libraries where the loader does not look, and each \
        major version has its own name.",
    symptoms: &[
        "libcudnn or libcublas is not found",
        "TensorFlow skips registering GPU devices",
        "it falls back to the CPU",
    ],
    errors: Errors {
        usually: &[
            Text(Message::CudaLibraryNotFound),
            Text(Message::JaxlibWithoutCuda),
        ],
        often: &[Text(Message::CudnnNotInitialized)],
        sometimes: &[Text(Message::FrameworkFindsNoGpu)],
    },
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
    needs: Needs::Nothing,
    guides: &[],
    trade_off: None,
    undo: None,
    example: Some("microsoft/onnxruntime#25609"),
    rules: &[&OfProgram(Stage::Failure, find)],
};

/// Frameworks probe for many optional libraries, so a failed search alone means nothing. The program
/// must have got no further with CUDA, and must have either failed soon after, or run without the
/// GPU although the library is installed.
fn find(program: &Program) -> Option<Finding> {
    let run = program.run;
    let copy = |library: &TracedLibrary| program.local.library_copies.get(&library.file);
    let libraries = program.trace()?.libraries.iter();
    let missing = libraries.filter(|library| library.folder.is_none() && library.is_toolkit());
    let suspects = missing.filter(|library| {
        let fell_back = !program.launched_kernel() && !run.failed() && copy(library).is_some();
        (failed_soon_after(run, library) || fell_back) && !progressed_after(run, library)
    });
    // Prefer one that is installed, and then the last that the program asked for.
    let library = suspects.min_by_key(|library| (copy(library).is_none(), Reverse(library.at)))?;
    let file = text::excerpt(&library.file, 40);
    let fix = match copy(library) {
        Some(folder) => Fix::in_shell(
            format!("There is a copy in {folder}. Put that on the loader's path."),
            Line::prefer_copy(program, &library.file),
        ),
        None => Fix::new(format!(
            "Install the release that has {file}, or a build of the program for the one that you have. The number after `.so` must match."
        )),
    };
    let evidence = format!("The program asked for {file}, and the loader found none.");
    let clause = format!("it could not find {}", text::excerpt(library.name(), 24));
    Some(
        Finding::suspected(&CAUSE, evidence)
            .with_clause(clause)
            .with_fix(fix),
    )
}
