//! The folder that holds the key and the saved reports.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use etcetera::BaseStrategy;
use firstcall_diagnosis::Peers;
use firstcall_report::{ReportId, SecretKey, SignedReport};
use tempfile::NamedTempFile;

use crate::files::output::{private_draft, replace};
use crate::os::env_path;

/// A private JWK that is used in place of the key file.
pub(crate) const KEY_VARIABLE: &str = "FIRSTCALL_KEY";

/// The agent's data folder. It is `None` if the user has no home, as in some containers, where the
/// key can still come from the environment.
pub(crate) struct HomeFolder(Option<PathBuf>);

impl HomeFolder {
    pub(crate) fn find() -> Self {
        Self(env_path("FIRSTCALL_HOME").or_else(|| Some(data_folder()?.join("firstcall"))))
    }

    pub(crate) fn key_file(&self) -> Result<PathBuf> {
        self.path("key.json")
    }

    /// The key in use, if there is one yet.
    fn existing_key(&self) -> Result<Option<SecretKey>> {
        if let Some(jwk) = std::env::var_os(KEY_VARIABLE).filter(|jwk| !jwk.is_empty()) {
            let key = SecretKey::from_jwk(jwk.as_encoded_bytes());
            return key.map(Some).context(KEY_VARIABLE);
        }
        let Ok(file) = self.key_file() else {
            return Ok(None);
        };
        match fs::read(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            read => read.map_err(anyhow::Error::from).and_then(|jwk| Ok(Some(SecretKey::from_jwk(&jwk)?))),
        }
        .with_context(|| {
            format!("cannot use {} (restore it, set FIRSTCALL_HOME to another folder, or run `firstcall key new`)", file.display())
        })
    }

    /// The key, made on first use. Of two first runs at once, both end up with the same key.
    pub(crate) fn key(&self) -> Result<SecretKey> {
        if let Some(key) = self.existing_key()? {
            return Ok(key);
        }
        let key = new_key()?;
        let file = self.key_file()?;
        let stored = self.key_draft(&key).and_then(|draft| {
            let stored = draft.persist_noclobber(&file);
            stored.with_context(|| unwritable(&file))
        });
        match stored {
            Ok(_) => Ok(key),
            Err(error) => self.existing_key()?.ok_or(error),
        }
    }

    /// Makes `key` the one in use. The old file is kept, since only it can delete its reports.
    pub(crate) fn replace_key(&self, key: &SecretKey) -> Result<Option<PathBuf>> {
        // The new key is on the disk before the old one is touched.
        let draft = self.key_draft(key)?;
        let file = self.key_file()?;
        let mut kept = None;
        if file.exists() {
            let name = |number: u32| file.with_file_name(format!("key.old-{number}.json"));
            let old = (1..u32::MAX)
                .map(name)
                .find(|old| !old.exists())
                .context("too many old keys")?;
            // With a link, there is a key at every instant. Not every file system has them.
            fs::hard_link(&file, &old)
                .or_else(|_| fs::rename(&file, &old))
                .with_context(|| format!("cannot move {}", file.display()))?;
            kept = Some(old);
        }
        draft.persist(&file).with_context(|| unwritable(&file))?;
        Ok(kept)
    }

    /// The key in use, then every earlier one that is still readable.
    pub(crate) fn all_keys(&self) -> Result<Vec<SecretKey>> {
        let files = self
            .files_in("")
            .into_iter()
            .filter_map(|file| fs::read(file).ok());
        let stored = files.filter_map(|jwk| SecretKey::from_jwk(&jwk).ok());
        Ok(self.existing_key()?.into_iter().chain(stored).collect())
    }

    /// Fails where [`Self::save`] would.
    pub(crate) fn check_writable(&self) -> Result<()> {
        let folder = self.folder("reports")?;
        private_draft(&folder.join("report"), b"\n")
            .map(drop)
            .with_context(|| {
                format!(
                    "cannot write in {}; set FIRSTCALL_HOME to a writable folder",
                    folder.display()
                )
            })
    }

