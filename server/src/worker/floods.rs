//! Schedules the analysis around floods of uploads. An analysis made in a flood would be outdated
//! at once, so it waits until the flood ends.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout_at};

use crate::summaries::Activity;

/// In a flood, the votes of more contributors than this change in a second.
const FLOOD: u64 = 20;
const LOOK_EVERY: Duration = Duration::from_millis(100);
/// A flood puts the analysis off for no longer than this.
const LONGEST_DELAY: Duration = Duration::from_secs(120);

/// `analyse` gives the pause that should follow it. The first analysis, and one that must drop a
/// removed report, are never put off.
pub(super) async fn repeat_around<F: Future<Output = Duration>>(
    activity: impl Fn() -> Activity,
    analyse: impl Fn() -> F,
) {
    let mut due_by = Instant::now();
    loop {
        let may_wait = Instant::now() < due_by && !activity().is_analysis_older_than_a_removal;
        let pause = tokio::select! {
            pause = analyse() => pause,
            () = start_of_a_flood(&activity), if may_wait => {
                let _ = timeout_at(due_by, end_of_a_flood(&activity)).await;
                continue;
            }
        };
        let whole_flood = async {
            start_of_a_flood(&activity).await;
            end_of_a_flood(&activity).await;
        };
        let _ = tokio::time::timeout(pause, whole_flood).await;
        due_by = Instant::now() + LONGEST_DELAY;
    }
}

/// A burst that changes under a thousandth of the contributors is not worth a new analysis.
async fn start_of_a_flood(activity: &impl Fn() -> Activity) {
    let before = activity().replaced;
    let is_large = |now: Activity| (now.replaced - before) * 1000 > now.contributors;
    while !(is_flooded(activity).await && is_large(activity())) {}
}

async fn end_of_a_flood(activity: &impl Fn() -> Activity) {
    while is_flooded(activity).await {}
}

/// Watches for a second, or until it sees a flood.
async fn is_flooded(activity: &impl Fn() -> Activity) -> bool {
    let (before, started) = (activity().replaced, Instant::now());
    while started.elapsed() < Duration::from_secs(1) {
        sleep(LOOK_EVERY).await;
        if activity().replaced - before > FLOOD {
            return true;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;
    use std::ops::Range;

    use super::*;

    /// The seconds, on a simulated clock, at which the first three analyses end. Each takes 10 s,
    /// and asks for a pause of 40 s.
    async fn ends(uploads_a_second: u64, during: Range<u64>, has_removal: bool) -> Vec<u64> {
        let start = Instant::now();
        let activity = || {
            let millis = start.elapsed().as_millis() as u64;
            let millis = millis.clamp(during.start * 1000, during.end * 1000);
            Activity {
                replaced: (millis - during.start * 1000) * uploads_a_second / 1000,
                contributors: 100_000,
                is_analysis_older_than_a_removal: has_removal,
            }
        };
        let ends = RefCell::new(Vec::new());
        let analyse = || async {
            sleep(Duration::from_secs(10)).await;
            ends.borrow_mut().push(start.elapsed().as_secs());
            Duration::from_secs(40)
        };
        let _ =
            tokio::time::timeout(Duration::from_secs(500), repeat_around(activity, analyse)).await;
        ends.into_inner()[..3].to_vec()
    }

    #[tokio::test(start_paused = true)]
    async fn steady_uploads_and_a_small_burst_change_nothing() {
        assert_eq!(ends(10, 0..500, false).await, [10, 60, 110]);
        assert_eq!(ends(50, 20..21, false).await, [10, 60, 110]);
    }

    #[tokio::test(start_paused = true)]
    async fn the_analysis_follows_a_second_after_a_flood() {
        assert_eq!(ends(500, 15..20, false).await, [10, 31, 81]);
        assert_eq!(ends(500, 55..90, false).await, [10, 101, 151]);
    }

    #[tokio::test(start_paused = true)]
    async fn an_endless_flood_delays_it_by_two_minutes_but_not_after_a_removal() {
        assert_eq!(ends(500, 0..500, false).await, [10, 180, 350]);
        assert_eq!(ends(500, 0..500, true).await, [10, 60, 110]);
    }
}
