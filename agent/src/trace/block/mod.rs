//! The block of settings that keeps a command's caches in one `folder`.
//!
//! Plain `explain` proposes it from the one run. `--experiments` makes a `trial` of it, and may write
//! it to an `env_file`. The diagnosis says whether the runs prove it, and words it.

pub(crate) mod env_file;
mod folder;
mod savings;
pub(super) mod trial;

use std::ffi::OsString;
use std::path::Path;

use firstcall_diagnosis::NOTICEABLE_PART;
use firstcall_report::Nanos;
use firstcall_report::trace::caches::{CACHES, Cache, Companion, Needed};
use firstcall_report::trace::{SettingsBlock, TracedRun};

pub(crate) use folder::BlockFolder;

use crate::facts;
use crate::os::env_path;

/// An untested block has the caches of the compilers that took this long. It is shown only if one of
/// them took long enough for a finding.
const PROPOSED_FROM: Nanos = Nanos::from_millis(100);

/// The settings that should help, judging by `run` alone.
pub(crate) fn untested(run: &TracedRun, folder: &BlockFolder) -> Option<SettingsBlock> {
    if run.failed() {
        return None;
    }
    let mut settings = Vec::new();
    let mut longest = Nanos(0);
    for cache in CACHES {
        let time = cache.time_in(&run.wait);
        let names = proposed(cache, run, folder);
        if time >= PROPOSED_FROM && !names.is_empty() {
            longest = longest.max(time);
            settings.extend(names.into_iter().map(str::to_owned));
        }
    }
    (longest >= NOTICEABLE_PART).then(|| SettingsBlock {
        settings,
        ..SettingsBlock::default()
    })
}

fn proposed(cache: &Cache, run: &TracedRun, folder: &BlockFolder) -> Vec<&'static str> {
    let state = |subject: &str| run.wait.caches.iter().find(|one| one.subject == subject);
    let keeps_nothing = |subject: &str| {
        state(subject).is_some_and(|state| !state.enabled || state.writable == Some(false))
    };
    let is_cold = |subject: &str| keeps_nothing(subject) || state(subject).is_some_and(|s| s.grew);
    let was_cold = is_cold(cache.subject) || cache.kept_by.is_some_and(is_cold);
    let is_kept = is_placed(cache) && folder.users_own(cache).is_none_or(|own| lasts(&own));
    let moves = was_cold && (!is_kept || keeps_nothing(cache.subject));

    // The cache's files are not known, so one that was in use may have any.
    let was_used = state(cache.subject).is_some();
    let needed = needed_companions(cache, run.cache_growth, |_| was_used);
    // Without a trial, a value of the user's stays, unless it is one that turns the cache off.
    let companions = needed.filter(|one| match one.needed {
        Needed::IfSet => moves,
        _ => env_path(one.name).is_none(),
    });
    let mut names = Vec::from_iter(moves.then_some(cache.variable));
    names.extend(companions.map(|one| one.name));
    names
}

/// The companions that `cache` needs, if a start puts `bytes` into it. `has_file` says whether it then
/// has a file whose name ends so.
fn needed_companions(
    cache: &Cache,
    bytes: u64,
    has_file: impl Fn(&str) -> bool,
) -> impl Iterator<Item = &Companion> {
    cache.companions.iter().filter(move |one| match one.needed {
        Needed::Always => true,
        Needed::IfSet => users_value(cache, one.name).is_some(),
        Needed::FromBytes(least) => bytes >= least || env_path(one.name).is_some(),
        Needed::ForFiles(end) => has_file(end),
    })
}

/// Whether the user's environment names a folder for `cache`.
pub(super) fn is_placed(cache: &Cache) -> bool {
    env_path(cache.variable).is_some()
}

/// The user's value for `name`, which is one of the variables of `cache`. An earlier block's lines for
/// a shell unset what its env file leaves empty, so such a variable counts as empty.
fn users_value(cache: &Cache, name: &str) -> Option<OsString> {
    let block_unsets = cache
        .companion(name)
        .is_some_and(|one| one.value.is_empty());
    std::env::var_os(name).or_else(|| (block_unsets && is_placed(cache)).then(OsString::new))
}

/// Whether a variable of the user's turns `cache` off.
pub(super) fn is_turned_off(cache: &Cache) -> bool {
    let switches = cache
        .companions
        .iter()
        .filter(|one| one.needed == Needed::IfSet);
    let mut values = switches.filter_map(|one| env_path(one.name));
    values.any(|value| value.as_os_str() != "0")
}

/// Whether a folder outlives a container and a reboot, as far as can be seen.
fn lasts(folder: &Path) -> bool {
    facts::storage_of(folder).ephemeral != Some(true) && !folder.starts_with(std::env::temp_dir())
}
