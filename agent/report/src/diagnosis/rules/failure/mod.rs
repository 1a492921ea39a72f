//! Why CUDA, a probe or a program did not work. Many facts can fit one failure, and only one cause
//! is named: the first that is proven, or else the first suspect, or else the bare symptom.

mod access;
mod card;
mod hardware;
mod library;
mod modes;
mod module;
mod program;
mod program_libraries;
mod symptom;

pub(super) use card::unsupported_card;
pub(super) use hardware::hardware_fault;
pub(super) use modes::licence_fix;
pub(super) use module::blacklist_nouveau;

use crate::diagnosis::context::Context;
use crate::diagnosis::{Finding, Impact, Status};

type Rule = fn(&Context) -> Option<Finding>;

/// The rules for a driver that does not start. Root causes come before their consequences: a module
/// that is not running, for example, also has no device files.
const OF_START: &[Rule] = &[
    program::no_such_device,
    access::no_visible_gpu,
    module::no_hardware,
    library::wrong_libcuda,
    library::wsl,
    library::missing_libcuda,
    card::unusable_cards,
    hardware::card_fault_at_start,
    module::not_running,
    access::device_files,
    library::incomplete,
    modes::mig,
    modes::sharing_mode,
    modes::confidential,
    modes::fabric,
    modes::vgpu,
    program::sanitizer,
    access::address_space,
    access::memory_full,
    module::uvm,
    module::hmm,
    access::sandbox,
];

/// The rules for a traced program, when the driver started or was never called.
const OF_PROGRAM: &[Rule] = &[
    program::fork,
    program::no_such_device,
    program::exclusive_gpu,
    program::old_driver,
    program::no_code,
    library::incomplete,
    program_libraries::cpu_only_build,
    program::fork_without_kernel,
    program_libraries::missing_library,
    program_libraries::mixed_libraries,
    program::out_of_memory,
    program::card_fault_after_start,
];

pub(super) fn findings(cx: &Context) -> Vec<Finding> {
    let rules = match (cx.failed(), cx.run) {
        (true, _) => OF_START,
        (false, Some(_)) => OF_PROGRAM,
        (false, None) => return symptom::of_later_probe(cx).into_iter().collect(),
    };
    let settings = access::blocking_settings(cx).into_iter();
    let all = settings.chain(rules.iter().filter_map(|rule| rule(cx)));
    let (cleared, open): (Vec<_>, Vec<_>) = all.partition(|f| f.status == Status::RuledOut);
    let best = open
        .into_iter()
        .min_by_key(|f| (f.cause.is_symptom, f.status));
    let named = best.or_else(|| symptom::of_failure(cx)).map(|finding| {
        let evidence = cx.start.failure.as_ref().map(|failure| failure.sentence());
        Finding {
            impact: Impact::Fatal,
            evidence: evidence.unwrap_or_default(),
            ..finding.clone()
        }
        .with_evidence(finding.evidence)
    });
    named.into_iter().chain(cleared).collect()
}
