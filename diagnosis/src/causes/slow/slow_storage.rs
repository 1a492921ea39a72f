use firstcall_report::catalogue::LOAD;

use crate::causes::prelude::*;
use crate::usual::NOTICEABLE_DELAY;

pub(crate) static CAUSE: Cause = Cause {
    id: "slow-storage",
    name: "The driver's library loads slowly",
    clause: "the driver's library is slow to find or to read",
    class: Class::Local,
    mechanism: "The loader tries each folder of its search path in turn, and then maps some \
        100 MB. A network folder early in that path, or a virus scanner, makes every start wait.",
    symptoms: &[
        "loading libcuda takes seconds",
        "CUDA starts slowly with NFS on the library path",
    ],
    errors: Errors::NONE,
    detection: "Loading the library is timed apart from starting it.",
    checks: &[Check::BY_MEASURING],
    fix: "Take network folders out of LD_LIBRARY_PATH (on Windows, PATH), or move them to its end.",
    needs: Needs::Nothing,
    guides: &[],
    trade_off: Some("A library that is in two of the folders may then come from the other one."),
    undo: Some("put the folders back."),
    example: None,
    rules: &[&OfProbes(Stage::Delay, find)],
};

fn find(probes: &Probes) -> Option<Finding> {
    let load = probes
        .median(&LOAD)
        .filter(|load| *load > NOTICEABLE_DELAY)?;
    let evidence =
        format!("Loading the driver's library takes {load}, where a few milliseconds are usual.");
    let text = if probes.is_windows() {
        "Take network folders out of PATH, and check whether a virus scanner reads nvcuda.dll each time."
    } else {
        "Take network folders out of LD_LIBRARY_PATH, or move them to its end."
    };
    let finding = Finding::suspected(&CAUSE, evidence)
        .with_delay(load)
        .with_fix(Fix::new(text));
    Some(finding.optional_if(!probes.driver_is_slow()))
}
