//! What a thread's time in a traced call counts as.

use firstcall_report::trace::frameworks::{CUDNN_BENCHMARKS, CUDNN_PLANS, DRIVER_JIT, NVRTC};
use firstcall_report::trace::{Activity, Function, Kind, Role};

use super::super::log::ThreadCalls;
use super::thread::Thread;

/// The traced call that the thread is in, as a row of the account.
pub(super) fn call_of(table: &[ThreadCalls], thread: Thread) -> Option<Activity> {
    let mut all = table.iter();
    let calls = all.find(|calls| (calls.pid, calls.id) == (thread.pid as u32, thread.id as u32))?;
    let function = calls.call.or(calls.library)?;
    let planning = calls.library.is_some_and(|outer| outer.role == Role::Plan);
    Some(if calls.benchmarking {
        Activity::new(Kind::Compile, CUDNN_BENCHMARKS)
    } else if planning {
        Activity::new(Kind::Compile, CUDNN_PLANS)
    } else {
        activity_in(function, calls.first, calls.small)
    })
}

/// `first` and `small` are as in [`ThreadCalls`].
pub(super) fn activity_in(function: Function, first: bool, small: bool) -> Activity {
    match function.role {
        Role::Jit => Activity::new(Kind::Compile, DRIVER_JIT),
        Role::Nvrtc => Activity::new(Kind::Compile, NVRTC),
        Role::Launch if first => Activity::new(Kind::Driver, function.name),
        Role::Copy if small => Activity::new(Kind::Gpu, function.name),
        role => Activity::new(role.kind(), function.name),
    }
}
