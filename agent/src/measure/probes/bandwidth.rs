//! Large copies in both directions, from pinned and from pageable memory.

use anyhow::Result;
use firstcall_report::catalogue::{BANDWIDTH_TO_DEVICE, BANDWIDTH_TO_HOST, Metric};
use firstcall_report::{Measurement, Profile};

use super::{Probe, ProbeContext};
use crate::measure::child::cuda::Cuda;
use crate::measure::child::{Child, ChildRole, device, timed};
use crate::measure::protocol::ProbeError;
use crate::measure::session::{ChildResults, Repeat, placeholder};

pub(super) static PROBE: Probe = Probe {
    name: "bandwidth",
    label: "Timing large copies",
    from: Profile::Default,
    held: true,
    cpus: 1,
    metrics: &[&BANDWIDTH_TO_DEVICE, &BANDWIDTH_TO_HOST],
    measure,
    roles: &[&ROLE],
};

static ROLE: ChildRole = ChildRole {
    name: "bandwidth",
    body,
};

/// Large enough to hide the cost of the call, small enough for any card.
const BYTES: u32 = 32 << 20;
const COPIES: Repeat = Repeat::up_to(7, 2);
const MEMORY: [&str; 2] = ["pinned", "pageable"];

fn labelled(series: Measurement, memory: &str) -> Measurement {
    series.with("bytes", BYTES).with("memory", memory)
}

fn measure(cx: &ProbeContext) -> Result<Vec<Measurement>> {
    let mut results = ChildResults::default();
    cx.session
        .repeat(&cx.task(&ROLE), cx.rounds(1, 3), &mut results)?;
    let kinds = |metric: &&Metric| MEMORY.map(|memory| labelled(placeholder(metric), memory));
    Ok(results.finish(PROBE.metrics.iter().flat_map(kinds)))
}

fn body(child: &mut Child) -> Result<(), ProbeError> {
    let (cuda, ..) = device::open(child)?;
    child.step(&BANDWIDTH_TO_DEVICE);
    let bytes = BYTES as usize;
    let buffer = cuda.allocate(bytes)?;
    let mut pageable = vec![0; bytes];
    for (memory, host) in MEMORY
        .into_iter()
        .zip([cuda.allocate_pinned(bytes)?, &mut pageable])
    {
        let mark = fastrand::u8(1..);
        host.fill(mark);
        let up = copies(child, &cuda, &BANDWIDTH_TO_DEVICE, || {
            cuda.upload(buffer, host)
        })?;
        host.fill(0);
        let down = copies(child, &cuda, &BANDWIDTH_TO_HOST, || {
            cuda.download(host, buffer)
        })?;
        if host.iter().step_by(4093).any(|byte| *byte != mark) {
            return Err(ProbeError::failed(
                "the bytes that came back are not those sent",
            ));
        }
        child.record(labelled(up, memory));
        child.record(labelled(down, memory));
    }
    Ok(())
}

fn copies(
    child: &mut Child,
    cuda: &Cuda,
    metric: &Metric,
    mut copy: impl FnMut() -> Result<(), ProbeError>,
) -> Result<Measurement, ProbeError> {
    child.step(metric);
    let mut once = || timed(|| copy().and_then(|()| cuda.synchronize())).map(|((), time)| time);
    // The first copy also sets up the driver's staging buffers.
    once()?;
    let samples = COPIES.rounds().map(|_| once()).collect::<Result<_, _>>()?;
    Ok(Measurement::measured(metric, samples))
}
