//! Which signals are blocked.

use std::os::unix::process::CommandExt;
use std::process::Command;

use libc::{c_int, sigset_t};

/// Starts `command` with every signal blocked.
pub(super) fn block_all_in(command: &mut Command) {
    let all = set_of(1..=libc::SIGRTMAX());
    let block = move || {
        mask(libc::SIG_SETMASK, &all);
        Ok(())
    };
    // SAFETY: the closure only makes a system call, which is allowed between fork and exec.
    unsafe { command.pre_exec(block) };
}

/// Changes this thread's mask, and gives the earlier one.
pub(super) fn mask(how: c_int, signals: &sigset_t) -> sigset_t {
    let mut earlier = set_of([]);
    // SAFETY: both pointers are to live sets.
    unsafe { libc::sigprocmask(how, signals, &mut earlier) };
    earlier
}

pub(super) fn set_of(signals: impl IntoIterator<Item = c_int>) -> sigset_t {
    // SAFETY: on Linux all zeros are the empty set, and `sigaddset` checks the number.
    unsafe {
        let mut set = std::mem::zeroed();
        for signal in signals {
            libc::sigaddset(&mut set, signal);
        }
        set
    }
}
