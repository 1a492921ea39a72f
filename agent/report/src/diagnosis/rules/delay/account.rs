//! The large parts of a program's account, each with what would shorten it. The driver's rows are
//! left to the rules that read the trace, which know more about them.

use crate::diagnosis::context::Context;
use crate::diagnosis::{Cause, Finding, Fix, Status, causes};
use crate::trace::frameworks::{CUDNN_BENCHMARKS, CUDNN_PLANS, Framework, HTTP};
use crate::trace::{Activity, Cache, Kind, Role, Row, Wait, subjects};
use crate::{Change, Nanos, text};

/// A part is reported if it is this long and this share of the wait, or if it is `LONG`.
const NOTICEABLE: Nanos = Nanos::from_millis(500);
const NOTICEABLE_SHARE: f64 = 0.05;
const LONG: Nanos = Nanos::from_millis(2_000);
/// A wait up to this long is quick, whatever it went into.
const SHORT_WAIT: Nanos = Nanos::from_millis(1_000);
/// Stalls are a fault from this total on. A single shorter one is common while a program starts.
const LONG_STALL: Nanos = Nanos::from_millis(100);

/// Some rows of the account, the largest first.
struct Part<'a> {
    wait: &'a Wait,
    rows: Vec<&'a Row>,
}

impl<'a> Part<'a> {
    fn of(wait: &'a Wait, belongs: impl Fn(&Activity) -> bool) -> Self {
        let rows = wait.account.iter().filter(|row| belongs(&row.activity));
        Self {
            wait,
            rows: rows.collect(),
        }
    }

    fn time(&self) -> Nanos {
        self.rows.iter().map(|row| row.ns).sum()
    }

    fn is_large(&self, time: Nanos) -> bool {
        let noticeable = time >= NOTICEABLE && self.wait.share(time) >= NOTICEABLE_SHARE;
        time >= LONG || noticeable && self.wait.ns > SHORT_WAIT
    }

    /// A proven finding, if the part is large. `doing` completes "Of the 5 s, 2 s went into …".
    fn finding(&self, cause: &'static Cause, doing: &str) -> Option<Finding> {
        let time = self.time();
        let each = self
            .rows
            .iter()
            .take(3)
            .filter(|row| row.ns.0 >= time.0 / 20);
        let each = each.filter(|row| !row.activity.is(subjects::PRIVATE));
        let each = each.filter_map(|row| {
            let named = doing.contains(row.activity.subject.as_deref()?);
            (!named).then(|| format!("{} ({})", row.activity.description(), row.ns))
        });
        let largest = match each.collect::<Vec<_>>().join(", ") {
            list if list.is_empty() => list,
            list => format!(": {list}"),
        };
        let evidence = format!(
            "Of the {}, {time} went into {doing}{largest}.",
            self.wait.ns
        );
        self.is_large(time)
            .then(|| Finding::proven(cause, evidence).with_cost(time))
    }

    /// Likewise, with the advice of a framework that has half of the part. Which row is the largest
    /// would not do, since a report merges the others.
    fn advised_finding(&self, cause: &'static Cause, doing: &str) -> Option<Finding> {
        let half = self.time().0 / 2;
        let mut large = self.rows.iter().filter(|row| row.ns.0 >= half);
        let advice = large
            .find_map(|row| row.activity.framework())
            .map_or(cause.fix, |known| known.advice);
        Some(self.finding(cause, doing)?.with_fix(Fix::new(advice)))
    }

    /// What a program does after its first kernel is its job, and no fault, unless the user has
    /// said that they wait for something later.
    fn own_work(&self, cause: &'static Cause, doing: &str) -> Option<Finding> {
        let early = self.rows.iter().map(|row| row.before_first_kernel_ns).sum();
        let is_start_up = self.wait.until.is_chosen() || self.is_large(early);
        Some(
            self.advised_finding(cause, doing)?
                .optional_if(!is_start_up),
        )
    }
}

