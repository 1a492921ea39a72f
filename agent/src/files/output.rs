//! Every file that the agent writes for the user goes through here.
//!
//! A file is replaced only if it is empty or of the same kind, because an option whose value was
//! left out takes the next word, which may be the user's script.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use firstcall_report::{SecretKey, SignedReport};
use tempfile::NamedTempFile;

use super::input;

/// Linux follows no more symbolic links than this.
const MOST_LINKS: usize = 40;

/// What an output holds.
#[derive(Clone, Copy)]
pub(crate) struct OutputKind {
    /// Completes "… is not …".
    pub(crate) name: &'static str,
    /// Whether a file holds such content.
    pub(crate) is_in: fn(&Path) -> bool,
}

pub(crate) const MACHINE_REPORT: OutputKind = OutputKind {
    name: "a report of a machine",
    is_in: |file| bare_report(file).is_some_and(|signed| signed.report().run.is_none()),
};

pub(crate) const PROGRAM_REPORT: OutputKind = OutputKind {
    name: "a report of `firstcall explain`",
    is_in: |file| bare_report(file).is_some_and(|signed| signed.report().run.is_some()),
};

/// The report in `file`, if that is all that it holds.
fn bare_report(file: &Path) -> Option<SignedReport> {
    let bytes = input::read(file).ok()?;
    // The reader also finds a report in a code fence, and the notes around that are the user's.
    if bytes.iter().any(|byte| b"`~[".contains(byte)) {
        return None;
    }
    SignedReport::read(&bytes).ok()
}

/// An output that has been checked before the long work, and is written after it.
#[derive(Clone)]
pub(crate) struct OutputFile {
    /// As the user gave it.
    path: PathBuf,
    content: OutputKind,
    target: Destination,
}

#[derive(Clone)]
enum Destination {
    /// A pipe, a terminal or an inherited descriptor. What it holds already is left alone.
    Stream(Rc<File>),
    /// The path without symbolic links. The file need not exist.
    File(PathBuf),
}

impl OutputFile {
    /// Fails where [`Self::write`] would, and changes nothing. Like a shell, it waits for the reader
    /// of a named pipe.
    pub(crate) fn open(path: &Path, content: OutputKind) -> Result<Self> {
        let open = || -> Result<Destination> {
            let target = Destination::find(path)?;
            if let Destination::File(file) = &target {
                check_replaceable(file, content)?;
                match draft(file, b"\n") {
                    Err(error) if is_fixed_in_place(file, &error) => {}
                    other => drop(other?),
                }
            }
            Ok(target)
        };
        Ok(Self {
            path: path.to_owned(),
            content,
            target: open().with_context(|| format!("cannot write {}", path.display()))?,
        })
    }

    /// `report.json` becomes `report-gpu1.json`. A stream takes every GPU's report.
    pub(crate) fn for_gpu(&self, device: u32) -> Result<Self> {
        if let Destination::Stream(_) = self.target {
            return Ok(self.clone());
        }
        let mut name = self.path.file_stem().unwrap_or_default().to_owned();
        name.push(format!("-gpu{device}"));
        if let Some(ending) = self.path.extension() {
            name.push(".");
            name.push(ending);
        }
        Self::open(&self.path.with_file_name(name), self.content)
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Whether writing one would replace the other.
    pub(crate) fn is_same_file(&self, other: &Self) -> bool {
        matches!((&self.target, &other.target), (Destination::File(a), Destination::File(b)) if a == b)
    }

    pub(crate) fn write(&self, text: &str) -> Result<()> {
        let write = || -> Result<()> {
            match &self.target {
                Destination::Stream(stream) => (&**stream).write_all(text.as_bytes())?,
                Destination::File(file) => {
                    // The file may have changed since it was opened.
                    check_replaceable(file, self.content)?;
                    replace(file, text.as_bytes())?;
                }
            }
            Ok(())
        };
        write().with_context(|| format!("cannot write {}", self.path.display()))
    }
}

impl Destination {
    fn find(path: &Path) -> Result<Self> {
        ensure!(
            path != Path::new("-"),
            "name a file, or /dev/stdout for standard output"
        );
        let mut path = std::path::absolute(path)?;
        // Links are followed one by one, because the last may dangle, or name a descriptor.
        for _ in 0..MOST_LINKS {
            if let Some(stream) = open_stream(&path)? {
                return Ok(Self::Stream(Rc::new(stream)));
            }
            let names_folder = path.to_string_lossy().ends_with(std::path::is_separator);
            ensure!(!names_folder && !path.is_dir(), "it is a folder");
            let folder = path.parent().context("it is a folder")?;
            let name = path.file_name().context("it is a folder")?;
            ensure!(
                folder.is_dir(),
                "it is in {}, which is not a folder",
                folder.display()
            );
            match path.read_link() {
                Ok(next) => path = folder.join(next),
                // Some of Windows's drives cannot give a canonical path.
                Err(_) => {
                    let folder = folder.canonicalize().unwrap_or(folder.to_owned());
                    return Ok(Self::File(folder.join(name)));
                }
            }
        }
        bail!("its symbolic links form a loop")
    }
}

/// Gives `None` for a symbolic link, and for what is no stream.
#[cfg(unix)]
fn open_stream(path: &Path) -> Result<Option<File>> {
    use rustix::fs::OFlags;
    use std::os::fd::BorrowedFd;
    use std::os::unix::fs::FileTypeExt;

    let Ok(kind) = path.symlink_metadata().map(|found| found.file_type()) else {
        return Ok(None);
    };
    let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
    if folder.is_some() && folder == Path::new("/proc/self/fd").canonicalize().ok() {
        // Opened anew, a file would be written from its start, and a socket not at all.
        let number = path.file_name().unwrap_or_default().to_string_lossy();
        // SAFETY: `/proc` has just listed the descriptor, and the agent closes none that it inherits.
        let descriptor = unsafe { BorrowedFd::borrow_raw(number.parse()?) };
        let writable =
            rustix::fs::fcntl_getfl(descriptor)?.intersects(OFlags::WRONLY | OFlags::RDWR);
        ensure!(writable, "it is open only for reading");
        return Ok(Some(descriptor.try_clone_to_owned()?.into()));
    }
    // Another process's descriptor, such as a container's log in /proc/1/fd/1.
    let is_descriptor =
        folder.is_some_and(|folder| folder.starts_with("/proc") && folder.ends_with("fd"));
    if is_descriptor || kind.is_fifo() || kind.is_char_device() {
        return Ok(Some(File::options().append(true).open(path)?));
    }
    Ok(None)
}

/// The absolute path of a device, such as `NUL` or a named pipe, starts with `\\.\`.
#[cfg(windows)]
fn open_stream(path: &Path) -> Result<Option<File>> {
    if !path.to_string_lossy().starts_with(r"\\.\") {
        return Ok(None);
    }
    Ok(Some(File::options().write(true).open(path)?))
}

fn check_replaceable(file: &Path, content: OutputKind) -> Result<()> {
    let found = match file.metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        found => found?,
    };
    ensure!(found.is_file(), "it is not a file");
    if found.len() > 0 && !(content.is_in)(file) {
        // Removing a key is bad advice: without it, its reports can never be deleted.
        let is_key = input::read(file).is_ok_and(|jwk| SecretKey::from_jwk(&jwk).is_ok());
        ensure!(!is_key, "it holds a private key; name another file");
        bail!(
            "it exists and is not {}; name another file, or remove it",
            content.name
        );
    }
    // A rename would replace a read-only file too.
    File::options().append(true).open(file)?;
    Ok(())
}

