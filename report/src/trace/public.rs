//! The part of a run that a report holds: kinds, times, and names from fixed lists. Every field is
//! picked one by one, so a new one stays private until it is added here.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::account::{merged, subjects};
use super::{Activity, Cache, Call, Function, Library, Process, Row, Run, Stall, Step};
use super::{Timeline, Trace, Wait};

const MOST_PROCESSES: usize = 64;
const MOST_CALLS: usize = 48;
const MOST_LIBRARIES: usize = 64;
const MOST_STALLS: usize = 16;

/// Stands for the reason why there is no trace, which may hold a path.
pub(super) const NOT_TRACED: &str = "the tracer could not be loaded into the command";

impl Run {
    /// This run without anything that is the user's own. It gets the same verdict, except where that
    /// rests on files of the measured machine. Applying it twice changes nothing.
    pub fn public(&self) -> Self {
        Self {
            ending: self.ending,
            wall: self.wall,
            wait: wait(&self.wait),
            trace: self
                .trace
                .as_ref()
                .map(trace)
                .map_err(|_| NOT_TRACED.into()),
            interruption: self.interruption,
            missed_goal: self.missed_goal,
            given: self.given.clone(),
            cache_growth: self.cache_growth,
            jit_experiment: self.jit_experiment.clone(),
        }
    }
}

fn wait(wait: &Wait) -> Wait {
    let rows = wait.account.iter().map(
        |Row {
             activity,
             ns,
             before_first_kernel_ns,
         }| {
            let public = activity.public_subject().unwrap_or(subjects::PRIVATE);
            Row {
                activity: Activity {
                    kind: activity.kind,
                    subject: activity.subject.as_ref().map(|_| public.to_owned()),
                    repeated: activity.repeated,
                },
                ns: *ns,
                before_first_kernel_ns: *before_first_kernel_ns,
            }
        },
    );
    let account = merged(rows);
    let stalls = wait.stalls.iter().take(MOST_STALLS).map(|stall| Stall {
        function: function(&stall.function),
        behind: function(&stall.behind),
        ..*stall
    });
    let has_row = |cache: &&Cache| account.iter().any(|row| row.activity.is(&cache.subject));
    Wait {
        ns: wait.ns,
        until: wait.until,
        timeline: wait.timeline.clone(),
        stalls: stalls.collect(),
        caches: wait.caches.iter().filter(has_row).cloned().collect(),
        account,
    }
}

fn function(name: &str) -> String {
    Function::named(name)
        .map_or("a call", |known| known.name)
        .to_owned()
}

fn trace(trace: &Trace) -> Trace {
    let mut gpus = Vec::new();
    let processes = trace.processes.iter().take(MOST_PROCESSES).zip(1..);
    let processes = processes.map(|(process, number)| Process {
        pid: number,
        program: String::new(),
        conditions: process.conditions.clone(),
        visible_devices: (process.visible_devices.as_deref()).map(|list| devices(list, &mut gpus)),
        forked_after_init: process.forked_after_init,
        calls: telling_calls(process),
        steps: Some(Timeline::of(process).steps),
    });
    let libraries = trace.libraries.iter().filter_map(Library::public);
    Trace {
        processes: processes.collect(),
        forked_after_init: trace.forked_after_init,
        driver_sought: trace.driver_sought,
        driver: trace.driver.as_ref().map(|_| "libcuda".to_owned()),
        driver_cuda: trace.driver_cuda,
        libraries: libraries.take(MOST_LIBRARIES).collect(),
        untraceable: None,
        dropped: trace.dropped,
    }
}

/// A `CUDA_VISIBLE_DEVICES` in which each entry that is not a small number, such as a UUID, is
/// replaced by its place among the entries `seen` so far.
fn devices<'a>(list: &'a str, seen: &mut Vec<&'a str>) -> String {
    let entries = list.split(',').map(str::trim).map(|entry| {
        if let Ok(ordinal) = entry.parse::<u8>() {
            return ordinal.to_string();
        }
        let place = seen.iter().position(|other| *other == entry);
        let place = place.unwrap_or(seen.len());
        seen.extend((place == seen.len()).then_some(entry));
        format!("gpu{place}")
    });
    entries.take(64).collect::<Vec<_>>().join(",")
}

/// The calls that the diagnosis reads one by one. Of the others it needs only the totals.
fn telling_calls(process: &Process) -> Vec<Call> {
    let calls = &process.calls;
    let landmarks = [
        calls.iter().min_by_key(|call| call.start_ns),
        calls.iter().max_by_key(|call| call.end()),
        process.first_kernel(),
    ];
    let mut seen = BTreeSet::new();
    let ranked = calls.iter().enumerate().filter_map(|(place, call)| {
        let first_of_kind = seen.insert((call.step, call.device));
        let rank = match call.step {
            _ if landmarks
                .iter()
                .flatten()
                .any(|other| std::ptr::eq(*other, call)) =>
            {
                0
            }
            _ if first_of_kind => 1,
            _ if !call.succeeded() => 2,
            Step::Init | Step::Context => 3,
            _ => return None,
        };
        // The last failures are the likeliest to have ended the program.
        Some((rank, Reverse(place)))
    });
    let ranked: BTreeSet<_> = ranked.collect();
    let kept: BTreeSet<usize> = ranked.iter().take(MOST_CALLS).map(|(_, at)| at.0).collect();
    let public = |call: &Call| Call {
        function: function(&call.function),
        subject: None,
        thread: 0,
        ..*call
    };
    kept.into_iter()
        .map(|place| public(&calls[place]))
        .collect()
}
