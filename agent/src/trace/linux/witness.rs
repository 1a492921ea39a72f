//! Tells a signal that was sent to the agent alone from one that the command has received too.
//!
//! The kernel does not say which it was. Nor can the command have a process group of its own, which
//! would take the terminal from the rest of a pipeline. So idle processes stand beside the command,
//! and are asked what has reached them.
//!
//! They run `tracer/witness.c` and not the agent, so that `pkill firstcall` and `pidof` pass them over.

use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use libc::{c_int, pid_t};

/// Only a witness that someone has stopped takes this long.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);

/// A witness is `None` if it could not be started, or has stopped answering.
#[derive(Default)]
pub(super) struct Witnesses {
    in_our_group: Option<Witness>,
    /// It stands for a command that has left our group. Slurm and systemd signal every process.
    in_own_group: Option<Witness>,
}

impl Witnesses {
    pub(super) fn start(tracer: &Path, beside: &Command) -> Self {
        Self {
            in_our_group: Witness::start(tracer, beside, false).ok(),
            in_own_group: Witness::start(tracer, beside, true).ok(),
        }
    }

    /// Whether `sender` has sent `signal` to the rest of our group, if that is known.
    pub(super) fn saw_in_group(&mut self, signal: c_int, sender: pid_t) -> Option<bool> {
        ask(&mut self.in_our_group, signal, sender)
    }

    pub(super) fn saw_outside_group(&mut self, signal: c_int, sender: pid_t) -> bool {
        ask(&mut self.in_own_group, signal, sender).unwrap_or(false)
    }
}

fn ask(witness: &mut Option<Witness>, signal: c_int, sender: pid_t) -> Option<bool> {
    let answer = witness.as_mut()?.received(signal, sender).ok();
    // A late answer would be taken for that of the next question.
    if answer.is_none() {
        *witness = None;
    }
    answer
}

struct Witness {
    process: Child,
    socket: UnixStream,
}

impl Witness {
    fn start(tracer: &Path, beside: &Command, own_group: bool) -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        socket.set_read_timeout(Some(ANSWER_TIMEOUT))?;
        let mut command = Command::new(tracer);
        // With the command's words, a `pkill -f` that finds the command finds the witness too.
        command
            .arg0("signal-witness")
            .arg(beside.get_program())
            .args(beside.get_args())
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        if own_group {
            command.process_group(0);
        }
        super::signal_mask::block_all_in(&mut command);
        let process = command.spawn()?;
        Ok(Self { process, socket })
    }

    /// Whether `sender` has sent it `signal` too. Each signal that it receives counts once.
    fn received(&mut self, signal: c_int, sender: pid_t) -> io::Result<bool> {
        self.socket.write_all(&signal.to_ne_bytes())?;
        let mut answer = [0; size_of::<pid_t>()];
        self.socket.read_exact(&mut answer)?;
        Ok(pid_t::from_ne_bytes(answer) == sender)
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        // One that has died may have been reaped with the command, and its pid be another's.
        if let Ok(None) = self.process.try_wait() {
            let _ = self.process.kill();
            let _ = self.process.wait();
        }
    }
}
