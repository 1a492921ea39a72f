//! The first call after the GPU has been idle, which is the start that an interactive user sees.

use std::time::{Duration, Instant};

use anyhow::Result;
use firstcall_report::catalogue::FIRST_CALL_IDLE;
use firstcall_report::{GpuState, Measurement, Profile};

use super::{Probe, ProbeContext, startup};
use crate::facts;
use crate::measure::session::ChildResults;

pub(super) static PROBE: Probe = Probe {
    name: "idle",
    label: "Leaving the GPU idle, then starting again",
    from: Profile::Default,
    held: false,
    cpus: 1,
    metrics: &[&FIRST_CALL_IDLE],
    measure,
    roles: &[],
};

/// On an H100, 1 s of rest did not slow the next start, and 3 s did.
const PAUSE: Duration = Duration::from_secs(3);
/// A laptop's GPU takes 10 to 60 s to power down.
const FALLING_ASLEEP: Duration = Duration::from_secs(60);

fn measure(cx: &ProbeContext) -> Result<Vec<Measurement>> {
    let session = cx.session;
    let sleeps = cx.machine.system.gpu_state == Some(GpuState::Asleep);
    let mut results = ChildResults::default();
    let mut state = None;
    for _ in cx.rounds(1, 3).rounds() {
        let start = Instant::now();
        session.pause(PAUSE)?;
        state = facts::gpu_state();
        if sleeps && state != Some(GpuState::Asleep) {
            session
                .progress
                .say("Waiting up to a minute for the GPU to fall asleep again.");
            while state != Some(GpuState::Asleep) && start.elapsed() < FALLING_ASLEEP {
                session.pause(PAUSE)?;
                state = facts::gpu_state();
            }
        }
        session.run(&cx.task(&startup::ROLE), &mut results)?;
        if results.error.is_some() {
            break;
        }
    }
    let mut series = startup::total_only(results, &FIRST_CALL_IDLE);
    series.gpu_state = state;
    Ok(vec![series])
}
