//! Why the driver is slow to start: the state of the machine and its cards.

use crate::catalogue::{FIRST_CALL, FIRST_CALL_IDLE, LOAD};
use crate::diagnosis::context::{Context, excess_over};
use crate::diagnosis::platform::{Distribution, Platform};
use crate::diagnosis::rules::failure::{blacklist_nouveau, hardware_fault, unsupported_card};
use crate::diagnosis::{Finding, Fix, Guide, Look, Status, causes};
use crate::{Change, GpuState, Nanos, PciDriver, settings, stats, text};

const USUAL_INIT: Nanos = Nanos::from_millis(120);
const SLOW_INIT: Nanos = Nanos::from_millis(400);
/// Less than this is not worth a finding without an experiment.
const NOTICEABLE: Nanos = Nanos::from_millis(100);

pub(super) fn nouveau(cx: &Context) -> Option<Finding> {
    let owned = cx.cards_with(PciDriver::Nouveau);
    let evidence = match owned {
        0 if cx.system.nouveau_loaded != Some(true) || !cx.driver_is_slow() => return None,
        0 => "The nouveau module is loaded.".to_owned(),
        _ => format!(
            "nouveau is loaded and owns {}.",
            text::count(owned, "NVIDIA card")
        ),
    };
    let first_call = cx.main_series(&FIRST_CALL).filter(|_| cx.driver_is_slow());
    let times = first_call.and_then(|series| stats::median(&series.cpu_ns).zip(series.median()));
    let times =
        times.map(|(cpu, wall)| format!("The first call takes {wall}, with {cpu} of CPU time."));
    let finding = Finding::suspected(&causes::NOUVEAU, evidence).with_evidence(times);
    Some(
        finding
            .with_delay(cx.driver_excess())
            .with_fix(blacklist_nouveau(cx)),
    )
}

pub(super) fn missing_card(cx: &Context) -> Option<Finding> {
    let state = &cx.conditions;
    let count = |count: Option<u32>| count.map(|count| count as usize);
    // A batch job or a MIG layout decides what is visible, as a container does.
    let chosen = cx.platform.is_container()
        || cx.access.batch_job == Some(true)
        || state.setting(settings::VISIBLE_DEVICES).is_some()
        || cx.system.mig_gpu_count > Some(0)
        || cx.gpu.as_ref().is_some_and(|gpu| gpu.mig == Some(true));
    let on_bus = cx
        .cards()
        .map(|all| all.len() - cx.cards_with(PciDriver::Vfio));
    let bound = Some(cx.cards_with(PciDriver::Nvidia)).filter(|bound| *bound > 0);
    let in_kernel = bound.or(count(cx.system.kernel_gpu_count));
    let (in_nvml, in_cuda) = (count(state.gpu_count), count(state.visible_gpu_count));
    let steps = [
        (
            "the PCI bus has",
            on_bus,
            "NVIDIA's kernel module drives",
            in_kernel,
        ),
        (
            "the kernel module drives",
            in_kernel.filter(|_| !chosen),
            "NVML finds",
            in_nvml,
        ),
        (
            "NVML finds",
            in_nvml.filter(|_| !chosen),
            "CUDA finds",
            in_cuda,
        ),
    ];
    let evidence = steps
        .into_iter()
        .find_map(|(earlier, before, later, after)| {
            let (before, after) = before.zip(after).filter(|(before, after)| after < before)?;
            Some(format!(
                "{} {}, but {later} only {after}.",
                text::capitalised(earlier),
                text::count(before, "card")
            ))
        })?;
    let cards = cx.cards().unwrap_or_default().iter();
    let mut ours =
        cards.filter(|card| ![PciDriver::Vfio, PciDriver::Nouveau].contains(&card.driver));
    let reason = hardware_fault(cx).or_else(|| ours.find_map(|card| unsupported_card(cx, card)));
    let finding = match reason {
        Some(reason) => Finding {
            evidence: format!("{evidence} {}", reason.evidence),
            clause: format!("one card does not reach CUDA: {}", reason.clause),

            ..reason
        },
        None => {
            let fix = cx.read_log(causes::MISSING_CARD.fix).look(cx, Look::Cards);
            Finding::suspected(&causes::MISSING_CARD, evidence).with_fix(fix)
        }
    };
    // Even if the card is proven to be missing, it is only suspected of slowing the start.
    Some(match cx.driver_excess() {
        Some(excess) => Finding {
            status: Status::Suspected,
            ..finding.with_delay(excess)
        },
        None => finding,
    })
}

