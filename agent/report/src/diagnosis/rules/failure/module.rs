//! The kernel's part of the driver is not running, or not all of it.

use crate::diagnosis::context::Context;
use crate::diagnosis::{Finding, Fix, Look, Status, causes};
use crate::{
    Blacklist, KernelMessage, LibcudaKind, ModuleFiles, NvmlState, PciDriver, cuda_error as code,
    text,
};

/// The failure is one that a machine without a usable card gives.
pub(super) fn finds_no_card(cx: &Context) -> bool {
    let errors = [
        code::NO_DEVICE,
        code::INVALID_DEVICE,
        code::UNKNOWN,
        code::NOT_INITIALIZED,
    ];
    let missing = cx.library_kind() == Some(LibcudaKind::Missing);
    (missing || cx.error_is(&errors)) && !cx.nvml_sees_gpu()
}

pub(super) fn no_hardware(cx: &Context) -> Option<Finding> {
    let cards = cx.cards().filter(|_| finds_no_card(cx))?;
    if !cards.is_empty() {
        let reserved = cx.cards_with(PciDriver::Vfio) == cards.len();
        let evidence = "Every NVIDIA card is bound to vfio-pci.";
        let fix = cx.root_fix(causes::CARD_RESERVED.fix).reboot();
        return reserved.then(|| Finding::proven(&causes::CARD_RESERVED, evidence).with_fix(fix));
    }
    // A card that has fallen off the bus can be gone from it altogether.
    if super::hardware_fault(cx).is_some() {
        return None;
    }
    let text = match (cx.access.batch_job, cx.host.virtual_machine) {
        (Some(true), _) => "Submit the job to a node with GPUs, in Slurm with `--gres=gpu:1`.",
        (_, Some(true)) => "Attach a GPU to this virtual machine, or use one that has a GPU.",
        _ => {
            "Run on the machine that has the GPU. If this one should have it, check the firmware's graphics setting, a laptop's power mode, and the card's seat."
        }
    };
    let evidence = "There is no NVIDIA card on the PCI bus.";
    Some(Finding::proven(&causes::NO_HARDWARE, evidence).with_fix(Fix::new(text)))
}

pub(super) fn not_running(cx: &Context) -> Option<Finding> {
    if !cx.has_linux_driver() || !finds_no_card(cx) {
        return None;
    }
    let files = cx.system.module_files.clone().unwrap_or_default();
    let has_library = cx.library_kind() != Some(LibcudaKind::Missing);
    let nouveau = cx.cards_with(PciDriver::Nouveau);
    let taken = nouveau > 0 && cx.cards_with(PciDriver::Nvidia) == 0;
    let stopped =
        cx.system.kernel_module.is_none() && (cx.system.module_files.is_some() || !has_library);
    // NVML gives the same error for a running module whose device files it cannot open.
    let unloaded =
        cx.system.nvml == Some(NvmlState::DriverNotLoaded) && cx.system.kernel_module.is_none();
    if !(stopped || taken || unloaded) {
        return None;
    }
    let on_disk = [files.built, files.built_for_other_kernel, files.dkms].contains(&Some(true));
    let finding = if stopped && !has_library && !on_disk {
        let card = cx
            .cards()
            .map(|_| "An NVIDIA card is on the PCI bus.".to_owned());
        Finding::proven(&causes::NO_DRIVER, "No kernel module is running either.")
            .with_evidence(card)
            .with_fix(cx.install_driver())
    } else if let Some(blacklist) = files.blacklist {
        blacklisted(cx, blacklist)
    } else if files.built == Some(false) {
        not_built(cx, &files)
    } else if let Some(finding) = unsigned(cx, &files) {
        finding
    } else if taken {
        let evidence = format!("nouveau owns {}.", text::count(nouveau, "NVIDIA card"));
        Finding::proven(&causes::NOUVEAU, evidence)
            .with_clause("the nouveau driver has taken the card, so NVIDIA's cannot have it")
            .with_fix(blacklist_nouveau(cx))
    } else {
        let cause = &causes::MODULE_NOT_LOADED;
        Finding::suspected(
            cause,
            "The driver is installed, but its kernel module is not running.",
        )
        .with_fix(cx.read_log(cause.fix))
    };
    Some(finding)
}

fn not_built(cx: &Context, files: &ModuleFiles) -> Finding {
    let kernel = cx.host.kernel.as_deref().unwrap_or("this one");
    let other = files.built_for_other_kernel == Some(true);
    let evidence = format!(
        "The running kernel, {}, has no nvidia.ko.",
        text::excerpt(kernel, 80)
    );
    let taken = cx.cards_with(PciDriver::Nouveau) > 0;
    Finding::proven(&causes::MODULE_NOT_BUILT, evidence)
        .with_evidence(other.then(|| "Another installed kernel has one.".to_owned()))
        .with_evidence(taken.then(|| "In its place nouveau has taken the card, and must be blacklisted if the installation does not do that.".to_owned()))
        .with_fix(rebuild_module(cx, files))
}

