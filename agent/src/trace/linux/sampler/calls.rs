//! What a thread's time in a traced call counts as.

use firstcall_report::trace::frameworks::{CUDNN_BENCHMARKS, CUDNN_PLANS, DRIVER_JIT, NVRTC};
use firstcall_report::trace::{Activity, ActivityKind, CallRole, TracedFunction};

use super::super::log::ThreadCalls;
use super::thread::Thread;

/// The traced call that the thread is in, as a row of the account.
pub(super) fn call_of(table: &[ThreadCalls], thread: Thread) -> Option<Activity> {
    let mut all = table.iter();
    let calls = all.find(|calls| (calls.pid, calls.id) == (thread.pid as u32, thread.id as u32))?;
    let function = calls.call.or(calls.library)?;
    let planning = calls
        .library
        .is_some_and(|outer| outer.role == CallRole::Plan);
    Some(if calls.benchmarking {
        Activity::new(ActivityKind::Compile, CUDNN_BENCHMARKS)
    } else if planning {
        Activity::new(ActivityKind::Compile, CUDNN_PLANS)
    } else {
        activity_in(function, calls.first, calls.small)
    })
}

/// `first` and `small` are as in [`ThreadCalls`].
pub(super) fn activity_in(function: TracedFunction, first: bool, small: bool) -> Activity {
    match function.role {
        CallRole::Jit => Activity::new(ActivityKind::Compile, DRIVER_JIT),
        CallRole::Nvrtc => Activity::new(ActivityKind::Compile, NVRTC),
        CallRole::Launch if first => Activity::new(ActivityKind::Driver, function.name),
        CallRole::Copy if small => Activity::new(ActivityKind::Gpu, function.name),
        role => Activity::new(role.kind(), function.name),
    }
}
