//! The command must not notice that it is being explained, and nor must its caller.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use super::*;
use crate::support::wait_until;

#[test]
fn arguments_streams_and_status_are_untouched() {
    let machine = Machine::new();
    std::fs::write(machine.path("input"), b"in\0\xff").unwrap();
    let script = "cat; printf '[%s]' \"$@\"; echo err >&2; exit 7";
    let mut command =
        machine.command(&["explain", "-o", "summary", "--", "sh", "-c", script, "sh"]);
    command
        .args(["--json", "", "a b", "--"])
        .arg(OsStr::from_bytes(b"\xfe"));
    let output = command
        .stdin(std::fs::File::open(machine.path("input")).unwrap())
        .output()
        .unwrap();
    assert_eq!(output.stdout, b"in\0\xff[--json][][a b][--][\xfe]");
    assert_eq!(output.stderr, b"err\n");
    assert_eq!(output.status.code(), Some(7));
}

#[test]
fn no_form_of_the_summary_goes_to_standard_output() {
    let machine = Machine::new();
    for flag in ["--", "--json", "--markdown"] {
        let ran = machine.agent(&["explain", flag, "echo", "out"]);
        assert_eq!(ran.ended(0).says("never called CUDA").stdout, "out\n");
    }
}

#[test]
fn the_command_inherits_the_same_signal_state_and_descriptors() {
    let machine = Machine::new();
    let agent = format!(
        "{} explain --trace trace --",
        env!("CARGO_BIN_EXE_firstcall")
    );
    for before in ["", "trap '' PIPE HUP CHLD;"] {
        for look in ["grep -E ^Sig[BI] /proc/self/status", "ls /proc/self/fd"] {
            let [plain, traced] = ["", &agent].map(|agent| {
                let script = format!("{before} exec {agent} {look}");
                RunResult::from(
                    machine
                        .program("bash")
                        .args(["-c", &script])
                        .output()
                        .unwrap(),
                )
            });
            assert_eq!(traced.ended(0).stdout, plain.ended(0).stdout);
        }
    }
}

#[test]
fn death_by_a_signal_is_passed_on_after_the_summary() {
    let machine = Machine::new();
    for (name, number) in [("SEGV", 11), ("KILL", 9), ("PIPE", 13), ("TERM", 15)] {
        let script = format!("ulimit -c 0; kill -{name} $$");
        let output = machine
            .command(&["explain", "sh", "-c", &script])
            .output()
            .unwrap();
        assert_eq!(output.status.signal(), Some(number));
        RunResult::from(output).says(&format!("was ended by SIG{name}"));
    }
}

/// An agent whose command has run `setup`, and now waits.
fn waiting(machine: &Machine, setup: &str) -> Child {
    let script = format!("{setup}; echo $$ >draft; mv draft pid; while :; do sleep 0.01; done");
    let mut command = machine.command(&["explain", "--experiments", "sh", "-c", &script]);
    // Under `nohup` the tests inherit an ignored SIGHUP, which no shell can trap.
    // SAFETY: `signal` is async-signal-safe, and the closure calls nothing else.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGHUP, libc::SIG_DFL);
            Ok(())
        });
    }
    let agent = command.stderr(Stdio::piped()).spawn().unwrap();
    wait_until("the command runs", || machine.path("pid").exists());
    agent
}

#[test]
fn a_signal_reaches_the_command_which_decides_what_it_means() {
    for (signal, name) in [
        (Signal::TERM, "TERM"),
        (Signal::HUP, "HUP"),
        (Signal::USR1, "USR1"),
    ] {
        let machine = Machine::new();
        let agent = waiting(&machine, &format!("trap 'exit 42' {name}"));
        kill_process(Pid::from_child(&agent), signal).unwrap();
        RunResult::from(agent.wait_with_output().unwrap())
            .ended(42)
            .says("No experiment was run");
    }
}

#[test]
fn killing_the_agent_kills_the_command() {
    let machine = Machine::new();
    let mut agent = waiting(&machine, ":");
    let pid = std::fs::read_to_string(machine.path("pid")).unwrap();
    agent.kill().and_then(|()| agent.wait()).unwrap();
    let stat = || std::fs::read_to_string(format!("/proc/{}/stat", pid.trim()));
    wait_until("the command is dead", || {
        stat().map_or(true, |stat| stat.contains(") Z "))
    });
}

#[test]
fn a_command_that_cannot_start_gives_a_shells_status_and_spoils_no_file() {
    let machine = Machine::new();
    machine.agent(&["explain", "-o", "old", "true"]).ended(0);
    let old = std::fs::read(machine.path("old")).unwrap();
    let flags = ["explain", "-o", "old", "--trace", "new"];
    machine
        .agent(&[&flags[..], &["absent"]].concat())
        .ended(127)
        .says("cannot run absent");
    machine
        .agent(&[&flags[..], &["./old"]].concat())
        .ended(126)
        .says("Permission denied");
    assert_eq!(std::fs::read(machine.path("old")).unwrap(), old);
    assert!(!machine.path("new").exists());
}

#[test]
fn bad_arguments_are_refused_before_the_command_runs() {
    let machine = Machine::new();
    machine.agent(&["explain"]).ended(2);
    for (flags, status, words) in [
        (&["-o", "absent/file"][..], 1, "cannot write absent/file"),
        (&["--trace", "home"], 1, "cannot write home"),
        (&["-o", "same", "--trace", "./same"], 2, "the same file"),
        (&["--json", "--markdown"], 2, "cannot be used with"),
        (&["--jsno"], 2, "unexpected argument"),
    ] {
        let ran = machine.agent(&[&["explain"], flags, &["touch", "mark"]].concat());
        ran.ended(status).says(words);
    }
    assert!(!machine.path("mark").exists());
}

#[test]
fn a_summary_that_cannot_be_saved_is_shown_and_the_status_kept() {
    let ran = Machine::new().agent(&["explain", "-o", "/dev/full", "sh", "-c", "exit 3"]);
    ran.ended(3)
        .says("cannot write /dev/full")
        .says("never called CUDA");
}
