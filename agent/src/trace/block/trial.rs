//! Trying the block. After the user's own run, the command runs on empty caches, on the filled ones,
//! and as things are. The last two are repeated only while the gain is in doubt.

use anyhow::{Result, bail};
use firstcall_diagnosis::experiments::BlockGain;
use firstcall_report::Nanos;
use firstcall_report::trace::caches::{BYTECODE, CACHES, Cache};
use firstcall_report::trace::frameworks::DRIVER_JIT;
use firstcall_report::trace::{ActivityKind, CacheOutcome, SettingsBlock, TriedCache, Wait};

use super::folder::{BlockFolder, Contents};
use super::savings::{self, Savings};
use super::{is_placed, is_turned_off, lasts, needed_companions};
use crate::measure::variables::Variables;
use crate::trace::experiments::Reruns;

/// An earlier trial's folder was stale if a run adds this share of what a first start writes.
const STALE_SHARE: f64 = 0.05;
/// The user's own run was a first start if it differs from one by no more than this time and share.
const COLD_SLACK: Nanos = Nanos::from_millis(100);
const COLD_SHARE: f64 = 0.1;

/// What is known so far.
struct Trial<'a> {
    folder: &'a BlockFolder,
    own: &'a Wait,
    offered: Vec<&'static Cache>,
    /// The start on empty caches.
    cold: Wait,
    /// The caches that it filled, each with the names of its settings.
    filled: Vec<(&'static Cache, Vec<String>)>,
    with_block: Vec<Wait>,
    unchanged: Vec<Wait>,
}

/// Leaves what it has learnt in `block`, also if it is interrupted.
pub(in crate::trace) fn run(
    reruns: &mut Reruns,
    folder: &BlockFolder,
    block: &mut Option<SettingsBlock>,
) -> Result<()> {
    let own = &reruns.first().wait;
    let offered = offered(own);
    // Another program may be using an earlier trial's caches, so they are never emptied.
    let is_reused = folder.bytes(offered.iter().copied()) > 0;
    let mut new_folders = folder.create(&offered)?;
    let (cold, contents) = if is_reused {
        let scratch = tempfile::tempdir_in(folder.path())?;
        let empty = BlockFolder::inside(&scratch);
        let _folders = empty.create(&offered)?;
        first_start(reruns, &empty, &offered)?
    } else {
        first_start(reruns, folder, &offered)?
    };
    let written: u64 = contents.iter().map(|contents| contents.bytes).sum();
    let filled = offered.iter().zip(&contents);
    let filled = filled.filter(|(_, contents)| contents.bytes > 0);
    let mut trial = Trial {
        folder,
        own,
        cold,
        filled: filled
            .map(|(cache, contents)| (*cache, settings(cache, Some(contents))))
            .collect(),
        offered,
        with_block: Vec::new(),
        unchanged: Vec::new(),
    };
    let stale_from = is_reused.then_some((written as f64 * STALE_SHARE) as u64);
    let ran = trial.later_starts(reruns, stale_from);
    let mut facts = trial.facts();
    if ran.is_err() && !reruns.was_interrupted() {
        return ran;
    }
    if !BlockGain::of(&facts).is_refuted() {
        let kept = CACHES.iter().copied();
        let kept: Vec<_> = kept.filter(|cache| facts.has(cache.variable)).collect();
        for cache in &kept {
            new_folders.keep(&folder.of(cache));
        }
        facts.cache_bytes = Some(folder.bytes(kept));
    }
    *block = Some(facts);
    ran
}

/// Every cache, since one that the command does not use costs nothing. A folder for bytecode is the
/// exception, because it hides the `.pyc` files beside the sources.
fn offered(own: &Wait) -> Vec<&'static Cache> {
    let is_unseen = own.time_in(ActivityKind::Import) == Nanos(0);
    let lacks_bytecode = savings::compiles_bytecode(own)
        || is_placed(&BYTECODE)
        || is_unseen && is_turned_off(&BYTECODE);
    let all = CACHES.iter().copied();
    all.filter(|cache| lacks_bytecode || *cache != &BYTECODE)
        .collect()
}

/// The variables for `cache`, given what a first start has put into it. Before that is known, they
/// are all that it could need.
fn settings(cache: &Cache, contents: Option<&Contents>) -> Vec<String> {
    let bytes = contents.map_or(u64::MAX, |known| known.bytes);
    let has_file = |end: &str| contents.is_none_or(|known| known.has_file_ending_in(end));
    let needed = needed_companions(cache, bytes, has_file);
    let names = std::iter::once(cache.variable).chain(needed.map(|one| one.name));
    names.map(str::to_owned).collect()
}

