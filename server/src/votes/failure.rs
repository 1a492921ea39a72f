//! Why CUDA did not start in a run.

use firstcall_diagnosis::{Class, Evidence, Impact, Status, diagnose};
use firstcall_report::{Report, catalogue, cuda_error};

/// Every part comes from a fixed list, so that a contributor cannot invent kinds of failure.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct StartFailure {
    pub(crate) cuda_error: Option<i32>,
    pub(crate) nvml_error: Option<i32>,
    /// The id of the cause that the diagnosis names. `None` where it knows none.
    pub(crate) cause: Option<String>,
    /// That cause is proven, and is the machine's and not the driver's.
    pub(crate) machine_fault: bool,
}

impl StartFailure {
    /// `None` where CUDA started.
    pub(crate) fn of(report: &Report) -> Option<Self> {
        if !report.is_broken() {
            return None;
        }
        let failure = report.main_series(&catalogue::FIRST_CALL)?.failure.as_ref();
        let findings = diagnose(Evidence::from(report)).findings;
        let fatal = findings.iter().find(|one| one.impact == Impact::Fatal);
        let named = fatal.filter(|finding| !finding.cause.is_symptom());
        let is_code = |code: &i32| (1..=cuda_error::UNKNOWN).contains(code);
        Some(Self {
            cuda_error: failure.and_then(|one| one.cuda_error).filter(is_code),
            nvml_error: report.system.nvml_error.filter(is_code),
            cause: named.map(|finding| finding.cause.id.to_owned()),
            machine_fault: named
                .is_some_and(|one| one.status == Status::Proven && one.cause.class == Class::Local),
        })
    }
}
