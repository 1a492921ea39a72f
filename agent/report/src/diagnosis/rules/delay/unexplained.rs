//! Delays that no other finding explains. A run with such a delay is never called healthy.

use super::has_fault;
use crate::catalogue::{
    BLAS_CREATE, COPY_TO_DEVICE, COPY_TO_HOST, FIRST_CALL, FIRST_CALL_IDLE, Metric, ROUND_TRIP,
    RUNTIME_INIT, Section,
};
use crate::diagnosis::context::{Context, USUAL_FIRST_CALL};
use crate::diagnosis::start::step_name;
use crate::diagnosis::{
    Cause, Finding, Fix, Line, Look, NORMAL_FIRST_CALL, Place, Typical, causes,
};
use crate::trace::{Kind, Step, Timeline};
use crate::{Nanos, Report, text};

const USUAL_CALL: Nanos = Nanos::from_micros(15);
/// Each call that waits for the GPU, and the time from which it is slow. A launch under WDDM or in
/// a virtual machine takes some tens of microseconds. In the public reports a small download took
/// up to 0.55 ms on healthy machines, and 3.2 ms under a faulty driver.
static SLOW_CALLS: [(&Metric, &str, Nanos); 3] = [
    (&ROUND_TRIP, "launch and wait", Nanos::from_micros(150)),
    (&COPY_TO_HOST, "8-byte download", Nanos::from_millis(2)),
    (&COPY_TO_DEVICE, "8-byte upload", Nanos::from_millis(2)),
];
/// A pause or a library adds up to 0.1 s on our own machines, and 1.5 s or more in public complaints.
const NOTICEABLE: Nanos = Nanos::from_millis(1_000);
/// The driver is ruled out if this machine takes this many times the upper quartile of the machines
/// that run it.
const FAR_SLOWER: f64 = 2.0;

/// The metrics in which `report` may be slow. The server looks up peers on the same driver for
/// each.
pub fn slow_metrics(report: &Report) -> Vec<&'static Metric> {
    let limits = SLOW_CALLS
        .iter()
        .map(|(metric, _, limit)| (*metric, *limit));
    let limits = limits.chain([(&FIRST_CALL, USUAL_FIRST_CALL)]);
    let slow = limits.filter(|(metric, limit)| report.median(metric) > Some(*limit));
    slow.map(|(metric, _)| metric).collect()
}

/// The part of the wait that `found` accounts for.
pub(super) fn explained(found: &[Finding]) -> Nanos {
    let delays = found.iter().filter(|f| f.is_fault() && f.delays_start);
    delays.filter_map(|finding| finding.impact.time()).sum()
}

pub(super) fn findings(cx: &Context, found: &[Finding]) -> Vec<Finding> {
    if cx.run.is_some() {
        let mut more = of_program(cx, found);
        if !has_fault(&more, &[&causes::SLOW_DRIVER_START]) {
            more.extend(slow_start_without_kernel(cx, found));
        }
        return more;
    }
    if has_fault(found, &causes::DISTURBANCES) {
        return Vec::new();
    }
    // A shared GPU or an unlicensed vGPU can explain a delay in any metric.
    let is_explained_by = |by: &[&Cause]| {
        has_fault(found, by) || has_fault(found, &[&causes::SHARED_GPU, &causes::VGPU_LICENCE])
    };
    let mut more = first_call(cx, found);
    let slow_release = has_fault(found, &[&causes::SLOW_DRIVER]);
    let release_explains_calls = slow_release
        && slow_call(cx).is_none_or(|(_, metric, _)| much_faster_peers(cx, metric).is_none());
    if !is_explained_by(&[&causes::SLOWING_SETTING]) && !release_explains_calls && more.is_empty() {
        more = unexplained_calls(cx);
    }
    // A release that is known to be slow stays a fault, even where it explains only a small part.
    more.retain(|finding| !(slow_release && *finding.cause == causes::SLOW_DRIVER));
    more.extend(cold_start(cx).filter(|_| !is_explained_by(&[&causes::GPU_ASLEEP])));
    more.extend(
        slow_library(cx)
            .filter(|_| !is_explained_by(&[&causes::EAGER_LOADING, &causes::SLOWING_SETTING])),
    );
    more
}

fn first_call(cx: &Context, found: &[Finding]) -> Vec<Finding> {
    let Some(total) = cx.start.total else {
        return Vec::new();
    };
    let rank = cx
        .peers
        .rank
        .as_ref()
        .filter(|rank| rank.place == Place::VerySlow);
    let usual = rank.map_or(USUAL_FIRST_CALL, |rank| {
        rank.median_ns.min(USUAL_FIRST_CALL)
    });
    let (excess, left) = (
        total.saturating_sub(usual),
        total.saturating_sub(explained(found)),
    );
    let mostly_unexplained =
        (cx.wait_is_long() || rank.is_some()) && explained(found).0 < excess.0 / 2;
    if left <= NORMAL_FIRST_CALL && !mostly_unexplained {
        return Vec::new();
    }
    let steps = Section::Phase
        .metrics()
        .filter_map(|phase| Some((cx.median(phase)?, phase.id)));
    let longest = steps
        .max()
        .map(|(time, id)| format!("{time} of it goes into {}", step_name(id)));
    let evidence =
        format!("No known cause accounts for {left} of the first call, where {usual} is usual.");
    let persistent = cx.conditions.persistence == Some(true);
    let finding = Finding::suspected(&causes::UNEXPLAINED_DELAY, evidence)
        .with_evidence(persistent.then(|| "Persistence mode is on already.".to_owned()))
        .with_clause(longest.unwrap_or_else(|| "the report does not time its steps".to_owned()))
        .with_delay(left.saturating_sub(usual));
    against_same_driver(cx, &FIRST_CALL, finding)
}

