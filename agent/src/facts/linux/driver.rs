//! The state of the kernel module and the PCI devices. Until CUDA has failed, only cached
//! attributes are read, so that a sleeping GPU is not woken.

use std::io::Read;
use std::path::{Path, PathBuf};

use firstcall_report::text::excerpt;
use firstcall_report::{GpuState, PciDriver, PciGpu, System};

use super::{RootFs, parse, read};
use crate::facts::with_timeout;

const GPUS: &str = "proc/driver/nvidia/gpus/*";
/// PCI classes: any display controller, and "other bridge", which NVSwitch uses.
const DISPLAY: &str = "0x03";
const NVSWITCH: &str = "0x0680";

pub(super) fn system(root: &RootFs) -> System {
    let has_pci = has_pci(root);
    let modules = root.read("proc/modules");
    let loaded = |name: &str| modules.as_ref().map(|all| parse::has_module(all, name));
    let version = root.read("proc/driver/nvidia/version");
    System {
        pci_gpus: pci_gpus(root, false),
        kernel_gpu_count: root
            .has("proc/driver/nvidia/gpus")
            .then(|| root.list(GPUS).len() as u32),
        gpu_state: gpu_state(root),
        kernel_module: version.and_then(|text| parse::kernel_module(&text)),
        nouveau_loaded: loaded("nouveau"),
        uvm_loaded: loaded("nvidia_uvm"),
        uvm_device: Some(root.has("dev/nvidia-uvm")),
        hmm_disabled: root
            .read("sys/module/nvidia_uvm/parameters/uvm_disable_hmm")
            .map(|value| value == "Y" || value == "1"),
        resumed: root
            .read("sys/power/suspend_stats/success")
            .map(|count| count != "0"),
        nvswitch: has_pci.then(|| !nvidia_devices(root, NVSWITCH).is_empty()),
        ..System::default()
    }
}

fn has_pci(root: &RootFs) -> bool {
    !root.list("sys/bus/pci/devices/*").is_empty()
}

/// With `may_wake`, each card is also asked whether it still answers.
pub(super) fn pci_gpus(root: &RootFs, may_wake: bool) -> Option<Vec<PciGpu>> {
    let describe = |device: PathBuf| {
        let config = device.join("config");
        // A device that is gone reads as all ones.
        let vendor = move || {
            let mut vendor = [0; 2];
            let file = std::fs::File::open(config);
            file.and_then(|mut file| file.read_exact(&mut vendor))
                .ok()
                .map(|()| vendor)
        };
        let vendor = if may_wake {
            with_timeout(vendor).flatten()
        } else {
            None
        };
        PciGpu {
            responds: vendor.map(|vendor| vendor != [0xff; 2]),
            ..pci_gpu(&device)
        }
    };
    has_pci(root).then(|| {
        nvidia_devices(root, DISPLAY)
            .into_iter()
            .map(describe)
            .collect()
    })
}

/// The model of the module's cards, if they are all alike. Reading it wakes them.
pub(super) fn card_name(root: &RootFs) -> Option<String> {
    let files = root.list(&format!("{GPUS}/information"));
    let model = |file: &PathBuf| Some(excerpt(parse::field(&read(file)?, "Model")?, 80));
    let mut models: Vec<String> = with_timeout(move || files.iter().filter_map(model).collect())?;
    models.dedup();
    let [model] = <[String; 1]>::try_from(models).ok()?;
    Some(model).filter(|model| !["", "Unknown"].contains(&model.as_str()))
}

/// Asleep or uninitialised only if every GPU is, which shows that nobody is using any of them.
pub(super) fn gpu_state(root: &RootFs) -> Option<GpuState> {
    let mut ours = nvidia_devices(root, DISPLAY);
    ours.retain(|device| pci_gpu(device).driver == PciDriver::Nvidia);
    let asleep = |device: &PathBuf| {
        read(&device.join("power/runtime_status")).is_some_and(|status| status == "suspended")
    };
    if !ours.is_empty() && ours.iter().all(asleep) {
        return Some(GpuState::Asleep);
    }
    let files = root.list(&format!("{GPUS}/power"));
    let read_all = move || {
        files
            .iter()
            .map(|file| parse::initialised(&read(file)?))
            .collect()
    };
    let initialised: Vec<bool> = with_timeout::<Option<_>>(read_all)??;
    if *initialised.iter().max()? {
        Some(GpuState::Ready)
    } else {
        Some(GpuState::Uninitialised)
    }
}

/// Whether any process has called `cuInit`. NVML lists only processes with a context, but all of
/// them keep the UVM device open. If the kernel has no module reference counts, the open files of
/// the visible processes are searched instead.
pub(super) fn cuda_in_use(root: &RootFs) -> Option<bool> {
    let users = root.read("sys/module/nvidia_uvm/refcnt");
    let root = root.clone();
    let any_has_it_open = move || {
        let tables = root
            .list("proc/[0-9]*")
            .into_iter()
            .map(|process| process.join("fd"));
        let mut open = tables.flat_map(std::fs::read_dir).flatten().flatten();
        open.any(|file| {
            std::fs::read_link(file.path()).is_ok_and(|to| to == Path::new("/dev/nvidia-uvm"))
        })
    };
    let seen = || with_timeout(any_has_it_open).filter(|open| *open);
    users.map(|count| count != "0").or_else(seen)
}

fn nvidia_devices(root: &RootFs, class: &str) -> Vec<PathBuf> {
    let mut devices = root.list("sys/bus/pci/devices/*");
    devices.retain(|device| {
        read(&device.join("vendor")).is_some_and(|vendor| vendor == "0x10de")
            && read(&device.join("class")).is_some_and(|found| found.starts_with(class))
    });
    devices
}

fn pci_gpu(device: &Path) -> PciGpu {
    let id = read(&device.join("device")).unwrap_or_default();
    let link = std::fs::read_link(device.join("driver")).ok();
    let name = link.as_ref().and_then(|link| link.file_name()?.to_str());
    PciGpu {
        device_id: id.trim_start_matches("0x").to_owned(),
        driver: match name {
            Some("nvidia") => PciDriver::Nvidia,
            Some("nouveau") => PciDriver::Nouveau,
            Some("vfio-pci" | "pci-stub") => PciDriver::Vfio,
            Some(_) => PciDriver::Other,
            None => PciDriver::None,
        },
        responds: None,
        bars_assigned: read(&device.join("resource")).and_then(|all| parse::bars_assigned(&all)),
    }
}
