//! One running child, as the parent sees it.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use firstcall_report::{Outcome, catalogue};

use crate::measure::protocol::{ChildEvent, EVENT_PREFIX, ProbeError};
use crate::os;

/// How often a waiting parent checks for Ctrl-C and for the timeout.
const TICK: Duration = Duration::from_millis(100);
/// A process stuck inside the driver ignores even SIGKILL. After this long it is left behind.
const KILL_GRACE: Duration = Duration::from_secs(3);

/// Dropping it kills the child.
pub(crate) struct ChildProcess {
    child: Child,
    events: Receiver<ChildEvent>,
    timeout: Duration,
    /// The step under way, and how long we have waited for it. That is counted in ticks, not by the
    /// clock, so that time spent suspended (Ctrl-Z, a closed lid) is not taken for a hang.
    step: String,
    waited: Duration,
    abandoned: bool,
}

/// What a child did while we waited.
pub(super) enum Poll {
    Event(ChildEvent),
    /// Nothing yet.
    Pending,
    /// The child exited without a final event, or timed out.
    Failed(ProbeError),
}

impl ChildProcess {
    pub(super) fn spawn(command: &mut Command, timeout: Duration) -> std::io::Result<Self> {
        let command = command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = os::spawn(command.stderr(Stdio::null()))?;
        let (sender, events) = mpsc::channel();
        let output = child.stdout.take();
        let process = Self {
            child,
            events,
            timeout,
            step: catalogue::LOAD.id.to_owned(),
            waited: Duration::ZERO,
            abandoned: false,
        };
        std::thread::Builder::new().spawn(move || output.map(|output| forward(output, &sender)))?;
        Ok(process)
    }

    /// Answers a child that is ready. If it has died, the next wait finds that out.
    pub(crate) fn send_line(&mut self, line: &str) {
        self.waited = Duration::ZERO;
        if let Some(input) = &mut self.child.stdin {
            let _ = input.write_all(format!("{line}\n").as_bytes());
        }
    }

    /// Tells a child that is ready to finish.
    pub(crate) fn close_stdin(&mut self) {
        self.waited = Duration::ZERO;
        self.child.stdin = None;
    }

    pub(crate) fn has_ended(&mut self) -> bool {
        !matches!(self.child.try_wait(), Ok(None))
    }

    pub(super) fn step(&self) -> (&str, Duration) {
        (&self.step, self.waited)
    }

    pub(super) fn next(&mut self) -> Poll {
        match self.events.recv_timeout(TICK) {
            Ok(ChildEvent::Step(step)) => {
                self.step = step;
                self.waited = Duration::ZERO;
                Poll::Pending
            }
            Ok(ChildEvent::Failed(error)) => Poll::Event(ChildEvent::Failed(self.in_step(error))),
            Ok(event) => Poll::Event(event),
            Err(RecvTimeoutError::Timeout) => self.check_timeout(),
            Err(RecvTimeoutError::Disconnected) => match self.wait(TICK) {
                Some(status) => Poll::Failed(self.in_step(died(status))),
                None => self.check_timeout(),
            },
        }
    }

    /// Call this after the child's final event. It returns `Done` once the child has exited
    /// successfully. Until then the driver is still releasing the GPU, which would disturb the next
    /// sample.
    pub(super) fn end(&mut self) -> Poll {
        match self.wait(TICK) {
            Some(status) if status.success() => Poll::Event(ChildEvent::Done),
            Some(status) => Poll::Failed(self.in_step(died(status))),
            None => self.check_timeout(),
        }
    }

    fn check_timeout(&mut self) -> Poll {
        self.waited += TICK;
        if self.waited < self.timeout {
            return Poll::Pending;
        }
        self.kill();
        let left = if self.abandoned {
            ", and the process could not be killed"
        } else {
            ""
        };
        let reason = format!("no answer within {} s{left}", self.timeout.as_secs_f64());
        Poll::Failed(self.in_step(ProbeError::new(Outcome::TimedOut, reason)))
    }

    fn in_step(&self, mut error: ProbeError) -> ProbeError {
        error.failure.phase.clone_from(&self.step);
        error
    }

    fn kill(&mut self) {
        if !self.abandoned {
            let _ = self.child.kill();
            self.abandoned = self.wait(KILL_GRACE).is_none();
        }
    }

    fn wait(&mut self, timeout: Duration) -> Option<ExitStatus> {
        let start = Instant::now();
        loop {
            match self.child.try_wait() {
                Ok(None) if start.elapsed() < timeout => {
                    std::thread::sleep(Duration::from_micros(500));
                }
                other => return other.ok().flatten(),
            }
        }
    }
}

impl Drop for ChildProcess {
    fn drop(&mut self) {
        self.kill();
    }
}

fn forward(output: ChildStdout, events: &Sender<ChildEvent>) {
    let lines = BufReader::new(output).split(b'\n').map_while(Result::ok);
    for line in lines {
        let json = line.strip_prefix(EVENT_PREFIX.as_bytes());
        if let Some(event) = json.and_then(|json| serde_json::from_slice(json).ok()) {
            let _ = events.send(event);
        }
    }
}

fn died(status: ExitStatus) -> ProbeError {
    let (signal, cause) = match os::crash(status) {
        Some((signal, cause)) => (Some(signal), cause),
        None => (None, format!("exit status {}", status.code().unwrap_or(-1))),
    };
    let mut error = ProbeError::new(Outcome::Crashed, format!("the process ended with {cause}"));
    error.failure.signal = signal;
    error
}
