use firstcall_report::catalogue::{BLAS_CREATE, LAUNCH};
use firstcall_report::{Change, Conditions, Nanos, cuda_error as code, describe, settings};

use crate::causes::prelude::*;
use crate::causes::program::application_jit;
use crate::evidence::excess_over;
use crate::usual::USUAL_BLAS_CREATE;

pub(crate) static CAUSE: Cause = Cause {
    id: "slowing-setting",
    name: "A setting slows CUDA",
    clause: "a setting in the environment slows CUDA or stops it",
    class: Class::Local,
    mechanism: "Some variables are meant for one debugging run and get left in a shell profile \
        or an image. CUDA_LAUNCH_BLOCKING makes every launch wait, CUDA_FORCE_PTX_JIT ignores all \
        machine code, CUDA_DISABLE_PTX_JIT refuses all PTX, CUDA_DISABLE_PERF_BOOST keeps clocks \
        low, and LD_PRELOAD can put anything between a program and the driver.",
    symptoms: &[
        "CUDA is slow since I debugged it",
        "every kernel launch blocks",
        "PTX JIT compilation was disabled",
    ],
    errors: Errors {
        usually: &[Cuda(223)],
        often: &[],
        sometimes: &[],
    },
    detection: "They are recorded from an allow-list. The doctor removes each in turn and times \
        what it affects.",
    checks: &[
        Check {
            on: check::LINUX,
            lines: &[Look::Settings],
            shows: "One of the variables named above is set, to something other than 0.",
        },
        Check {
            on: check::WINDOWS,
            lines: &[Look::WindowsSettings],
            shows: "One of the variables named above is set, to something other than 0.",
        },
    ],
    fix: "Remove the variable, and the line that sets it.",
    needs: Needs::Nothing,
    guides: &[],
    trade_off: Some(
        "You lose what it was set for, such as errors reported at the launch that caused \
        them.",
    ),
    undo: None,
    example: None,
    rules: &[
        &OfMachine(Stage::Start(Layer::Settings), stops_cuda),
        &OfMachine(Stage::Failure, stops_cuda),
        &OfProbes(Stage::Delay, slows_probes),
        &OfProgram(Stage::Delay, slows_program),
    ],
};

const USUAL_LAUNCH: Nanos = Nanos::from_micros(5);
const FORBID_JIT: [&str; 2] = [settings::DISABLE_PTX_JIT, settings::DISABLE_JIT];
pub(crate) const FORCE_JIT: [&str; 2] = [settings::FORCE_PTX_JIT, settings::FORCE_JIT];

/// The variables that only ever slow CUDA, and that no other finding covers.
const SLOWING: &[&str] = &[
    settings::LAUNCH_BLOCKING,
    settings::DISABLE_PERF_BOOST,
    settings::FORCE_PTX_JIT,
    settings::FORCE_JIT,
    settings::DISABLE_PTX_JIT,
    settings::DISABLE_JIT,
    settings::PRELOAD,
    settings::INJECTION,
];

/// The name and value of each of those that is set so that it changes timings.
pub(crate) fn that_are_set(conditions: &Conditions) -> impl Iterator<Item = (&'static str, &str)> {
    settings::changing_timings(conditions).filter(|(name, _)| SLOWING.contains(name))
}

/// A suspect for each such variable that is set.
fn suspects<'a>(machine: &'a Machine) -> impl Iterator<Item = (&'a str, Finding)> {
    that_are_set(machine.conditions).map(|(name, value)| {
        let evidence = format!("The environment has {}.", describe::setting(name, value));
        (name, Finding::suspected(&CAUSE, evidence))
    })
}

/// The variables that stop CUDA, as shown by an experiment or by the error code.
fn stops_cuda(machine: &Machine) -> Vec<Finding> {
    let Some(failure) = &machine.failure else {
        return Vec::new();
    };
    let mut found = Vec::new();
    for (name, finding) in suspects(machine) {
        let mut finding = finding.with_clause(format!("{name} is set, which stops it"));
        let unset = Change::unset(name);
        if FORBID_JIT.contains(&name) && failure.error() == Some(code::JIT_COMPILATION_DISABLED) {
            finding.status = failure.status_as_cause();
            let mut tested = machine.judge_fix_by_experiment(finding, &unset);
            // With both of those set, unsetting either alone still fails.
            if tested.fix_helped == Some(false) {
                tested.fix = tested.fix.by_change(machine, &unset);
            }
            found.push(tested);
        } else if machine.start.failure.is_some() {
            let tested = machine.decide_by_experiment(finding, &unset);
            if tested.fix_helped.is_some() {
                found.push(tested);
            }
        }
    }
    found
}

fn slows_probes(probes: &Probes) -> Vec<Finding> {
    let each = suspects(probes).map(|(name, finding)| {
        let cost = if name == settings::LAUNCH_BLOCKING {
            excess_over(probes.median(&LAUNCH), USUAL_LAUNCH)
        } else if FORCE_JIT.contains(&name) {
            excess_over(probes.median(&BLAS_CREATE), USUAL_BLAS_CREATE)
        } else {
            None
        };
        slows(probes, name, finding.with_cost(cost))
    });
    each.collect()
}

fn slows_program(program: &Program) -> Vec<Finding> {
    // Forbidding JIT costs a program no time.
    let suspects = suspects(program).filter(|(name, _)| !FORBID_JIT.contains(name));
    let each = suspects.map(|(name, mut finding)| {
        if FORCE_JIT.contains(&name)
            && let Some(time) = application_jit::time(program)
        {
            finding = finding
                .with_evidence(format!("The driver spent {time} compiling PTX."))
                .with_delay(time);
        }
        slows(program, name, finding)
    });
    each.collect()
}

fn slows(machine: &Machine, name: &str, finding: Finding) -> Finding {
    let finding = finding.with_clause(format!("{name} is set, which slows CUDA"));
    let tested = machine.decide_by_experiment(finding, &Change::unset(name));
    // Preloading something such as an allocator is common, and usually harmless.
    let is_harmless =
        name == settings::PRELOAD && tested.fix_helped.is_none() && !machine.driver_is_slow();
    tested.optional_if(is_harmless)
}

#[test]
fn opting_out_of_preloading_the_jit_libraries_slows_nothing() {
    for value in ["0", "1"] {
        let conditions = Conditions {
            settings: Some([("CUDA_FORCE_PRELOAD_LIBRARIES".into(), value.into())].into()),
            ..Conditions::default()
        };
        assert_eq!(that_are_set(&conditions).count(), 0);
    }
}
