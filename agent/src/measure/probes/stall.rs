//! Whether creating a context freezes other GPU work. A victim launches and waits without pause,
//! and notes the gaps between its results during three kinds of window:
//!
//! ```text
//! victim    ||||||||      gap      ||||||||||
//! window         [  cuCtxCreate in another process  ]     stall
//!                [  cuCtxCreate on another thread   ]     stall_same_process
//!                [  a sleep of the same length      ]     stall_control
//! ```

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::Result;
use cudarc::driver::sys::CUctx_flags;
use firstcall_report::catalogue::{Metric, STALL, STALL_CONTROL, STALL_SAME_PROCESS};
use firstcall_report::{Measurement, Nanos, Outcome, Profile, stats};

use super::{Probe, ProbeContext};
use crate::measure::child::cuda::{Context, Cuda, Device};
use crate::measure::child::kernel::Kernel;
use crate::measure::child::{Child, ChildRole, device, timed};
use crate::measure::protocol::ProbeError;
use crate::measure::session::{ChildProcess, ChildResults, Repeat, placeholder};

pub(super) static PROBE: Probe = Probe {
    name: "stall",
    label: "Creating contexts beside running work",
    from: Profile::Default,
    held: true,
    cpus: 2,
    metrics: &[&STALL, &STALL_SAME_PROCESS, &STALL_CONTROL],
    measure,
    roles: &[&VICTIM, &CREATOR],
};

/// Takes lines of a metric's id and a scheduling flag, and runs that window.
static VICTIM: ChildRole = ChildRole {
    name: "stall-victim",
    body: victim,
};

/// Takes lines of a scheduling flag, and creates a context; an empty line destroys it.
static CREATOR: ChildRole = ChildRole {
    name: "stall-creator",
    body: creator,
};

/// The first is the default, whose series have no parameter.
const SCHEDULING: [(&str, CUctx_flags); 4] = [
    ("auto", CUctx_flags::CU_CTX_SCHED_AUTO),
    ("spin", CUctx_flags::CU_CTX_SCHED_SPIN),
    ("yield", CUctx_flags::CU_CTX_SCHED_YIELD),
    ("blocking", CUctx_flags::CU_CTX_SCHED_BLOCKING_SYNC),
];
const WARM_UP: Repeat = Repeat::up_to(200, 1);
/// A gap this many times the usual one counts as lost time. Shorter ones are jitter.
const LOST_FROM: u32 = 5;
/// The victim stops after this long, so that it does not load the GPU for ever if the parent is
/// suspended.
const LONGEST_WINDOW: Duration = Duration::from_secs(60);

fn labelled(series: Measurement, scheduling: &str) -> Measurement {
    match scheduling {
        "auto" => series,
        _ => series.with("scheduling", scheduling),
    }
}

fn measure(cx: &ProbeContext) -> Result<Vec<Measurement>> {
    if let Some(reason) = cx.no_room_for(2) {
        return Ok(PROBE.unmeasured(Outcome::Skipped, &reason));
    }
    let flags = &SCHEDULING[..if cx.full() { 4 } else { 1 }];
    let mut results = ChildResults::default();
    windows(cx, flags, &mut results)?;
    let expected = flags.iter().flat_map(|(flag, _)| {
        [&STALL, &STALL_SAME_PROCESS].map(|metric| labelled(placeholder(metric), flag))
    });
    Ok(results.finish(expected.chain([placeholder(&STALL_CONTROL)])))
}

/// Runs the windows for each scheduling flag. Stops at the first error, which is left in `results`.
fn windows(
    cx: &ProbeContext,
    flags: &[(&str, CUctx_flags)],
    results: &mut ChildResults,
) -> Result<()> {
    let session = cx.session;
    let Some(mut victim) = session.hold(&cx.task(&VICTIM), results)? else {
        return Ok(());
    };
    let Some(mut creator) = session.hold(&cx.task(&CREATOR), results)? else {
        return Ok(());
    };
    let mut ask = |process: &mut ChildProcess, line: &str| -> Result<bool> {
        process.send_line(line);
        Ok(results.error.is_none() && session.until_ready(process, results)?)
    };
    for (flag, _) in flags {
        for _ in cx.rounds(3, 5).rounds() {
            let opened = ask(&mut victim, &format!("{} {flag}", STALL.id))?;
            let start = Instant::now();
            let created = opened && ask(&mut creator, flag)?;
            let length = start.elapsed();
            if !(created && ask(&mut victim, "end")? && ask(&mut creator, "")?) {
                return Ok(());
            }
            if *flag == "auto" && ask(&mut victim, &format!("{} {flag}", STALL_CONTROL.id))? {
                session.pause(length)?;
                ask(&mut victim, "end")?;
            }
            if !ask(&mut victim, &format!("{} {flag}", STALL_SAME_PROCESS.id))? {
                return Ok(());
            }
        }
    }
    session.finish(creator, results)?;
    session.finish(victim, results)
}

