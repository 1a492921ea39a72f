//! Several processes start at once, as the ranks of a job or a pool of workers do.

use anyhow::Result;
use firstcall_report::catalogue::{FIRST_CALL, PARALLEL_START};
use firstcall_report::{Measurement, Outcome, Profile};

use super::{Probe, ProbeContext, startup};
use crate::measure::session::{ChildResults, placeholder};

pub(super) static PROBE: Probe = Probe {
    name: "parallel",
    label: "Starting several processes at once",
    from: Profile::Full,
    held: false,
    cpus: 8,
    metrics: &[&PARALLEL_START],
    measure,
    roles: &[],
};

fn measure(cx: &ProbeContext) -> Result<Vec<Measurement>> {
    let mut all = Vec::new();
    let mut after_hang = None;
    for count in [2, 4, 8] {
        let skip_reason = after_hang.clone().or_else(|| cx.no_room_for(count));
        let mut results = ChildResults::skipped_if(Outcome::Skipped, skip_reason);
        for _ in cx.rounds(3, 3).rounds() {
            if results.error.is_none() {
                round(cx, count, &mut results)?;
            }
        }
        if results.hung() {
            after_hang = Some(format!("{count} processes at once hung already"));
        }
        let series = results.finish([placeholder(&PARALLEL_START)]).into_iter();
        all.extend(series.map(|series| series.with("processes", count)));
    }
    Ok(all)
}

fn round(cx: &ProbeContext, count: u32, results: &mut ChildResults) -> Result<()> {
    let session = cx.session;
    let task = cx.task(&startup::ROLE).args(startup::Mode::Together);
    let mut starts = ChildResults::default();
    let processes = (0..count).map(|_| session.start(&task));
    let mut processes = processes.collect::<Result<Vec<_>>>()?;
    // Two barriers: all processes start together, and none releases its context until all have
    // finished, so that no teardown is timed.
    for _ in 0..2 {
        for process in &mut processes {
            if !session.until_ready(process, &mut starts)? {
                results.error = starts.error;
                return Ok(());
            }
        }
        processes
            .iter_mut()
            .for_each(|process| process.send_line("go"));
    }
    for process in processes {
        session.finish(process, &mut starts)?;
    }
    let slowest = starts
        .of(&FIRST_CALL)
        .and_then(|s| s.samples_ns.iter().max());
    if let Some(slowest) = slowest {
        results.add(Measurement::measured(&PARALLEL_START, vec![*slowest]));
    }
    results.error = starts.error;
    Ok(())
}
