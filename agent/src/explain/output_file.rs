//! A file that is written after the command has run, but must be known to be writable before.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::files;

/// An output file. It is opened early to check that it is writable, but not truncated until it is
/// written.
pub(super) struct OutputFile {
    path: PathBuf,
    file: File,
    /// We created the file and have not written to it, so dropping removes it.
    blank: bool,
}

impl OutputFile {
    pub(super) fn open(path: &Path) -> Result<Self> {
        files::refuse_key_file(path)?;
        let blank = path.symlink_metadata().is_err();
        let file = File::options().create(true).append(true).open(path);
        let file = file.with_context(|| format!("cannot write {}", path.display()))?;
        let path = path.into();
        Ok(Self { path, file, blank })
    }

    /// Whether the path is a stream such as /dev/stderr. A stream may hold the command's own
    /// output, so it is appended to.
    fn is_stream(&self) -> bool {
        self.path.starts_with("/dev/fd") || self.path.parent() == Some("/dev".as_ref())
    }

    /// The canonical path, for telling whether two options name the same file.
    pub(super) fn identity(&self) -> PathBuf {
        let real = self.path.canonicalize().ok().filter(|_| !self.is_stream());
        real.unwrap_or_else(|| self.path.clone())
    }

    pub(super) fn write(mut self, text: &str) -> Result<()> {
        self.blank = false;
        let written = match self.is_stream() {
            true => self.file.write_all(text.as_bytes()),
            false => std::fs::write(&self.path, text),
        };
        written.with_context(|| format!("cannot write {}", self.path.display()))
    }
}

impl Drop for OutputFile {
    fn drop(&mut self) {
        if self.blank {
            let _ = std::fs::remove_file(&self.path);
        }
    }
}
