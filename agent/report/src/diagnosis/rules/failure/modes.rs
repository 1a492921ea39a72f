//! Modes and services of shared and data-centre GPUs.

use crate::diagnosis::context::Context;
use crate::diagnosis::fixes::GRACE_HOPPER;
use crate::diagnosis::platform::Platform;
use crate::diagnosis::{Finding, Fix, Guide, Look, Status, causes};
use crate::{ComputeMode, Generation, GpuVirtualization, PciGpu, Service, cuda_error as code};

/// The PCI ids of the SXM modules that are built for NVSwitch, from the A100 to the B300.
const FOR_NVSWITCH: [u16; 16] = [
    0x20b0, 0x20b2, 0x20b3, 0x20bd, 0x20f3, 0x2324, 0x2329, 0x232c, 0x2330, 0x2335, 0x2337, 0x2338,
    0x2339, 0x2901, 0x2909, 0x3182,
];

/// The PCI ids of the GB200 and the GB300. Their switches are in other trays of the rack.
const GRACE_BLACKWELL: [u16; 2] = [0x2941, 0x31c2];

pub(super) fn mig(cx: &Context) -> Option<Finding> {
    let measured = cx.gpu.as_ref().is_some_and(|gpu| gpu.mig == Some(true));
    let on = measured || cx.system.mig_gpu_count > Some(0);
    let instances = cx.system.mig_instance_count;
    if !on || instances > Some(0) || !cx.error_is(&[code::NO_DEVICE, code::NOT_INITIALIZED]) {
        return None;
    }
    let cause = &causes::MIG_WITHOUT_INSTANCE;
    let evidence = match instances {
        Some(_) => "NVML shows MIG on, and no instance.",
        None => "NVML shows MIG on.",
    };
    let finding = Finding::new(cause, Status::proven_if(instances.is_some()), evidence);
    Some(finding.with_fix(cx.root_fix(cause.fix).see(Guide::MIG)))
}

pub(super) fn sharing_mode(cx: &Context) -> Option<Finding> {
    let (error, state) = (cx.error()?, &cx.conditions);
    let unavailable = [code::DEVICE_UNAVAILABLE, code::INVALID_DEVICE].contains(&error);
    let (proven, evidence, clause, fix) = match state.compute_mode {
        _ if code::MPS.contains(&error) => (
            state.mps == Some(true),
            match state.mps {
                Some(true) => {
                    "An MPS daemon is listening, so every CUDA process goes through its server."
                }
                _ => "Only a client of MPS gets that error, and no MPS daemon was seen listening.",
            },
            "the MPS server does not take this process",
            Fix::new(
                "An MPS server serves one user at a time, and a limited number of clients. Its log in \
                 /var/log/nvidia-mps says why it refused. A client in a container must share the daemon's user and IPC namespace. If MPS is not meant to be in use, stop its daemon, \
                 and remove its pipe folder (CUDA_MPS_PIPE_DIRECTORY, or /tmp/nvidia-mps).",
            ),
        ),
        Some(ComputeMode::Prohibited) if unavailable => (
            true,
            "The GPU's compute mode is prohibited.",
            "the GPU's compute mode prohibits all CUDA processes",
            Fix::new("Ask whoever runs the machine to set the compute mode back to its default."),
        ),
        Some(ComputeMode::Exclusive) if unavailable => (
            state.held == Some(true),
            "The GPU is in exclusive mode, which admits one process at a time.",
            "the GPU is in exclusive mode, and another process holds it",
            Fix::new(
                "Wait for the other process to end, or use another GPU. Whoever runs the machine can set the compute mode back to its default.",
            ),
        ),
        _ => return None,
    };
    let finding = Finding::new(&causes::SHARED_GPU, Status::proven_if(proven), evidence);
    Some(finding.with_clause(clause).with_fix(fix))
}

pub(super) fn confidential(cx: &Context) -> Option<Finding> {
    let applies = cx.conditions.confidential_computing == Some(true)
        && cx.error_is(&[code::SYSTEM_NOT_READY]);
    let fix = cx.root_fix("Attest the GPU, which marks it ready.");
    applies.then(|| {
        Finding::suspected(&causes::SHARED_GPU, "Confidential computing is on.")
            .with_clause("the GPU is in confidential mode, and has not been marked ready")
            .with_fix(fix)
    })
}