fn rebuild_module(cx: &Context, files: &ModuleFiles) -> Fix {
    if files.dkms == Some(true) {
        return cx.driver_fix(
            "Install this kernel's headers, and have DKMS build the module. If the build fails, the \
             driver may be too old for this kernel: take its branch's newest release, or boot the \
             earlier kernel.",
        );
    }
    cx.driver_fix(
        "Install the driver's module for this kernel, in the way that the driver itself was \
         installed, or boot the earlier kernel.",
    )
}

/// nouveau may be the only driver for a card, and so for the display.
pub(in crate::diagnosis::rules) fn blacklist_nouveau(cx: &Context) -> Fix {
    let mut cards = cx.cards().unwrap_or_default().iter();
    let needs_nouveau = cards.any(|card| {
        card.driver == PciDriver::Nouveau && super::unsupported_card(cx, card).is_some()
    });
    if !needs_nouveau {
        return cx.driver_fix(causes::NOUVEAU.fix).reboot();
    }
    let fix = cx.install_driver();
    let text = format!(
        "The installed driver does not support nouveau's card, which would have no driver without \
         nouveau. {}",
        fix.text
    );
    fix.with_text(text).alternative()
}

fn blacklisted(cx: &Context, blacklist: Blacklist) -> Finding {
    let file = cx.local.blacklist_file.as_deref();
    let (evidence, fix) = match blacklist {
        Blacklist::Prime => (
            "prime-select has switched the NVIDIA card off.".to_owned(),
            cx.driver_fix("Choose prime-select's on-demand profile, and reboot."),
        ),
        Blacklist::CommandLine => (
            "The kernel's command line blacklists it.".to_owned(),
            cx.root_fix(
                "Take nvidia out of the blacklist in the boot loader's settings, and reboot.",
            )
            .look(cx, Look::BootBlacklists),
        ),
        Blacklist::Modprobe | Blacklist::Other => (
            format!("{} blacklists it.", file.unwrap_or("A file in modprobe.d")),
            cx.root_fix(
                "Switch the card on with the tool that wrote the entry. If there is none, remove \
                 the entries that this lists, and their like for nvidia's other modules. Then \
                 rebuild the initramfs, and reboot.",
            )
            .look(cx, Look::Blacklists),
        ),
    };
    // `blacklist` only stops loading at boot, and the driver's own helper may load it all the same.
    let status = Status::proven_if(blacklist == Blacklist::Prime);
    Finding::new(&causes::MODULE_BLACKLISTED, status, evidence).with_fix(fix.reboot())
}

fn unsigned(cx: &Context, files: &ModuleFiles) -> Option<Finding> {
    let rejected = cx.kernel_logged(KernelMessage::SignatureRejected);
    if !rejected && files.signature_required != Some(true) {
        return None;
    }
    let fix = cx.driver_fix(causes::MODULE_UNSIGNED.fix).reboot();
    let evidence = "The module is not running, and this kernel loads only signed modules.";
    let logged = rejected.then(|| {
        "The kernel log shows a module being rejected, but does not say which.".to_owned()
    });
    // The rejected module may be any other, such as VirtualBox's.
    let finding = Finding::suspected(&causes::MODULE_UNSIGNED, evidence);
    Some(finding.with_evidence(logged).with_fix(fix))
}

pub(super) fn uvm(cx: &Context) -> Option<Finding> {
    if !cx.error_is(&[code::UNKNOWN]) || !cx.has_linux_driver() {
        return None;
    }
    let (system, cause) = (&cx.system, &causes::UVM);
    if system.uvm_device == Some(false) {
        let status = Status::proven_if(cx.nvml_sees_gpu());
        let finding = Finding::new(cause, status, "/dev/nvidia-uvm does not exist.");
        let fix = match (cx.platform.is_container(), system.uvm_loaded) {
            (true, Some(true)) => Fix::new(
                "The host has the nvidia_uvm module. Start the container again, with /dev/nvidia-uvm among its devices.",
            ),
            (true, _) => cx.root_fix(
                "Have NVIDIA's helper nvidia-modprobe load nvidia_uvm at each boot, and start the container again.",
            ),
            (false, _) => cx.driver_fix(
                "Install NVIDIA's helper nvidia-modprobe, which loads nvidia_uvm and creates its device file for any user.",
            ),
        };
        return Some(
            finding
                .with_clause("the device of the driver's UVM module is missing")
                .with_fix(fix),
        );
    }
    let evidence = "The machine has been suspended since it booted.";
    let fix = cx.root_fix(cause.fix);
    (system.resumed == Some(true) && cx.nvml_sees_gpu()).then(|| {
        Finding::suspected(cause, evidence)
            .with_clause("the driver's UVM module did not survive a suspend")
            .with_fix(
                fix.with_expiry("It lasts until the machine is next suspended with CUDA in use."),
            )
    })
}

pub(super) fn hmm(cx: &Context) -> Option<Finding> {
    let applies = cx.error_is(&[code::NOT_INITIALIZED])
        && cx.start.failure.as_ref()?.before_context
        && cx.has_linux_driver()
        && cx.nvml_sees_gpu()
        && cx.system.hmm_disabled != Some(true)
        && cx.module_is_open() != Some(false);
    let evidence = "NVML is healthy, and uvm_disable_hmm is not set.";
    let fix = cx.root_fix(causes::HMM.fix).reboot();
    applies.then(|| Finding::suspected(&causes::HMM, evidence).with_fix(fix))
}