/// The slowest of the calls that wait for the GPU, if one is slow.
pub(super) fn slow_call(cx: &Context) -> Option<(Nanos, &'static Metric, &'static str)> {
    let slow = SLOW_CALLS.iter().filter_map(|(metric, name, limit)| {
        Some((
            cx.median(metric).filter(|time| time > limit)?,
            *metric,
            *name,
        ))
    });
    slow.max_by_key(|(time, ..)| *time)
}

fn unexplained_calls(cx: &Context) -> Vec<Finding> {
    slow_call(cx).map_or_else(Vec::new, |(time, metric, name)| {
        let evidence = format!("Each {name} takes {time}, where 5 to 50 µs is usual.");
        let finding = Finding::suspected(&causes::UNEXPLAINED_DELAY, evidence)
            .with_clause(format!("each {name} takes {time}"))
            .with_cost(time.saturating_sub(USUAL_CALL));
        against_same_driver(cx, metric, finding)
    })
}

/// What other machines take on the same driver, where this one is far slower.
fn much_faster_peers<'a>(cx: &Context<'a>, metric: &'static Metric) -> Option<&'a Typical> {
    let own = cx.median(metric)?;
    let typical = cx.peers.on_same_driver(metric)?;
    (own.as_f64() > FAR_SLOWER * typical.q3_ns.as_f64()).then_some(typical)
}

/// Adds next steps to `finding`, and rules the driver out if other machines are fast on it.
fn against_same_driver(cx: &Context, metric: &'static Metric, finding: Finding) -> Vec<Finding> {
    let doctor = cx
        .experiments
        .is_empty()
        .then(|| Line::look(cx, Look::Doctor));
    let Some(typical) = much_faster_peers(cx, metric) else {
        let release = cx
            .driver_version()
            .map_or("this driver".into(), |v| format!("driver {v}"));
        let text = format!(
            "{}A slow driver release can look like this: the page of an uploaded report sets {release} against others on this card, and `firstcall compare before.json after.json` shows what another does here.",
            if doctor.is_some() {
                "Run the doctor, which tests this machine's causes by experiment. "
            } else {
                ""
            }
        );
        return vec![finding.with_fix(doctor.into_iter().fold(Fix::new(text), Fix::line))];
    };
    let evidence = format!(
        "With this card, platform and driver, {} typically takes {} ({}).",
        step_name(metric.id),
        typical.median_ns,
        text::count(typical.contributors as usize, "contributor"),
    );
    let cause = &causes::THIS_MACHINE;
    let fix = doctor.into_iter().fold(cx.read_log(cause.fix), Fix::line);
    vec![
        Finding { cause, ..finding }.with_fix(fix),
        Finding::suspected(&causes::SLOW_DRIVER, evidence).ruled_out(),
    ]
}

fn cold_start(cx: &Context) -> Option<Finding> {
    let series = cx.main_series(&FIRST_CALL)?;
    let (first, usual) = (*series.samples_ns.first()?, series.median()?);
    let finding = |time: Nanos, when: &str| {
        let extra = Some(time.saturating_sub(usual)).filter(|extra| *extra > NOTICEABLE)?;
        let evidence =
            format!("{when} took {time}, and starts that follow each other take {usual}.");
        let text = "Keep a context open, and measure again. If the slow start has gone, keep it open while you work.";
        let finding = Finding::suspected(&causes::COLD_START, evidence).with_cost(extra);
        Some(finding.with_fix(cx.hold_context(text)))
    };
    let first = || finding(first, "The run's first start");
    match cx.median(&FIRST_CALL_IDLE) {
        // If a start after a pause is fast, the slow first start was probably a one-off read from
        // disk.
        Some(idle) => finding(idle, "A start after a pause")
            .or_else(|| first().map(|finding| finding.optional_if(true))),
        None => first(),
    }
}

fn slow_library(cx: &Context) -> Option<Finding> {
    // A runtime's time includes starting the driver. cuBLAS's does not.
    let driver = cx.start.total?;
    let runtimes = cx.series(&RUNTIME_INIT).map(|series| (series, driver));
    let handles = cx.series(&BLAS_CREATE).map(|series| (series, Nanos(0)));
    let own_times = runtimes.chain(handles).filter_map(|(series, included)| {
        let time = series.median()?;
        Some((time.saturating_sub(included), time, series))
    });
    let (own, time, series) = own_times.max_by_key(|(own, ..)| *own)?;
    let evidence = format!(
        "\"{}\" takes {time}, while the bare driver starts in {driver}.",
        series.label()
    );
    (own > NOTICEABLE).then(|| Finding::suspected(&causes::SLOW_LIBRARY, evidence).with_cost(own))
}