/// Runs the command on the `empty` folder, and gives what it has put into each of `caches`.
fn first_start(
    reruns: &mut Reruns,
    empty: &BlockFolder,
    caches: &[&'static Cache],
) -> Result<(Wait, Vec<Contents>)> {
    let names: Vec<_> = caches.iter().flat_map(|one| settings(one, None)).collect();
    let cold = start(reruns, "on empty caches", &empty.variables(&names))?;
    Ok((cold, caches.iter().map(|one| empty.contents(one)).collect()))
}

fn start_unchanged(reruns: &mut Reruns) -> Result<Wait> {
    let run = reruns.rerun_expecting_same_ending("as things are", &Variables::new())?;
    Ok(run.wait)
}

fn start(reruns: &mut Reruns, how: &str, variables: &Variables) -> Result<Wait> {
    let run = reruns.rerun(how, variables)?;
    if !reruns.did_as_well(&run) {
        // This fails if the command cannot be repeated at all.
        start_unchanged(reruns)?;
        bail!("the command fails with the settings for its caches, and works without them");
    }
    Ok(run.wait)
}

impl Trial<'_> {
    /// A run that adds `stale_from` bytes to the folder has only brought it up to date.
    fn later_starts(&mut self, reruns: &mut Reruns, mut stale_from: Option<u64>) -> Result<()> {
        loop {
            let names = self.facts().settings;
            if !names.is_empty() {
                let size = || self.folder.bytes(self.filled_caches());
                let limit = stale_from.take().map(|growth| size() + growth);
                let wait = start(reruns, "with the settings", &self.folder.variables(&names))?;
                if limit.is_some_and(|limit| size() > limit) {
                    continue;
                }
                self.with_block.push(wait);
                // A start as things are would be the same start, and could differ only by noise.
                if self.folder.is_in_effect(&self.facts()) {
                    return Ok(());
                }
            }
            self.unchanged.push(start_unchanged(reruns)?);
            if BlockGain::of(&self.facts()) != BlockGain::InDoubt {
                return Ok(());
            }
        }
    }

    fn filled_caches(&self) -> Vec<&'static Cache> {
        self.filled.iter().map(|(cache, _)| *cache).collect()
    }

    fn facts(&self) -> SettingsBlock {
        let tried = self.offered.iter().filter_map(|cache| self.judge(cache));
        let tried: Vec<TriedCache> = tried.collect();
        let is_left_out = |cache: &Cache| {
            let mut all = tried.iter();
            all.any(|one| one.variable == cache.variable && one.outcome != CacheOutcome::Helped)
        };
        let kept = self.filled.iter().filter(|(cache, _)| !is_left_out(cache));
        let waits = |runs: &[Wait]| runs.iter().map(|wait| wait.ns).collect();
        let jit = self.cold.time_compiling(|subject| subject == DRIVER_JIT);
        SettingsBlock {
            settings: kept.flat_map(|(_, names)| names.clone()).collect(),
            first_start_ns: Some(self.first_start()),
            first_start_jit_ns: (jit > Nanos(0)).then_some(jit),
            unchanged_ns: waits(&self.unchanged),
            with_block_ns: waits(&self.with_block),
            tried,
            cache_bytes: None,
        }
    }

    /// The start on empty caches, less the compiling of bytecode that the user has, such as the standard
    /// library's. The user's own run stands for it only if it agrees, since that one may have been warm,
    /// or have done something once, such as a download.
    fn first_start(&self) -> Nanos {
        if is_placed(&BYTECODE) {
            return self.cold.ns;
        }
        let [own, cold] = [self.own, &self.cold].map(|wait| BYTECODE.time_in(wait));
        let first = self.cold.ns.saturating_sub(cold.saturating_sub(own));
        let difference = self.own.ns.0.abs_diff(first.0) as f64;
        if difference <= COLD_SLACK.as_f64() + COLD_SHARE * first.as_f64() {
            self.own.ns
        } else {
            first
        }
    }

    /// `None` until it is known, and for a cache that has nothing to do with the command.
    fn judge(&self, cache: &'static Cache) -> Option<TriedCache> {
        let tried = |outcome, saved_ns| TriedCache {
            variable: cache.variable.to_owned(),
            outcome,
            saved_ns,
        };
        let filled = self.filled_caches();
        if !filled.contains(&cache) {
            let has_row = self.own.time_compiling(|row| row == cache.subject) > Nanos(0);
            return has_row.then(|| tried(CacheOutcome::Unused, None));
        }
        let quick = self.with_block.first()?;
        let helps = |slow: &Wait| Savings { slow, quick }.credit(cache, &filled);
        let slow = if cache == &BYTECODE && !is_placed(cache) {
            self.own
        } else {
            &self.cold
        };
        if !helps(slow) {
            return Some(tried(CacheOutcome::NoGain, None));
        }
        // The user's own folder stays, unless ours is faster, or theirs was empty and will be lost.
        if let Some(own) = self.folder.users_own(cache)
            && !helps(self.unchanged.first().unwrap_or(self.own))
            && (lasts(&own) || !helps(self.own))
        {
            return Some(tried(CacheOutcome::SetAlready, None));
        }
        Some(tried(
            CacheOutcome::Helped,
            Savings { slow, quick }.of(cache),
        ))
    }
}
