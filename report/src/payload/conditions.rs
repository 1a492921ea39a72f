use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

/// The conditions of a run that affect its timings.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Conditions {
    /// NVML's persistence mode. Linux only.
    pub persistence: Option<bool>,
    /// GPUs that the driver offers this user.
    pub gpu_count: Option<u32>,
    /// GPUs that CUDA saw, after `CUDA_VISIBLE_DEVICES`.
    pub visible_gpu_count: Option<u32>,
    /// Another process had the GPU open, which hides most of `init`.
    pub held: Option<bool>,
    /// Another job was running on the GPU.
    pub busy: Option<bool>,
    pub utilization_percent: Option<u32>,
    /// Of the time that the probes wanted a CPU, how much they waited for one, in the worst stage
    /// of the run. Linux only.
    pub cpu_wait_percent: Option<u32>,
    /// How busy the CPUs were, in the worst stage of the run. Windows only.
    pub cpu_load_percent: Option<u32>,
    /// The GPU's free memory before the run. Recorded only where CUDA failed.
    pub free_memory_mib: Option<u64>,
    pub compute_mode: Option<ComputeMode>,
    /// The Multi-Process Service stood between the probe and the GPU.
    pub mps: Option<bool>,
    pub confidential_computing: Option<bool>,
    pub module_loading: Option<ModuleLoading>,
    /// Environment variables from [`crate::settings`] that were set, with their cleaned values.
    pub settings: Option<BTreeMap<String, String>>,
}

impl Conditions {
    pub fn setting(&self, name: &str) -> Option<&str> {
        Some(self.settings.as_ref()?.get(name)?)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ComputeMode {
    Default,
    Exclusive,
    Prohibited,
    #[serde(other)]
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ModuleLoading {
    Lazy,
    Eager,
    #[serde(other)]
    Other,
}

impl ModuleLoading {
    /// From a `CUmoduleLoadingMode`.
    pub fn from_driver(mode: i32) -> Option<Self> {
        match mode {
            1 => Some(Self::Eager),
            2 => Some(Self::Lazy),
            _ => None,
        }
    }
}
