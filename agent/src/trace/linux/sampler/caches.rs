//! The state of the compilers' caches after a run. They are only looked at, never changed.

use std::collections::BTreeSet;
use std::ffi::CStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use firstcall_report::settings;
use firstcall_report::trace::frameworks::{CacheFolder, FRAMEWORKS};
use firstcall_report::trace::{AccountRow, CompilerCache, subjects};

use crate::facts::storage_of;
use crate::os::env_path;

/// A compiler with a warm cache still touches locks and small notes.
const GROWTH_BYTES: u64 = 4 * 1024;
const DEEPEST: usize = 4;

/// The caches of the compilers in `account`, for a run that `began` then. `sources` are folders of
/// Python modules.
pub(super) fn after(
    began: SystemTime,
    account: &[AccountRow],
    sources: &BTreeSet<PathBuf>,
) -> Vec<CompilerCache> {
    let has_row = |subject: &str| account.iter().any(|row| row.activity.is(subject));
    let used = FRAMEWORKS
        .iter()
        .filter(|framework| has_row(framework.name));
    let compilers = used.filter_map(|framework| {
        let folder = folder_of(framework.cache.as_ref()?);
        let grew = folder
            .as_ref()
            .is_some_and(|folder| has_grown(folder, began));
        Some(describe(
            framework.name,
            folder.as_deref(),
            folder.is_some(),
            grew,
        ))
    });
    compilers.chain(bytecode(began, sources)).collect()
}

fn describe(subject: &str, folder: Option<&Path>, enabled: bool, grew: bool) -> CompilerCache {
    let storage = folder.map(storage_of).unwrap_or_default();
    CompilerCache {
        subject: subject.to_owned(),
        enabled,
        grew,
        writable: storage.writable,
        ephemeral: storage.ephemeral,
    }
}

fn bytecode(began: SystemTime, sources: &BTreeSet<PathBuf>) -> Option<CompilerCache> {
    let prefix = env_path(settings::BYTECODE_FOLDER);
    let folders = sources.iter().map(|source| match &prefix {
        Some(prefix) => prefix.join(source.strip_prefix("/").unwrap_or(source)),
        None => source.join("__pycache__"),
    });
    // Most of them decide: the program's own folder is often writable where the packages' are not.
    let (grown, others): (Vec<_>, Vec<_>) = folders.partition(|folder| is_newer(folder, began));
    let grew = grown.len() > others.len();
    let typical = if grew { grown } else { others };
    let enabled = env_path(settings::NO_BYTECODE).is_none();
    Some(describe(
        subjects::BYTECODE,
        Some(typical.get(typical.len() / 2)?),
        enabled,
        grew,
    ))
}

fn is_newer(path: &Path, than: SystemTime) -> bool {
    fs::metadata(path)
        .and_then(|file| file.modified())
        .is_ok_and(|time| time >= than)
}

/// Whether files of some size were written below `folder` since `began`.
fn has_grown(folder: &Path, began: SystemTime) -> bool {
    let mut pending = vec![(folder.to_owned(), 0)];
    let mut bytes = 0;
    while bytes < GROWTH_BYTES
        && let Some((folder, depth)) = pending.pop()
    {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let Ok(file) = entry.metadata() else { continue };
            let is_new = file.modified().is_ok_and(|time| time >= began);
            // Deeper down, a folder that has gained nothing itself is an old entry of the cache.
            if file.is_dir() && depth < DEEPEST && (is_new || depth == 0) {
                pending.push((entry.path(), depth + 1));
            } else if file.is_file() && is_new {
                bytes += file.len();
            }
        }
    }
    bytes >= GROWTH_BYTES
}

fn folder_of(cache: &CacheFolder) -> Option<PathBuf> {
    env_path(cache.variable).or_else(|| {
        let (base, rest) = cache.default?.split_once('/')?;
        let base = if base == "$HOME" {
            env_path("HOME")?
        } else {
            std::env::temp_dir()
        };
        Some(base.join(rest.replace("$USER", &user_name())))
    })
}

/// As Python's `getpass.getuser` finds it.
fn user_name() -> String {
    let named = ["LOGNAME", "USER", "LNAME", "USERNAME"]
        .into_iter()
        .find_map(env_path);
    named
        .map(|name| name.to_string_lossy().into_owned())
        .unwrap_or_else(|| {
            // SAFETY: the entry is null or has a name, and no other thread of ours asks for one.
            let name = unsafe {
                let entry = libc::getpwuid(libc::getuid()).as_ref();
                entry.map(|entry| CStr::from_ptr(entry.pw_name).to_string_lossy().into_owned())
            };
            name.unwrap_or_default()
        })
}
