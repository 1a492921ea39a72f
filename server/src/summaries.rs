//! What a server keeps in memory to answer from: every vote, and the regressions that they show.
//!
//! Readers take a snapshot, which never changes. A change makes a new one that shares most of its
//! memory with the old, so neither waits for the other.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::Semaphore;
use tokio::task::block_in_place;

use crate::analysis;
use crate::identity::Names;
use crate::regressions::advice::DriverKnowledge;
use crate::regressions::ranking::Ranking;
use crate::store::{self, LogPosition, Store};
use crate::votes::{Contributor, VoteTable};

/// A server that has not heard from the database for this long gives no figures. They might still
/// hold reports that have been deleted.
const STALE_AFTER: Duration = Duration::from_secs(15);

#[derive(Debug, thiserror::Error)]
#[error("the database has not answered for {} s", STALE_AFTER.as_secs())]
pub(crate) struct Stale;

pub(crate) struct Summaries {
    store: Store,
    /// When false, every key counts as a network of its own.
    weighs_networks: bool,
    state: Mutex<State>,
    /// One for each core. More questions at once would only take more memory.
    questions: Semaphore,
}

struct State {
    votes: Arc<VoteTable>,
    former_cards: BTreeSet<String>,
    position: LogPosition,
    checked_at: Instant,
    changes: Changes,
    replaced: u64,
    knowledge: Option<Arc<DriverKnowledge>>,
    /// From the latest analysis, unless a report has been removed since that began.
    rankings: Arc<[Ranking]>,
    /// What `replaced` was when the latest finished analysis began.
    analysed: Option<u64>,
    /// What `replaced` was after the latest removal.
    removed: u64,
    is_saved: bool,
}

impl State {
    /// If so, its findings may rest on reports that are gone. A stored analysis counts as older.
    fn is_analysis_older_than_a_removal(&self) -> bool {
        self.analysed.is_none_or(|analysed| analysed < self.removed)
    }
}

/// Tells an answer that was made earlier whether it still holds.
#[derive(Clone, Copy, Default)]
pub(crate) struct Changes {
    /// Goes up with every change to the votes, and with every analysis.
    pub(crate) version: u64,
    /// Answers from before this time may show a deleted or hidden report.
    pub(crate) removed_at: Option<Instant>,
}

/// What decides when to analyse again.
pub(crate) struct Activity {
    /// How many contributors' votes have been replaced since the start.
    pub(crate) replaced: u64,
    pub(crate) contributors: u64,
    pub(crate) is_analysis_older_than_a_removal: bool,
}

impl Summaries {
    pub(crate) async fn load(store: &Store, weighs_networks: bool) -> store::Result<Arc<Self>> {
        let (votes, position) = read_table(store, weighs_networks).await?;
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let state = State {
            votes: Arc::new(votes),
            former_cards: store.former_cards().await?,
            position,
            knowledge: store.last_analysis().await?.map(Arc::new),
            rankings: Arc::default(),
            checked_at: Instant::now(),
            changes: Changes::default(),
            replaced: 0,
            analysed: None,
            removed: 0,
            is_saved: true,
        };
        Ok(Arc::new(Self {
            store: store.clone(),
            weighs_networks,
            state: Mutex::new(state),
            questions: Semaphore::new(cores),
        }))
    }

    /// Runs `question` on the votes. It may compute for a while, as other tasks move to another thread.
    pub(crate) async fn ask<T>(&self, question: impl FnOnce(&VoteTable) -> T) -> Result<T, Stale> {
        let _permit = self.questions.acquire().await;
        let votes = self.current()?.votes.clone();
        Ok(block_in_place(|| question(&votes)))
    }

    pub(crate) fn names(&self) -> Result<Arc<Names>, Stale> {
        Ok(self.current()?.votes.names())
    }

    pub(crate) fn changes(&self) -> Result<Changes, Stale> {
        Ok(self.current()?.changes)
    }

    /// Whether reindexing has ever moved reports away from this card's key.
    pub(crate) fn is_former_card(&self, key: &str) -> bool {
        self.state().former_cards.contains(key)
    }

    /// `None` until the first analysis is done, if none was stored.
    pub(crate) fn knowledge(&self) -> Option<Arc<DriverKnowledge>> {
        self.state().knowledge.clone()
    }

    pub(crate) fn rankings(&self) -> Arc<[Ranking]> {
        self.state().rankings.clone()
    }

    pub(crate) fn has_analysed(&self) -> bool {
        self.state().analysed.is_some()
    }

    pub(crate) fn activity(&self) -> Activity {
        let state = self.state();
        Activity {
            replaced: state.replaced,
            contributors: state.votes.contributor_count() as u64,
            is_analysis_older_than_a_removal: state.is_analysis_older_than_a_removal(),
        }
    }

    /// Changes to reports that this server does not show yet.
    pub(crate) async fn backlog(&self) -> store::Result<i64> {
        let (position, is_analysed) = {
            let state = self.state();
            (state.position, state.analysed == Some(state.replaced))
        };
        Ok(self.store.backlog(position).await? + i64::from(!is_analysed))
    }

