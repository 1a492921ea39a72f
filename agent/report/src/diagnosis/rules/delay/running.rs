//! What slows work once CUDA is running.

use super::unexplained::slow_call;
use crate::catalogue::{ROUND_TRIP, STALL, STALL_CONTROL, STALL_SAME_PROCESS};
use crate::diagnosis::context::{Context, excess_over};
use crate::diagnosis::platform::Platform;
use crate::diagnosis::rules::failure::licence_fix;
use crate::diagnosis::{Finding, Fix, Status, causes};
use crate::{ComputeMode, DriverModel, GpuVirtualization, Nanos, validity};

/// A frame at 60 Hz: a shorter stall goes unseen.
const VISIBLE_STALL: Nanos = Nanos::from_millis(16);
/// On one CPU the probe's two halves take turns, which alone gave gaps of 17 ms on an H100. Under a
/// container's quota a turn can take this long.
const LONGEST_TURN: Nanos = Nanos::from_millis(100);
/// A stall counts when it is this many times the control's longest gap.
const OVER_CONTROL: f64 = 5.0;
/// What a launch and wait takes on Linux, at most.
const LINUX_ROUND_TRIP: Nanos = Nanos::from_micros(20);

pub(super) fn stall(cx: &Context) -> Option<Finding> {
    let control = cx.median(&STALL_CONTROL)?;
    let shortest = match cx.host.cpu_count {
        Some(1) => LONGEST_TURN,
        _ => VISIBLE_STALL,
    };
    let real = |gap: &Nanos| *gap > shortest && gap.as_f64() > OVER_CONTROL * control.as_f64();
    let [across, within] =
        [&STALL, &STALL_SAME_PROCESS].map(|metric| cx.median(metric).filter(real));
    let places = [
        (across, "in another process"),
        (within, "on another thread of the same process"),
    ];
    let gaps = places
        .iter()
        .filter_map(|(gap, place)| Some(format!("for {} when that happens {place}", (*gap)?)));
    let evidence = format!(
        "Running work stops during context creation: {}. With a sleep in its place the longest gap is {control}.",
        gaps.collect::<Vec<_>>().join(", and ")
    );
    let cause = &causes::CONTEXT_STALL;
    let mps = match cx.platform {
        Platform::Linux(_) | Platform::Container(_) => {
            " In the public report, MPS avoided the stall."
        }
        _ => "",
    };
    // If the CPUs were overloaded, the gap may just be time in which the victim was not scheduled.
    let finding = Finding::new(
        cause,
        Status::proven_if(validity::starvation(cx).is_none()),
        evidence,
    );
    Some(
        finding
            .with_cost(across.max(within)?)
            .with_fix(Fix::new(format!("{}{mps}", cause.fix))),
    )
}

pub(super) fn driver_model(cx: &Context) -> Option<Finding> {
    let driver = cx
        .driver
        .as_ref()
        .filter(|d| d.model == Some(DriverModel::Wddm))?;
    let trip = cx.median(&ROUND_TRIP);
    let trip = trip.filter(|trip| *trip > LINUX_ROUND_TRIP || stall(cx).is_some())?;
    // Without a value in the registry Windows chooses, and on most new cards it chooses on.
    let (state, scheduling) = match driver.hardware_scheduling {
        Some(true) => (", with hardware scheduling on", None),
        Some(false) => (
            ", with hardware scheduling off",
            Some("Turn on hardware-accelerated GPU scheduling in Windows' graphics settings."),
        ),
        None => (
            "",
            Some(
                "Check in Windows' graphics settings whether hardware-accelerated GPU scheduling is on, as it often is by default.",
            ),
        ),
    };
    let is_geforce = cx
        .gpu
        .as_ref()
        .is_none_or(|gpu| gpu.name.contains("GeForce"));
    let tcc = (cx.platform == Platform::Windows && !is_geforce)
        .then_some("A professional card that drives no display can be switched from WDDM to TCC.");
    let batching = "Wait for the GPU less often, or use CUDA graphs.";
    let text: Vec<&str> = [scheduling, tcc, Some(batching)]
        .into_iter()
        .flatten()
        .collect();
    let fix = Fix::new(text.join(" "));
    let evidence = format!("The card runs under WDDM{state}. Each launch and wait takes {trip}.");
    let finding = Finding::suspected(&causes::DRIVER_MODEL, evidence).optional_if(true);
    let needs_reboot = driver.hardware_scheduling == Some(false) || tcc.is_some();
    Some(
        finding
            .with_cost(excess_over(Some(trip), LINUX_ROUND_TRIP))
            .with_fix(if needs_reboot { fix.reboot() } else { fix }),
    )
}

fn is_vgpu(cx: &Context) -> bool {
    let mode = cx.gpu.as_ref().and_then(|gpu| gpu.virtualization);
    mode == Some(GpuVirtualization::Vgpu)
}

pub(super) fn vgpu_licence(cx: &Context) -> Option<Finding> {
    let slow = cx.driver_is_slow() || slow_call(cx).is_some();
    let cause = &causes::VGPU_LICENCE;
    let finding = match cx.gpu.as_ref().filter(|_| is_vgpu(cx))?.licensed {
        Some(false) => Finding::proven(
            cause,
            "NVML says so. It is throttled from 20 minutes after the boot.",
        ),
        None if slow => Finding::suspected(
            cause,
            "The GPU is a vGPU, it is slow, and the state of its licence is not known.",
        ),
        _ => return None,
    };
    Some(
        finding
            .with_delay(cx.driver_excess())
            .with_fix(licence_fix(cx)),
    )
}

pub(super) fn shared_gpu(cx: &Context) -> Option<Finding> {
    let state = &cx.conditions;
    // Each mode, and whether it can make a start slow.
    let modes = [
        (
            state.compute_mode == Some(ComputeMode::Exclusive),
            "exclusive mode",
            false,
        ),
        (state.mps == Some(true), "MPS", true),
        (is_vgpu(cx), "vGPU", vgpu_licence(cx).is_none()),
        (cx.host.gvisor == Some(true), "the gVisor sandbox", true),
        (
            cx.gpu.as_ref().is_some_and(|gpu| gpu.mig == Some(true)),
            "MIG",
            false,
        ),
        (
            state.confidential_computing == Some(true),
            "confidential computing",
            true,
        ),
    ];
    let on: Vec<_> = modes.into_iter().filter(|(on, ..)| *on).collect();
    let names = Vec::from_iter(on.iter().map(|(_, name, _)| *name));
    let names = crate::text::and_list(&names);
    let evidence = format!("The run was under {names}, so its timings differ from a plain GPU's.");
    let excess = cx
        .driver_excess()
        .filter(|_| on.iter().any(|(.., slows)| *slows));
    let finding = Finding::suspected(&causes::SHARED_GPU, evidence)
        .with_clause(format!("it runs under {names}"));
    (!on.is_empty()).then(|| finding.with_delay(excess).optional_if(excess.is_none()))
}
