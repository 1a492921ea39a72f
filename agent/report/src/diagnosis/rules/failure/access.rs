//! The driver works, but something keeps this process from a GPU.

use super::library::without_gpu;
use super::program::failed_call;
use crate::diagnosis::context::Context;
use crate::diagnosis::platform::Platform;
use crate::diagnosis::{Finding, Fix, Line, Look, Status, causes};
use crate::{
    Change, ContainerRuntime, DeviceFiles, DeviceSelection, LibcudaKind, PciDriver,
    cuda_error as code, describe, nvml_error, settings,
};

/// A context takes up to this much of the largest cards.
const CONTEXT_MIB: u64 = 1024;

/// Debugging variables that stop CUDA, as shown by an experiment or by the error code.
pub(super) fn blocking_settings(cx: &Context) -> Vec<Finding> {
    let failure = cx.start.failure.clone().or_else(|| failed_call(cx));
    let error = failure.as_ref().and_then(|failure| failure.error());
    let survived = failure.is_some_and(|failure| failure.survived);
    let each = settings::slowing(&cx.conditions).filter_map(|(name, value)| {
        let forbids_jit = [settings::DISABLE_PTX_JIT, settings::DISABLE_JIT].contains(&name);
        let blamed = forbids_jit && error == Some(code::JIT_COMPILATION_DISABLED);
        let evidence = format!("The environment has {}.", describe::setting(name, value));
        let finding = Finding::new(
            &causes::SLOWING_SETTING,
            Status::proven_if(blamed && !survived),
            evidence,
        )
        .with_clause(format!("{name} is set, which stops it"));
        let unset = Change::unset(name);
        let tested = cx.apply_experiment(finding.clone(), &unset);
        match tested.status {
            // With both of those set, unsetting either alone still fails.
            Status::RuledOut if blamed => {
                Some(finding.with_fix(cx.by_change(tested.cause.fix, &unset)))
            }
            Status::Suspected if !blamed => None,
            _ => (blamed || cx.failed()).then_some(tested),
        }
    });
    each.collect()
}

pub(super) fn no_visible_gpu(cx: &Context) -> Option<Finding> {
    let value = cx.conditions.setting(settings::VISIBLE_DEVICES)?;
    let unset = Change::unset(settings::VISIBLE_DEVICES);
    let (status, evidence) = match (cx.error()?, cx.access.device_selection) {
        (code::NO_DEVICE, _) if value == "empty" => {
            (Status::Proven, "is empty, which hides every GPU")
        }
        (code::NO_DEVICE, Some(DeviceSelection::NoMatch)) => (
            Status::Proven,
            "starts with an entry that is no GPU of this machine",
        ),
        (code::INVALID_DEVICE, Some(DeviceSelection::Repeated)) => {
            (Status::Proven, "names a GPU twice")
        }
        (code::NO_DEVICE, None) if cx.nvml_sees_gpu() => {
            (Status::Suspected, "is set, and NVML sees a GPU")
        }
        _ => (
            Status::Suspected,
            cx.experiment_with(&unset).map(|_| "is set")?,
        ),
    };
    let evidence = format!("CUDA_VISIBLE_DEVICES {evidence}.");
    if cx.access.batch_job == Some(true) && cx.error_is(&[code::NO_DEVICE]) {
        let evidence = format!("This is a batch job, and {evidence}");
        return Some(Finding::suspected(&causes::JOB_WITHOUT_GPU, evidence));
    }
    let mut finding = Finding::new(&causes::NO_GPU, status, evidence);
    if cx.error_is(&[code::INVALID_DEVICE]) {
        finding = finding.with_clause("CUDA_VISIBLE_DEVICES is not a valid list of GPUs");
    }
    Some(cx.apply_experiment(finding, &unset))
}

