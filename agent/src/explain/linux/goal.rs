//! Noticing that the command has reached what the user waits for.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::process::Command;
use std::sync::{Arc, OnceLock, mpsc};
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
use crate::explain::args::Goal;

/// Only the end of a longer line is matched.
const LONGEST_LINE: usize = 8 * 1024;
/// How long output may still arrive after the command's end. A child may keep the stream open.
const DRAIN: Duration = Duration::from_millis(500);

pub(super) enum Watch<'a> {
    FirstKernel(&'a Log),
    Port(u16),
    Line {
        seen_at: Arc<OnceLock<Nanos>>,
        /// Disconnects when both streams have ended.
        relays: mpsc::Receiver<()>,
    },
}

impl<'a> Watch<'a> {
    /// Prepares `command`, before it starts. Unless `quiet`, its output is passed on.
    pub(super) fn new(
        goal: &Goal,
        command: &mut Command,
        log: &'a Result<Arc<Log>, String>,
        quiet: bool,
    ) -> Result<Self> {
        Ok(match (goal, log) {
            (Goal::FirstKernel, Ok(log)) => Self::FirstKernel(log),
            (Goal::FirstKernel, Err(why)) => bail!("--until-first-kernel needs tracing, but {why}"),
            (Goal::Port(port), _) if listens(*port) => {
                bail!(
                    "something listens on port {port} already, so --until-port cannot wait for it"
                )
            }
            (Goal::Port(port), _) => Self::Port(*port),
            (Goal::Line(pattern), _) => {
                let (seen_at, (open, relays)) = (Arc::default(), mpsc::channel());
                let start = |ours: BorrowedFd| -> io::Result<OwnedFd> {
                    let (reader, writer) = terminal_like(ours).or_else(|_| pipe())?;
                    let to = ours.try_clone_to_owned().ok().filter(|_| !quiet);
                    let (pattern, seen_at) = (pattern.clone(), Arc::clone(&seen_at));
                    let open = open.clone();
                    std::thread::Builder::new().spawn(move || {
                        relay(reader.into(), to.map(File::from), &pattern, &seen_at);
                        drop(open);
                    })?;
                    Ok(writer)
                };
                let failure = "cannot read the command's output";
                command.stdout(start(io::stdout().as_fd()).context(failure)?);
                command.stderr(start(io::stderr().as_fd()).context(failure)?);
                Self::Line { seen_at, relays }
            }
        })
    }

    pub(super) fn until(&self) -> Until {
        match self {
            Self::FirstKernel(_) => Until::FirstKernel,
            Self::Port(_) => Until::Port,
            Self::Line { .. } => Until::Line,
        }
    }

    /// How long to wait between looks. The kernel takes about a millisecond to list its sockets.
    pub(super) fn poll(&self) -> Duration {
        Duration::from_millis(if matches!(self, Self::Port(_)) { 20 } else { 5 })
    }

    /// When the goal was reached, if it has been.
    pub(super) fn reached(&self) -> Option<Nanos> {
        match self {
            Self::FirstKernel(log) => log.kernel_launched().then(now),
            Self::Port(port) => listens(*port).then(now),
            Self::Line { seen_at, .. } => seen_at.get().copied(),
        }
    }

    /// Passes on the last output of a command that has ended, and says when the line came.
    pub(super) fn drain(&self) -> Option<Nanos> {
        let Self::Line { seen_at, relays } = self else {
            return None;
        };
        let _ = relays.recv_timeout(DRAIN);
        seen_at.get().copied()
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
fn relay(mut from: File, mut to: Option<File>, pattern: &Regex, seen_at: &OnceLock<Nanos>) {
    let (mut buffer, mut pending) = ([0; 8192], Vec::new());
    let is_break = |byte: &u8| matches!(byte, b'\n' | b'\r');
    let matches = |line: &[u8]| {
        !line.is_empty()
            && pattern.is_match(&console::strip_ansi_codes(&String::from_utf8_lossy(line)))
    };
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        if seen_at.get().is_none() {
            let time = now();
            pending.extend(&buffer[..length]);
            if pending.split(is_break).any(matches) {
                seen_at.get_or_init(|| time);
            }
            let complete = pending.iter().rposition(is_break).map_or(0, |at| at + 1);
            pending.drain(..complete.max(pending.len().saturating_sub(LONGEST_LINE)));
        }
        to = to.filter(|mut to| to.write_all(&buffer[..length]).is_ok());
    }
}

/// Whether a TCP socket listens on `port`. No connection is made, so the server sees nothing.
fn listens(port: u16) -> bool {
    const LISTEN: &str = "0A";
    let suffix = format!(":{port:04X}");
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(File::open);
    tables.into_iter().flatten().any(|table| {
        let mut lines = BufReader::new(table).lines().map_while(Result::ok);
        lines.any(|line| {
            let fields: Vec<&str> = line.split_whitespace().take(4).collect();
            matches!(fields[..], [_, local, _, LISTEN] if local.ends_with(&suffix))
        })
    })
}