    pub(crate) fn save(&self, signed: &SignedReport) -> Result<PathBuf> {
        let time = signed.report().measured_at.strftime("%Y%m%d-%H%M%S");
        let file = self
            .folder("reports")?
            .join(format!("{time}-{}.json", signed.id()));
        write(&file, (signed.to_json() + "\n").as_bytes()).map(|()| file)
    }

    /// Oldest first.
    pub(crate) fn saved_reports(&self) -> Vec<PathBuf> {
        self.files_in("reports")
    }

    /// Notes where a report was uploaded, so that `list` and `delete` know.
    pub(crate) fn record_upload(&self, signed: &SignedReport, server: &str) -> Result<()> {
        let file = self.folder("uploads")?.join(signed.id().to_string());
        write(&file, server.as_bytes())
    }

    pub(crate) fn uploaded_to(&self, id: ReportId) -> Option<String> {
        fs::read_to_string(self.path("uploads").ok()?.join(id.to_string())).ok()
    }

    /// Keeps what the server knew at the upload, so that `show` gives the permalink's verdict.
    pub(crate) fn save_peers(&self, id: ReportId, peers: &Peers) -> Result<()> {
        let file = self.folder("peers")?.join(id.to_string());
        write(&file, &serde_json::to_vec(peers)?)
    }

    pub(crate) fn saved_peers(&self, id: ReportId) -> Option<Peers> {
        let file = self.path("peers").ok()?.join(id.to_string());
        serde_json::from_slice(&fs::read(file).ok()?).ok()
    }

    pub(crate) fn forget_upload(&self, id: ReportId) {
        for folder in ["uploads", "peers"]
            .map(|name| self.path(name))
            .into_iter()
            .flatten()
        {
            let _ = fs::remove_file(folder.join(id.to_string()));
        }
    }

    fn path(&self, name: &str) -> Result<PathBuf> {
        let home = self.0.as_ref();
        let home = home.context("there is no home folder; set FIRSTCALL_HOME to a writable one")?;
        Ok(home.join(name))
    }

    /// In the order of their names.
    fn files_in(&self, folder: &str) -> Vec<PathBuf> {
        let entries = self
            .path(folder)
            .into_iter()
            .flat_map(fs::read_dir)
            .flatten()
            .flatten();
        let mut files: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
        files.retain(|file| file.extension().is_some_and(|ending| ending == "json"));
        files.sort_unstable();
        files
    }

    fn folder(&self, name: &str) -> Result<PathBuf> {
        let folder = self.path(name)?;
        fs::create_dir_all(&folder).with_context(|| {
            format!(
                "cannot make {}; set FIRSTCALL_HOME to a writable folder",
                folder.display()
            )
        })?;
        Ok(folder)
    }

    fn key_draft(&self, key: &SecretKey) -> Result<NamedTempFile> {
        self.folder("")?;
        let file = self.key_file()?;
        private_draft(&file, key.to_jwk().as_bytes()).with_context(|| unwritable(&file))
    }
}

/// Writes a file whose name the agent has chosen.
fn write(file: &Path, bytes: &[u8]) -> Result<()> {
    replace(file, bytes).with_context(|| unwritable(file))
}

fn unwritable(file: &Path) -> String {
    format!(
        "cannot write {}; set FIRSTCALL_HOME to a writable folder",
        file.display()
    )
}

/// `$XDG_DATA_HOME` or `~/.local/share`, and on Windows `%LOCALAPPDATA%`.
fn data_folder() -> Option<PathBuf> {
    let base = etcetera::choose_base_strategy().ok();
    if cfg!(windows) {
        // etcetera's `data_dir` is the roaming folder there, and its `cache_dir` the local one.
        return Some(base?.cache_dir());
    }
    // etcetera ignores this variable if it is relative or the user has no home. Keys live there
    // all the same.
    env_path("XDG_DATA_HOME").or_else(|| Some(base?.data_dir()))
}

pub(crate) fn new_key() -> Result<SecretKey> {
    let mut seed = [0; 32];
    getrandom::fill(&mut seed).map_err(|error| anyhow!("no random numbers for a key: {error}"))?;
    Ok(SecretKey::from_seed(seed))
}
