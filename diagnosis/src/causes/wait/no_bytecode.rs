use firstcall_report::trace::caches::BYTECODE;
use firstcall_report::trace::{CompilerCache, subjects};

use super::part::{Part, cache_of};
use crate::causes::prelude::*;

pub(crate) static CAUSE: Cause = Cause {
    id: "no-bytecode",
    name: "Python has no .pyc files",
    clause: "Python has no .pyc files, and compiles every module that it imports",
    class: Class::PartOfWait,
    mechanism: "uv, and pip with --no-compile, install no bytecode. Python then compiles each module \
        as it imports it. Where it cannot save the result, or the container is new, it does so at \
        every start.",
    symptoms: &[
        "imports are slow in every new container",
        "imports are slower since I moved to uv",
    ],
    errors: Errors::NONE,
    detection: "`firstcall explain -- COMMAND` sees Python's compiler at work inside imports, and \
        looks whether bytecode was saved. With --experiments it gives Python a folder for it.",
    checks: &[Check::BY_EXPLAINING],
    fix: "Compile the environment when you build it: set UV_COMPILE_BYTECODE=1 for uv, and \
        leave out pip's `--no-compile`. Or give Python a folder that it can write, and unset \
        PYTHONDONTWRITEBYTECODE.",
    needs: Needs::Nothing,
    guides: &[],
    trade_off: Some("The bytecode takes about as much space as the source."),
    undo: None,
    example: None,
    rules: &[&OfProgram(Stage::Account, find)],
};

fn find(program: &Program) -> Option<Finding> {
    let part = Part::of(program, |activity| activity.is(subjects::BYTECODE));
    let outcome = cache_of(program, subjects::BYTECODE).map(|cache| outcome(cache).to_owned());
    let finding = part
        .total(&CAUSE, subjects::BYTECODE)?
        .with_evidence(outcome);
    // The compiling was seen. A folder does not help a command that forbids writing, as -B does.
    Some(program.judge_fix_by_block(finding, &BYTECODE))
}

fn outcome(cache: &CompilerCache) -> &'static str {
    if cache.grew && cache.ephemeral == Some(true) {
        "Python saved it, but in a place that is lost with the container."
    } else if cache.grew {
        "Python saved it, so the next run should be quicker."
    } else if !cache.enabled {
        "PYTHONDONTWRITEBYTECODE is set, so every run does that."
    } else if cache.writable == Some(false) {
        "Python cannot write to the environment, so every run does that."
    } else {
        "Python saved none of it, so every run does that."
    }
}
