use firstcall_report::cuda_error as code;

use super::vgpu_profile;
use crate::causes::prelude::*;

pub(crate) static CAUSE: Cause = Cause {
    id: "vgpu-licence",
    name: "The vGPU has no licence",
    clause: "the vGPU has no licence",
    class: Class::Local,
    mechanism: "A vGPU without a licence runs at full speed for 20 minutes after the boot. Then \
        it is throttled, and CUDA becomes very slow or fails.",
    symptoms: &[
        "the GPU becomes very slow 20 minutes after a boot",
        "the device does not have a valid GRID licence",
    ],
    errors: Errors {
        usually: &[Cuda(102), Cuda(800), Cuda(801)],
        often: &[Cuda(46)],
        sometimes: &[Cuda(100)],
    },
    detection: "NVML gives the licence's state. Where it cannot, a slow or failing vGPU is a \
        suspect.",
    checks: &[
        Check {
            on: check::LINUX,
            lines: &[Look::Licence],
            shows: "The mode is `VGPU`, and the status is `Unlicensed`.",
        },
        Check {
            on: check::WINDOWS,
            lines: &[Look::WindowsLicence],
            shows: "The mode is `VGPU`, and the status is `Unlicensed`.",
        },
    ],
    fix: "Check the licence. If there is none, put your licence server's token in the driver's \
        ClientConfigToken folder, and restart its licensing service.",
    needs: Needs::Root,
    guides: &[],
    trade_off: None,
    undo: None,
    example: Some("NVIDIA/cudf#10507"),
    rules: &[
        &OfMachine(Stage::Start(Layer::Services), stops_cuda),
        &OfProbes(Stage::Delay, slows_probes),
        &OfProgram(Stage::Delay, slows_program),
    ],
};

fn stops_cuda(machine: &Machine) -> Option<Finding> {
    let finding = if machine.error_is(&[code::NOT_LICENSED]) {
        Finding::new(&CAUSE, Status::proven_if(machine.is_vgpu()), "")
    } else {
        match vgpu_profile::refusing_vgpu(machine)?.licensed {
            Some(false) => Finding::suspected(&CAUSE, "NVML says that the vGPU has no licence."),
            None if !machine.error_is(&[code::NOT_SUPPORTED]) => {
                Finding::suspected(&CAUSE, "The GPU is a vGPU.")
            }
            _ => return None,
        }
    };
    Some(finding.with_fix(fix(machine)))
}

fn slows_probes(probes: &Probes) -> Option<Finding> {
    throttles(
        probes,
        probes.driver_is_slow() || probes.slow_call().is_some(),
    )
}

fn slows_program(program: &Program) -> Option<Finding> {
    throttles(program, program.driver_is_slow())
}

fn throttles(machine: &Machine, is_slow: bool) -> Option<Finding> {
    if !machine.is_vgpu() {
        return None;
    }
    let finding = match machine.gpu?.licensed {
        Some(false) => Finding::proven(
            &CAUSE,
            "NVML says so. It is throttled from 20 minutes after the boot.",
        ),
        None if is_slow => Finding::suspected(
            &CAUSE,
            "The GPU is a vGPU, it is slow, and the state of its licence is not known.",
        ),
        _ => return None,
    };
    Some(
        finding
            .with_delay(machine.driver_excess())
            .with_fix(fix(machine)),
    )
}

fn fix(machine: &Machine) -> Fix {
    let advice = |folder: &str, service: &str, look| {
        let text = format!(
            "Check the licence. If there is none, put your licence server's token in {folder}, and restart the {service} service."
        );
        Fix::new(text).root().look(machine, look)
    };
    if machine.is_windows() {
        let folder = r"NVIDIA Corporation\vGPU Licensing\ClientConfigToken under Program Files";
        advice(folder, "NvDisplayContainer", Look::WindowsLicence)
    } else {
        advice(
            "/etc/nvidia/ClientConfigToken",
            "nvidia-gridd",
            Look::Licence,
        )
    }
}