fn create(cuda: &Cuda, device: Device, scheduling: &str) -> Result<Context, ProbeError> {
    let flag = SCHEDULING.iter().find(|(name, _)| *name == scheduling);
    cuda.create_context(device, flag.map_or(0, |(_, flag)| *flag as u32))
}

fn creator(child: &mut Child) -> Result<(), ProbeError> {
    let cuda = device::initialised(child)?;
    let device = cuda.device(&child.target())?;
    child.step(&STALL);
    let mut context = None;
    while let Some(line) = child.ready() {
        match context.take() {
            Some(context) => cuda.destroy_context(context)?,
            None => context = Some(create(&cuda, device, &line)?),
        }
    }
    Ok(())
}

fn victim(child: &mut Child) -> Result<(), ProbeError> {
    let (cuda, device, context) = device::open(child)?;
    let kernel = Kernel::prepared(child, &cuda)?;
    let victim = Victim {
        cuda: &cuda,
        context: &context,
        kernel: &kernel,
    };
    while let Some(line) = child.ready() {
        let (id, scheduling) = line.split_once(' ').unwrap_or_default();
        let Some(metric) = PROBE.metrics.iter().find(|metric| metric.id == id) else {
            break;
        };
        child.step(metric);
        let (created, series) = victim.during(metric, || {
            if id == STALL_SAME_PROCESS.id {
                return create(&cuda, device, scheduling).map(Some);
            }
            child.ready();
            Ok(None)
        })?;
        child.record(labelled(series, scheduling));
        created.map_or(Ok(()), |context| cuda.destroy_context(context))?;
    }
    Ok(())
}

struct Victim<'a> {
    cuda: &'a Cuda,
    context: &'a Context,
    kernel: &'a Kernel,
}

impl Victim<'_> {
    /// Keeps launching on a second thread for as long as `window` runs on this one.
    fn during<T>(
        &self,
        metric: &Metric,
        window: impl FnOnce() -> Result<T, ProbeError>,
    ) -> Result<(T, Measurement), ProbeError> {
        let stop = &AtomicBool::new(false);
        let (warm, is_warm) = mpsc::channel();
        let (value, gaps) = std::thread::scope(|scope| {
            let launcher = scope.spawn(move || self.launch_until(stop, &warm));
            let _ = is_warm.recv();
            let value = window();
            stop.store(true, Ordering::Relaxed);
            (value, launcher.join())
        });
        let (longest, lost) =
            gaps.map_err(|_| ProbeError::failed("the victim's thread panicked"))??;
        let mut series = Measurement::measured(metric, vec![longest.into()]);
        series.lost_ns = vec![lost.into()];
        Ok((value?, series))
    }

    /// The longest gap, and the time lost in all long gaps.
    fn launch_until(
        &self,
        stop: &AtomicBool,
        warm: &mpsc::Sender<()>,
    ) -> Result<(Duration, Duration), ProbeError> {
        self.cuda.make_current(self.context)?;
        let round_trip = || self.kernel.round_trip(self.cuda, 0);
        let trips = WARM_UP
            .rounds()
            .map(|_| timed(round_trip).map(|((), time)| time));
        let trips: Vec<Nanos> = trips.collect::<Result<_, _>>()?;
        let usual = Duration::from_nanos(stats::median(&trips).unwrap_or_default().0);
        let _ = warm.send(());
        let mut longest = Duration::ZERO;
        let mut lost = Duration::ZERO;
        let mut last = Instant::now();
        let give_up = last + LONGEST_WINDOW;
        loop {
            round_trip()?;
            let now = Instant::now();
            let gap = now - std::mem::replace(&mut last, now);
            longest = longest.max(gap);
            if gap > usual * LOST_FROM {
                lost += gap - usual;
            }
            if stop.load(Ordering::Relaxed) || now > give_up {
                return Ok((longest, lost));
            }
        }
    }
}
