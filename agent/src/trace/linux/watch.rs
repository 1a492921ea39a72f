//! Noticing that the command has reached what the user waits for.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use firstcall_report::Nanos;
use firstcall_report::trace::Until;
use regex::Regex;
use rustix::fs::{Mode, OFlags};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, OptionalActions};

use super::log::Log;
use super::now;
use super::port::listeners;
use super::tree::ProcessTree;
use crate::trace::goal::Goal;
use crate::ui;

/// Only the end of a longer line is matched.
const LONGEST_LINE: usize = 8 * 1024;
/// How long output may still arrive after the command's end. A child may keep the stream open.
const DRAIN: Duration = Duration::from_millis(500);

pub(super) struct GoalWatch<'a> {
    sign: Sign<'a>,
    tree: ProcessTree,
}

enum Sign<'a> {
    FirstKernel(&'a Log),
    Port {
        number: u16,
        /// Another program has been seen to listen there.
        taken: Cell<bool>,
    },
    Line {
        progress: Arc<RelayState>,
        /// Disconnects when both streams have ended.
        relays: mpsc::Receiver<()>,
    },
}

/// What the two threads that pass on the output have to tell.
#[derive(Default)]
struct RelayState {
    seen_at: OnceLock<Nanos>,
    /// How many of them are in a write, which a slow reader holds up.
    writing: AtomicUsize,
}

impl<'a> GoalWatch<'a> {
    /// Prepares `command`, before it starts. Unless `quiet`, its output is passed on.
    pub(super) fn new(
        goal: &Goal,
        command: &mut Command,
        log: &'a Result<Arc<Log>, String>,
        quiet: bool,
    ) -> Result<Self> {
        let sign = match (goal, log) {
            (Goal::FirstKernel, Ok(log)) => Sign::FirstKernel(log),
            (Goal::FirstKernel, Err(why)) => bail!("--until-first-kernel needs tracing, but {why}"),
            (Goal::Port(port), _) if !listeners(*port).is_empty() => {
                bail!(
                    "something listens on port {port} already, so --until-port cannot wait for it"
                )
            }
            (Goal::Port(port), _) => Sign::Port {
                number: *port,
                taken: Cell::new(false),
            },
            (Goal::Line(pattern), _) => {
                let progress = Arc::default();
                let (open, relays) = mpsc::channel();
                let start = |ours: BorrowedFd| -> io::Result<OwnedFd> {
                    let (reader, writer) = terminal_like(ours).or_else(|_| pipe())?;
                    let to = if quiet {
                        None
                    } else {
                        ours.try_clone_to_owned().ok()
                    };
                    let pattern = pattern.clone();
                    let progress = Arc::clone(&progress);
                    let open = open.clone();
                    std::thread::Builder::new().spawn(move || {
                        relay(reader.into(), to.map(File::from), &pattern, &progress);
                        drop(open);
                    })?;
                    Ok(writer)
                };
                let failure = "cannot read the command's output";
                command.stdout(start(io::stdout().as_fd()).context(failure)?);
                command.stderr(start(io::stderr().as_fd()).context(failure)?);
                Sign::Line { progress, relays }
            }
        };
        let tree = ProcessTree::adopt_orphans();
        Ok(Self { sign, tree })
    }

    /// Ends the command and its children, in the way that the goal's option promises.
    pub(super) fn stop_command(&self) {
        match self.sign {
            Sign::FirstKernel(_) => self.tree.kill(),
            Sign::Port { .. } | Sign::Line { .. } => self.tree.stop(),
        }
    }

    pub(super) fn until(&self) -> Until {
        match &self.sign {
            Sign::FirstKernel(_) => Until::FirstKernel,
            Sign::Port { .. } => Until::Port,
            Sign::Line { .. } => Until::Line,
        }
    }

    /// How long to wait between looks. The kernel takes about a millisecond to list its sockets, and
    /// finding a socket's owner takes a look at every process.
    pub(super) fn poll(&self) -> Duration {
        Duration::from_millis(match &self.sign {
            Sign::Port { taken, .. } if taken.get() => 100,
            Sign::Port { .. } => 20,
            Sign::FirstKernel(_) | Sign::Line { .. } => 5,
        })
    }

    /// When the goal was reached, if it has been.
    pub(super) fn reached(&self) -> Option<Nanos> {
        match &self.sign {
            Sign::FirstKernel(log) => log.kernel_launched().then(now),
            Sign::Port { number, taken } => self.listens(*number, taken),
            Sign::Line { progress, .. } => progress.seen_at.get().copied(),
        }
    }

    /// The time, if one of the command's own processes listens on `port`.
    fn listens(&self, port: u16, taken: &Cell<bool>) -> Option<Nanos> {
        let found = listeners(port);
        let time = now();
        if found.iter().any(|listener| listener.belongs_to(&self.tree)) {
            return Some(time);
        }
        // A listener that has closed since may have been the command's.
        if !found.is_empty() && !taken.get() && listeners(port) == found {
            taken.set(true);
            ui::note(&format!(
                "firstcall: a program outside the command listens on port {port}, which does not end the wait."
            ));
        }
        None
    }

    /// Passes on the last output of a command that has ended, and says when the line came.
    pub(super) fn drain(&self) -> Option<Nanos> {
        let Sign::Line { progress, relays } = &self.sign else {
            return None;
        };
        while relays.recv_timeout(DRAIN) == Err(RecvTimeoutError::Timeout) {
            if progress.writing.load(Ordering::Relaxed) == 0 {
                break;
            }
        }
        progress.seen_at.get().copied()
    }
}

/// A pseudo-terminal of the size of `ours`, which changes no byte. Into a pipe, most programs would
/// hold their lines back until a buffer is full.
fn terminal_like(ours: BorrowedFd) -> io::Result<(OwnedFd, OwnedFd)> {
    let reader = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC)?;
    pty::unlockpt(&reader)?;
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let writer = rustix::fs::open(pty::ptsname(&reader, Vec::new())?, flags, Mode::empty())?;
    let mut modes = termios::tcgetattr(&writer)?;
    modes.make_raw();
    termios::tcsetattr(&writer, OptionalActions::Now, &modes)?;
    if let Ok(size) = termios::tcgetwinsize(ours) {
        termios::tcsetwinsize(&writer, size)?;
    }
    Ok((reader, writer))
}

fn pipe() -> io::Result<(OwnedFd, OwnedFd)> {
    io::pipe().map(|(reader, writer)| (reader.into(), writer.into()))
}

/// Copies a stream to its end. An unfinished line can match, because a prompt has no newline.
fn relay(mut from: File, mut to: Option<File>, pattern: &Regex, progress: &RelayState) {
    let mut buffer = [0; 8192];
    let mut pending = Vec::new();
    let is_break = |byte: &u8| matches!(byte, b'\n' | b'\r');
    let matches = |line: &[u8]| {
        !line.is_empty()
            && pattern.is_match(&console::strip_ansi_codes(&String::from_utf8_lossy(line)))
    };
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        if progress.seen_at.get().is_none() {
            let time = now();
            pending.extend(&buffer[..length]);
            if pending.split(is_break).any(matches) {
                progress.seen_at.get_or_init(|| time);
            }
            let complete = pending.iter().rposition(is_break).map_or(0, |at| at + 1);
            pending.drain(..complete.max(pending.len().saturating_sub(LONGEST_LINE)));
        }
        progress.writing.fetch_add(1, Ordering::Relaxed);
        to = to.filter(|mut to| to.write_all(&buffer[..length]).is_ok());
        progress.writing.fetch_sub(1, Ordering::Relaxed);
    }
}