pub(super) fn fabric(cx: &Context) -> Option<Finding> {
    let system = &cx.system;
    let ids = cx.cards().unwrap_or_default().iter().filter_map(PciGpu::id);
    let ids: Vec<u16> = ids
        .chain(cx.gpu.as_ref().and_then(|gpu| gpu.device_id()))
        .collect();
    let for_switch: Vec<_> = ids.iter().filter(|id| FOR_NVSWITCH.contains(id)).collect();
    let is_blackwell = |id: &&u16| Generation::of_device(**id) >= Some(Generation::Blackwell);
    let hidden_switch = for_switch.iter().any(is_blackwell);
    let (has_switch, not_ready) = (
        system.nvswitch == Some(true),
        system.fabric_ready == Some(false),
    );
    let in_guest = cx.host.virtual_machine == Some(true);
    let possible =
        has_switch || not_ready || !for_switch.is_empty() || in_guest || system.nvswitch.is_none();
    if !cx.error_is(&[code::SYSTEM_NOT_READY]) || !possible || system.fabric_ready == Some(true) {
        return None;
    }
    let service = system.fabric_manager;
    let evidence = [
        (has_switch, "The machine has NVSwitch."),
        (
            hidden_switch,
            "This card is built for NVSwitch, which does not show on the PCI bus.",
        ),
        (
            not_ready,
            "NVML says that the GPUs have not joined their fabric.",
        ),
        (
            service == Some(Service::NotInstalled),
            "Fabric Manager is not installed.",
        ),
        (
            service == Some(Service::Stopped),
            "Fabric Manager is installed, but not running.",
        ),
        (
            service == Some(Service::Running),
            "Fabric Manager is running.",
        ),
    ];
    let evidence: Vec<&str> = evidence
        .iter()
        .filter(|(is, _)| *is)
        .map(|(_, words)| *words)
        .collect();
    let absent = matches!(service, Some(Service::NotInstalled | Service::Stopped));
    let is_grace = |id: &u16| GRACE_BLACKWELL.contains(id) || GRACE_HOPPER.contains(id);
    let fix = if ids.iter().any(is_grace) && !has_switch {
        Fix::new(
            "In an NVLink rack the fabric is managed from the switch trays, so install nothing on this one. \
             Ask whoever runs the rack to check the switches and their NMX controller.",
        )
        .see(Guide::NVLINK_RACK)
    } else if in_guest && system.nvswitch == Some(false) && !hidden_switch {
        Fix::new(
            "This virtual machine has no switch of its own, so Fabric Manager must run on its host: ask whoever runs that.",
        )
    } else if has_switch || !for_switch.is_empty() || service == Some(Service::Running) {
        start_fabric_manager(cx, hidden_switch)
    } else {
        Fix::new("No switch was seen on this machine. Ask whoever runs it where the GPUs' fabric is managed.")
            .see(Guide::FABRIC_MANAGER)
    };
    let status = Status::proven_if(not_ready || has_switch && absent);
    Some(Finding::new(&causes::FABRIC_MANAGER, status, evidence.join(" ")).with_fix(fix))
}

fn start_fabric_manager(cx: &Context, needs_nvlsm: bool) -> Fix {
    let release = cx.driver_version().unwrap_or("the driver's");
    let nvlsm = if needs_nvlsm {
        " These cards need the nvlsm package too."
    } else {
        ""
    };
    let fix = match cx.system.fabric_manager {
        Some(Service::Running) => cx
            .root_fix("Fabric Manager needs about a minute after a boot. If CUDA still fails after that, read its log.")
            .look(cx, Look::FabricLog),
        Some(Service::Stopped) => cx
            .root_fix(&format!(
                "Start the nvidia-fabricmanager service. It must have the same version as the driver, {release}, or it stops again and says so in its log.{nvlsm}"
            ))
            .look(cx, Look::FabricLog),
        _ => cx.root_fix(&format!(
            "Install Fabric Manager of exactly release {release}, from the same source as the driver, and start it. From then on, update it together with the driver.{nvlsm}"
        )),
    };
    fix.see(Guide::FABRIC_MANAGER)
}

pub(super) fn vgpu(cx: &Context) -> Option<Finding> {
    let gpu = cx.gpu.as_ref();
    let is_vgpu = gpu.is_some_and(|gpu| gpu.virtualization == Some(GpuVirtualization::Vgpu));
    let licensed = gpu.and_then(|gpu| gpu.licensed);
    let licence = |status, evidence: &str| {
        Some(Finding::new(&causes::VGPU_LICENCE, status, evidence).with_fix(licence_fix(cx)))
    };
    if cx.error()? == code::NOT_LICENSED {
        return licence(Status::proven_if(is_vgpu), "");
    }
    let name = &gpu.filter(|_| is_vgpu)?.name;
    let refused = cx.error_is(&[
        code::NOT_SUPPORTED,
        code::NOT_PERMITTED,
        code::DEVICE_UNAVAILABLE,
        code::NO_DEVICE,
    ]);
    match licensed {
        _ if !refused => None,
        _ if name.ends_with(['A', 'B']) => {
            let evidence = "The vGPU's profile is of the A or B series, which have no CUDA.";
            Some(
                Finding::proven(&causes::VGPU_PROFILE, evidence)
                    .with_clause("this vGPU's profile does not offer CUDA"),
            )
        }
        Some(false) => licence(Status::Suspected, "NVML says that the vGPU has no licence."),
        None if !cx.error_is(&[code::NOT_SUPPORTED]) => {
            licence(Status::Suspected, "The GPU is a vGPU.")
        }
        _ => Some(Finding::suspected(
            &causes::VGPU_PROFILE,
            "The GPU is a vGPU.",
        )),
    }
}

pub(in crate::diagnosis::rules) fn licence_fix(cx: &Context) -> Fix {
    let (folder, service, check) = match cx.platform {
        Platform::Windows => (
            r"NVIDIA Corporation\vGPU Licensing\ClientConfigToken under Program Files",
            "NvDisplayContainer",
            Look::WindowsLicence,
        ),
        _ => (
            "/etc/nvidia/ClientConfigToken",
            "nvidia-gridd",
            Look::Licence,
        ),
    };
    let text = format!(
        "Check the licence. If there is none, put your licence server's token in {folder}, and restart the {service} service."
    );
    cx.root_fix(&text).look(cx, check)
}
