//! What is remembered of a process from one sample to the next.

use std::collections::BTreeSet;

use firstcall_report::Nanos;
use procfs::process::Stat;

use super::python::Interpreter;
use super::thread::is_exiting;

/// A little over the second that slow loops sleep for.
const SLOWEST_POLL: Nanos = Nanos::from_millis(1_100);
/// Between two sleeps, a loop waits for Python's lock and for a CPU, and looks at its condition.
const LONGEST_CHECK: Nanos = Nanos::from_millis(100);

pub(super) struct SampledProcess {
    pub(super) name: String,
    /// The address of the main stack, which `exec` chooses anew. It is 0 where it is hidden.
    stack_start: u64,
    pub(super) python: Interpreter,
    pub(super) imported: BTreeSet<String>,
    pub(super) sleeps: Sleeps,
}

impl SampledProcess {
    pub(super) fn new(pid: i32, stat: &Stat, time: Nanos) -> Self {
        Self {
            name: stat.comm.clone(),
            stack_start: stat.startstack,
            python: Interpreter::new(pid, time),
            imported: BTreeSet::new(),
            sleeps: Sleeps::default(),
        }
    }

    /// Whether it has called `exec` since it was first seen. A program can change its name, and
    /// start another of the same name, so that counts only where the stack's address is hidden.
    pub(super) fn is_replaced(&self, stat: &Stat) -> bool {
        let renamed = stat.startstack == 0 && stat.comm != self.name;
        !is_exiting(stat) && (stat.startstack != self.stack_start || renamed)
    }
}

/// The latest run of sleeps of a main thread.
#[derive(Default)]
pub(super) struct Sleeps {
    /// Its count of turns on a CPU when it last slept, and when that was seen to rise.
    turns: Option<u64>,
    woke: Option<Nanos>,
    awake_since: Option<Nanos>,
}

impl Sleeps {
    /// Whether the thread keeps waking from a sleep, as one does that waits for another in a loop.
    /// `turns` is `None` unless it sleeps now.
    pub(super) fn is_polling(&mut self, time: Nanos, turns: Option<u64>) -> bool {
        let Some(turns) = turns else {
            if time.saturating_sub(*self.awake_since.get_or_insert(time)) >= LONGEST_CHECK {
                *self = Self::default();
            }
            return false;
        };
        self.awake_since = None;
        if self.turns.replace(turns).is_some_and(|last| last != turns) {
            self.woke = Some(time);
        }
        self.woke
            .is_some_and(|woke| time.saturating_sub(woke) < SLOWEST_POLL)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_poll_outlasts_a_brief_check_but_not_other_work() {
        for (awake, is_poll) in [(0, true), (20, true), (300, false)] {
            let mut sleeps = Sleeps::default();
            assert!(!sleeps.is_polling(Nanos(0), Some(1)));
            for millis in (0..awake).step_by(10) {
                assert!(!sleeps.is_polling(Nanos::from_millis(10 + millis), None));
            }
            let time = Nanos::from_millis(10 + awake);
            assert_eq!(sleeps.is_polling(time, Some(2)), is_poll, "{awake} ms");
        }
    }
}