    /// A removal can wait behind other changes, but the report's own page must go at once.
    pub(crate) async fn watch_for_removals(&self) -> store::Result<()> {
        let position = self.state().position;
        if self.store.has_removal_after(position).await? {
            self.state().changes.removed_at = Some(Instant::now());
        }
        Ok(())
    }

    /// Takes in the next changes to the votes. `false` if there were none.
    pub(crate) async fn follow(&self) -> store::Result<bool> {
        let (before, old) = {
            let state = self.state();
            (state.position, state.votes.clone())
        };
        if old.needs_reloading() {
            drop(old);
            return self.reload().await.map(|()| true);
        }
        let mut new = None;
        let mut replaced = 0;
        let replace = |contributors: Vec<Contributor>| {
            replaced += contributors.len() as u64;
            block_in_place(|| {
                let votes = new.get_or_insert_with(|| VoteTable::clone(&old));
                replace_in(votes, contributors, self.weighs_networks);
            });
            self.state().checked_at = Instant::now();
        };
        let Some(followed) = self.store.read_changed_votes(before, replace).await? else {
            drop(old);
            return self.reload().await.map(|()| true);
        };
        match new {
            Some(votes) => {
                self.publish(votes, followed.position, replaced, followed.has_removal)
                    .await?;
            }
            None => {
                let mut state = self.state();
                (state.position, state.checked_at) = (followed.position, Instant::now());
            }
        }
        Ok(followed.position != before)
    }

    /// The old votes are served meanwhile, for as long as the database goes on answering.
    async fn reload(&self) -> store::Result<()> {
        tracing::info!("loading the votes again");
        let keep_checking = async {
            loop {
                if self.store.ping().await.is_ok() {
                    self.state().checked_at = Instant::now();
                }
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        };
        let (votes, position) = tokio::select! {
            read = read_table(&self.store, self.weighs_networks) => read?,
            never = keep_checking => never,
        };
        let replaced = votes.contributor_count().max(1) as u64;
        self.publish(votes, position, replaced, true).await
    }

    async fn publish(
        &self,
        votes: VoteTable,
        position: LogPosition,
        replaced: u64,
        has_removal: bool,
    ) -> store::Result<()> {
        let former_cards = self.store.former_cards().await?;
        // Made now, so that no reader waits for them.
        block_in_place(|| votes.names());
        let mut state = self.state();
        let old = std::mem::replace(&mut state.votes, Arc::new(votes));
        state.former_cards = former_cards;
        state.position = position;
        state.checked_at = Instant::now();
        state.replaced += replaced;
        state.changes.version += 1;
        if has_removal {
            state.removed = state.replaced;
            state.rankings = Arc::default();
            state.changes.removed_at = Some(Instant::now());
        }
        // Freeing a table takes a while, so the lock goes first.
        drop(state);
        drop(old);
        Ok(())
    }

    /// Looks for regressions again. `false` if the votes are as they were.
    pub(crate) async fn analyse(self: &Arc<Self>) -> store::Result<bool> {
        let (replaced, is_first) = {
            let state = self.state();
            if state.analysed == Some(state.replaced) {
                return Ok(false);
            }
            (state.replaced, state.analysed.is_none())
        };
        let summaries = self.clone();
        let latest_votes = move || summaries.state().votes.clone();
        let (analysis, rankings) = analysis::run(latest_votes, is_first).await;
        let (events, coverage) = analysis.finish();
        let events = self.store.publish(events).await?;
        let knowledge = Arc::new(DriverKnowledge { events, coverage });
        let mut state = self.state();
        let old = state.knowledge.replace(knowledge);
        if state.is_analysis_older_than_a_removal() {
            state.changes.removed_at = Some(Instant::now());
        }
        if replaced >= state.removed {
            state.rankings = rankings.into();
        }
        state.analysed = Some(replaced);
        state.is_saved = false;
        state.changes.version += 1;
        drop(state);
        drop(old);
        Ok(true)
    }

    /// Stores the latest analysis, unless that has been done.
    pub(crate) async fn save(&self) -> store::Result<()> {
        let unsaved = {
            let state = self.state();
            state.knowledge.clone().filter(|_| !state.is_saved)
        };
        if let Some(knowledge) = unsaved {
            self.store.save_analysis(&knowledge).await?;
            let mut state = self.state();
            let is_latest = |latest: &Arc<_>| Arc::ptr_eq(latest, &knowledge);
            state.is_saved = state.knowledge.as_ref().is_some_and(is_latest);
        }
        Ok(())
    }

    fn current(&self) -> Result<MutexGuard<'_, State>, Stale> {
        let state = self.state();
        if state.checked_at.elapsed() > STALE_AFTER {
            return Err(Stale);
        }
        Ok(state)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) async fn read_table(
    store: &Store,
    weighs_networks: bool,
) -> store::Result<(VoteTable, LogPosition)> {
    let mut table = VoteTable::default();
    let take = |some| block_in_place(|| replace_in(&mut table, some, weighs_networks));
    let position = store.read_all_votes(take).await?;
    table.mark_as_loaded();
    Ok((table, position))
}

fn replace_in(table: &mut VoteTable, mut contributors: Vec<Contributor>, weighs_networks: bool) {
    if !weighs_networks {
        for contributor in &mut contributors {
            contributor.network = None;
        }
    }
    table.replace(contributors);
}
