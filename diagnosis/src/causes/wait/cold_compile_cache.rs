use firstcall_report::trace::CacheOutcome;
use firstcall_report::trace::caches::Cache;
use firstcall_report::trace::frameworks::Framework;

use super::compiling;
use super::part::{Part, cache_of};
use crate::causes::prelude::*;

pub(crate) static CAUSE: Cause = Cause {
    id: "cold-compile-cache",
    name: "A compile cache is cold",
    clause: "its compiler found nothing in its cache",
    class: Class::PartOfWait,
    mechanism: "torch.compile, Triton and others keep what they compile in a folder. The usual one \
        is lost with the container, and JAX keeps nothing unless it is given one.",
    symptoms: &[
        "torch.compile is slow in every new container",
        "JAX compiles again at every start",
        "the first request takes a minute",
        "vLLM's cold start is slow",
        "the compile cache is not reused between runs",
        "the TensorRT engine is built again at every start",
    ],
    errors: Errors::NONE,
    detection: "`firstcall explain -- COMMAND` times the compiler, and looks whether its cache grew \
        and where it is. With --experiments it times a start on empty caches and on filled ones.",
    checks: &[Check::BY_EXPLAINING],
    fix: "Keep the compiler's cache in a folder that lasts, such as a volume, or fill it when you \
        build the image.",
    needs: Needs::Nothing,
    guides: &[],
    trade_off: Some("A cache is valid for one version of the framework and one kind of GPU."),
    undo: None,
    example: None,
    rules: &[&OfProgram(Stage::Account, find)],
};

/// What a filled cache saves of a compiler that repeats some work at each start, as torch.compile
/// traces the model. It was 63% for an encoder's layer and 82% for a small Llama.
const SAVED_DESPITE_REPEATS: f64 = 0.75;

fn find(program: &Program) -> Vec<Finding> {
    compiling::compilers(program)
        .filter_map(|compiler| by(program, compiler))
        .collect()
}

pub(super) fn by(program: &Program, compiler: &Framework) -> Option<Finding> {
    let name = compiler.name;
    let known = Cache::of_subject(name)?;
    let cache = cache_of(program, name)?;
    let state = if cache.grew && cache.ephemeral == Some(true) {
        "grew, and is in a place that is lost with the container"
    } else if cache.grew {
        "grew, so the next run should be quicker"
    } else if !cache.enabled {
        "is off, unless the program turns it on"
    } else if cache.writable == Some(false) {
        "cannot be written"
    } else {
        return None;
    };
    let tried = (program.run.block.as_ref()).and_then(|block| block.tried(known));
    let fix = match tried.map(|tried| tried.outcome) {
        Some(CacheOutcome::Unused) => {
            "Have the program keep this cache in a folder that lasts, such as a volume.".to_owned()
        }
        _ => format!(
            "Point {} at a folder that lasts, such as a volume.",
            known.variable
        ),
    };
    let mut finding = Part::of(program, |activity| activity.framework() == Some(compiler))
        .total(&CAUSE, name)?
        .with_evidence(format!("Its cache {state}."))
        .with_clause(format!("{name} compiles what is not in its cache"))
        .with_fix(Fix::new(fix));
    finding.status = Status::proven_if(cache.grew && finding.status == Status::Proven);
    if compiler.repeats_with_cache {
        finding.saved_share = SAVED_DESPITE_REPEATS;
    }
    let finding = program.judge_fix_by_block(finding, known);
    if finding.fix_helped == Some(false) {
        return Some(finding.ruled_out());
    }
    Some(finding)
}
