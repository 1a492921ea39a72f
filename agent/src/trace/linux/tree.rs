//! Finding and ending all of a command's processes, and no other.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitOptions};

/// A process that is inside the driver can take seconds to die.
const KILL_TIMEOUT: Duration = Duration::from_secs(30);

/// How long a command has to end by itself, once it is asked to.
const GRACE: Duration = Duration::from_secs(5);

pub(super) struct ProcessTree {
    /// Children that existed before the command, such as the `tee` of a shell's `2> >(tee log)`.
    unrelated: Vec<Pid>,
}

impl ProcessTree {
    /// From now on a descendant that loses its parent becomes our child, so none can be missed.
    pub(super) fn adopt_orphans() -> Self {
        let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
        Self {
            unrelated: children(),
        }
    }

    /// The command's processes, and all the others that `/proc` shows.
    pub(super) fn members_and_others(&self) -> (Vec<ListedProcess>, Vec<ListedProcess>) {
        let Some(agent) = ListedProcess::agent() else {
            return Default::default();
        };
        let is_first = |process: &ListedProcess| {
            let pid = process.as_child_of(&agent);
            pid.is_some_and(|pid| !self.unrelated.contains(&pid))
        };
        let (mut members, mut others): (Vec<_>, Vec<_>) = ListedProcess::all().partition(is_first);
        let mut next = 0;
        while let Some(parent) = members.get(next).map(|member| member.own[0]) {
            members.extend(others.extract_if(.., |other| other.parent == parent));
            next += 1;
        }
        (members, others)
    }

    /// Asks the command's processes to stop, and kills those that do not. Each is asked once its
    /// parent has gone, so a launcher can stop its workers in its own way.
    pub(super) fn stop(&self) {
        let start = Instant::now();
        let mut asked = self.unrelated.clone();
        while start.elapsed() < GRACE {
            let mut left = children();
            left.retain(|child| !self.unrelated.contains(child));
            if left.is_empty() {
                return;
            }
            for child in left {
                if !asked.contains(&child) {
                    asked.push(child);
                    let _ = rustix::process::kill_process(child, Signal::TERM);
                }
                let _ = rustix::process::waitpid(Some(child), WaitOptions::NOHANG);
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        self.kill();
    }

    /// Kills the command's processes. It uses SIGKILL, because many jobs answer SIGTERM by
    /// overwriting a checkpoint. Only direct children are signalled, one generation at a time,
    /// because their pids cannot have been reused.
    pub(super) fn kill(&self) {
        let start = Instant::now();
        while start.elapsed() < KILL_TIMEOUT {
            let mut left = children();
            left.retain(|child| {
                !self.unrelated.contains(child)
                    && rustix::process::kill_process(*child, Signal::KILL).is_ok()
            });
            if left.is_empty() {
                return;
            }
            std::thread::sleep(Duration::from_millis(2));
            for child in left {
                let _ = rustix::process::waitpid(Some(child), WaitOptions::NOHANG);
            }
        }
    }
}

/// Whether `/proc` numbers processes as we do, and not as a container's host does.
pub(super) fn proc_is_ours() -> bool {
    ListedProcess::agent().is_some_and(|agent| agent.own.len() == 1)
}

fn children() -> Vec<Pid> {
    let Some(agent) = ListedProcess::agent() else {
        return Vec::new();
    };
    ListedProcess::all()
        .filter_map(|process| process.as_child_of(&agent))
        .collect()
}

/// A process as `/proc` numbers it. A container may have been given the `/proc` of its host.
pub(super) struct ListedProcess {
    pub(super) folder: PathBuf,
    /// The user who owns what it creates.
    pub(super) user: u32,
    parent: u32,
    /// Its pid in each namespace, from the namespace of `/proc` to the innermost. It is never empty.
    own: Vec<u32>,
}

impl ListedProcess {
    fn agent() -> Option<Self> {
        Self::read(Path::new("/proc/self"))
    }

    fn all() -> impl Iterator<Item = Self> {
        let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        entries.filter_map(|entry| Self::read(&entry.path()))
    }

    /// Its pid as `parent` knows it, if it is that one's child.
    fn as_child_of(&self, parent: &Self) -> Option<Pid> {
        if self.parent != parent.own[0] {
            return None;
        }
        Pid::from_raw(self.own.get(parent.own.len() - 1)?.cast_signed())
    }

    fn read(folder: &Path) -> Option<Self> {
        let status = std::fs::read(folder.join("status")).ok()?;
        // The name can hold any bytes, but a line break in it is escaped.
        let status = String::from_utf8_lossy(&status);
        let field = |name: &str| -> Option<Vec<u32>> {
            let line = status.lines().find_map(|line| line.strip_prefix(name))?;
            line.split_whitespace().map(|id| id.parse().ok()).collect()
        };
        Some(Self {
            folder: folder.to_owned(),
            user: *field("Uid:")?.last()?,
            parent: *field("PPid:")?.first()?,
            // `NSpid` exists from Linux 4.1.
            own: field("NSpid:").or_else(|| field("Pid:"))?,
        })
    }
}
