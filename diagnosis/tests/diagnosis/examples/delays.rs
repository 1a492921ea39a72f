//! Machines on which CUDA works, and something costs time.

use firstcall_diagnosis::{BetterDriver, Typical};
use firstcall_report::catalogue::*;
use firstcall_report::{Change, GpuState, Measurement, Nanos};

use super::super::scenario::*;
use super::{Example, proven, suspected};

pub(super) fn all() -> Vec<Example> {
    let slow = || healthy().starts_in(2_000, 120);
    let unloaded = slow().set("conditions.persistence", false);
    let woken = |state| Measurement {
        gpu_state: Some(state),
        ..series(&FIRST_CALL_IDLE, &[1_900_000; 3])
    };
    let together = |micros| series(&PARALLEL_START, &[micros; 3]).with("processes", 8);
    let regression = |release: Option<&str>| {
        let better = BetterDriver {
            version: "570.144".into(),
            metric: FIRST_CALL.id.into(),
            ratio: 2.5,
            regressed_in: release.map(String::from),
        };
        healthy().edit(|s| s.peers.better_driver = Some(better))
    };
    let others_take = |millis| {
        let typical = Typical {
            metric: FIRST_CALL.id.into(),
            median_ns: Nanos::from_millis(millis),
            q3_ns: Nanos::from_millis(millis),
            contributors: 12,
        };
        slow().edit(|s| s.peers.same_driver = vec![typical])
    };
    let vgpu = healthy().set("gpu.virtualization", "vgpu");
    vec![
        suspected("driver-not-kept-loaded", unloaded.clone())
            .unless(|s| s.set("conditions.held", true)),
        proven(
            "driver-not-kept-loaded",
            unloaded
                .clone()
                .tried(Change::Holder, &[2_120; 4], &[200; 4]),
        )
        .unless(|_| unloaded.tried(Change::Holder, &[2_120; 4], &[2_110; 4])),
        proven(
            "no-holder",
            healthy().tried(Change::Holder, &[220; 4], &[130; 4]),
        )
        .unless(|_| healthy().tried(Change::Holder, &[220; 4], &[218; 4])),
        proven("gpu-asleep", healthy().with(woken(GpuState::Asleep)))
            .unless(|s| s.with(woken(GpuState::Ready))),
        suspected(
            "gpu-asleep",
            slow()
                .set("conditions.persistence", false)
                .set("system.gpu_state", "asleep"),
        )
        .unless(|s| s.starts_in(100, 120)),
        suspected(
            "many-gpus",
            slow()
                .gpus(8)
                .env("CUDA_VISIBLE_DEVICES", "set")
                .set("conditions.visible_gpu_count", 1),
        )
        .unless(|s| s.starts_in(120, 2_000)),
        suspected("nouveau", slow().set("system.nouveau_loaded", true))
            .unless(|s| s.starts_in(100, 120)),
        suspected(
            "missing-card",
            healthy().cards(&[("2684", "nvidia"), ("2684", "none")]),
        )
        .unless(|s| s.cards(&[("2684", "nvidia"), ("2684", "vfio")])),
        suspected("many-gpus", healthy().gpus(8).starts_in(900, 120)).unless(|s| s.gpus(1)),
        proven("driver-contention", healthy().with(together(4_000_000)))
            .unless(|s| s.with(together(400_000))),
        suspected("monitor", slow().set("system.monitor_count", 1))
            .unless(|s| s.starts_in(100, 120)),
        proven(
            "cpu-starved",
            healthy().starts_in(400, 315).waits_for_cpu(480),
        )
        .unless(|s| s.waits_for_cpu(20)),
        proven("busy-gpu", healthy().set("conditions.busy", true)).unless(|s| {
            s.set("conditions.busy", false)
                .set("conditions.utilization_percent", 35)
        }),
        suspected("slow-storage", slow().takes(&LOAD, 1_800_000))
            .unless(|s| s.takes(&LOAD, 20_000)),
        proven("slow-driver", regression(Some("575.51"))).unless(|_| regression(None)),
        suspected("cold-start", healthy().takes(&FIRST_CALL_IDLE, 1_700_000))
            .unless(|s| s.takes(&FIRST_CALL_IDLE, 1_100_000)),
        proven(
            "context-stall",
            healthy().takes(&STALL, 230_000).takes(&STALL_CONTROL, 200),
        )
        .unless(|s| s.takes(&STALL_CONTROL, 100_000)),
        suspected(
            "driver-model",
            healthy().set("driver.model", "wddm").takes(&ROUND_TRIP, 60),
        )
        .unless(|s| s.set("driver.model", "tcc")),
        proven("vgpu-licence", vgpu.set("gpu.licensed", false))
            .unless(|s| s.set("gpu.licensed", true)),
        suspected("shared-gpu", slow().set("host.gvisor", true))
            .unless(|s| s.set("host.gvisor", false)),
        suspected(
            "work-queues",
            healthy().env("CUDA_DEVICE_MAX_CONNECTIONS", "32"),
        )
        .unless(|s| s.env("CUDA_DEVICE_MAX_CONNECTIONS", "8")),
        suspected("jit-cache", healthy().env("CUDA_CACHE_DISABLE", "1"))
            .unless(|s| s.env("CUDA_CACHE_DISABLE", "0")),
        suspected(
            "eager-loading",
            healthy().env("CUDA_MODULE_LOADING", "EAGER"),
        )
        .unless(|s| s.env("CUDA_MODULE_LOADING", "LAZY")),
        suspected(
            "slowing-setting",
            healthy().env("CUDA_LAUNCH_BLOCKING", "1"),
        )
        .unless(|s| s.env("CUDA_LAUNCH_BLOCKING", "0")),
        suspected("slow-library", healthy().takes(&BLAS_CREATE, 2_500_000))
            .unless(|s| s.takes(&BLAS_CREATE, 900_000)),
        suspected(
            "old-driver",
            healthy().with(failed(&RUNTIME_INIT, "runtime_init", Some(35))),
        )
        .unless(|s| s.with(failed(&RUNTIME_INIT, "runtime_init", Some(999)))),
        suspected("unexplained-delay", slow()).unless(|s| s.starts_in(500, 200)),
        suspected("this-machine", others_take(250)).unless(|_| others_take(1_900)),
    ]
}
