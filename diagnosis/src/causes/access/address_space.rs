use firstcall_report::cuda_error as code;

use crate::causes::prelude::*;

pub(crate) static CAUSE: Cause = Cause {
    id: "address-space",
    name: "The address space is limited",
    clause: "a limit on virtual memory (ulimit -v) leaves CUDA too little address space",
    class: Class::Local,
    mechanism: "CUDA reserves address space for all of the host's and the GPUs' memory as it \
        starts. Under a limit that fails with error 2, although both have memory to spare. Some \
        schedulers set such a limit.",
    symptoms: &[
        "out of memory at the first call, although the GPU is empty",
        "CUDA fails under ulimit -v",
    ],
    errors: Errors {
        usually: &[],
        often: &[Cuda(2)],
        sometimes: &[],
    },
    detection: "Error 2, with a limit in /proc/self/limits.",
    checks: &[Check {
        on: check::LINUX,
        lines: &[Look::AddressSpace],
        shows: "The soft limit is a number, and not `unlimited`.",
    }],
    fix: "Lift the limit, which is set by ulimit, /etc/security/limits.conf, a service's \
        LimitAS or a scheduler.",
    needs: Needs::Nothing,
    guides: &[],
    trade_off: None,
    undo: None,
    example: Some("elasticluster/elasticluster#504"),
    rules: &[&OfMachine(Stage::Start(Layer::Memory), find)],
};

fn find(machine: &Machine) -> Option<Finding> {
    let limit = machine.access.address_space_mib?;
    if !machine.error_is(&[code::OUT_OF_MEMORY]) {
        return None;
    }
    let fix = if machine.in_batch_job() {
        Fix::new(
            "The scheduler has probably set it. Ask for more virtual memory, or ask the administrator to lift the limit (in Slurm, VSizeFactor).",
        )
    } else {
        Fix::in_shell(
            "Lift the limit. If that is refused, it is a hard one, from /etc/security/limits.conf or a service's LimitAS.",
            Line::lift_address_limit(),
        )
    };
    let evidence = format!("The address space is limited to {limit} MiB.");
    Some(Finding::suspected(&CAUSE, evidence).with_fix(fix))
}
