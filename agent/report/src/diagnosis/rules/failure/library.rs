//! libcuda is missing, incomplete, or not the driver's own.

use super::program::failed_call;
use crate::cuda_error as code;
use crate::diagnosis::context::Context;
use crate::diagnosis::experiments::{Effect, summary};
use crate::diagnosis::platform::{Distribution, Platform};
use crate::diagnosis::{Finding, Fix, Guide, Line, Status, causes};
use crate::{Change, ContainerRuntime, DeviceFiles, LibcudaKind, NvmlState, text};

const MISMATCHES: [i32; 2] = [code::SYSTEM_DRIVER_MISMATCH, code::COMPAT_NOT_SUPPORTED];

pub(super) fn missing_libcuda(cx: &Context) -> Option<Finding> {
    if cx.library_kind() != Some(LibcudaKind::Missing) {
        return None;
    }
    let running = cx.system.kernel_module.is_some();
    let has_devices = cx.access.device_files == Some(DeviceFiles::Usable);
    let finding = match cx.platform {
        Platform::Container(runtime) if cx.nvml_sees_gpu() => {
            let option = match runtime {
                Some(ContainerRuntime::Kubernetes) => "Set it in the pod's `env`.",
                _ => {
                    "Set it as the container starts, or in a Compose file list `compute` among the device's capabilities."
                }
            };
            let text =
                format!("The container needs NVIDIA_DRIVER_CAPABILITIES=compute,utility. {option}");
            let evidence = "NVML works here, as it does with the `utility` capability alone, and libcuda is not found.";
            Finding::suspected(&causes::CONTAINER_LIBRARIES, evidence).with_fix(Fix::new(text))
        }
        Platform::Container(_) if has_devices => {
            let evidence = "The container has the GPU's device files, and the loader finds none of the driver's libraries.";
            let fix = without_gpu(cx, "").fix;
            let text = format!(
                "Device files alone are not enough. {} If the libraries are mounted, put their folder on LD_LIBRARY_PATH.",
                fix.text
            );
            Finding::proven(&causes::NO_LIBRARY, evidence).with_fix(fix.with_text(text))
        }
        // Without /proc/driver, the host may have no driver either.
        Platform::Container(_) if running || cx.system.module_files.is_none() => {
            let host = running.then(|| "The host's kernel module is running.".to_owned());
            let finding =
                without_gpu(cx, "This is a container, and it has no libcuda.").with_evidence(host);
            Finding {
                status: Status::proven_if(running),
                ..finding
            }
        }
        Platform::Windows => Finding::proven(&causes::NO_DRIVER, "Windows has no nvcuda.dll.")
            .with_fix(cx.install_driver()),
        _ if running || cx.host.jetson.is_some() => {
            let evidence = "The driver's kernel module is there, but libcuda was not found.";
            Finding::proven(&causes::NO_LIBRARY, evidence).with_fix(install_libraries(cx))
        }
        _ => return None,
    };
    Some(with_known_folder(cx, finding))
}

/// For a running kernel module whose libraries are absent.
fn install_libraries(cx: &Context) -> Fix {
    match cx.platform {
        Platform::Linux(Distribution::NixOs) => Fix::in_shell(
            "NixOS keeps the driver's libraries in /run/opengl-driver/lib. Put that on the loader's path.",
            Line::prefer_nixos_driver(),
        ),
        Platform::Jetson => cx.driver_fix("Install Jetson Linux's package nvidia-l4t-cuda again."),
        Platform::Windows | Platform::Wsl => cx.install_driver(),
        _ => cx.driver_fix(&format!(
            "Install the driver's CUDA libraries, of the same release{} and from the same source as its kernel module.",
            cx.driver_version().map_or(String::new(), |version| format!(" ({version})")),
        )),
    }
}

/// Updates `finding` if the agent found libcuda in a folder that the loader does not search. Only
/// the experiment, which is in the report, can change the cause. The folder only improves the fix.
fn with_known_folder(cx: &Context, finding: Finding) -> Finding {
    let experiment = cx.experiment_with(&Change::DriverLibcuda);
    let effect = experiment.map(Effect::of);
    let finding = match effect {
        Some(Effect::Fixes) => Finding::proven(&causes::NO_LIBRARY, "")
            .with_clause("the driver's CUDA library is installed, but is not on the loader's path")
            .with_fix(Fix::new(
                "Put the folder that holds the driver's libcuda on LD_LIBRARY_PATH.",
            )),
        _ => finding,
    };
    let finding = finding.with_evidence(experiment.map(summary));
    match (&cx.local.driver_folder, effect) {
        (Some(folder), None | Some(Effect::Fixes)) => {
            let text = format!("The library is in {folder}. Put that on the loader's path.");
            finding.with_fix(Fix::in_shell(text, Line::prefer_driver_folder(cx)))
        }
        _ => finding,
    }
}

