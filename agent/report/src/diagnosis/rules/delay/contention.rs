//! Waiting for other work: for a CPU, for the GPU, or inside the driver.

use std::collections::{BTreeMap, BTreeSet};

use super::code::USUAL_CONTEXT;
use super::unexplained::explained;
use crate::catalogue::PARALLEL_START;
use crate::diagnosis::context::Context;
use crate::diagnosis::platform::Platform;
use crate::diagnosis::{Finding, Fix, NORMAL_FIRST_CALL, causes};
use crate::trace::{Call, Kind, Process, Step, wall_time};
use crate::validity::{self, Starvation};
use crate::{Change, Nanos, text};

/// Eight processes at once start in 1.0 s on a healthy H100. From here on it is a fault.
const SLOW_TOGETHER: Nanos = Nanos::from_millis(2_000);
/// The number of contexts on one GPU that is reported. Two are common and harmless: the primary
/// context and a library's own.
const MANY_CONTEXTS: usize = 3;
const NOTICEABLE: Nanos = Nanos::from_millis(1_000);

pub(super) fn starved(cx: &Context) -> Option<Finding> {
    let cause = &causes::CPU_STARVED;
    let finding = match cx.run {
        None => starved_probes(cx)?,
        Some(run) => {
            let (whole, wait) = (run.wait.ns, run.wait.time_in(Kind::CpuWait));
            if !validity::is_starved(wait, whole) || whole <= cx.normal_wait() {
                return None;
            }
            let evidence = format!(
                "Of its {whole}, the command spent {wait} ready to run, waiting for a CPU."
            );
            Finding::suspected(cause, evidence).with_delay(wait)
        }
    };
    let text = match (cx.platform, cx.access.batch_job) {
        (_, Some(true)) => "Ask for more CPUs for the job, or measure when it is otherwise idle.",
        (Platform::Container(_), _) => {
            "Measure again when the host is idle, or raise the container's CPU quota."
        }
        _ => "Measure again when the machine is idle.",
    };
    Some(finding.with_fix(Fix::new(text)))
}

fn starved_probes(cx: &Context) -> Option<Finding> {
    let finding = |evidence| Finding::proven(&causes::CPU_STARVED, evidence);
    Some(match validity::starvation(cx)? {
        Starvation::FirstCall(wait) => finding(format!(
            "Of its {}, the first call spent {wait} ready to run, waiting for a CPU.",
            cx.start.total?
        ))
        .with_clause(format!(
            "the CPUs were so busy that it waited {wait} for one"
        ))
        .with_delay(wait),
        Starvation::Waited(percent) => finding(format!(
            "One probe waited for a CPU for {percent}% of the time that it was ready to run."
        ))
        .with_clause("the CPUs were so busy that the probes had to wait for one"),
        Starvation::Loaded(percent) => {
            finding(format!("During one probe, the CPUs were {percent}% busy."))
                .with_clause("other work kept all the CPUs busy")
        }
    })
}

pub(super) fn busy_gpu(cx: &Context) -> Option<Finding> {
    let share = cx
        .conditions
        .utilization_percent
        .map(|percent| format!("{percent}% "));
    let evidence = format!(
        "The GPU was {}busy with other work.",
        share.unwrap_or_default()
    );
    let finding = match cx.run {
        None => Finding::proven(&causes::BUSY_GPU, evidence),
        Some(_) => {
            Finding::suspected(&causes::BUSY_GPU, evidence).optional_if(!cx.driver_is_slow())
        }
    };
    (cx.conditions.busy == Some(true)).then(|| finding.with_delay(cx.driver_excess()))
}

pub(super) fn starting_together(cx: &Context) -> Option<Finding> {
    let cause = &causes::DRIVER_CONTENTION;
    if let Some(run) = cx.run {
        let excess = cx.driver_excess()?;
        let starts = |process| starting_calls(process);
        let all = run.processes();
        let slowest = all
            .iter()
            .flat_map(starts)
            .max_by_key(|call| call.duration_ns)?;
        let overlaps = |call: &Call| call.start_ns < slowest.end() && slowest.start_ns < call.end();
        let together = all
            .iter()
            .filter(|process| starts(process).any(overlaps))
            .count();
        let evidence = format!(
            "{together} processes were starting CUDA at the same time, and the slowest took {}.",
            cx.start.total?
        );
        let others = excess.as_f64() * (together as f64 - 1.0) / together as f64;
        return (together > 2)
            .then(|| Finding::suspected(cause, evidence).with_delay(Nanos::from_f64(others)));
    }
    let alone = cx.start.total?;
    let each = cx.series(&PARALLEL_START);
    let each =
        each.filter_map(|series| Some((series.median()?, series.params.integer("processes")?)));
    let (slowest, count) = each.max()?;
    // With more processes than CPUs, the delay may come from the CPUs and not from the driver.
    let had_cpus = cx
        .host
        .cpu_count
        .is_none_or(|cpus| i64::from(cpus) >= count);
    let evidence = format!(
        "One process starts in {alone}. Of {count} that start at once, the last takes {slowest}."
    );
    let finding = Finding::new(
        cause,
        crate::diagnosis::Status::proven_if(had_cpus),
        evidence,
    );
    (slowest > NORMAL_FIRST_CALL && slowest.0 > 2 * alone.0).then(|| {
        finding
            .with_cost(slowest.saturating_sub(alone))
            .optional_if(slowest < SLOW_TOGETHER)
    })
}

fn starting_calls(process: &Process) -> impl Iterator<Item = &Call> {
    process
        .calls_of(Step::Init)
        .chain(process.calls_of(Step::Context))
}