/// Gives `file` all of `bytes`, or leaves it as it was. It keeps its permissions.
pub(crate) fn replace(file: &Path, bytes: &[u8]) -> io::Result<()> {
    match draft(file, bytes).and_then(|draft| Ok(draft.persist(file)?)) {
        Err(error) if is_fixed_in_place(file, &error) => overwrite(file, bytes),
        other => other.map(drop),
    }
}

/// A temporary file beside `file`, with the permissions that `file` has or would get.
fn draft(file: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let Ok(earlier) = file.metadata() else {
        let create = |path: &Path| File::create_new(path);
        return fill(file, bytes, create);
    };
    let draft = private_draft(file, bytes)?;
    // Only root can give a file away, and some file systems have no permissions.
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        let _ = fchown(&draft, None, Some(earlier.gid()));
        let _ = fchown(&draft, Some(earlier.uid()), None);
    }
    let _ = draft.as_file().set_permissions(earlier.permissions());
    Ok(draft)
}

/// A temporary file beside `file`, which only its owner can read.
pub(crate) fn private_draft(file: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let mut options = File::options();
    options.write(true).create_new(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    fill(file, bytes, |path| options.open(path))
}

/// Makes a temporary file beside `file` with `create`, and returns once `bytes` are on the disk.
fn fill(
    file: &Path,
    bytes: &[u8],
    create: impl FnMut(&Path) -> io::Result<File>,
) -> io::Result<NamedTempFile> {
    let folder = file.parent().unwrap_or(file);
    let draft = tempfile::Builder::new()
        .prefix(".firstcall-")
        .make_in(folder, create)?;
    draft.as_file().write_all(bytes)?;
    draft.as_file().sync_all()?;
    Ok(draft)
}

/// Whether `error` only means that `file` cannot be renamed over: its folder is not the user's, or
/// it is mounted into a container by itself.
fn is_fixed_in_place(file: &Path, error: &io::Error) -> bool {
    use ErrorKind::{PermissionDenied, ReadOnlyFilesystem, ResourceBusy};
    matches!(
        error.kind(),
        PermissionDenied | ReadOnlyFilesystem | ResourceBusy
    ) && file.exists()
}

/// Writes in place. The file grows first, so a full disk is met before any old byte has changed.
fn overwrite(file: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = File::options().write(true).open(file)?;
    let length = file.seek(SeekFrom::End(0))?;
    let (head, tail) = bytes.split_at(bytes.len().min(length as usize));
    if let Err(error) = file.write_all(tail).and_then(|()| file.sync_all()) {
        file.set_len(length)?;
        return Err(error);
    }
    file.rewind()?;
    file.write_all(head)?;
    file.set_len(bytes.len() as u64)?;
    file.sync_all()
}

/// Whether `file` starts with `text`.
pub(crate) fn starts_with(file: &Path, text: &str) -> bool {
    let mut start = vec![0; text.len()];
    let read = File::open(file).and_then(|mut file| file.read_exact(&mut start));
    read.is_ok() && start == text.as_bytes()
}