pub(super) fn findings(cx: &Context) -> Vec<Finding> {
    let Some(wait) = cx.run.map(|run| &run.wait) else {
        return Vec::new();
    };
    let of = |belongs: fn(&Activity) -> bool| Part::of(wait, belongs);
    let imports = of(|a| a.kind == Kind::Import && !a.repeated && !a.is(subjects::BYTECODE));
    let again = of(|a| a.kind == Kind::Import && a.repeated && !a.is(subjects::BYTECODE));
    let pinning = of(|a| a.kind == Kind::Memory && a.role() == Some(Role::Pin));
    let moving = of(|a| a.kind == Kind::Memory && a.role() != Some(Role::Pin));
    let own = of(|a| a.kind == Kind::Program);
    let found = [
        bytecode(cx, wait),
        imports.finding(&causes::SLOW_IMPORTS, "imports"),
        again.finding(&causes::WORKER_IMPORTS, "imports that workers repeated"),
        benchmarks(wait),
        pinning.finding(&causes::PINNED_MEMORY, "pinning"),
        of(|a| is_download(a) && !a.is(HTTP)).advised_finding(&causes::DOWNLOADS, "downloads"),
        requests(wait),
        stalls(wait),
        of(|a| a.kind == Kind::Read).own_work(&causes::READING_FILES, "reading"),
        moving.own_work(&causes::MOVING_MEMORY, "memory calls"),
        waiting(wait),
        own.own_work(&causes::OWN_CODE, "the program's code"),
        of(|a| a.kind == Kind::Gpu).own_work(&causes::GPU_WORK, "waiting for the GPU"),
    ];
    let compilers = compilers(wait).flat_map(|compiler| compiling(cx, wait, compiler));
    found.into_iter().flatten().chain(compilers).collect()
}

fn is_download(activity: &Activity) -> bool {
    activity.kind == Kind::Network && activity.framework().is_some()
}

fn waiting(wait: &Wait) -> Option<Finding> {
    let part = Part::of(wait, |a| {
        a.kind == Kind::Idle || a.kind == Kind::Network && !is_download(a)
    });
    let finding = part.own_work(&causes::WAITING, "waiting")?;
    if wait.until.is_chosen() {
        return Some(finding);
    }
    Some(finding.with_fix(Fix::new(format!(
        "{} For a server, end the wait with --until-port or --until-line, so that waiting for \
         requests is left out.",
        causes::WAITING.fix
    ))))
}

/// A plain HTTP request may be a download, or a wait for a server's work.
fn requests(wait: &Wait) -> Option<Finding> {
    let part = Part::of(wait, |a| is_download(a) && a.is(HTTP));
    let finding = part.advised_finding(&causes::DOWNLOADS, HTTP)?;
    Some(Finding {
        status: Status::Suspected,
        ..finding.with_clause("the program waits for HTTP requests")
    })
}

fn cache_of<'a>(wait: &'a Wait, subject: &str) -> Option<&'a Cache> {
    wait.caches.iter().find(|cache| cache.subject == subject)
}

fn bytecode(cx: &Context, wait: &Wait) -> Option<Finding> {
    let part = Part::of(wait, |activity| activity.is(subjects::BYTECODE));
    let finding = part.finding(&causes::NO_BYTECODE, subjects::BYTECODE)?;
    let outcome = cache_of(wait, subjects::BYTECODE).map(|cache| match cache {
        Cache {
            grew: true,
            ephemeral: Some(true),
            ..
        } => "Python saved it, but in a place that is lost with the container.",
        Cache { grew: true, .. } => "Python saved it, so the next run should be quicker.",
        Cache { enabled: false, .. } => "PYTHONDONTWRITEBYTECODE is set, so every run does that.",
        Cache {
            writable: Some(false),
            ..
        } => "Python cannot write to the environment, so every run does that.",
        _ => "Python saved none of it, so every run does that.",
    });
    let finding = finding.with_evidence(outcome.map(str::to_owned));
    if is_saved(wait) {
        return Some(finding);
    }
    Some(
        match cx.apply_experiment(finding.clone(), &Change::BytecodeCache) {
            // The compiling was seen. A folder does not help a command that forbids writing, as -B does.
            Finding {
                status: Status::RuledOut,
                evidence,
                ..
            } => Finding {
                evidence,
                ..finding
            },
            tested => tested,
        },
    )
}

fn is_saved(wait: &Wait) -> bool {
    cache_of(wait, subjects::BYTECODE).is_some_and(|cache| cache.grew)
}

/// A benchmark builds every plan that it times, so the plans are a part of its cost.
fn benchmarks(wait: &Wait) -> Option<Finding> {
    let timing = Part::of(wait, |activity| activity.is(CUDNN_BENCHMARKS)).time();
    let both = Part::of(wait, |a| a.is(CUDNN_BENCHMARKS) || a.is(CUDNN_PLANS));
    // Plans alone have a finding of their own. A stray sample must not turn them into a benchmark.
    (timing.0 > both.time().0 / 20).then(|| both.finding(&causes::CUDNN_BENCHMARK, "tuning"))?
}