/// A slow driver start in a process that launched no kernel, while another process did.
fn slow_start_without_kernel(cx: &Context, found: &[Finding]) -> Option<Finding> {
    cx.run?.first_kernel()?;
    let without_kernel = cx.timelines.iter().filter(|t| t.first_kernel.is_none());
    let time = without_kernel
        .map(|t| t.time_in(&[Step::Init, Step::Context]))
        .max()?;
    let left = time.saturating_sub(explained(found));
    let cause = &causes::SLOW_DRIVER_START;
    let words = format!("spent {time} in cuInit and creating contexts");
    let finding = Finding::suspected(cause, format!("A process that launched no kernel {words}."))
        .with_clause(format!("another process {words}"))
        .with_fix(Fix::general(cause).look(cx, Look::Doctor));
    (left > NORMAL_FIRST_CALL).then(|| finding.with_cost(left))
}

/// The parts of a program's wait that are long, and that no cause accounts for.
fn of_program(cx: &Context, found: &[Finding]) -> Vec<Finding> {
    let end = |timeline: &&Timeline| timeline.first_kernel_ns.unwrap_or(Nanos(u64::MAX));
    let Some(timeline) = cx.timelines.iter().min_by_key(end) else {
        return Vec::new();
    };
    // Starved CPUs slow every part alike. Every other cause is in the driver or in loading code.
    let (starved, others): (Vec<_>, Vec<_>) = found
        .iter()
        .cloned()
        .partition(|f| *f.cause == causes::CPU_STARVED);
    let wait = cx.wait().unwrap_or_default();
    let running = 1.0 - (explained(&starved).as_f64() / wait.as_f64().max(1.0)).min(1.0);
    let unseen_loads = timeline.has_unseen_loads() && has_fault(found, &[&causes::EAGER_LOADING]);
    let in_code = timeline.before_first_kernel(&[&Step::CODE[..], &[Step::Jit]].concat());
    let in_driver = timeline.before_first_kernel(&[Step::Init, Step::Context]);
    let driver_left = in_driver.saturating_sub(explained(&others).saturating_sub(in_code));

    // What the account names has findings of its own.
    let unnamed = cx.run.map(|run| run.wait.time_in(Kind::Unknown));
    let unnamed = |time: Nanos| time.min(unnamed.unwrap_or_default());

    let (unknown, profile) = (
        &causes::UNEXPLAINED_DELAY,
        "Profile that part of the program, for Python with py-spy, or with Nsight Systems.",
    );
    let allocation = "See which calls these are with `--trace`. Pinning host memory takes about half a second for each GiB, and a first allocation can wait for other work on the GPU.";
    let parts = [
        (
            unnamed(timeline.before_cuda_ns),
            &causes::BEFORE_CUDA,
            "passes before the program calls CUDA",
            Fix::general(&causes::BEFORE_CUDA),
        ),
        (
            driver_left,
            &causes::SLOW_DRIVER_START,
            "goes into cuInit and creating contexts",
            Fix::general(&causes::SLOW_DRIVER_START).look(cx, Look::Doctor),
        ),
        (
            unnamed(timeline.before_first_kernel(&[Step::Allocation])),
            unknown,
            "goes into allocating memory",
            Fix::new(allocation),
        ),
        (
            if unseen_loads {
                Nanos(0)
            } else {
                unnamed(timeline.between_calls_ns)
            },
            unknown,
            "goes into the program's own work, or calls that are not traced",
            Fix::new(profile),
        ),
        (
            in_code.saturating_sub(explained(&others)),
            unknown,
            "goes into loading the program's code",
            Fix::general(&causes::SLOW_CODE),
        ),
    ];
    let mut parts: Vec<_> = parts.into_iter().collect();
    parts.sort_by_key(|(time, ..)| std::cmp::Reverse(*time));
    // If a long wait is mostly unexplained, its largest part is reported even when that is small.
    let in_account = |f: &Finding| f.is_fault() && causes::is_of_whole_wait(f.cause);
    let needs_answer = cx.wait_is_long()
        && explained(found).0 < wait.saturating_sub(USUAL_FIRST_CALL).0 / 2
        && !found.iter().any(in_account);
    let named = parts
        .into_iter()
        .enumerate()
        .filter_map(|(place, (time, cause, words, fix))| {
            let left = Nanos::from_f64(time.as_f64() * running);
            let evidence = format!("Of the {wait}, {time} {words}.");
            let finding =
                Finding::suspected(cause, evidence).with_clause(format!("{time} of it {words}"));
            (left > NORMAL_FIRST_CALL || place == 0 && needs_answer && time.0 >= wait.0 / 4)
                .then(|| finding.with_delay(left).with_fix(fix))
        });
    named.collect()
}
