use firstcall_report::trace::ActivityKind;
use firstcall_report::validity;
use firstcall_report::validity::Starvation;

use crate::causes::prelude::*;

pub(crate) static CAUSE: Cause = Cause {
    id: "cpu-starved",
    name: "The CPUs were too busy",
    clause: "it had to wait for a CPU",
    class: Class::Disturbance,
    mechanism: "Most of CUDA's start-up is work for the CPU. On an overloaded machine, or under a \
        container's CPU quota, it takes several times as long, and the GPU is not to blame.",
    symptoms: &[
        "CUDA starts slowly only when the machine is loaded",
        "it is slow under a container's CPU limit",
    ],
    errors: Errors::NONE,
    detection: "Linux counts how long a process was ready to run but waited. If that is a fifth \
        of any probe's time or more, the report counts in no comparison. On Windows the sign is \
        that the CPUs were 90% busy during a probe.",
    checks: &[Check::BY_MEASURING],
    fix: "Measure again when the machine is idle, or give the job more CPUs.",
    needs: Needs::Nothing,
    guides: &[],
    trade_off: None,
    undo: None,
    example: None,
    rules: &[
        &OfProbes(Stage::Delay, of_probes),
        &OfProgram(Stage::Account, of_program),
    ],
};

fn of_probes(probes: &Probes) -> Option<Finding> {
    let finding = match validity::starvation(probes.report)? {
        Starvation::FirstCall(wait) => {
            let total = probes.start.total?;
            let evidence = format!(
                "Of its {total}, the first call spent {wait} ready to run, waiting for a CPU."
            );
            Finding::proven(&CAUSE, evidence)
                .with_clause(format!(
                    "the CPUs were so busy that it waited {wait} for one"
                ))
                .with_delay(wait)
        }
        Starvation::Waited(percent) => {
            let evidence = format!(
                "One probe waited for a CPU for {percent}% of the time that it was ready to run."
            );
            Finding::proven(&CAUSE, evidence)
                .with_clause("the CPUs were so busy that the probes had to wait for one")
        }
        Starvation::Loaded(percent) => Finding::proven(
            &CAUSE,
            format!("During one probe, the CPUs were {percent}% busy."),
        )
        .with_clause("other work kept all the CPUs busy"),
    };
    Some(finding.with_fix(fix(probes)))
}

fn of_program(program: &Program) -> Option<Finding> {
    let whole = program.run.wait.ns;
    let wait = program.run.wait.time_in(ActivityKind::CpuWait);
    if !validity::is_starved(wait, whole) || whole <= program.normal_wait {
        return None;
    }
    let evidence =
        format!("Of its {whole}, the command spent {wait} ready to run, waiting for a CPU.");
    Some(
        Finding::suspected(&CAUSE, evidence)
            .with_delay(wait)
            .with_fix(fix(program)),
    )
}

fn fix(machine: &Machine) -> Fix {
    if machine.in_batch_job() {
        Fix::new("Ask for more CPUs for the job, or measure when it is otherwise idle.")
    } else if machine.in_container {
        Fix::new("Measure again when the host is idle, or raise the container's CPU quota.")
    } else {
        Fix::new("Measure again when the machine is idle.")
    }
}