pub(super) fn without_gpu(cx: &Context, evidence: &str) -> Finding {
    let text = match cx.host.container_runtime {
        Some(ContainerRuntime::Docker) => {
            "Start the container with `--gpus all`. The host needs NVIDIA's container toolkit for that."
        }
        Some(ContainerRuntime::Podman) => "Start the container with `--device nvidia.com/gpu=all`.",
        Some(ContainerRuntime::Apptainer) => "Start the container with `--nv`.",
        Some(ContainerRuntime::Kubernetes) => {
            "Give the pod a limit of `nvidia.com/gpu: 1`, and `runtimeClassName: nvidia` where that is not the default."
        }
        _ => causes::CONTAINER_WITHOUT_GPU.fix,
    };
    Finding::proven(&causes::CONTAINER_WITHOUT_GPU, evidence).with_fix(Fix::new(text))
}

pub(super) fn wsl(cx: &Context) -> Option<Finding> {
    let cause = &causes::WSL_DRIVER;
    let missing = cx.library_kind() == Some(LibcudaKind::Missing);
    if cx.host.wsl? == 1 {
        let text = "In Windows, convert the distribution to WSL 2.";
        let finding = Finding::proven(cause, "The kernel is WSL 1's.")
            .with_fix(Fix::new(text).see(Guide::WSL));
        return Some(finding.with_clause("this is WSL 1, which has no GPU"));
    }
    if missing && !cx.platform.is_container() {
        let evidence = "The loader finds no libcuda, which Windows puts in /usr/lib/wsl/lib.";
        return Some(with_known_folder(
            cx,
            Finding::suspected(cause, evidence).with_fix(Fix::general(cause).see(Guide::WSL)),
        ));
    }
    // As reported in microsoft/WSL#10269.
    if let Some(count @ 2..) = cx.conditions.gpu_count
        && cx.error_is(&[code::OUT_OF_MEMORY])
        && cx.start.failure.as_ref()?.before_context
    {
        let evidence = format!(
            "This is WSL with {count} GPUs, where that error need not mean that memory is short."
        );
        let one = Change::OneVisibleDevice { device: Some(0) };
        let fix = cx.by_change("Show CUDA fewer GPUs, and update the Windows driver.", &one);
        let finding = Finding::suspected(cause, evidence).with_fix(fix.alternative());
        return Some(finding.with_clause("WSL's driver cannot start several GPUs together"));
    }
    (cx.error_is(&[code::NO_DEVICE]) && !cx.nvml_sees_gpu()).then(|| {
        Finding::suspected(cause, "NVML finds no GPU either.")
            .with_fix(Fix::general(cause).see(Guide::WSL))
    })
}

/// libcuda loads, but a library that it needs does not.
pub(super) fn incomplete(cx: &Context) -> Option<Finding> {
    let in_container = cx.platform.is_container();
    let cause = &causes::CONTAINER_LIBRARIES;
    let failure = cx.start.failure.clone().or_else(|| failed_call(cx))?;
    match failure.error()? {
        code::NOT_FOUND if in_container && cx.host.wsl.is_some() => {
            let evidence = "From driver 555, CUDA under WSL needs libnvdxgdmal, which older container toolkits do not mount.";
            let text = "Update NVIDIA's container toolkit to 1.14.4 or later. Docker Desktop brings its own, so there update Docker Desktop to 4.31.1 or later.";
            Some(Finding::suspected(cause, evidence).with_fix(Fix::new(text)))
        }
        code::JIT_COMPILER_NOT_FOUND => {
            let evidence = "The driver could not load libnvidia-ptxjitcompiler.";
            // The error does not say why. In a container, the host may lack the library too.
            if in_container {
                return Some(Finding::suspected(cause, evidence));
            }
            let finding = Finding::new(&causes::NO_LIBRARY, failure.status_as_cause(), evidence)
                .with_clause("the driver's PTX compiler library cannot be found");
            Some(finding.with_fix(install_libraries(cx)))
        }
        _ => None,
    }
}

