//! What the tracer saw.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{Library, StepTime};
use crate::{Conditions, Nanos};

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Trace {
    /// The processes that called CUDA, in the order of their first calls.
    pub processes: Vec<Process>,
    /// Some process forked after `cuInit`, and its child did not simply start another program.
    pub forked_after_init: bool,
    /// Some process asked the loader for libcuda.
    pub driver_sought: bool,
    /// The libcuda that was loaded.
    pub driver: Option<String>,
    /// The newest CUDA that the driver said it supports, such as 12040 for 12.4.
    pub driver_cuda: Option<u32>,
    /// The GPU libraries other than libcuda, without duplicates.
    pub libraries: Vec<Library>,
    /// A library or function that could not be wrapped.
    pub untraceable: Option<String>,
    /// The number of records that were lost because the log was full.
    pub dropped: u64,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Process {
    pub pid: u32,
    #[serde(skip)]
    pub program: String,
    /// The CUDA variables that it had at `cuInit`, and the loading mode that the driver stated.
    pub conditions: Conditions,
    /// Its `CUDA_VISIBLE_DEVICES`. That may hold UUIDs, so it is never shown.
    pub visible_devices: Option<String>,
    /// It is a fork of a process that had called `cuInit`.
    pub forked_after_init: bool,
    /// Its calls in order. Of a repeated call, such as a kernel's launch, only the first is kept.
    pub calls: Vec<Call>,
    /// In a report, which keeps only a few calls: the time in each step over all of them.
    pub steps: Option<Vec<StepTime>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub step: Step,
    pub function: String,
    /// The kernel, or the file that the code came from.
    pub subject: Option<String>,
    /// For a context or a launch.
    pub device: Option<u32>,
    pub thread: u32,
    pub start_ns: Nanos,
    /// For a call that never returned, until the command failed or was stopped.
    pub duration_ns: Nanos,
    /// The `CUresult`. `None` for a call that never returned.
    pub result: Option<i32>,
}

/// Where calls overlap, the time goes to the step that comes last here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Allocation,
    FirstLaunch,
    Lookup,
    Load,
    Context,
    Init,
    Compile,
    Jit,
}

impl Step {
    /// The steps that load the program's code onto the GPU, apart from the driver's JIT.
    pub const CODE: [Self; 4] = [Self::Load, Self::Lookup, Self::FirstLaunch, Self::Compile];

    pub fn label(self) -> &'static str {
        match self {
            Self::Init => "cuInit",
            Self::Context => "Contexts",
            Self::Allocation => "Slow memory allocations",
            Self::Load => "Module and library loads",
            Self::Lookup => "Kernel look-ups, lazy loads",
            Self::FirstLaunch => "Each kernel's first launch",
            Self::Compile => "NVRTC and linking",
            Self::Jit => "JIT compilation of PTX",
        }
    }
}

impl Call {
    pub fn end(&self) -> Nanos {
        Nanos(self.start_ns.0 + self.duration_ns.0)
    }

    pub fn succeeded(&self) -> bool {
        self.result == Some(0)
    }
}

impl Process {
    pub fn calls_of(&self, step: Step) -> impl Iterator<Item = &Call> {
        self.calls.iter().filter(move |call| call.step == step)
    }

    /// A name for `device` that is the same in every process. Ordinals are not: each process that
    /// sees one GPU calls it device 0.
    pub fn gpu(&self, device: u32) -> String {
        device_in(self.visible_devices.as_deref(), device)
    }

    /// The launch that was the first to return without an error.
    pub fn first_kernel(&self) -> Option<&Call> {
        let launches = self.calls_of(Step::FirstLaunch);
        launches
            .filter(|call| call.succeeded())
            .min_by_key(|call| call.end())
    }
}

impl Trace {
    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.processes.iter().flat_map(|process| &process.calls)
    }

    pub fn has_loaded(&self, name: &str) -> bool {
        let mut all = self.libraries.iter();
        all.any(|library| library.folder.is_some() && library.name() == name)
    }
}

/// The wall time during which at least one of `calls` was running. Overlaps count once.
pub fn wall_time<'a>(calls: impl IntoIterator<Item = &'a Call>) -> Nanos {
    let mut calls: Vec<&Call> = calls.into_iter().collect();
    calls.sort_by_key(|call| call.start_ns);
    let mut counted_until = Nanos(0);
    let new_time = |call: &Call| {
        let from = counted_until.max(call.start_ns);
        counted_until = counted_until.max(call.end());
        counted_until.saturating_sub(from)
    };
    calls.into_iter().map(new_time).sum()
}

/// How a process with this `CUDA_VISIBLE_DEVICES` names the device that it knows by `ordinal`.
pub fn device_in(listed: Option<&str>, ordinal: u32) -> String {
    let entry = listed.and_then(|list| list.split(',').nth(ordinal as usize));
    entry.map_or_else(|| ordinal.to_string(), |entry| entry.trim().to_owned())
}
