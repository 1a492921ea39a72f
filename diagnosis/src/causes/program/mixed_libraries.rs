use firstcall_report::text;
use firstcall_report::trace::TracedLibrary;

use super::library_use::failed_soon_after;
use crate::causes::prelude::*;

pub(crate) static CAUSE: Cause = Cause {
    id: "mixed-libraries",
    name: "A toolkit's library hides the wheel's",
    clause: "the program mixes its wheels' CUDA libraries with another toolkit's",
    class: Class::Local,
    mechanism: "Python's wheels bring CUDA libraries that belong together. A toolkit on \
        LD_LIBRARY_PATH comes first, and its older copy of one of them lacks symbols that the \
        others need.",
    symptoms: &[
        "import torch fails with an undefined symbol",
        "it works only with LD_LIBRARY_PATH unset",
    ],
    errors: Errors {
        usually: &[Text(Message::NvjitlinkUndefinedSymbol)],
        often: &[
            Text(Message::CublasNotInitialized),
            Text(Message::CudnnNotInitialized),
            Text(Message::JaxlibWithoutCuda),
        ],
        sometimes: &[],
    },
    detection: "`firstcall explain -- COMMAND` sees a failing program load some libraries from \
        wheels, and another from elsewhere although the environment has it.",
    checks: &[Check {
        on: check::LINUX,
        lines: &[Look::LibraryPath, Look::ToolkitLibraries],
        shows: "A toolkit's folder is on the path, and has a library that the Python environment \
            has too.",
    }],
    fix: "Take the toolkit out of LD_LIBRARY_PATH, or put the wheel's folder before it.",
    needs: Needs::Nothing,
    guides: &[],
    trade_off: None,
    undo: None,
    example: Some("pytorch/pytorch#111469"),
    rules: &[&OfProgram(Stage::Failure, find)],
};

fn find(program: &Program) -> Option<Finding> {
    let run = program.run;
    let libraries = program.trace()?.libraries.iter();
    let loaded = libraries.filter(|library| library.folder.is_some() && library.is_toolkit());
    let (from_wheels, others): (Vec<&TracedLibrary>, Vec<_>) =
        loaded.partition(|l| l.is_from_wheel());
    let wheel = from_wheels.first()?;
    let stray = others.into_iter().find(|library| {
        let copy = program.local.library_copies.get(&library.file);
        // A missing symbol can show long after the load, so only a later kernel rules this out.
        failed_soon_after(run, library)
            && run.first_kernel() < Some(library.at)
            && copy.is_some_and(|copy| copy.contains("-packages/"))
    })?;
    let evidence = format!(
        "{} came from a wheel, but {} from {}, although the environment has its own.",
        wheel.file,
        stray.file,
        stray.folder.as_deref().unwrap_or_default(),
    );
    let fix = Fix::in_shell(CAUSE.fix, Line::prefer_copy(program, &stray.file));
    Some(Finding::suspected(&CAUSE, text::printable(&evidence)).with_fix(fix))
}
