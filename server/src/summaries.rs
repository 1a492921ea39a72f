//! What a server keeps in memory to answer from: every vote, and the regressions that they show.

use std::sync::{Arc, Mutex, PoisonError, RwLock};
use std::time::{Duration, Instant};

use tokio::sync::Semaphore;
use tokio::task::block_in_place;

use crate::identity::{Dimension, Filter};
use crate::regressions::advice::DriverKnowledge;
use crate::regressions::model::{self, Analysis};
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
    votes: RwLock<VoteTable>,
    state: Mutex<State>,
    /// One for each core. More questions at once would only take more memory.
    questions: Semaphore,
}

#[derive(Clone)]
struct State {
    position: LogPosition,
    checked_at: Instant,
    /// Goes up with every change to the votes.
    version: u64,
    knowledge: Arc<DriverKnowledge>,
    /// The version that `knowledge` was worked out from.
    analysed: Option<u64>,
}

impl Summaries {
    pub(crate) async fn load(store: &Store, weighs_networks: bool) -> store::Result<Arc<Self>> {
        let (votes, position) = read_table(store, weighs_networks).await?;
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let summaries = Self {
            store: store.clone(),
            weighs_networks,
            votes: RwLock::new(votes),
            state: Mutex::new(State {
                position,
                checked_at: Instant::now(),
                version: 0,
                knowledge: Arc::default(),
                analysed: None,
            }),
            questions: Semaphore::new(cores),
        };
        Ok(Arc::new(summaries))
    }

    /// Runs `question` on the votes. It may compute for a while, as other tasks move to another thread.
    pub(crate) async fn ask<T>(&self, question: impl FnOnce(&VoteTable) -> T) -> Result<T, Stale> {
        if self.state().checked_at.elapsed() > STALE_AFTER {
            return Err(Stale);
        }
        let _permit = self.questions.acquire().await;
        Ok(self.read(question))
    }

    /// `None` until the first analysis is done.
    pub(crate) fn knowledge(&self) -> Option<Arc<DriverKnowledge>> {
        let state = self.state();
        state.analysed.map(|_| state.knowledge)
    }

    /// Changes to reports that this server does not show yet.
    pub(crate) async fn backlog(&self) -> store::Result<i64> {
        let state = self.state();
        let unread = self.store.backlog(state.position).await?;
        Ok(unread + i64::from(state.analysed != Some(state.version)))
    }

    /// Takes in the next changes to the votes. `false` if there were none.
    pub(crate) async fn follow(&self) -> store::Result<bool> {
        let before = self.state().position;
        let mut has_changed = false;
        let replace = |contributors| {
            self.write(|votes| replace_in(votes, contributors, self.weighs_networks));
            has_changed = true;
        };
        let position = match self.store.read_changed_votes(before, replace).await? {
            Some(position) if !self.read(VoteTable::needs_reloading) => position,
            _ => {
                tracing::info!("loading the votes again");
                let (table, position) = read_table(&self.store, self.weighs_networks).await?;
                self.write(|votes| *votes = table);
                has_changed = true;
                position
            }
        };
        self.update(|state| {
            (state.position, state.checked_at) = (position, Instant::now());
            state.version += u64::from(has_changed);
        });
        Ok(position != before)
    }

    /// Looks for regressions again. `false` if the votes are as they were.
    pub(crate) async fn analyse(&self) -> store::Result<bool> {
        let State {
            version, analysed, ..
        } = self.state();
        if analysed == Some(version) {
            return Ok(false);
        }
        let names = self.read(VoteTable::names);
        let mut analysis = Analysis::default();
        for platform in names.in_order(Dimension::Platform) {
            let filter = Filter::counted().with(Dimension::Platform, &platform.key);
            let all = self
                .read(|votes| votes.select(&filter).series())
                .into_keys();
            for series in all.filter(|series| series.is_standard()) {
                let releases = self.read(|votes| {
                    model::releases(&votes.select(&filter), &platform.key, &series, &names)
                });
                block_in_place(|| analysis.add(&releases));
                // This is where a server that is told to stop can do so.
                tokio::task::yield_now().await;
            }
        }
        let (events, coverage) = analysis.finish();
        let events = self.store.publish(events).await?;
        let knowledge = Arc::new(DriverKnowledge { events, coverage });
        self.update(|state| (state.knowledge, state.analysed) = (knowledge, Some(version)));
        Ok(true)
    }

    fn read<T>(&self, work: impl FnOnce(&VoteTable) -> T) -> T {
        block_in_place(|| work(&self.votes.read().unwrap_or_else(PoisonError::into_inner)))
    }

    fn write(&self, work: impl FnOnce(&mut VoteTable)) {
        block_in_place(|| work(&mut self.votes.write().unwrap_or_else(PoisonError::into_inner)));
    }

    fn state(&self) -> State {
        self.state
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }

    fn update(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state.lock().unwrap_or_else(PoisonError::into_inner));
    }
}

pub(crate) async fn read_table(
    store: &Store,
    weighs_networks: bool,
) -> store::Result<(VoteTable, LogPosition)> {
    let mut table = VoteTable::default();
    let position = store
        .read_all_votes(|some| replace_in(&mut table, some, weighs_networks))
        .await?;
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