pub(super) fn device_files(cx: &Context) -> Option<Finding> {
    if cx.host.wsl.is_some() || cx.library_kind() == Some(LibcudaKind::Missing) {
        return None;
    }
    let in_container = cx.platform.is_container();
    let refused = cx.system.nvml_error == Some(nvml_error::NO_PERMISSION);
    let nvml = cx.system.nvml_error.map(nvml_error::describe_in_full);
    let nvml = nvml.map(|error| format!("NVML gave {error}."));
    let finding = match cx.access.device_files? {
        DeviceFiles::Missing | DeviceFiles::Usable if cx.nvml_sees_gpu() => return None,
        DeviceFiles::Missing if in_container => without_gpu(cx, "It has no device file of a GPU."),
        DeviceFiles::Missing if cx.system.kernel_module.is_some() => {
            let cause = &causes::DEVICE_FILES_MISSING;
            Finding::proven(
                cause,
                "The kernel module is running, but /dev has no file of a GPU.",
            )
            .with_fix(cx.root_fix(cause.fix))
        }
        DeviceFiles::Blocked if cx.access.batch_job == Some(true) => Finding::proven(
            &causes::JOB_WITHOUT_GPU,
            "This is a batch job, and its device cgroup allows no GPU.",
        ),
        DeviceFiles::Blocked => blocked(cx, Status::Proven),
        files @ (DeviceFiles::Denied | DeviceFiles::GroupOnly) => denied(cx, files),
        DeviceFiles::Usable if refused => Finding {
            status: Status::Suspected,
            evidence: "The device files' mode allows this user, so something else forbids them."
                .into(),
            ..denied(cx, DeviceFiles::Denied)
        },
        DeviceFiles::Usable
            if cx.access.batch_job == Some(true)
                && cx.error_is(&[code::NO_DEVICE])
                && cx.cards_with(PciDriver::Nvidia) > 0 =>
        {
            let evidence =
                "This is a batch job. The node has a GPU, and neither CUDA nor NVML finds one.";
            Finding::suspected(&causes::JOB_WITHOUT_GPU, evidence)
        }
        DeviceFiles::Usable if in_container && cx.error_is(&[code::NO_DEVICE]) => {
            let errors = [nvml_error::UNKNOWN, nvml_error::OPERATING_SYSTEM];
            cx.system
                .nvml_error
                .filter(|error| errors.contains(error))?;
            blocked(cx, Status::Suspected)
        }
        _ => return None,
    };
    Some(finding.with_evidence(nvml))
}

fn blocked(cx: &Context, status: Status) -> Finding {
    let evidence = match status {
        Status::Proven => "The device files are there, but a device cgroup forbids them.",
        _ => "The container has the device files, but the driver finds no GPU through them.",
    };
    if cx.platform.is_container() {
        return Finding::new(&causes::CONTAINER_LOST_GPU, status, evidence);
    }
    let text = "In a systemd service, allow the devices with `DeviceAllow=`. On a cluster's node, run inside a job that has a GPU.";
    Finding::new(&causes::DEVICE_PERMISSIONS, status, evidence).with_fix(Fix::new(text))
}

fn denied(cx: &Context, files: DeviceFiles) -> Finding {
    let names = match cx.host.jetson {
        Some(_) => "/dev/nvmap",
        None => "one of /dev/nvidiactl, /dev/nvidia-uvm and the GPU's own device file",
    };
    let evidence = format!("This process may not open {names}.");
    let by_group = files == DeviceFiles::GroupOnly;
    if cx.access.selinux == Some(true) && !by_group {
        let cause = &causes::SELINUX;
        let fix = cx.root_fix(cause.fix);
        let finding = Finding::suspected(cause, evidence);
        return finding
            .with_evidence("SELinux confines it.".to_owned())
            .with_fix(fix);
    }
    let fix = open_device_files(cx, by_group);
    let group = by_group
        .then(|| "Only their group may open them, and this user is not a member.".to_owned());
    Finding::proven(&causes::DEVICE_PERMISSIONS, evidence)
        .with_evidence(group)
        .with_fix(fix)
}