pub(super) fn wrong_libcuda(cx: &Context) -> Option<Finding> {
    let Some(kind) = cx.library_kind() else {
        // With no facts on the library, the two errors make an update likely, and prove nothing.
        let is_likely = cx.error_is(&MISMATCHES) && is_updated(cx, None);
        return is_likely.then(|| updated(cx, Status::Suspected));
    };
    let own = cx.system.libcuda.as_ref()?.version.as_deref();
    let module = cx.system.kernel_module.as_ref().map(|m| m.version.as_str());
    let releases = own
        .zip(module)
        .filter(|(own, module)| own != module && text::is_release(own) && text::is_release(module));
    let differ = releases.map(|(own, module)| {
        format!("The library is from {own}, but the running kernel module from {module}.")
    });
    let mismatch = cx.error_is(&MISMATCHES);
    // To give error 802, the library must have been accepted by the kernel module.
    let same_release = own.is_some() && own == module || cx.error_is(&[code::SYSTEM_NOT_READY]);
    let (status, evidence, fix) = match kind {
        LibcudaKind::Missing => return None,
        LibcudaKind::Stub => (
            Status::Proven,
            "The library is the toolkit's stub, which is only for linking.",
            "Take the toolkit's `stubs` folder out of LD_LIBRARY_PATH.",
        ),
        LibcudaKind::Compat if mismatch => (Status::Proven, COMPAT, compat_fix(cx)),
        _ if !same_release && is_updated(cx, releases) => {
            // NVML's error alone may come from a stray copy of NVML's own library.
            let status = Status::proven_if(mismatch || differ.is_some());
            return Some(updated(cx, status).with_evidence(differ));
        }
        // In a container, WSL's library is mounted at the path of a Linux driver's library.
        LibcudaKind::Driver
            if cx.host.wsl.is_some() && (own.is_some() || !cx.platform.is_container()) =>
        {
            (
                Status::proven_if(own.is_some()),
                "Inside WSL, a Linux driver's library was loaded in place of the one in /usr/lib/wsl/lib.",
                "Remove the Linux driver's packages, such as libnvidia-compute, from WSL. It uses the Windows driver.",
            )
        }
        // If NVML works, the installed driver is the running one, so this library is from
        // elsewhere.
        _ if cx.error_is(&[code::COMPAT_NOT_SUPPORTED]) => (
            Status::proven_if(cx.nvml_sees_gpu() || differ.is_some()),
            "The library is newer than the driver, as a forward-compatibility package's is.",
            compat_fix(cx),
        ),
        _ if mismatch || differ.is_some() => (
            Status::proven_if(mismatch && differ.is_some()),
            "",
            match cx.platform.is_container() {
                true => {
                    "Remove the driver's libraries from the image. A container must get them from its host."
                }
                false => causes::WRONG_LIBCUDA.fix,
            },
        ),
        _ => return None,
    };
    let file = cx
        .local
        .libcuda
        .as_ref()
        .map(|file| format!("Its file is {file}."));
    let finding = Finding::new(&causes::WRONG_LIBCUDA, status, evidence);
    let fix = match cx.local.driver_folder {
        Some(_) => format!("{fix} Or put the driver's own library first."),
        None => fix.to_owned(),
    };
    let finding = finding
        .with_evidence(differ)
        .with_evidence(file)
        .with_fix(Fix::new(fix));
    // A stub stays the wrong library, even if CUDA fails with the right one too.
    let tested = cx.apply_experiment(finding.clone(), &Change::DriverLibcuda);
    Some(match (tested.status, status) {
        (Status::RuledOut, Status::Proven) => finding,
        _ => tested,
    })
}

const COMPAT: &str = "The library is from a forward-compatibility package (cuda-compat).";

fn compat_fix(cx: &Context) -> &'static str {
    match cx.error() {
        Some(code::COMPAT_NOT_SUPPORTED) => {
            "Only data-centre cards can use such a library. Remove the cuda-compat package. If the program needs its CUDA, it needs a newer driver too."
        }
        _ => {
            "Take the `compat` folder out of LD_LIBRARY_PATH or /etc/ld.so.conf.d, or remove the cuda-compat package."
        }
    }
}

fn is_updated(cx: &Context, releases: Option<(&str, &str)>) -> bool {
    let numbers = |release: &str| -> Vec<u32> { release.split('.').flat_map(str::parse).collect() };
    let library_is_newer = releases.map(|(own, module)| numbers(own) > numbers(module));
    match cx.system.nvml {
        // A container's old libraries are the image's, and no reboot changes those.
        Some(NvmlState::VersionMismatch) => {
            !(cx.platform.is_container() && library_is_newer == Some(false))
        }
        Some(NvmlState::Healthy) => false,
        _ => library_is_newer == Some(true) && !cx.platform.is_container(),
    }
}

fn updated(cx: &Context, status: Status) -> Finding {
    let cause = &causes::DRIVER_UPDATED;
    let evidence = match cx.system.nvml {
        Some(NvmlState::VersionMismatch) => {
            "NVML says that the libraries and the running kernel module are from different releases."
        }
        _ => "",
    };
    let fix = match cx.platform.is_container() {
        true => Fix::new(
            "If nvidia-smi fails on the host too, reboot the host. If it works there, the image has \
             driver libraries of its own: remove them.",
        ),
        false => Fix::general(cause),
    };
    Finding::new(cause, status, evidence).with_fix(fix)
}
