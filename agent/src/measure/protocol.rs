//! What the parent and its child processes say to each other. A child gets a [`ChildJob`] as its
//! argument and writes one [`ChildEvent`] a line.

use std::path::PathBuf;

use firstcall_report::{Failure, Measurement, Outcome, cuda_error};
use serde::{Deserialize, Serialize};

use crate::facts::{DeviceFacts, NvmlFacts};
use crate::os::Contention;

/// The first argument of a child. It is no public command.
pub(crate) const CHILD_FLAG: &str = "--internal-child";
/// Marks our lines, since a driver or a preloaded library may print too.
pub(crate) const EVENT_PREFIX: &str = "firstcall-event ";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ChildJob {
    pub(crate) role: String,
    /// The CUDA ordinal.
    pub(crate) device: u32,
    /// The role's own arguments.
    pub(crate) args: serde_json::Value,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum ChildEvent {
    /// The step that starts now, so that a hang or a crash can be named.
    Step(String),
    /// Samples to add to a series.
    Series(Measurement),
    /// The path of the driver library. It never enters a report.
    Libcuda(PathBuf),
    Device(DeviceFacts),
    /// The UUID of each device, in CUDA's order.
    Devices(Vec<Option<String>>),
    Nvml(NvmlFacts),
    /// How long the child waited for a CPU, in all its life.
    Contention(Contention),
    /// Waiting for a line from the parent.
    Ready,
    Failed(ProbeError),
    Done,
}

/// Why a child gave no result. `reason` goes into the report, so it is built only from our own
/// words and from numbers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ProbeError {
    pub(crate) outcome: Outcome,
    pub(crate) reason: String,
    pub(crate) failure: Failure,
}

impl ProbeError {
    pub(crate) fn new(outcome: Outcome, reason: impl Into<String>) -> Self {
        Self {
            outcome,
            reason: reason.into(),
            failure: Failure::default(),
        }
    }

    pub(crate) fn failed(reason: impl Into<String>) -> Self {
        Self::new(Outcome::Failed, reason)
    }

    pub(crate) fn cuda(function: &str, code: i32) -> Self {
        let mut error = Self::failed(format!("{function} gave {}", cuda_error::describe(code)));
        error.failure.cuda_error = Some(code);
        error
    }
}
