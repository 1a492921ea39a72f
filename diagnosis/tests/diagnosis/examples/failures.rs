//! Machines on which CUDA does not start.

use firstcall_report::Outcome;
use serde_json::json;

use super::super::scenario::*;
use super::{Example, proven, suspected};

pub(super) fn install() -> Vec<Example> {
    let card = |id| no_card_found().cards(&[(id, "nvidia")]);
    let proprietary = |scenario: Scenario| scenario.set("system.kernel_module.open", false);
    let library = |scenario: Scenario, kind| scenario.set("system.libcuda.kind", kind);
    let no_module = no_libcuda().unset("system.kernel_module");
    let signed_only = module_stopped().set("system.module_files.signature_required", true);
    let hmm = init_gives(3).set("system.hmm_disabled", false);
    let four_in_wsl = library(init_gives(2), "wsl").set("host.wsl", 2).gpus(4);
    let switch = init_gives(802).set("system.nvswitch", true);
    vec![
        proven("no-hardware", no_card_found().cards(&[])).unless(|s| s.xid(79)),
        proven("no-driver", no_module.clone()).unless(|s| s.set("system.module_files.dkms", true)),
        proven("no-library", no_libcuda()).unless(|s| s.unset("system.kernel_module")),
        proven("no-library", init_gives(221)).unless(|s| s.in_container("docker")),
        proven(
            "module-not-built",
            module_stopped().set("system.module_files.built", false),
        )
        .unless(|s| s.unset("system.module_files.built")),
        suspected("module-unsigned", signed_only.clone())
            .unless(|s| s.set("system.module_files.signature_required", false)),
        suspected(
            "module-unsigned",
            signed_only.kernel_says("signature_rejected"),
        )
        .unless(|_| init_gives(100).kernel_says("signature_rejected")),
        proven(
            "module-blacklisted",
            module_stopped().set("system.module_files.blacklist", "prime"),
        )
        .unless(|s| s.unset("system.module_files.blacklist")),
        suspected("module-not-loaded", module_stopped())
            .unless(|s| s.cards(&[("2684", "nouveau")])),
        proven("nouveau", module_stopped().cards(&[("2684", "nouveau")]))
            .unless(|s| s.set("system.module_files.built", false)),
        proven("needs-open-module", proprietary(card("2b85")))
            .unless(|_| proprietary(card("2684"))),
        proven("needs-proprietary-module", card("1b80")).unless(proprietary),
        proven(
            "card-retired",
            proprietary(card("1b80")).driver("590.48.01"),
        )
        .unless(|s| s.driver("580.95.05")),
        proven("card-too-new", card("2b85").driver("550.120")).unless(|s| s.driver("570.144")),
        proven(
            "firmware-missing",
            no_card_found().kernel_says("firmware_missing"),
        )
        .unless(|s| s.kernel_says("init_failed")),
        proven("card-reserved", no_card_found().cards(&[("2684", "vfio")]))
            .unless(|s| s.cards(&[("2684", "vfio"), ("2684", "nvidia")])),
        proven("wrong-libcuda", library(init_gives(34), "stub")).unless(|s| library(s, "driver")),
        proven("wrong-libcuda", library(init_gives(804), "compat"))
            .unless(|s| s.fails_in("init", Some(999))),
        proven(
            "driver-updated",
            init_gives(803)
                .without_nvml()
                .set("system.nvml", "version_mismatch"),
        )
        .unless(|s| s.set("system.nvml", "healthy")),
        suspected("wsl-driver", no_module.set("host.wsl", 2)).unless(|s| s.unset("host.wsl")),
        suspected("wsl-driver", four_in_wsl.clone()).unless(|s| s.gpus(3)),
        suspected("wsl-driver", four_in_wsl)
            .unless(|s| s.set("system.access.address_space_mib", 8_192)),
        suspected(
            "job-without-gpu",
            no_card_found()
                .set("system.nvml", "driver_not_loaded")
                .set("system.access.batch_job", true),
        )
        .unless(|s| s.set("system.access.batch_job", false)),
        suspected("module-not-loaded", module_stopped()).unless(|s| s.driver("580.178.04")),
        suspected("hmm", hmm.clone()).unless(|s| s.set("system.hmm_disabled", true)),
        suspected("hmm", hmm.clone()).unless(|s| s.unset("system.hmm_disabled")),
        suspected("hmm", hmm.clone()).unless(|s| s.unset("system.kernel_module.open")),
        suspected("hmm", hmm.clone()).unless(|s| s.driver("525.147.05")),
        suspected("hmm", hmm).unless(|s| s.set("host.arch", "aarch64")),
        proven("uvm", init_gives(999).set("system.uvm_device", false))
            .unless(|s| s.set("system.uvm_device", true)),
        suspected("uvm", init_gives(999).set("system.resumed", true))
            .unless(|s| s.set("system.resumed", false)),
        proven(
            "fabric-manager",
            switch.clone().set("system.fabric_manager", "stopped"),
        )
        .unless(|s| s.set("system.fabric_ready", true)),
        suspected("fabric-manager", switch).unless(|s| s.set("system.nvswitch", false)),
    ]
}