/// `by_group` says that the files' group may already open them.
fn open_device_files(cx: &Context, by_group: bool) -> Fix {
    let is_jetson = cx.host.jetson.is_some();
    let fix = match (cx.platform, by_group) {
        (Platform::Container(Some(ContainerRuntime::Podman)), true) => Fix::new(
            "Start the container with `--group-add keep-groups`, as a user who is in the files' group.",
        ),
        (Platform::Container(_), true) => Fix::new(
            "Add the files' group, usually video, to the container's user with `--group-add`.",
        ),
        (_, true) => cx.root_fix(
            "Add the user to the files' group, usually video, and log in again. Restart a service that runs as that user.",
        ),
        _ if is_jetson => cx.root_fix(
            "Jetson Linux's udev rules should give the GPU's files to the group video. Find out why they have not, and add the user to that group.",
        ),
        _ => cx.root_fix(
            "The driver opens the files to every user, unless it is told otherwise by NVreg_DeviceFileMode in /etc/modprobe.d, or by a udev rule. Ask whoever set that to let you in.",
        ),
    };
    if is_jetson {
        fix.look(cx, Look::JetsonDeviceFile)
    } else {
        fix.look(cx, Look::DeviceFiles)
    }
}

pub(super) fn address_space(cx: &Context) -> Option<Finding> {
    let limit = cx.access.address_space_mib;
    let limit = limit.filter(|_| cx.error_is(&[code::OUT_OF_MEMORY]))?;
    let evidence = format!("The address space is limited to {limit} MiB.");
    let fix = match cx.access.batch_job {
        Some(true) => Fix::new(
            "The scheduler has probably set it. Ask for more virtual memory, or ask the administrator to lift the limit (in Slurm, VSizeFactor).",
        ),
        _ => Fix::in_shell(
            "Lift the limit. If that is refused, it is a hard one, from /etc/security/limits.conf or a service's LimitAS.",
            Line::lift_address_limit(),
        ),
    };
    Some(Finding::suspected(&causes::ADDRESS_SPACE, evidence).with_fix(fix))
}

pub(super) fn memory_full(cx: &Context) -> Option<Finding> {
    let free = cx.conditions.free_memory_mib;
    // cuInit takes none of the GPU's memory.
    let applies = cx.error_is(&[code::OUT_OF_MEMORY, code::DEVICE_UNAVAILABLE])
        && !cx.start.failure.as_ref()?.before_context;
    let finding = match free.filter(|_| applies) {
        Some(free @ ..CONTEXT_MIB) => Finding::proven(
            &causes::GPU_MEMORY_FULL,
            format!("NVML shows only {free} MiB free."),
        ),
        None if applies && cx.error_is(&[code::OUT_OF_MEMORY]) => {
            Finding::suspected(&causes::GPU_MEMORY_FULL, "")
        }
        _ => return None,
    };
    Some(finding.with_fix(Fix::new(causes::GPU_MEMORY_FULL.fix).look(cx, Look::Overview)))
}

pub(super) fn sandbox(cx: &Context) -> Option<Finding> {
    let filtered = cx.access.seccomp == Some(true) && cx.error_is(&[code::OPERATING_SYSTEM]);
    let how = match cx.platform {
        Platform::Container(Some(ContainerRuntime::Kubernetes)) => {
            "For a pod, set the `seccompProfile` type to `Unconfined`."
        }
        Platform::Container(_) => "Start the container with `--security-opt seccomp=unconfined`.",
        _ => "In a systemd service, the filter is `SystemCallFilter=`.",
    };
    let fix = Fix::new(format!("{} {how}", causes::SANDBOX.fix));
    let evidence = "A seccomp filter checks this process's system calls.";
    filtered.then(|| Finding::suspected(&causes::SANDBOX, evidence).with_fix(fix))
}