pub(super) fn asleep(cx: &Context) -> Option<Finding> {
    let was_asleep = cx.system.gpu_state == Some(GpuState::Asleep);
    let fix = cx.hold_context("Keep the GPU awake while you work.");
    // Without a start from an awake GPU to compare with, sleep is only suspected.
    waking_cost(cx, was_asleep)
        .or_else(|| {
            let excess = cx.driver_excess().filter(|_| was_asleep)?;
            let took = cx.start.total?;
            let evidence =
                format!("The GPU was asleep at first, and the driver took {took} to start.");
            Some(Finding::suspected(&causes::GPU_ASLEEP, evidence).with_delay(excess))
        })
        .map(|finding| finding.with_fix(fix))
}

fn waking_cost(cx: &Context, was_asleep: bool) -> Option<Finding> {
    let idle = cx.main_series(&FIRST_CALL_IDLE);
    let idle = idle.filter(|series| series.gpu_state == Some(GpuState::Asleep));
    let first = cx.main_series(&FIRST_CALL)?;
    let at_start = first.samples_ns.first().filter(|_| was_asleep);
    let woken = idle
        .and_then(|series| series.median())
        .or(at_start.copied())?;
    let awake = first.median()?;
    let cost = Some(woken.saturating_sub(awake)).filter(|cost| *cost >= NOTICEABLE)?;
    let evidence =
        format!("From sleep the first call takes {woken}, and with the GPU awake {awake}.");
    // The first sample is also slowed by cold caches, so only the idle probe is proof.
    let finding = Finding::new(
        &causes::GPU_ASLEEP,
        Status::proven_if(idle.is_some()),
        evidence,
    );
    Some(finding.with_cost(cost))
}

/// Whether keeping the driver loaded would help. This is common advice, but often wrong.
pub(super) fn driver_not_held(cx: &Context) -> Option<Finding> {
    let state = &cx.conditions;
    let unloads =
        state.persistence == Some(false) || cx.system.gpu_state == Some(GpuState::Uninitialised);
    let slow_init = cx
        .start
        .init
        .or(cx.start.total.filter(|_| cx.driver_is_slow()));
    let slow_init = slow_init.filter(|init| *init > SLOW_INIT && unloads);
    // A holder may hide what these cost, but it is not the fix for them.
    let other_cause = nouveau(cx).is_some()
        || missing_card(cx).is_some()
        || asleep(cx).is_some_and(|finding| finding.delays_start);
    let experiment = cx.experiment_with(&Change::Holder).is_some();
    let Some(init) = slow_init.filter(|_| !other_cause && (experiment || state.held != Some(true)))
    else {
        let finding = Finding::suspected(&causes::NO_HOLDER, "").with_delay(None);
        let tested = cx.apply_experiment(finding, &Change::Holder);
        let optional = other_cause || !cx.driver_is_slow();
        return (tested.status != Status::Suspected).then(|| tested.optional_if(optional));
    };
    let evidence = format!(
        "Nothing keeps the GPU set up between programs, and starting the driver takes {init}."
    );
    let finding = Finding::suspected(&causes::DRIVER_NOT_KEPT_LOADED, evidence);
    let tested = cx.apply_experiment(
        finding.with_delay(init.saturating_sub(USUAL_INIT)),
        &Change::Holder,
    );
    Some(match tested.status {
        Status::RuledOut => tested,
        _ => tested.with_fix(persistence(cx)),
    })
}

fn persistence(cx: &Context) -> Fix {
    if !cx.has_linux_driver() {
        let text = "This platform has no persistence mode, so keep a process holding the driver.";
        return cx.by_change(text, &Change::Holder).alternative();
    }
    let text = causes::DRIVER_NOT_KEPT_LOADED.fix;
    let fix = match cx.platform {
        Platform::Linux(Distribution::Ubuntu) => cx.root_fix(&format!(
            "{text} Ubuntu's unit starts the daemon with `--no-persistence-mode`, so override that."
        )),
        _ => cx.root_fix(text),
    };
    fix.see(Guide::PERSISTENCE)
}

