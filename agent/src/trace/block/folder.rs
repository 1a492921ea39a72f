//! The folder of a block's caches. A program runs what it finds there, so only the user may be able to
//! change it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use etcetera::BaseStrategy;
use firstcall_diagnosis::{LocalBlock, LocalFolder};
use firstcall_report::text;
use firstcall_report::trace::SettingsBlock;
use firstcall_report::trace::caches::{CACHES, Cache};

use crate::measure::variables::Variables;
use crate::os::{self, env_path};
use crate::trace::embedded;
use crate::ui;

/// It need not exist yet.
pub(crate) struct BlockFolder(PathBuf);

impl BlockFolder {
    /// The `chosen` folder, or else one for this command in the user's cache folder.
    pub(crate) fn find(chosen: Option<&Path>, command: &[OsString]) -> Result<Self> {
        let path = match chosen {
            Some(path) => std::path::absolute(path)?,
            None => usual(command)?,
        };
        let checked = || -> Result<Self> {
            ensure_plain(&path)?;
            let path = os::resolve_private_folder(&path)?;
            ensure_plain(&path)?;
            ensure_only_caches(&path)?;
            Ok(Self(path))
        };
        checked().with_context(|| format!("{} cannot hold the caches", ui::quoted_path(&path)))
    }

    /// A folder with the same layout inside this one.
    pub(super) fn inside(scratch: &tempfile::TempDir) -> Self {
        Self(scratch.path().to_owned())
    }

    pub(super) fn path(&self) -> &Path {
        &self.0
    }

    pub(super) fn of(&self, cache: &Cache) -> PathBuf {
        self.0.join(cache.folder)
    }

    /// The folder that the user has given to `cache`, unless that comes from this block.
    pub(super) fn users_own(&self, cache: &Cache) -> Option<PathBuf> {
        env_path(cache.variable).filter(|own| *own != self.of(cache))
    }

    /// The variables of `block` to which the user has given another value.
    pub(crate) fn replaced_by<'a>(&self, block: &'a SettingsBlock) -> Vec<&'a String> {
        let differs = |name: &&String| env_path(name).is_some() && !self.is_set(name);
        block.settings.iter().filter(differs).collect()
    }

    /// Whether `block` has settings, and the user's environment has all of them already.
    pub(super) fn is_in_effect(&self, block: &SettingsBlock) -> bool {
        !block.settings.is_empty() && block.settings.iter().all(|name| self.is_set(name))
    }

    /// Whether the user's environment gives the variable `name` its value in the block. An unset
    /// variable counts as empty.
    fn is_set(&self, name: &str) -> bool {
        env_path(name).unwrap_or_default() == Path::new(&self.value(name).unwrap_or_default())
    }

    /// The value of the variable `name` in the block.
    pub(crate) fn value(&self, name: &str) -> Option<String> {
        let cache = Cache::with_variable(name)?;
        Some(match cache.companion(name) {
            Some(companion) => companion.value.to_owned(),
            None => self.of(cache).to_string_lossy().into_owned(),
        })
    }

    pub(super) fn variables(&self, names: &[String]) -> Variables {
        let set = |name: &String| (name.clone(), self.value(name).map(Into::into));
        names.iter().map(set).collect()
    }

    pub(crate) fn local(&self) -> LocalBlock {
        let local = |path: &Path| LocalFolder {
            plain: path.to_string_lossy().into_owned(),
            quoted: ui::quoted_string(path),
        };
        let caches = CACHES
            .iter()
            .map(|one| (one.variable, local(&self.of(one))));
        LocalBlock {
            folder: local(&self.0),
            caches: caches.collect(),
        }
    }

    /// Creates the folders of `caches`, and gives those that are new.
    pub(super) fn create(&self, caches: &[&'static Cache]) -> Result<NewFolders> {
        let mut new = NewFolders {
            block: (!self.0.exists()).then(|| self.0.clone()),
            caches: Vec::new(),
        };
        for path in caches.iter().map(|cache| self.of(cache)) {
            let is_new = path.symlink_metadata().is_err();
            let create = || -> Result<()> {
                os::create_private_folder(&path)?;
                os::resolve_private_folder(&path).map(drop)
            };
            create().with_context(|| format!("{} cannot hold a cache", ui::quoted_path(&path)))?;
            if is_new {
                new.caches.push(path);
            }
        }
        Ok(new)
    }

    pub(super) fn contents(&self, cache: &Cache) -> Contents {
        let mut contents = Contents::default();
        let mut pending = vec![self.of(cache)];
        while let Some(folder) = pending.pop() {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                let Ok(file) = entry.metadata() else { continue };
                if file.is_dir() {
                    pending.push(entry.path());
                } else {
                    contents.bytes += file.len();
                    contents.names.push(entry.file_name());
                }
            }
        }
        contents
    }

    pub(super) fn bytes(&self, caches: impl IntoIterator<Item = &'static Cache>) -> u64 {
        let each = caches.into_iter().map(|cache| self.contents(cache).bytes);
        each.sum()
    }
}

#[derive(Default)]
pub(super) struct Contents {
    pub(super) bytes: u64,
    names: Vec<OsString>,
}

impl Contents {
    pub(super) fn has_file_ending_in(&self, end: &str) -> bool {
        let mut names = self.names.iter();
        names.any(|name| name.as_encoded_bytes().ends_with(end.as_bytes()))
    }
}

/// The folders that a trial has made. They are removed unless they are kept, since a build that was
/// cut off can leave a lock for which every later start would wait.
pub(super) struct NewFolders {
    block: Option<PathBuf>,
    caches: Vec<PathBuf>,
}

impl NewFolders {
    pub(super) fn keep(&mut self, folder: &Path) {
        self.caches.retain(|other| other != folder);
    }
}

impl Drop for NewFolders {
    fn drop(&mut self) {
        // What cannot be removed only takes space. The block's own folder goes only if it is empty.
        for folder in &self.caches {
            let _: io::Result<()> = fs::remove_dir_all(folder);
        }
        let _ = self.block.as_ref().map(fs::remove_dir);
    }
}

/// The user is told that the folder is safe to remove, so it must hold nothing else of theirs.
fn ensure_only_caches(path: &Path) -> Result<()> {
    for entry in fs::read_dir(path).into_iter().flatten() {
        let name = entry?.file_name();
        let name = name.to_string_lossy();
        let is_ours = CACHES.iter().any(|cache| cache.folder == name) || name.starts_with(".tmp");
        ensure!(
            is_ours || name == "lost+found",
            "it holds other things, such as {name:?}"
        );
    }
    Ok(())
}

/// An env file has no quoting, and Docker and systemd disagree about a backslash.
fn ensure_plain(path: &Path) -> Result<()> {
    let is_special = |c: char| text::is_control(c) || cfg!(unix) && c == '\\';
    ensure!(
        path.to_str().is_some_and(|name| !name.contains(is_special)),
        "its name has a character that an env file cannot hold"
    );
    Ok(())
}

/// Each command has its own, so that its size is that command's, and it can be removed alone.
fn usual(command: &[OsString]) -> Result<PathBuf> {
    let base = etcetera::choose_base_strategy().context("there is no home folder")?;
    let mut words = vec![std::env::current_dir()?.into_os_string()];
    words.extend_from_slice(command);
    let id = embedded::content_id(words.join("\0".as_ref()).as_encoded_bytes());
    let name = format!("start-{}", &id[..8]);
    Ok(base.cache_dir().join("firstcall").join(name))
}