/// A monitor does no harm on most machines, so it is a suspect only where the start is slow.
pub(super) fn monitor(cx: &Context, found: &[Finding]) -> Option<Finding> {
    let count = cx.system.monitor_count.filter(|count| *count > 0)?;
    let excess = cx.driver_excess()?;
    let is_proven = |f: &&Finding| f.is_fault() && f.status == crate::diagnosis::Status::Proven;
    let proven: Vec<Finding> = found.iter().filter(is_proven).cloned().collect();
    if explained(&proven).0 >= excess.0 / 2 {
        return None;
    }
    let evidence = match &cx.local.monitors[..] {
        [] => format!(
            "{} that poll the driver ran meanwhile.",
            text::count(count as usize, "program")
        ),
        names => format!(
            "These poll the driver, and ran meanwhile: {}.",
            names.join(", ")
        ),
    };
    // Only time that no other finding explains is charged to the monitor, so it ranks below them.
    let left = excess.saturating_sub(explained(found));
    Some(
        Finding::suspected(&causes::MONITOR, evidence)
            .with_delay(Some(left).filter(|left| left.0 > 0)),
    )
}

/// Each context that was created, with its process, by the GPU that it is on.
fn contexts<'a>(cx: &Context<'a>) -> BTreeMap<String, Vec<(u32, &'a Call)>> {
    let mut by_gpu = BTreeMap::<_, Vec<_>>::new();
    for process in cx.run.iter().flat_map(|run| run.processes()) {
        for call in process
            .calls_of(Step::Context)
            .filter(|call| call.succeeded())
        {
            let gpu = process.gpu(call.device.unwrap_or_default());
            by_gpu.entry(gpu).or_default().push((process.pid, call));
        }
    }
    by_gpu
}

pub(super) fn many_contexts(cx: &Context) -> Option<Finding> {
    let mut crowded: Vec<_> = contexts(cx).into_values().collect();
    crowded.retain(|contexts| contexts.len() >= MANY_CONTEXTS);
    let most = crowded.iter().max_by_key(|contexts| contexts.len())?;
    let users: BTreeSet<u32> = most.iter().map(|(pid, _)| *pid).collect();
    let later = crowded.iter().flat_map(|contexts| &contexts[1..]);
    let later: Vec<&Call> = later.map(|(_, call)| *call).collect();
    // One context is still needed, even if the others were created at the same time as it.
    let all = || crowded.iter().flatten().map(|(_, call)| *call);
    let needed = all().map(|call| call.duration_ns).min()?.min(USUAL_CONTEXT);
    let most_to_save = wall_time(all()).saturating_sub(needed);
    let time = |calls: &[&Call]| wall_time(calls.iter().copied()).min(most_to_save);
    let others = match crowded.len() - 1 {
        0 => String::new(),
        others => format!(", and several on {}", text::count(others, "other GPU")),
    };
    let evidence = format!(
        "{} created {} contexts on device {}{others}. Those after the first added {} of wall time.",
        text::count(users.len(), "process"),
        most.len(),
        most[0].1.device?,
        time(&later),
    );
    let finding =
        Finding::proven(&causes::MANY_CONTEXTS, evidence).optional_if(time(&later) < NOTICEABLE);
    // Extra contexts delay the start only if one process creates them before its first kernel.
    let mut early = later.clone();
    early.retain(|call| users.len() == 1 && Some(call.end()) <= cx.wait());
    Some(match time(&early).0 * 2 > time(&later).0 {
        true => finding.with_delay(time(&early)),
        false => finding.with_cost(time(&later)),
    })
}

/// The process with the most unused contexts, those contexts, and the devices that it did use.
fn unused<'a>(cx: &Context<'a>) -> Option<(&'a Process, Vec<&'a Call>, BTreeSet<u32>)> {
    let each = cx.run?.processes().iter().map(|process| {
        let launches = process.calls_of(Step::FirstLaunch);
        let used: BTreeSet<u32> = launches.filter_map(|call| call.device).collect();
        let is_unused =
            |call: &&Call| call.succeeded() && call.device.is_some_and(|d| !used.contains(&d));
        let unused: Vec<&Call> = process.calls_of(Step::Context).filter(is_unused).collect();
        (process, unused, used)
    });
    let each = each.filter(|(_, unused, used)| !unused.is_empty() && !used.is_empty());
    each.max_by_key(|(_, unused, _)| unused.len())
}

/// The change that hides the unused GPUs, if the program uses one GPU that is named by a number.
pub(in crate::diagnosis) fn only_gpu_used(cx: &Context) -> Option<Change> {
    let (process, _, used) = unused(cx).filter(|_| cx.timelines.len() == 1)?;
    let device = process
        .gpu(*used.first().filter(|_| used.len() == 1)?)
        .parse()
        .ok();
    device
        .is_some()
        .then_some(Change::OneVisibleDevice { device })
}

pub(super) fn unused_contexts(cx: &Context) -> Option<Finding> {
    let (_, unused, used) = unused(cx)?;
    let cost = wall_time(unused.iter().copied());
    let devices: Vec<String> = used.iter().map(u32::to_string).collect();
    let evidence = format!(
        "It launched kernels only on device {}, and spent {cost} on {} elsewhere.",
        text::and_list(&devices),
        text::count(unused.len(), "context"),
    );
    // Only a suspicion: the program may use those GPUs' memory, or may have been stopped early.
    let finding = Finding::suspected(&causes::UNUSED_CONTEXTS, evidence).with_delay(cost);
    let change = only_gpu_used(cx).unwrap_or(Change::OneVisibleDevice { device: None });
    Some(cx.apply_experiment(finding.optional_if(!cx.wait_is_long()), &change))
}
