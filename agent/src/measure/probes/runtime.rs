//! `cudaFree(0)` as a program's first CUDA call, for each runtime on the machine.

use std::path::PathBuf;

use anyhow::Result;
use firstcall_report::catalogue::RUNTIME_INIT;
use firstcall_report::{Measurement, Outcome, Profile};

use super::{Probe, ProbeContext};
use crate::facts::cuda_release;
use crate::measure::child::runtime::Runtime;
use crate::measure::child::{Child, ChildRole};
use crate::measure::protocol::ProbeError;
use crate::measure::session::{ChildResults, placeholder};

pub(super) static PROBE: Probe = Probe {
    name: "runtime",
    label: "Starting the CUDA runtime",
    from: Profile::Default,
    held: false,
    cpus: 1,
    metrics: &[&RUNTIME_INIT],
    measure,
    roles: &[&ROLE],
};

/// Its argument is the runtime's file.
static ROLE: ChildRole = ChildRole {
    name: "runtime",
    body,
};

/// A machine with dozens of Python environments would take minutes.
const MOST_RUNTIMES: usize = 12;
const NONE_FOUND: &str = "no CUDA runtime was found. `pip install nvidia-cuda-runtime-cu12` gives \
                          one, or name its folder with --cuda-libs";

fn measure(cx: &ProbeContext) -> Result<Vec<Measurement>> {
    let mut all: Vec<Measurement> = Vec::new();
    for library in cx.libraries.runtimes.iter().take(MOST_RUNTIMES) {
        let is_new = |series: &Measurement| all.iter().all(|other| other.params != series.params);
        let major = library.major.to_string();
        let task = cx.task(&ROLE).args(&library.file);
        // The runtime starts on the first visible device, so a later one must stand alone.
        let task = if cx.device == 0 {
            task
        } else {
            task.hide_other_gpus()
        };
        let too_new = library.is_too_new_for(cx.cuda);
        let too_new = too_new.then(|| format!("the driver is too old for a CUDA {major} runtime"));
        let mut results = ChildResults::skipped_if(Outcome::Unsupported, too_new);
        for _ in cx.rounds(3, 7).rounds() {
            // A runtime's version is known only after it has started, so a duplicate is detected
            // after one sample.
            if results.error.is_none() && results.series.iter().all(is_new) {
                cx.session.run(&task, &mut results)?;
            }
        }
        let hung = results.hung();
        let blank = || placeholder(&RUNTIME_INIT).with("runtime", major.as_str());
        let expected = results.series.first().cloned().unwrap_or_else(blank);
        let series = results.finish([expected]).into_iter().find(is_new);
        all.extend(series);
        if hung {
            break;
        }
    }
    if all.is_empty() {
        return Ok(PROBE.unmeasured(Outcome::Unsupported, NONE_FOUND));
    }
    Ok(all)
}

fn body(child: &mut Child) -> Result<(), ProbeError> {
    let file: PathBuf = child.args()?;
    child.step(&RUNTIME_INIT);
    let runtime = Runtime::load(child, &file)?;
    let ((), series) = child.sample(&RUNTIME_INIT, || runtime.start())?;
    let version = runtime.version().map_or("unknown".into(), cuda_release);
    let mut series = series.with("runtime", version.as_str());
    series.library_version = Some(version);
    child.record(series);
    Ok(())
}
