//! What a child is to do, and in which environment.

use std::ffi::OsString;

use firstcall_report::settings;
use firstcall_report::trace::device_in;
use serde::Serialize;

use crate::measure::child::ChildRole;
use crate::measure::protocol::ChildJob;
use crate::measure::variables::Variables;

/// A child to start.
#[derive(Clone)]
pub(crate) struct ChildTask {
    pub(super) job: ChildJob,
    pub(super) env: Variables,
}

impl ChildTask {
    pub(crate) fn new(role: &ChildRole, device: u32) -> Self {
        let role = role.name.to_owned();
        Self {
            job: ChildJob {
                role,
                device,
                args: serde_json::Value::Null,
            },
            env: Vec::new(),
        }
    }

    pub(crate) fn args(mut self, args: impl Serialize) -> Self {
        self.job.args = serde_json::to_value(args).unwrap_or_default();
        self
    }

    pub(crate) fn set(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), Some(value.into())));
        self
    }

    pub(crate) fn with(mut self, variables: Variables) -> Self {
        self.env.extend(variables);
        self
    }

    /// Hides every other GPU from the child.
    pub(crate) fn hide_other_gpus(mut self) -> Self {
        let ordinal = std::mem::take(&mut self.job.device);
        self.set(settings::VISIBLE_DEVICES, visible_entry(ordinal))
    }
}

/// How `CUDA_VISIBLE_DEVICES` names the device that this process knows by `ordinal`.
pub(crate) fn visible_entry(ordinal: u32) -> String {
    let listed = std::env::var(settings::VISIBLE_DEVICES).ok();
    device_in(listed.as_deref(), ordinal)
}