pub(super) fn many_gpus(cx: &Context) -> Option<Finding> {
    let state = &cx.conditions;
    let unfiltered = state.setting(settings::VISIBLE_DEVICES).is_none();
    let visible = state
        .visible_gpu_count
        .or(state.gpu_count.filter(|_| unfiltered));
    let visible = visible.filter(|count| *count > 1)?;
    let memory = cx.host.memory_mib.filter(|mib| *mib >= 500 * 1024);
    let finding = Finding::suspected(&causes::MANY_GPUS, format!("{visible} GPUs are visible."))
        .with_evidence(memory.map(|mib| format!("The host has {} GiB of memory.", mib / 1024)))
        .optional_if(!cx.driver_is_slow());
    let all = cx.start.total?;
    let alone = cx
        .series(&FIRST_CALL)
        .find(|s| s.params.integer("visible") == Some(1));
    let change = Change::OneVisibleDevice { device: None };
    let finding = match (alone.and_then(|series| series.median()), cx.start.init) {
        _ if cx.experiment_with(&change).is_some() => {
            finding.with_delay(excess_over(cx.start.init, USUAL_INIT))
        }
        (Some(one), _) => {
            let saving = Some(all.saturating_sub(one)).filter(|saving| *saving >= NOTICEABLE)?;
            let evidence =
                format!("The first call takes {all} with all of them, and {one} with one.");
            finding.with_evidence(evidence).with_delay(saving)
        }
        (None, Some(init)) if init > SLOW_INIT => {
            let others = init.as_f64() * f64::from(visible - 1) / f64::from(visible);
            let each = Nanos(init.0 / u64::from(visible));
            let evidence = format!(
                "cuInit takes {init}, or {each} for each, where about {USUAL_INIT} is usual."
            );
            let doubt = "The cause of that difference is unknown, and may be the driver release.";
            let doubt = (each.0 > 2 * USUAL_INIT.0).then(|| doubt.to_owned());
            finding
                .with_evidence(evidence)
                .with_evidence(doubt)
                .with_delay(Nanos::from_f64(others))
        }
        _ => return None,
    };
    Some(cx.apply_experiment(finding, &change))
}

/// From NVIDIA's post "Improving CUDA Initialization Times Using cgroups in Certain Scenarios".
pub(super) fn hidden_gpu_overhead(cx: &Context) -> Option<Finding> {
    let state = &cx.conditions;
    state.setting(settings::VISIBLE_DEVICES)?;
    let all = state
        .gpu_count
        .filter(|all| *all > 1 && state.visible_gpu_count == Some(1))?;
    let init = cx
        .start
        .init
        .filter(|_| cx.driver_is_slow() && driver_not_held(cx).is_none());
    let init = init.filter(|init| *init > SLOW_INIT)?;
    let evidence = format!(
        "cuInit takes {init}. CUDA_VISIBLE_DEVICES shows one of {all} GPUs, but some drivers still \
         do work for each whose device file they can open."
    );
    let text = "Keep the other GPUs' device files from the process: run it in a container or a device cgroup that has only its own GPU.";
    let finding =
        Finding::suspected(&causes::MANY_GPUS, evidence).with_fix(Fix::new(text).alternative());
    let finding = finding.with_clause("cuInit does work for the hidden GPUs too");
    Some(finding.with_delay(init.saturating_sub(USUAL_INIT)))
}

pub(super) fn slow_storage(cx: &Context) -> Option<Finding> {
    let load = cx.median(&LOAD).filter(|load| *load > NOTICEABLE)?;
    let evidence =
        format!("Loading the driver's library takes {load}, where a few milliseconds are usual.");
    let text = match cx.platform {
        Platform::Windows => {
            "Take network folders out of PATH, and check whether a virus scanner reads nvcuda.dll each time."
        }
        _ => "Take network folders out of LD_LIBRARY_PATH, or move them to its end.",
    };
    let finding = Finding::suspected(&causes::SLOW_STORAGE, evidence).with_delay(load);
    Some(
        finding
            .with_fix(Fix::new(text))
            .optional_if(!cx.driver_is_slow()),
    )
}
