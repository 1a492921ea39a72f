//! A traced program's own libraries: missing, mixed up, or built without CUDA.

use std::cmp::Reverse;

use super::program::FATAL_WITHIN;
use crate::diagnosis::context::Context;
use crate::diagnosis::{Finding, Fix, Line, causes};
use crate::text;
use crate::trace::{Call, Library, Run, Step};

/// Whether the command failed soon after it asked for `library`.
fn failed_soon_after(run: &Run, library: &Library) -> bool {
    run.failed() && run.wall.saturating_sub(library.at) < FATAL_WITHIN
}

/// Whether the command got further with CUDA after it asked for `library`: its first `cuInit`,
/// context or kernel came later.
fn progressed_after(run: &Run, library: &Library) -> bool {
    let first_success = |step| {
        let calls = run.processes().iter().flat_map(|p| p.calls_of(step));
        calls.filter(|call| call.succeeded()).map(Call::end).min()
    };
    let steps = [Step::Init, Step::Context, Step::FirstLaunch];
    steps.map(first_success).into_iter().max().flatten() > Some(library.at)
}

pub(super) fn cpu_only_build(cx: &Context) -> Option<Finding> {
    let trace = cx.trace()?;
    let sought = trace
        .libraries
        .iter()
        .any(|library| ["libtorch_cuda", "libtorch_hip"].contains(&library.name()));
    let applies = trace.has_loaded("libtorch_cpu") && !sought && cx.run?.first_kernel().is_none();
    let evidence = "The program loaded libtorch_cpu, and never looked for libtorch_cuda.";
    applies.then(|| Finding::proven(&causes::CPU_ONLY_BUILD, evidence))
}

/// Frameworks probe for many optional libraries, so a failed search alone means nothing. The program
/// must have got no further with CUDA, and must have either failed soon after, or run without the
/// GPU although the library is installed.
pub(super) fn missing_library(cx: &Context) -> Option<Finding> {
    let (run, libraries) = (cx.run?, cx.trace()?.libraries.iter());
    let copy = |library: &Library| cx.local.library_copies.get(&library.file);
    let missing = libraries.filter(|library| library.folder.is_none() && library.is_toolkit());
    let suspects = missing.filter(|library| {
        let fell_back = run.first_kernel().is_none() && !run.failed() && copy(library).is_some();
        (failed_soon_after(run, library) || fell_back) && !progressed_after(run, library)
    });
    // Prefer one that is installed, and then the last that the program asked for.
    let library = suspects.min_by_key(|library| (copy(library).is_none(), Reverse(library.at)))?;
    let file = text::excerpt(&library.file, 40);
    let clause = format!("it could not find {}", text::excerpt(library.name(), 24));
    let fix = match copy(library) {
        Some(folder) => Fix::in_shell(
            format!("There is a copy in {folder}. Put that on the loader's path."),
            Line::prefer_copy(cx, &library.file),
        ),
        None => Fix::new(format!(
            "Install the release that has {file}, or a build of the program for the one that you have. The number after `.so` must match."
        )),
    };
    let evidence = format!("The program asked for {file}, and the loader found none.");
    Some(
        Finding::suspected(&causes::MISSING_LIBRARY, evidence)
            .with_clause(clause)
            .with_fix(fix),
    )
}

pub(super) fn mixed_libraries(cx: &Context) -> Option<Finding> {
    let (run, loaded) = (cx.run?, cx.trace()?.libraries.iter());
    let loaded = loaded.filter(|library| library.folder.is_some() && library.is_toolkit());
    let (from_wheels, others): (Vec<&Library>, Vec<_>) = loaded.partition(|l| l.is_from_wheel());
    let wheel = from_wheels.first()?;
    let stray = others.into_iter().find(|library| {
        let copy = cx.local.library_copies.get(&library.file);
        // A missing symbol can show long after the load, so only a later kernel rules this out.
        let applies = failed_soon_after(run, library) && run.first_kernel() < Some(library.at);
        applies && copy.is_some_and(|copy| copy.contains("-packages/"))
    })?;
    let evidence = format!(
        "{} came from a wheel, but {} from {}, although the environment has its own.",
        wheel.file,
        stray.file,
        stray.folder.as_deref().unwrap_or_default(),
    );
    let cause = &causes::MIXED_LIBRARIES;
    Some(
        Finding::suspected(cause, text::printable(&evidence))
            .with_fix(Fix::in_shell(cause.fix, Line::prefer_copy(cx, &stray.file))),
    )
}