fn compilers(wait: &Wait) -> impl Iterator<Item = &'static Framework> {
    let benchmarked = benchmarks(wait).is_some();
    let all = crate::trace::frameworks::FRAMEWORKS.iter();
    all.filter(move |known| {
        known.kind == Kind::Compile && !(benchmarked && known.name == CUDNN_PLANS)
    })
}

/// Repeated compiling gets its own finding where it is large. The other finding has the rest.
fn compiling(cx: &Context, wait: &Wait, compiler: &Framework) -> Vec<Finding> {
    let name = compiler.name;
    let is_own = |activity: &Activity| activity.kind == Kind::Compile && activity.is(name);
    let doing = format!("{name}, for lines of the program that had been through it before");
    let again = Part::of(wait, |activity| is_own(activity) && activity.repeated);
    let again = again
        .finding(&causes::RECOMPILING, &doing)
        .map(|finding| Finding {
            status: Status::Suspected,
            ..finding.with_fix(Fix::new(compiler.advice_on_shapes))
        });
    let rest = Part::of(wait, |a| is_own(a) && !(a.repeated && again.is_some()));
    let cold = cold_cache(cx, &rest, compiler);
    let plain = || {
        let finding = rest.advised_finding(&causes::COMPILING, name)?;
        Some(finding.with_clause(format!("the program spends long in {name}")))
    };
    let plain = cold
        .as_ref()
        .is_none_or(|cold| !cold.is_fault())
        .then(plain);
    [again, cold, plain.flatten()]
        .into_iter()
        .flatten()
        .collect()
}

fn cold_cache(cx: &Context, part: &Part, compiler: &Framework) -> Option<Finding> {
    let (name, variable) = (compiler.name, compiler.cache.as_ref()?.variable);
    let (status, state) = match cache_of(part.wait, name)? {
        Cache {
            grew: true,
            ephemeral: Some(true),
            ..
        } => (
            Status::Proven,
            "grew, and is in a place that is lost with the container",
        ),
        Cache { grew: true, .. } => (Status::Proven, "grew, so the next run should be quicker"),
        Cache { enabled: false, .. } => {
            (Status::Suspected, "is off, unless the program turns it on")
        }
        Cache {
            writable: Some(false),
            ..
        } => (Status::Suspected, "cannot be written"),
        _ => return None,
    };
    let cause = &causes::COLD_COMPILE_CACHE;
    let finding = Finding {
        status,
        ..part.finding(cause, name)?
    }
    .with_evidence(format!("Its cache {state}."))
    .with_clause(format!("{name} compiles what is not in its cache"));
    // Only the user knows which folder outlives the container, so there is no line to paste.
    let fix = format!(
        "Point {variable} at a folder that lasts, such as a volume. {}",
        compiler.advice
    );
    Some(cx.apply_experiment(finding.with_fix(Fix::new(fix)), &Change::CompileCache))
}

fn stalls(wait: &Wait) -> Option<Finding> {
    let total: Nanos = wait.stalls.iter().map(|stall| stall.total_ns).sum();
    let count: usize = wait.stalls.iter().map(|stall| stall.count as usize).sum();
    let longest = wait.stalls.first()?;
    let evidence = format!(
        "{} took {total} in all. In the longest, of {}, {}.",
        text::count(count, "stall"),
        longest.ns,
        longest.description(),
    );
    // An overlap does not show that one call held up the other.
    let finding = Finding::suspected(&causes::PROGRAM_STALL, evidence);
    Some(
        finding
            .with_cost(total.min(wait.ns))
            .optional_if(total < LONG_STALL),
    )
}

/// The changes that would test the account's findings.
pub(in crate::diagnosis) fn cache_changes_to_try(cx: &Context) -> Vec<Change> {
    let found = findings(cx);
    let has = |cause: &Cause| found.iter().any(|finding| finding.cause == cause);
    let unsaved = has(&causes::NO_BYTECODE) && cx.run.is_some_and(|run| !is_saved(&run.wait));
    let changes = [
        unsaved.then_some(Change::BytecodeCache),
        has(&causes::COLD_COMPILE_CACHE).then_some(Change::CompileCache),
    ];
    changes.into_iter().flatten().collect()
}
