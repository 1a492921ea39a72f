//! The cost of single calls once CUDA is running. Samples come from several processes, because each
//! process has a bias of its own, from the CPU core that it runs on.

use anyhow::Result;
use firstcall_report::catalogue::{COPY_TO_DEVICE, COPY_TO_HOST, LAUNCH, Metric, ROUND_TRIP};
use firstcall_report::{Measurement, Nanos, Profile};

use super::{Probe, ProbeContext};
use crate::measure::child::kernel::Kernel;
use crate::measure::child::{Child, ChildRole, device, timed};
use crate::measure::protocol::ProbeError;
use crate::measure::session::{ChildResults, ChildTask, Repeat, placeholder};

pub(super) static PROBE: Probe = Probe {
    name: "latency",
    label: "Timing launches and small copies",
    from: Profile::Quick,
    held: true,
    cpus: 1,
    metrics: &[&LAUNCH, &ROUND_TRIP, &COPY_TO_HOST, &COPY_TO_DEVICE],
    measure,
    roles: &[&ROLE],
};

static ROLE: ChildRole = ChildRole {
    name: "latency",
    body,
};

/// Samples of each metric in a report: enough for a 99th percentile.
const SAMPLES: usize = 300;
const WARM_UP: Repeat = Repeat::up_to(1_000, 1);
/// One call in this many is kept, so that the samples span more than a moment.
const STRIDE: usize = 10;

fn measure(cx: &ProbeContext) -> Result<Vec<Measurement>> {
    let processes = cx.rounds(3, 6);
    let task = cx.task(&ROLE).args(SAMPLES / processes.most);
    let mut results = ChildResults::default();
    cx.session.repeat(&task, processes, &mut results)?;
    Ok(results.finish(PROBE.metrics.iter().copied().map(placeholder)))
}

/// A child that takes a few samples of each latency.
pub(crate) fn brief(device: u32) -> ChildTask {
    ChildTask::new(&ROLE, device).args(50)
}

fn body(child: &mut Child) -> Result<(), ProbeError> {
    let (cuda, ..) = device::open(child)?;
    let kernel = Kernel::prepared(child, &cuda)?;
    let mut value = [0u64];
    series(child, &LAUNCH, || {
        let launch = timed(|| kernel.launch(&cuda, 0))?;
        cuda.synchronize().map(|()| launch)
    })?;
    series(child, &ROUND_TRIP, || timed(|| kernel.round_trip(&cuda, 0)))?;
    series(child, &COPY_TO_HOST, || {
        timed(|| cuda.download(&mut value, kernel.result))
    })?;
    series(child, &COPY_TO_DEVICE, || {
        timed(|| {
            cuda.upload(kernel.result, &value)
                .and_then(|()| cuda.synchronize())
        })
    })?;
    kernel.run_checked(&cuda, fastrand::u64(..))
}

fn series(
    child: &mut Child,
    metric: &Metric,
    mut call: impl FnMut() -> Result<((), Nanos), ProbeError>,
) -> Result<(), ProbeError> {
    let count: usize = child.args()?;
    child.step(metric);
    for _ in WARM_UP.rounds() {
        call()?;
    }
    let mut samples = Vec::with_capacity(count);
    for _ in Repeat::up_to(count, 2).rounds() {
        for _ in 1..STRIDE {
            call()?;
        }
        samples.push(call()?.1);
    }
    child.record(Measurement::measured(metric, samples));
    Ok(())
}
