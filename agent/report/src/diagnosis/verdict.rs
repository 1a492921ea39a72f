//! From the findings to the one sentence. It states as fact only what is proven.

use super::context::{Context, USUAL_FIRST_CALL};
use super::{Finding, Impact, Place, Rank, Status, Verdict, causes};
use crate::catalogue::SECOND_LAUNCH;
use crate::trace::{Ending, Run, Step};
use crate::{Nanos, cuda_error, text};

/// The verdict, a title of a few words, and the sentence.
type Answer = (Verdict, &'static str, String);

/// `findings` are in order, so the first is the one to name.
pub(super) fn of(cx: &Context, findings: &[Finding]) -> Answer {
    let fault = findings.first().filter(|finding| finding.is_fault());
    let (verdict, title, sentence) = match (fault, cx.wait()) {
        (Some(fault), _) if fault.impact == Impact::Fatal => broken(cx, fault),
        _ if failed_without_kernel(cx) => {
            let how = match cx.run.map(|run| run.ending) {
                Some(Ending::Signal(signal)) => format!("was ended by signal {signal}"),
                _ => "failed".to_owned(),
            };
            let sentence = format!(
                "the command {how}, and the cause is unknown: {}",
                observation(cx)
            );
            (Verdict::Unknown, "A failure, cause unknown", sentence)
        }
        (Some(fault), _) => match cx.run.filter(|_| causes::is_of_whole_wait(fault.cause)) {
            Some(run) => long_wait(cx, run, fault),
            None => faulty(cx, fault),
        },
        (None, Some(wait)) if cx.run.is_none() => healthy_machine(cx, wait),
        (None, _) => without_fault(cx, findings),
    };
    // A start cannot be called healthy if it never came to what the user waited for.
    let missed = cx
        .run
        .and_then(|run| run.missed_goal)
        .filter(|_| verdict == Verdict::Healthy);
    if let Some(goal) = missed {
        let sentence = format!("The command never {}; {}.", goal.event(), observation(cx));
        return (Verdict::Unknown, "No verdict", sentence);
    }
    (verdict, title, text::capitalised(&sentence) + ".")
}

/// Such a failure matters more than any delay before it, so the sentence leads with it.
fn failed_without_kernel(cx: &Context) -> bool {
    cx.run
        .is_some_and(|run| run.trace.is_ok() && run.failed() && run.first_kernel().is_none())
}

/// A program is healthy only if each of its processes came to a kernel soon, and it did not fail.
fn without_fault(cx: &Context, findings: &[Finding]) -> Answer {
    let observed = observation(cx);
    let unknown = |doubt: &str| (Verdict::Unknown, "No verdict", format!("{observed}{doubt}"));
    let Some(run) = cx.run.filter(|_| cx.wait().is_some()) else {
        return unknown("");
    };
    let kernels = cx.timelines.iter().filter_map(|t| t.first_kernel_ns);
    match kernels.max() {
        _ if run.failed() => {
            unknown("; the command failed, but no CUDA call did, so the cause is unknown")
        }
        None => unknown(""),
        Some(_)
            if cx.wait_is_long()
                || run.wait.until.is_chosen() && run.wait.ns > cx.normal_wait() =>
        {
            unknown(&format!(
                ", and no large part of the whole {} has a known cause",
                run.wait.ns
            ))
        }
        Some(last) if last > cx.normal_wait() => unknown(&format!(
            ", but another process came to its first only after {last}, and the cause is unknown"
        )),
        Some(_) => match trouble_without_kernel(cx, run) {
            Some(trouble) => unknown(&format!(
                ", but in another process {trouble}, and the cause is unknown"
            )),
            None => (
                Verdict::Healthy,
                "Nothing is wrong",
                match findings.first().filter(|f| is_own_work(f)) {
                    Some(work) => format!(
                        "nothing is wrong with the start: {observed}, and after that {}",
                        work.clause
                    ),
                    None => format!("nothing is wrong: {observed}"),
                },
            ),
        },
    }
}

fn is_own_work(finding: &Finding) -> bool {
    finding.optional && causes::is_of_whole_wait(finding.cause)
}

/// The answer where the largest cost is a part of the account.
fn long_wait(cx: &Context, run: &Run, fault: &Finding) -> Answer {
    let (wait, clause) = (&run.wait, &fault.clause);
    let time = fault.impact.time().unwrap_or_default();
    let how = match (wait.share(time) >= 0.5, fault.status == Status::Proven) {
        (true, true) => "mainly",
        (true, false) => "probably",
        (false, true) => "partly",
        (false, false) => "probably in part",
    };
    let phrase = wait.until.phrase();
    let answer = format!(
        "the wait {phrase} was {}, {how} because {clause} ({time})",
        wait.ns
    );
    match run.first_kernel() {
        Some(_) => (Verdict::Faulty, "A long wait, explained", answer),
        None if wait.until.is_chosen() => (Verdict::Faulty, "A long wait, explained", answer),
        // Whether the program should have used the GPU is not known.
        None => (
            Verdict::Unknown,
            "No verdict",
            format!("{}; {answer}", observation(cx)),
        ),
    }
}

/// A failed or slow start in a process that launched no kernel, as a clause.
fn trouble_without_kernel(cx: &Context, run: &Run) -> Option<String> {
    let all = run.processes().iter().zip(&cx.timelines);
    let mut without_kernel = all.filter(|(_, timeline)| timeline.first_kernel.is_none());
    without_kernel.find_map(|(process, timeline)| {
        let starting = process
            .calls_of(Step::Init)
            .chain(process.calls_of(Step::Context));
        let mut failed = starting.filter_map(|call| {
            let function = text::excerpt(&call.function, 32);
            match call.result {
                Some(0) => None,
                Some(code) => Some(format!("{function} gave error {code}")),
                // `--until-first-kernel` kills the other processes wherever they are.
                None if run.ending == Ending::Stopped && !run.was_given_up() => None,
                None => Some(format!("{function} did not return")),
            }
        });
        let in_cuda: Nanos = timeline
            .steps
            .iter()
            .map(|s| s.before_first_kernel_ns)
            .sum();
        let slow = (in_cuda > cx.normal_wait()).then(|| format!("CUDA calls took {in_cuda}"));
        failed.next().or(slow)
    })
}

/// The measured facts, as a clause without a verdict.
fn observation(cx: &Context) -> String {
    let Some(run) = cx.run else {
        return match cx.wait() {
            Some(wait) => format!("the first CUDA call takes {wait}{}", among_peers(cx, wait)),
            None => "this report has no first call to judge".to_owned(),
        };
    };
    match (&run.trace, run.first_call(), run.first_kernel()) {
        (Err(why), ..) => format!("tracing is not possible: {}", text::printable(why)),
        (_, _, Some(kernel)) => format!("the first kernel was launched after {kernel}"),
        (_, Some(call), _) => {
            format!("the program first called CUDA after {call}, and launched no kernel")
        }
        (Ok(trace), ..) if trace.driver.is_some() => {
            "the program loaded libcuda, but never called CUDA".to_owned()
        }
        _ => "the program never called CUDA".to_owned(),
    }
}

fn among_peers(cx: &Context, wait: Nanos) -> String {
    cx.peers.rank.as_ref().map_or_else(String::new, |rank| {
        format!(
            " ({} the {} median of {})",
            Rank::relation(wait, rank.median_ns),
            rank.median_ns,
            text::count(rank.contributors as usize, "similar machine"),
        )
    })
}

fn healthy_machine(cx: &Context, wait: Nanos) -> Answer {
    let observed = observation(cx);
    let (title, sentence) = match cx.peers.rank.as_ref().map(|rank| rank.place) {
        Some(Place::Fast) => (
            "Faster than most",
            format!("faster than most: {observed}, and no fault was found"),
        ),
        Some(Place::Slow) => (
            "No fault was found",
            format!(
                "no fault was found: {observed}, which is slower than most but still a short wait"
            ),
        ),
        Some(_) => ("Nothing is wrong", format!("nothing is wrong: {observed}")),
        None => {
            let next = cx.median(&SECOND_LAUNCH);
            let next = next.map(|next| format!(", and the next takes {next}"));
            let sentence = format!(
                "nothing is wrong: {wait} is a normal cost for the first CUDA call{}",
                next.unwrap_or_default()
            );
            ("Nothing is wrong", sentence)
        }
    };
    (Verdict::Healthy, title, sentence)
}

fn broken(cx: &Context, fault: &Finding) -> Answer {
    let launched = cx.run.and_then(Run::first_kernel).is_some();
    let (title, lead) = match &cx.start.failure {
        _ if cx.error() == Some(cuda_error::JIT_COMPILATION_DISABLED) => (
            "CUDA cannot load PTX",
            "CUDA starts, but cannot load a kernel that is only PTX",
        ),
        Some(_) => ("CUDA does not start", "CUDA does not start"),
        None if launched => (
            "The program failed",
            "the program failed after its first kernel",
        ),
        None => ("No kernel was launched", "the program launched no kernel"),
    };
    let clause = &fault.clause;
    let sentence = match (fault.status, &cx.start.failure) {
        _ if fault.cause.is_symptom => format!("{lead}: {clause}, and the cause is unknown"),
        (Status::Proven, _) => format!("{lead}: {clause}"),
        (_, Some(failure)) => format!("{lead}: {}, probably because {clause}", failure.clause()),
        (_, None) => format!("{lead}, probably because {clause}"),
    };
    (Verdict::Broken, title, sentence)
}

fn faulty(cx: &Context, fault: &Finding) -> Answer {
    let (observed, clause) = (observation(cx), &fault.clause);
    let proven = fault.status == Status::Proven;
    if causes::DISTURBANCES.contains(&fault.cause) && proven && cx.run.is_none() {
        let sentence = format!("this run does not count: {observed}, but {clause}");
        return (Verdict::Faulty, "This run does not count", sentence);
    }
    let very_slow = cx.peers.rank.as_ref().map(|rank| rank.place) == Some(Place::VerySlow);
    let explains_wait = fault.delays_start && (cx.wait_is_long() || very_slow);
    let slow = match cx.run.map(Run::first_kernel) {
        Some(None) => "; its start was slow",
        _ => ", which is slow",
    };
    let excess = cx
        .wait()
        .unwrap_or_default()
        .saturating_sub(USUAL_FIRST_CALL);
    let is_most = fault
        .impact
        .time()
        .is_some_and(|time| time.0 >= excess.0 / 2);
    let tail = match (explains_wait, fault.cause.is_symptom) {
        (true, true) => format!("{slow}: {clause}, and the cause is unknown"),
        (false, true) => format!(", but {clause}, and the cause is unknown"),
        (true, false) => match (proven, is_most) {
            (true, true) => format!("{slow}, mainly because {clause}"),
            (true, false) => format!("{slow}, partly because {clause}"),
            (false, _) => format!("{slow}, probably because {clause}"),
        },
        (false, false) => match (share_of_wait(cx, fault), proven) {
            (Some(0.5..), true) => format!(", mainly because {clause}"),
            (Some(0.5..), false) => format!(", probably because {clause}"),
            (Some(_), true) => format!(", partly because {clause}"),
            (Some(_), false) => format!(", probably in part because {clause}"),
            (None, true) => format!(", but {clause}"),
            (None, false) => format!(", but it seems that {clause}"),
        },
    };
    let title = match (fault.cause.is_symptom, proven) {
        (true, _) if fault.impact.time().is_some() => "Slow, cause unknown",
        (true, _) => "A failure, cause unknown",
        (false, true) if *fault.cause == causes::SLOW_DRIVER => "A slow driver release",
        (false, true) => "A fault was found",
        (false, false) => "A fault is suspected",
    };
    (Verdict::Faulty, title, observed + &tail)
}

/// The fraction of the stated wait that `fault` accounts for. `None` if its cost lies elsewhere, or
/// is too small to be called a reason for the wait.
fn share_of_wait(cx: &Context, fault: &Finding) -> Option<f64> {
    const SMALLEST: f64 = 0.05;
    let wait = cx.run.map_or(cx.wait(), Run::first_kernel)?;
    let time = fault.impact.time()?;
    let share = time.as_f64() / wait.as_f64().max(1.0);
    (fault.delays_start && (SMALLEST..=1.0).contains(&share)).then_some(share)
}
