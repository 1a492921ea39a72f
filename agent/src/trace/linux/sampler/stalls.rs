//! Finds stalls in the samples of the tracer's table of threads. A stall is a launch, copy or
//! synchronisation that lasts while another thread is in a call that can hold it up.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use firstcall_report::Nanos;
use firstcall_report::trace::{CallRole, Stall, TracedFunction};

use super::super::log::ThreadCalls;

/// A few samples long, so that its length is known to within a fraction.
const SHORTEST: u64 = Nanos::from_millis(50).0;
/// A thread that waits for its own kernel is not stalled. So a copy or synchronisation counts only
/// if it is this many times as long as the mean of the thread's recent ones, stalls aside.
const UNUSUAL: u64 = 5;
/// The recent waits are those of the last one to two periods. A period lasts this long, and until it
/// has more than `FEWEST_WAITS`.
const PERIOD: u64 = Nanos::from_millis(2_000).0;
const FEWEST_WAITS: u32 = 5;

/// A call that can hold others up, and whether it is in another process than the one that waits.
type Obstacle = (&'static str, bool);

#[derive(Default)]
pub(super) struct Stalls {
    /// The time of the previous sample.
    previous: u64,
    threads: BTreeMap<u32, History>,
    /// By the call that waited and its obstacle. The lists of calls bound its size.
    found: BTreeMap<(&'static str, Obstacle), Stall>,
}

struct History {
    calls: u32,
    /// The time in copies and synchronisations that have ended and were no stalls. A brief one is
    /// mostly missed and sometimes taken for a whole interval, which evens out.
    waited: u64,
    /// The starts of the last two periods. The older comes first.
    checkpoints: [Checkpoint; 2],
    pending: Option<Pending>,
}

#[derive(Clone, Copy)]
struct Checkpoint {
    time: u64,
    waits: u32,
    waited: u64,
}

/// A call that was under way at the latest sample.
struct Pending {
    function: TracedFunction,
    start: u64,
    /// It is a stall only if it lasts this long.
    threshold: u64,
    overlaps: BTreeMap<Obstacle, u64>,
    /// How much of it is in the totals already, since threads that wait together count once.
    counted: u64,
}

impl Stalls {
    /// `is_alive` takes a pid and a thread's id. A thread that is killed stays in the table.
    pub(super) fn observe(
        &mut self,
        time: Nanos,
        threads: &[ThreadCalls],
        is_alive: impl Fn(u32, u32) -> bool,
    ) {
        // A call began or ended somewhere between two samples, so the middle is the best guess.
        let elapsed = time.0 - self.previous;
        let between = self.previous.midpoint(time.0);
        let in_calls = threads
            .iter()
            .filter(|t| t.call.is_some() && is_alive(t.pid, t.id));
        let (obstacles, waiting): (Vec<_>, Vec<_>) =
            in_calls.partition(|thread| is_obstacle(thread));
        let mut earlier = std::mem::take(&mut self.threads);
        let mut ended = Vec::new();
        for thread in threads {
            let first = Checkpoint {
                time: time.0,
                waits: thread.waits,
                waited: 0,
            };
            let mut history = earlier.remove(&thread.id).unwrap_or(History {
                calls: thread.calls,
                waited: 0,
                checkpoints: [first; 2],
                pending: None,
            });
            let is_waiting = waiting.iter().any(|other| other.id == thread.id);
            let call = if is_waiting { thread.call } else { None };
            if history.calls != thread.calls || call.is_none() {
                ended.extend(history.end(between));
            }
            history.calls = thread.calls;
            if history.pending.is_none() {
                history.begin(call, between, thread.waits);
            }
            if let Some(pending) = &mut history.pending {
                let each = obstacles
                    .iter()
                    .filter_map(|other| Some((other.call?.name, other.pid != thread.pid)));
                for obstacle in each.collect::<BTreeSet<_>>() {
                    *pending.overlaps.entry(obstacle).or_default() += elapsed;
                }
            }
            self.threads.insert(thread.id, history);
        }
        ended.extend(earlier.into_values().filter_map(|gone| gone.pending));
        self.finish(ended, between);
        self.previous = time.0;
    }

    /// If the thread `id` is stalled at the latest sample: by what, and for how long it has been.
    pub(super) fn holding_up(&self, id: i32) -> Option<(TracedFunction, Nanos)> {
        let pending = self.threads.get(&(id as u32))?.pending.as_ref()?;
        let ((obstacle, _), overlap) = pending.obstacle(self.previous)?;
        Some((
            TracedFunction::named(obstacle)?,
            Nanos(overlap.min(self.previous - pending.start)),
        ))
    }

    /// The longest first.
    pub(super) fn close(mut self) -> Vec<Stall> {
        let threads = std::mem::take(&mut self.threads).into_values();
        let ended = threads.filter_map(|history| history.pending).collect();
        self.finish(ended, self.previous);
        let mut stalls: Vec<Stall> = self.found.into_values().collect();
        stalls.sort_by_key(|stall| Reverse(stall.ns));
        stalls
    }

    /// Records those of the calls that were stalls.
    fn finish(&mut self, mut ended: Vec<Pending>, end: u64) {
        while let Some(pending) = ended.pop() {
            let Some((obstacle, _)) = pending.obstacle(end) else {
                continue;
            };
            let uncounted = end - pending.start - pending.counted;
            let going_on = self
                .threads
                .values_mut()
                .flat_map(|other| &mut other.pending);
            for other in going_on.chain(&mut ended) {
                other.counted = if other.start < pending.start {
                    other.counted + uncounted
                } else {
                    end - other.start
                };
            }
            self.record(&pending, obstacle, end, uncounted);
        }
    }

    fn record(&mut self, pending: &Pending, obstacle: Obstacle, end: u64, uncounted: u64) {
        let function = pending.function;
        let start = pending.start;
        let ns = end - pending.start;
        let stall = self
            .found
            .entry((function.name, obstacle))
            .or_insert(Stall {
                function: function.name.into(),
                behind: obstacle.0.into(),
                other_process: obstacle.1,
                start_ns: Nanos(start),
                ns: Nanos(0),
                count: 0,
                total_ns: Nanos(0),
            });
        if ns > stall.ns.0 {
            stall.start_ns = Nanos(start);
            stall.ns = Nanos(ns);
        }
        stall.count += 1;
        stall.total_ns.0 += uncounted;
    }
}

impl Pending {
    /// What overlapped it longest, and for how long, if by `end` it has become a stall.
    fn obstacle(&self, end: u64) -> Option<(Obstacle, u64)> {
        let ns = end - self.start;
        let overlapped = self.overlaps.values().sum::<u64>();
        if ns < self.threshold || overlapped < ns / 2 {
            return None;
        }
        let (obstacle, time) = self.overlaps.iter().max_by_key(|(_, time)| **time)?;
        Some((*obstacle, *time))
    }
}

impl History {
    /// Starts to watch `call`, if there is one and it is of a kind that can stall.
    fn begin(&mut self, call: Option<TracedFunction>, start: u64, waits: u32) {
        let [older, newer] = self.checkpoints;
        let waited = self.waited;
        if start.saturating_sub(newer.time) > PERIOD
            && waits.wrapping_sub(newer.waits) > FEWEST_WAITS
        {
            self.checkpoints = [
                newer,
                Checkpoint {
                    time: start,
                    waits,
                    waited,
                },
            ];
        }
        let recent = waits.wrapping_sub(older.waits);
        self.pending = call.and_then(|function| {
            let threshold = match function.role {
                CallRole::Launch | CallRole::Lookup => SHORTEST,
                CallRole::Copy | CallRole::Synchronize if recent > FEWEST_WAITS => {
                    // The count includes this call.
                    SHORTEST.max(UNUSUAL * (waited - older.waited) / u64::from(recent - 1))
                }
                CallRole::Copy | CallRole::Synchronize => u64::MAX,
                _ => return None,
            };
            Some(Pending {
                function,
                start,
                threshold,
                overlaps: BTreeMap::new(),
                counted: 0,
            })
        });
    }

    /// Stops watching the call, and gives it.
    fn end(&mut self, end: u64) -> Option<Pending> {
        let pending = self.pending.take()?;
        let is_wait = matches!(
            pending.function.role,
            CallRole::Copy | CallRole::Synchronize
        );
        if is_wait && pending.obstacle(end).is_none() {
            self.waited += end - pending.start;
        }
        Some(pending)
    }
}

fn is_obstacle(thread: &ThreadCalls) -> bool {
    thread.call.is_some_and(|call| match call.role {
        CallRole::Launch | CallRole::Lookup => thread.first,
        role => role.as_obstacle().is_some(),
    })
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;

    const SYNC: &str = "cuStreamSynchronize";
    const LAUNCH: &str = "cuLaunchKernel";
    const FREE: &str = "cuMemFree";

    /// A thread's function, and the milliseconds of each call to it.
    type Calls = (&'static str, Vec<Range<u64>>);

    fn once(function: &'static str, during: Range<u64>) -> Calls {
        (function, vec![during])
    }

    /// For 10 s a call of `length` every `period`, and then one of `last`.
    fn looping(function: &'static str, period: usize, length: u64, last: u64) -> Calls {
        let earlier = (1..10_000).step_by(period).map(|at| at..at + length);
        let last = std::iter::once(10_000..10_000 + last);
        (function, earlier.chain(last).collect())
    }

    /// The threads are numbered from 1, and `killed` is not alive.
    fn stalls(threads: &[Calls], killed: u32) -> Vec<Stall> {
        let mut stalls = Stalls::default();
        for millis in (10..15_000).step_by(10) {
            let table = threads.iter().zip(1..).map(|((name, calls), id)| {
                let begun = &calls[..calls.partition_point(|call| call.start <= millis)];
                let inside = begun.last().is_some_and(|call| call.contains(&millis));
                ThreadCalls {
                    pid: 1,
                    id,
                    calls: begun.len() as u32,
                    waits: begun.len() as u32,
                    call: if inside {
                        TracedFunction::named(name)
                    } else {
                        None
                    },
                    ..ThreadCalls::default()
                }
            });
            let table: Vec<_> = table.collect();
            stalls.observe(Nanos::from_millis(millis), &table, |_, id| id != killed);
        }
        stalls.close()
    }

    #[test]
    fn a_wait_behind_another_threads_call_is_a_stall() {
        for waiter in [
            once(LAUNCH, 10_000..11_300),
            looping(SYNC, 2, 1, 1_300),
            looping(SYNC, 1_000, 20, 1_300),
        ] {
            let expected = [(waiter.0, FREE, Nanos::from_millis(1_300))];
            let found = stalls(&[waiter, once(FREE, 10_000..11_300)], 0);
            let found: Vec<_> = found
                .iter()
                .map(|s| (&*s.function, &*s.behind, s.ns))
                .collect();
            assert_eq!(found, expected);
        }
    }

    #[test]
    fn one_stall_does_not_hide_the_next() {
        let mut waiter = looping(SYNC, 1_000, 20, 1_300);
        let mut other = once(FREE, 10_000..11_300);
        waiter.1.push(12_000..12_300);
        other.1.push(12_000..12_300);
        let found = stalls(&[waiter, other], 0);
        assert_eq!(
            (found[0].count, found[0].total_ns),
            (2, Nanos::from_millis(1_600))
        );
    }

    #[test]
    fn threads_that_wait_together_count_once() {
        for (waits, total) in [
            ([100..1_100, 1_000..1_050, 200..400], 1_000),
            ([100..600, 400..900, 800..1_100], 1_000),
            ([100..600, 100..600, 300..600], 500),
            ([100..200, 300..400, 150..500], 400),
        ] {
            let mut threads = waits.map(|during| once(LAUNCH, during)).to_vec();
            threads.push(once(FREE, 0..2_000));
            let found = stalls(&threads, 0);
            assert_eq!(
                (found[0].count, found[0].total_ns),
                (3, Nanos::from_millis(total))
            );
        }
    }

    #[test]
    fn waiting_for_ones_own_kernels_is_not() {
        let quick = || looping(SYNC, 2, 1, 300);
        let during = || 10_000..10_300;
        for (waiter, other, killed, why) in [
            (quick(), once("", during()), 0, "nothing overlaps"),
            (quick(), once(SYNC, during()), 0, "the other only waits too"),
            (
                quick(),
                once(FREE, 10_000..10_050),
                0,
                "the overlap is brief",
            ),
            (quick(), once(FREE, during()), 2, "the other was killed"),
            (
                looping(SYNC, 1_000, 100, 300),
                once(FREE, during()),
                0,
                "its waits are long",
            ),
            (
                once(SYNC, during()),
                once(FREE, during()),
                0,
                "it has not waited before",
            ),
        ] {
            assert_eq!(stalls(&[waiter, other], killed), [], "{why}");
        }
    }
}
