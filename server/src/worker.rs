//! The background jobs of a server.
//!
//! Every server runs all of them. The queue of recounts is in the database, and a lock lets one
//! server at a time work on it, so any server may stop at any moment.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::{Instant, timeout_at};

use crate::store::{self, Store};
use crate::summaries::Summaries;

/// The pause after a job found nothing to do.
const IDLE: Duration = Duration::from_millis(100);
const AFTER_ERROR: Duration = Duration::from_secs(1);
const TIDY_EVERY: Duration = Duration::from_secs(60);
const LONGEST_REST: Duration = Duration::from_secs(120);
/// In a flood, the votes of more contributors than this change in a second.
const FLOOD: u64 = 20;

#[derive(Clone, Copy, Debug)]
enum Job {
    /// Gives new reports their place in the export, and makes votes from them, in the database.
    Recount,
    /// Reads changed votes into memory.
    Follow,
    /// Looks for deleted and hidden reports that are not yet out of the votes in memory.
    Watch,
    /// Looks for regressions in the votes.
    Analyse,
    /// Trims the log of changes, and stores the analysis.
    Tidy,
}

/// The work stops when the set is dropped. An unfinished recount rolls back and stays queued.
pub(crate) fn spawn(store: &Store, summaries: &Arc<Summaries>) -> JoinSet<()> {
    let jobs = [
        Job::Recount,
        Job::Follow,
        Job::Watch,
        Job::Analyse,
        Job::Tidy,
    ]
    .into_iter();
    jobs.map(|job| job.repeat(store.clone(), summaries.clone()))
        .collect()
}

impl Job {
    async fn repeat(self, store: Store, summaries: Arc<Summaries>) {
        let is_analysis = matches!(self, Self::Analyse);
        // A flood may put the analysis off until this time, but no longer.
        let mut due_by = Instant::now();
        loop {
            let started = Instant::now();
            let may_wait =
                is_analysis && started < due_by && !summaries.is_analysis_older_than_a_removal();

            // A step is a task of its own, so that a panic ends the step and not the job.
            let mut step = JoinSet::new();
            let work = self.step(store.clone(), summaries.clone());
            step.spawn(tokio::time::timeout(self.time_limit(), work));
            let outcome = tokio::select! {
                outcome = step.join_next() => outcome,
                // An analysis in a flood would be outdated at once, so it is put off for a while.
                () = start_of_a_flood(&summaries), if may_wait => {
                    drop(step);
                    let _ = timeout_at(due_by, end_of_a_flood(&summaries)).await;
                    continue;
                }
            };
            let Some(outcome) = outcome else { return };
            let pause = match async { anyhow::Ok(outcome???) }.await {
                Ok(had_work) => self.pause(had_work, started.elapsed()),
                Err(error) => {
                    tracing::error!(%error, job = ?self, "a background job failed");
                    AFTER_ERROR
                }
            };
            let whole_flood = async {
                start_of_a_flood(&summaries).await;
                end_of_a_flood(&summaries).await;
            };
            tokio::select! {
                () = tokio::time::sleep(pause) => {}
                () = whole_flood, if is_analysis => {}
            }
            due_by = Instant::now() + LONGEST_REST;
        }
    }

    async fn step(self, store: Store, summaries: Arc<Summaries>) -> store::Result<bool> {
        match self {
            Self::Recount => {
                store.extend_export().await?;
                store.recount().await
            }
            Self::Follow => summaries.follow().await,
            Self::Watch => summaries.watch_for_removals().await.map(|()| false),
            Self::Analyse => summaries.analyse().await,
            Self::Tidy => {
                store.trim_vote_changes().await?;
                summaries.save().await.map(|()| true)
            }
        }
    }

    /// No step takes this long unless the connection to the database has been cut without notice.
    fn time_limit(self) -> Duration {
        match self {
            // Their times grow with the site, and a step that never finished would find nothing.
            Self::Analyse | Self::Follow => Duration::from_secs(3600),
            _ => Duration::from_secs(120),
        }
    }

    fn pause(self, had_work: bool, took: Duration) -> Duration {
        match self {
            Self::Tidy => TIDY_EVERY,
            // On a busy site the analysis is always out of date. It runs a fifth of the time, or
            // once after each flood.
            Self::Analyse if had_work => (took * 4).min(LONGEST_REST),
            // Work that arrives during a short pause is done together, which is cheaper.
            _ if had_work => IDLE.saturating_sub(took),
            _ => IDLE,
        }
    }
}

/// A burst that changes under a thousandth of the contributors is not worth a new analysis.
async fn start_of_a_flood(summaries: &Summaries) {
    let before = summaries.replaced();
    let is_large = || (summaries.replaced() - before) * 1000 > summaries.contributors();
    while !(is_flooded(summaries).await && is_large()) {}
}

async fn end_of_a_flood(summaries: &Summaries) {
    while is_flooded(summaries).await {}
}

/// Watches for a second, or until it sees a flood.
async fn is_flooded(summaries: &Summaries) -> bool {
    let (before, started) = (summaries.replaced(), Instant::now());
    while started.elapsed() < Duration::from_secs(1) {
        tokio::time::sleep(IDLE).await;
        if summaries.replaced() - before > FLOOD {
            return true;
        }
    }
    false
}
