//! How the driver's start went, as the probes or a trace saw it. The rules about the machine read
//! only this, so they serve both.

use firstcall_report::catalogue::{self, CONTEXT, FIRST_CALL, INIT, LOAD};
use firstcall_report::trace::{Call, CallRole, Ending, TracedFunction, TracedRun};
use firstcall_report::{Failure, Measurement, Nanos, Outcome, Report, cuda_error, settings, text};

use crate::Status;

/// A call counts as hung if it had run for this long when the command was interrupted.
const HUNG: Nanos = Nanos::from_millis(5_000);

#[derive(Default)]
pub(crate) struct Start {
    pub(crate) failure: Option<StepFailure>,
    /// The first call. In a trace, `cuInit` and one context.
    pub(crate) total: Option<Nanos>,
    pub(crate) init: Option<Nanos>,
    pub(crate) context: Option<Nanos>,
}

/// A step that did not work.
#[derive(Clone, PartialEq)]
pub(crate) struct StepFailure {
    /// Such as "cuInit" or "creating a context".
    pub(crate) step: String,
    pub(crate) kind: FailureKind,
    /// It is a call of a traced program, and not a step of a probe.
    pub(crate) is_traced: bool,
    /// What that call does.
    pub(crate) role: Option<CallRole>,
    /// The step is `cuInit`, or comes before it.
    pub(crate) before_context: bool,
    /// The program went on after it, so it may not be why the program failed.
    pub(crate) survived: bool,
}

#[derive(Clone, PartialEq)]
pub(crate) enum FailureKind {
    Error(i32),
    Hang,
    /// With the signal, where it is known.
    Crash(Option<i64>),
    /// Any other failure, with the reason that the agent recorded.
    Other(Option<String>),
}

impl Start {
    pub(crate) fn of_probes(report: &Report) -> Self {
        let failure = match report.main_series(&FIRST_CALL) {
            Some(series) if report.is_broken() => Some(StepFailure::in_series(series)),
            _ => None,
        };
        Self {
            failure,
            total: report.median(&FIRST_CALL),
            init: report.median(&INIT),
            context: report.median(&CONTEXT),
        }
    }

    pub(crate) fn of_trace(run: &TracedRun) -> Self {
        let times = run.processes().iter().map(|process| {
            let init = process.init_time();
            let count = process.calls_of(CallRole::Context).count().max(1) as u64;
            let context = Nanos(process.totals.context_ns.0 / count);
            // With eager loading, the program's own code loads inside the context.
            let own_code = settings::eager_variable(&process.conditions).is_some();
            let total = Nanos(init.0 + if own_code { 0 } else { context.0 });
            (total, init, context)
        });
        let slowest = times.max();
        Self {
            failure: failed_start(run),
            total: slowest.map(|(total, ..)| total),
            init: slowest.map(|(_, init, _)| init),
            context: slowest.map(|(.., context)| context),
        }
    }
}

/// How the driver failed to start in a traced run, whatever the command's exit status was.
pub fn start_failure(run: &TracedRun) -> Option<Failure> {
    let failure = failed_start(run)?;
    let phase = match failure.kind {
        FailureKind::Other(_) => LOAD.id,
        _ if failure.before_context => INIT.id,
        _ => CONTEXT.id,
    };
    Some(Failure {
        phase: phase.to_owned(),
        cuda_error: failure.error(),
        signal: match failure.kind {
            FailureKind::Crash(signal) => signal,
            _ => None,
        },
    })
}

/// The driver did not start in any of the command's processes.
fn failed_start(run: &TracedRun) -> Option<StepFailure> {
    let trace = run.trace.as_ref().ok()?;
    if trace.driver_sought && trace.driver.is_none() {
        return Some(StepFailure {
            step: step_name(LOAD.id),
            kind: FailureKind::Other(None),
            is_traced: true,
            role: None,
            before_context: true,
            survived: false,
        });
    }
    let has_context = |call: &Call| call.role == CallRole::Context && call.succeeded();
    if run.first_kernel().is_some() || trace.calls().any(has_context) {
        return None;
    }
    // Forked children are left out: they can fail on a machine where CUDA starts.
    let processes = trace.processes.iter().filter(|p| !p.forked_after_init);
    let starting = processes.flat_map(|process| process.starting_calls());
    // Once cuInit has failed, every other call does.
    let failed_calls = starting.filter_map(|call| StepFailure::in_call(run, call));
    failed_calls.max_by_key(|failure| failure.before_context)
}

