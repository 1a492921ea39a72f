//! A few exact sums over a process's calls. The account follows only the thread that is waited for,
//! and a report keeps only a few calls, so these are how a rule knows what every thread loaded.

use serde::{Deserialize, Deserializer, Serialize};

use super::{Call, CallRole, wall_time};
use crate::Nanos;

/// The driver compiles PTX inside other calls, and that time is only in `jit_ns`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Totals {
    pub jit_ns: Nanos,
    pub context_ns: Nanos,
    /// In loads and look-ups.
    pub load_ns: Nanos,
    pub loads: usize,
    pub lookups: usize,
    /// The different kernels that were launched.
    pub kernels: usize,
}

impl Totals {
    pub fn of(calls: &[Call]) -> Self {
        let count = |role| calls.iter().filter(|call| call.role == role).count();
        let time_in =
            |roles: &[CallRole]| wall_time(calls.iter().filter(|call| roles.contains(&call.role)));
        let jit = time_in(&[CallRole::Jit]);
        let with_contexts = time_in(&[CallRole::Jit, CallRole::Context]);
        let with_loads = time_in(&[
            CallRole::Jit,
            CallRole::Context,
            CallRole::Load,
            CallRole::Lookup,
        ]);
        Self {
            jit_ns: jit,
            context_ns: with_contexts.saturating_sub(jit),
            load_ns: with_loads.saturating_sub(with_contexts),
            loads: count(CallRole::Load),
            lookups: count(CallRole::Lookup),
            kernels: count(CallRole::Launch),
        }
    }

    /// The CUDA 11 runtime loads modules through a private interface, which is not traced.
    pub fn has_unseen_loads(&self) -> bool {
        self.loads == 0 && self.lookups > 0
    }
}

/// Reads a report's totals. Stored reports may have a list of steps in their place.
pub(super) fn read<'a, D: Deserializer<'a>>(from: D) -> Result<Totals, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Stored {
        Steps(Vec<StoredStep>),
        Totals(Totals),
    }

    #[derive(Deserialize)]
    struct StoredStep {
        step: String,
        calls: usize,
        before_first_kernel_ns: Nanos,
        after_first_kernel_ns: Nanos,
    }

    let steps = match Option::deserialize(from)? {
        Some(Stored::Totals(totals)) => return Ok(totals),
        Some(Stored::Steps(steps)) => steps,
        None => Vec::new(),
    };
    let named = |name: &str| steps.iter().find(|step| step.step == name);
    let count = |name| named(name).map_or(0, |step| step.calls);
    let time = |name| {
        named(name).map_or(Nanos(0), |step| {
            step.before_first_kernel_ns + step.after_first_kernel_ns
        })
    };
    Ok(Totals {
        jit_ns: time("jit"),
        context_ns: time("context"),
        load_ns: time("load") + time("lookup"),
        loads: count("load"),
        lookups: count("lookup"),
        kernels: count("first_launch"),
    })
}