pub(super) fn access() -> Vec<Example> {
    let files = |scenario: Scenario, state| scenario.set("system.access.device_files", state);
    let hidden = init_gives(100).env("CUDA_VISIBLE_DEVICES", "empty");
    let vgpu = |scenario: Scenario, name| {
        scenario
            .set("gpu.virtualization", "vgpu")
            .set("gpu.name", name)
    };
    let in_wsl_container = init_gives(500).set("host.wsl", 2).in_container("docker");
    let mig = init_gives(100).set("system.mig_gpu_count", 1);
    let exclusive = context_gives(46).set("conditions.compute_mode", "exclusive");
    vec![
        proven("no-gpu", hidden.clone()).unless(|s| {
            s.env("CUDA_VISIBLE_DEVICES", "set")
                .set("system.access.device_selection", "valid")
        }),
        suspected(
            "job-without-gpu",
            hidden.set("system.access.batch_job", true),
        )
        .unless(|s| s.set("system.access.batch_job", false)),
        proven("device-permissions", files(no_card_found(), "group_only"))
            .unless(|s| files(s, "usable")),
        proven("device-files-missing", files(no_card_found(), "missing"))
            .unless(|_| files(module_stopped(), "missing")),
        proven(
            "container-without-gpu",
            files(no_libcuda(), "missing").in_container("docker"),
        )
        .unless(|s| files(s, "usable")),
        suspected("container-libraries", in_wsl_container.clone()).unless(|s| s.unset("host.wsl")),
        suspected("container-libraries", in_wsl_container).unless(|s| s.driver("552.44")),
        proven(
            "container-lost-gpu",
            files(no_card_found(), "blocked").in_container("docker"),
        )
        .unless(|s| s.set("system.access.batch_job", true)),
        suspected(
            "selinux",
            files(no_card_found(), "denied").set("system.access.selinux", true),
        )
        .unless(|s| files(s, "group_only")),
        suspected(
            "sandbox",
            init_gives(304).set("system.access.seccomp", true),
        )
        .unless(|s| s.set("system.access.seccomp", false)),
        suspected(
            "address-space",
            init_gives(2).set("system.access.address_space_mib", 8_192),
        )
        .unless(|s| s.unset("system.access.address_space_mib")),
        proven(
            "gpu-memory-full",
            context_gives(2).set("conditions.free_memory_mib", 40),
        )
        .unless(|s| s.set("conditions.free_memory_mib", 20_000)),
        proven(
            "mig-without-instance",
            mig.set("system.mig_instance_count", 0),
        )
        .unless(|s| s.set("system.mig_instance_count", 2)),
        suspected(
            "vgpu-licence",
            vgpu(context_gives(801), "GRID T4-16Q").set("gpu.licensed", false),
        )
        .unless(|s| s.set("gpu.licensed", true)),
        proven("vgpu-profile", vgpu(init_gives(801), "GRID T4-2B"))
            .unless(|s| s.set("gpu.virtualization", "passthrough")),
        proven("shared-gpu", exclusive.set("conditions.held", true))
            .unless(|s| s.set("conditions.compute_mode", "default")),
        proven(
            "slowing-setting",
            context_gives(223).env("CUDA_DISABLE_PTX_JIT", "1"),
        )
        .unless(|s| s.fails_in("context", Some(999))),
    ]
}

pub(super) fn hardware() -> Vec<Example> {
    let bars =
        |assigned| json!([{"device_id": "2684", "driver": "none", "bars_assigned": assigned}]);
    let hangs = init_gives(999).edit(|s| s.report.measurements[0].outcome = Outcome::TimedOut);
    vec![
        proven("gpu-lost", no_card_found().xid(79)).unless(|s| s.xid(13)),
        suspected("gpu-lost", init_gives(999).xid(79)).unless(|s| s.fails_in("init", Some(802))),
        proven("gpu-power", no_card_found().set("system.nvml_error", 8))
            .unless(|s| s.set("system.nvml_error", 999)),
        proven("gpu-memory-fault", context_gives(214)).unless(|s| s.fails_in("context", Some(999))),
        proven("gpu-needs-reset", no_card_found().xid(119)).unless(|s| s.xid(31)),
        proven(
            "pci-resources",
            no_card_found().set("system.pci_gpus", bars(false)),
        )
        .unless(|s| s.set("system.pci_gpus", bars(true))),
        suspected(
            "gpu-init-failed",
            no_card_found().kernel_says("init_failed"),
        )
        .unless(|s| s.xid(79)),
        suspected("hang-or-crash", hangs).unless(|s| s.xid(119)),
        suspected("other-error", init_gives(999)).unless(|s| s.set("system.uvm_device", false)),
    ]
}
