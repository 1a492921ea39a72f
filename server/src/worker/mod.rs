//! The background jobs of a server.
//!
//! Every server runs all of them. The queue of recounts is in the database, and a lock lets one
//! server at a time work on it, so any server may stop at any moment.

mod floods;

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::Instant;

use crate::store::{self, Store};
use crate::summaries::Summaries;

/// The pause after a job found nothing to do.
const IDLE: Duration = Duration::from_millis(100);
const AFTER_ERROR: Duration = Duration::from_secs(1);
const TIDY_EVERY: Duration = Duration::from_secs(60);
const LONGEST_REST: Duration = Duration::from_secs(120);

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
        let attempt = || self.attempt(store.clone(), summaries.clone());
        if let Self::Analyse = self {
            return floods::repeat_around(|| summaries.activity(), attempt).await;
        }
        loop {
            tokio::time::sleep(attempt().await).await;
        }
    }

    /// Takes one step, and gives the pause before the next.
    async fn attempt(self, store: Store, summaries: Arc<Summaries>) -> Duration {
        let started = Instant::now();
        // A step is a task of its own, so that a panic ends the step and not the job.
        let mut step = JoinSet::new();
        step.spawn(tokio::time::timeout(
            self.time_limit(),
            self.step(store, summaries),
        ));
        let outcome = step.join_next().await.expect("the set has a task");
        match async { anyhow::Ok(outcome???) }.await {
            Ok(had_work) => self.pause(had_work, started.elapsed()),
            Err(error) => {
                tracing::error!(%error, job = ?self, "a background job failed");
                AFTER_ERROR
            }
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
