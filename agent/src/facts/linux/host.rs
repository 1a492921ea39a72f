//! The distribution, the kernel, and any virtual machine, container or sandbox.

use std::path::Path;

use firstcall_report::{ContainerRuntime, Host, Jetson};

use super::{RootFs, parse};
use crate::facts::{is_virtual, public};

/// gVisor's `uname` gives this fixed build date.
const GVISOR_BUILD: &str = "#1 SMP Sun Jan 10 15:06:54 PST 2016";
/// What each runtime leaves in its containers. A pod can have Docker's or Podman's file too.
const CONTAINER_FILES: [(&str, ContainerRuntime); 4] = [
    ("run/secrets/kubernetes.io", ContainerRuntime::Kubernetes),
    (".singularity.d", ContainerRuntime::Apptainer),
    ("run/.containerenv", ContainerRuntime::Podman),
    (".dockerenv", ContainerRuntime::Docker),
];

pub(super) fn describe(root: &RootFs) -> Host {
    let release = root
        .read("etc/os-release")
        .or_else(|| root.read("usr/lib/os-release"));
    let release = release.unwrap_or_default();
    let kernel = root.read("proc/sys/kernel/osrelease");
    let kernel_text = kernel.as_deref().unwrap_or_default();
    let build = root.read("proc/version").unwrap_or_default();
    let cpus = root.read("proc/cpuinfo").unwrap_or_default();
    let gvisor = kernel_text.contains("gvisor") || build.contains(GVISOR_BUILD);
    let wsl = parse::wsl(kernel_text);
    let runtime = container_runtime(root);
    Host {
        os: public::distribution(|name| parse::os_release(&release, name)),
        cpu: parse::field(&cpus, "model name").and_then(public::processor),
        cpu_count: std::thread::available_parallelism()
            .ok()
            .map(|count| count.get() as u32),
        memory_mib: parse::mebibytes(&root.read("proc/meminfo").unwrap_or_default(), "MemTotal"),
        virtual_machine: virtual_machine(root, &cpus),
        container: Some(gvisor || runtime.is_some() || container(root)),
        container_runtime: runtime,
        gvisor: gvisor.then_some(true),
        wsl,
        jetson: jetson(root, kernel_text),
        kernel: kernel.as_deref().map(public::kernel),
        arch: String::new(),
    }
}

fn virtual_machine(root: &RootFs, cpus: &str) -> Option<bool> {
    if let Some(flags) = parse::field(cpus, "flags") {
        return Some(flags.split(' ').any(|flag| flag == "hypervisor"));
    }
    // Arm has no such flag. A known maker proves a virtual machine; an unknown one proves nothing.
    let maker =
        ["sys_vendor", "product_name"].map(|file| root.read(&format!("sys/class/dmi/id/{file}")));
    is_virtual(&maker.into_iter().flatten().collect::<String>()).then_some(true)
}

fn container_runtime(root: &RootFs) -> Option<ContainerRuntime> {
    let in_pod = std::env::var_os("KUBERNETES_SERVICE_HOST").map(|_| ContainerRuntime::Kubernetes);
    let by_file = CONTAINER_FILES.iter().find(|(file, _)| root.has(file));
    in_pod.or(by_file.map(|(_, runtime)| *runtime))
}

fn container(root: &RootFs) -> bool {
    let groups = root.read("proc/1/cgroup").unwrap_or_default();
    let mounts = root.read("proc/self/mounts").unwrap_or_default();
    ["/docker", "/kubepods", "/lxc"].iter().any(|name| groups.contains(name))
        || parse::file_system(&mounts, Path::new("/")) == Some("overlay")
        // systemd counts WSL as a container, which for the driver it is not.
        || root.read("run/systemd/container").is_some_and(|kind| kind != "wsl")
}

fn jetson(root: &RootFs, kernel: &str) -> Option<Jetson> {
    let release = root.read("etc/nv_tegra_release");
    (release.is_some() || kernel.contains("tegra")).then(|| Jetson {
        model: root
            .read("proc/device-tree/model")
            .and_then(|model| public::jetson_model(&model)),
        release: release.and_then(|text| parse::tegra_release(&text)),
    })
}
