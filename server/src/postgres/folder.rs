//! The folder that holds a Postgres cluster, and how a process gets into it.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use nix::libc;
use nix::unistd::{Uid, User};

/// An open folder.
///
/// On Linux both we and Postgres name it `/proc/self/fd/N`. That path is short enough for a
/// socket (107 bytes) however deep the folder lies, and Postgres's user can follow it even
/// where the folder is inside root's private home.
pub(super) struct Folder {
    handle: File,
    real_path: PathBuf,
}

impl Folder {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let context = || format!("cannot open {}", path.display());
        Ok(Self {
            handle: File::open(path).with_context(context)?,
            real_path: path.canonicalize().with_context(context)?,
        })
    }

    pub(super) fn path(&self) -> PathBuf {
        let short = PathBuf::from(format!("/proc/self/fd/{}", self.handle.as_raw_fd()));
        if short.is_dir() {
            short
        } else {
            self.real_path.clone()
        }
    }

    /// A command that runs as the folder's owner, can use [`Self::path`], and on Linux is told
    /// to stop when the thread that spawned it ends, however that happens.
    pub(super) fn command(&self, program: &Path) -> Result<Command> {
        let mut command = Command::new(program);
        // Its own process group keeps Ctrl-C from it until our requests have drained.
        command
            .env_clear()
            .envs(std::env::vars_os().filter(|(name, _)| !name.to_string_lossy().starts_with("PG")))
            .current_dir("/")
            .stdin(Stdio::null())
            .process_group(0);
        if Uid::effective().is_root() {
            let (uid, gid) = self.unprivileged_owner()?;
            command.uid(uid).gid(gid);
        }
        let descriptor = self.handle.as_raw_fd();
        let prepare = move || {
            #[cfg(target_os = "linux")]
            nix::sys::prctl::set_pdeathsig(super::FAST_SHUTDOWN)?;
            // SAFETY: this only clears the close-on-exec flag of a descriptor that `self` holds open.
            match unsafe { libc::fcntl(descriptor, libc::F_SETFD, 0) } {
                -1 => Err(io::Error::last_os_error()),
                _ => Ok(()),
            }
        };
        // SAFETY: `prepare` makes two async-signal-safe system calls and allocates nothing.
        unsafe { command.pre_exec(prepare) };
        Ok(command)
    }

    /// Postgres refuses to run as root, so a folder of root's is first given away.
    fn unprivileged_owner(&self) -> Result<(u32, u32)> {
        let metadata = self.handle.metadata()?;
        if metadata.uid() != 0 {
            return Ok((metadata.uid(), metadata.gid()));
        }
        let user = ["postgres", "nobody"]
            .into_iter()
            .find_map(|name| User::from_name(name).ok().flatten())
            .context("Postgres cannot run as root, and there is no user `postgres` or `nobody`")?;
        let uid = user.uid.as_raw();
        let gid = user.gid.as_raw();
        std::os::unix::fs::fchown(&self.handle, Some(uid), Some(gid)).with_context(|| {
            format!("cannot give {} to {}", self.real_path.display(), user.name)
        })?;
        Ok((uid, gid))
    }
}