impl StepFailure {
    pub(crate) fn in_series(series: &Measurement) -> Self {
        let failure = series.failure.clone().unwrap_or_default();
        let kind = match (failure.cuda_error, failure.signal, series.outcome) {
            (_, _, Outcome::TimedOut) => FailureKind::Hang,
            (_, Some(_), _) | (_, _, Outcome::Crashed) => FailureKind::Crash(failure.signal),
            (Some(code), ..) => FailureKind::Error(code),
            // A failed load's reason only repeats that it failed, so it is left out.
            _ if failure.phase == LOAD.id => FailureKind::Other(None),
            _ => FailureKind::Other(series.reason.clone()),
        };
        let known = catalogue::find(&failure.phase).map(|metric| metric.id);
        Self {
            step: step_name(known.unwrap_or(&series.metric)),
            before_context: [LOAD.id, INIT.id].contains(&failure.phase.as_str()),
            kind,
            is_traced: false,
            role: None,
            survived: false,
        }
    }

    /// `None` for a call that worked, and for one that merely was under way when the command ended.
    pub(crate) fn in_call(run: &TracedRun, call: &Call) -> Option<Self> {
        // A long cuInit or context creation is a hang, unless the driver was compiling PTX.
        let waits_for_driver = || {
            let mut calls = run.processes().iter().flat_map(|process| &process.calls);
            call.role.starts_driver()
                && !calls.any(|other| other.role == CallRole::Jit && other.end() > call.start_ns)
        };
        let kind = match (call.result, run.ending, run.interruption) {
            (Some(0), ..) => return None,
            (None, Ending::Exit(0) | Ending::Stopped, _) if !run.was_given_up() => return None,
            (Some(code), ..) => FailureKind::Error(code),
            (None, Ending::Signal(signal), None) => FailureKind::Crash(Some(signal.into())),
            _ if call.duration_ns >= HUNG && waits_for_driver() => FailureKind::Hang,
            _ => return None,
        };
        let subject = call.subject.as_ref();
        let subject = subject.map(|name| format!(" for {}", text::excerpt(name, 32)));
        Some(Self {
            step: text::excerpt(&call.function, 32) + &subject.unwrap_or_default(),
            before_context: call.role == CallRole::Init,
            kind,
            is_traced: true,
            role: TracedFunction::named(&call.function).map(|function| function.role),
            survived: false,
        })
    }

    pub(crate) fn error(&self) -> Option<i32> {
        match self.kind {
            FailureKind::Error(code) => Some(code),
            _ => None,
        }
    }

    /// Proven if the program ended on this failure, and suspected if it continued.
    pub(crate) fn status_as_cause(&self) -> Status {
        Status::proven_if(!self.survived)
    }

    /// Such as "cuInit gives error 802".
    pub(crate) fn clause(&self) -> String {
        let step = &self.step;
        match self.kind {
            FailureKind::Error(code) => format!("{step} gives error {code}"),
            FailureKind::Hang => format!("{step} does not return"),
            FailureKind::Crash(_) => format!("{step} crashes"),
            FailureKind::Other(_) => format!("{step} fails"),
        }
    }

    /// The failure as a full sentence, with its error code or signal.
    pub(crate) fn sentence(&self) -> String {
        // A function keeps its own spelling.
        let step = if self.step.starts_with("cu") {
            self.step.clone()
        } else {
            text::capitalised(&self.step)
        };
        match &self.kind {
            FailureKind::Error(code) => {
                format!("{step} gave {}.", cuda_error::describe_in_full(*code))
            }
            FailureKind::Hang => format!("{step} did not return."),
            FailureKind::Crash(Some(signal)) => format!("{step} crashed, with signal {signal}."),
            FailureKind::Crash(None) => format!("{step} crashed."),
            FailureKind::Other(Some(reason)) => {
                format!("{step} failed: {}.", text::excerpt(reason, 200))
            }
            FailureKind::Other(None) => format!("{step} failed."),
        }
    }
}

/// A metric as the subject of a sentence.
pub(crate) fn step_name(id: &str) -> String {
    let words = match id {
        "first_call" => "the first CUDA call",
        "load" => "loading the driver's library",
        "init" => "cuInit",
        "query" => "finding the device",
        "context" => "creating a context",
        "first_alloc" => "the first allocation",
        "module_load" => "loading a kernel",
        "first_launch" => "the first launch",
        "runtime_init" => "starting the CUDA runtime",
        "blas_create" => "cublasCreate",
        _ => match catalogue::find(id) {
            Some(metric) => return format!("“{}”", metric.name),
            None => "a probe",
        },
    };
    words.to_owned()
}
