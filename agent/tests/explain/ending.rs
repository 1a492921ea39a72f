//! The end of the wait: a line, a port, Ctrl-C, and the budget.

use std::net::TcpListener;

use super::python::{PYTHON, explain_script, machine_with};
use super::*;
use crate::support::wait_until;

#[test]
fn a_buffered_line_ends_the_wait_and_the_output_passes_unchanged() {
    let machine = machine();
    let source = r#"#include <stdio.h>
        #include <unistd.h>
        int main() { fputs("loading\n", stderr); usleep(300000); puts("\33[1mready\33[0m on 80"); pause(); }"#;
    build(&machine, "server", source, &[]);
    let (ran, summary) = explain_words(&machine, &["--until-line", r"^ready on \d+$", "./server"]);
    assert_eq!(
        (&*ran.stdout, &*ran.stderr),
        ("\x1b[1mready\x1b[0m on 80\n", "loading\n")
    );
    assert_eq!(
        (&summary["until"], &summary["ending"]["kind"]),
        (&"line".into(), &"stopped".into())
    );
    assert!(millis(&summary["wait_ns"]) >= 300);
}

#[test]
fn a_line_just_before_the_exit_counts_and_a_missing_one_is_noted() {
    let machine = machine();
    let (_, summary) = explain(&machine, "--until-line ready echo ready");
    assert_eq!(summary["until"], "line");
    let (_, summary) = explain(&machine, "--until-line ready echo other");
    assert_eq!(summary["until"], "exit");
    assert!(
        summary["notes"]
            .to_string()
            .contains("never printed the line")
    );
}

#[test]
fn a_slow_reader_gets_all_of_the_output_and_the_last_line_counts() {
    // A pipe holds 64 KiB, so the command can end while the rest still waits for the reader.
    let script = "$0 explain --until-line ready sh -c 'head -c 67000 /dev/zero; echo ready' |
        { sleep 3; wc -c; }";
    let ran = Machine::new().shell(script);
    assert_eq!(
        ran.says("printed the line, and was stopped").stdout,
        "67006\n"
    );
}

#[test]
fn a_job_in_the_background_still_writes_after_the_exit() {
    let machine = Machine::new();
    let job = "(until [ -e go ]; do sleep 0.1; done; echo later && touch saved) &";
    machine.shell(&format!(
        "$0 explain --until-line never sh -c '{job}' >log 2>errors; touch go"
    ));
    wait_until("the job has written", || {
        machine.path("saved").exists()
            && std::fs::read_to_string(machine.path("log")).unwrap() == "later\n"
    });
}

#[test]
fn output_that_cannot_be_written_is_an_error_and_a_closed_pipe_ends_the_command() {
    let machine = Machine::new();
    let ran = machine.shell("$0 explain --until-line never echo lost >/dev/full");
    ran.ended(1).says("cannot write the command's output");
    let ran = machine.shell("$0 explain --until-line never yes | head -n 1");
    assert_eq!(ran.stdout, "y\n");
}

#[test]
fn two_streams_into_one_file_keep_their_order() {
    let lines = "for n in $(seq 50); do echo $n; echo $n >&2; done";
    let script = format!("$0 explain -o summary --until-line never sh -c '{lines}' 2>&1");
    let expected: String = (1..=50).map(|n| format!("{n}\n{n}\n")).collect();
    assert_eq!(Machine::new().shell(&script).stdout, expected);
}

#[test]
fn the_log_of_a_killed_explain_is_removed_by_the_next_and_one_in_use_is_not() {
    let script = r#"mkdir logs; export TMPDIR=$PWD/logs
        count='ls logs | grep -c firstcall-trace-'
        $0 explain sh -c 'kill -9 $PPID'
        eval "$count"
        $0 explain "$0" explain sh -c "$count"
        eval "$count""#;
    assert_eq!(Machine::new().shell(script).stdout, "1\n2\n0\n");
}

#[test]
fn a_server_is_asked_to_stop_once_it_listens_and_is_killed_if_it_does_not() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    let machine = machine_with(&format!(
        "import signal, socket\n\
         signal.signal(signal.SIGTERM, lambda *_: open('asked', 'w').write(str(os.getpid())))\n\
         time.sleep(0.3)\n\
         server = socket.create_server(('127.0.0.1', {port}))\n\
         time.sleep(600)\n"
    ));
    let refused = machine.agent(&["explain", "--until-port", &port.to_string(), "true"]);
    refused.ended(1).says("already");
    drop(taken);
    let summary = explain_script(&machine, &format!("--until-port {port} "));
    assert_eq!(summary["until"], "port");
    assert!(millis(&summary["wait_ns"]) >= 300);
    let pid = std::fs::read_to_string(machine.path("asked")).unwrap();
    assert!(!std::path::Path::new("/proc").join(pid).exists());
}

fn free_port() -> u16 {
    let probe = TcpListener::bind("127.0.0.1:0").unwrap();
    probe.local_addr().unwrap().port()
}

#[test]
fn another_programs_listener_neither_ends_the_wait_nor_meets_the_budget() {
    let machine = Machine::new();
    let port = free_port();
    let script = ":>started; until grep -q 'outside the command' errors; do sleep 0.05; done";
    let mut agent = machine.command(&[
        "explain",
        "--budget",
        "1m",
        "--until-port",
        &port.to_string(),
    ]);
    let errors = std::fs::File::create(machine.path("errors")).unwrap();
    let mut agent = agent
        .args(["sh", "-c", script])
        .stderr(errors)
        .spawn()
        .unwrap();
    wait_until("the command runs", || machine.path("started").exists());
    let _stranger = TcpListener::bind(("127.0.0.1", port)).unwrap();
    assert_eq!(agent.wait().unwrap().code(), Some(3));
    let errors = std::fs::read_to_string(machine.path("errors")).unwrap();
    assert!(errors.contains("never listened"), "{errors}");
}

#[test]
fn a_listener_of_a_daemon_or_of_a_process_that_hides_its_descriptors_counts() {
    const PR_SET_DUMPABLE: i32 = 4;
    for before in [
        "if os.fork(): time.sleep(600)\nos.setsid()\nif os.fork(): os._exit(0)",
        &format!("ctypes.CDLL(None).prctl({PR_SET_DUMPABLE}, 0)"),
    ] {
        let port = free_port();
        let machine = machine_with(&format!(
            "import socket\n{before}\nserver = socket.create_server(('127.0.0.1', {port}))\ntime.sleep(600)\n"
        ));
        // Without its capabilities, root cannot look into every process either.
        let script = format!(
            "setpriv --bounding-set -all $0 explain --budget 1m --until-port {port} {} main.py",
            *PYTHON
        );
        machine
            .unshared(&[], &script)
            .ended(0)
            .says("listened on the port");
    }
}

#[test]
fn a_hung_command_is_stopped_only_if_it_has_a_goal() {
    let mut machine = machine();
    machine
        .script
        .on("cuInit", firstcall_fake_driver::Action::Hang);
    let words = "explain --budget 100ms --until-line never ./program init";
    let ran = machine.agent(&words.split(' ').collect::<Vec<_>>());
    ran.ended(3)
        .says("far over its budget, and was stopped")
        .says("cuInit");
    assert!(!ran.text().contains("Nothing is wrong"));
    let ran = machine.agent(&[
        "explain",
        "--budget",
        "100ms",
        "sh",
        "-c",
        "sleep 6; echo done",
    ]);
    assert_eq!(ran.ended(3).stdout, "done\n");
}

#[test]
fn an_interruption_ends_the_wait_though_the_command_goes_on() {
    let script = "trap 'sleep 1; exit 0' TERM; sh -c \"kill $PPID\"; while :; do sleep 0.05; done";
    let (_, summary) = explain_words(&machine(), &["sh", "-c", script]);
    assert_eq!(summary["until"], "interrupt");
    assert!(millis(&summary["wall_ns"]) >= millis(&summary["wait_ns"]) + 900);
}

#[test]
fn a_hang_up_under_nohup_does_not_end_the_wait() {
    let machine = machine();
    let script = "sh -c \"kill -HUP $PPID\"; sleep 0.5; echo ready";
    let mut nohup = machine.program("nohup");
    nohup
        .args([
            env!("CARGO_BIN_EXE_firstcall"),
            "explain",
            "--json",
            "-o",
            "summary.json",
        ])
        .args(["--until-line", "ready", "sh", "-c", script]);
    RunResult::from(nohup.output().unwrap()).ended(0);
    let summary = read_json(&machine, "summary.json");
    assert_eq!(summary["until"], "line");
    assert!(millis(&summary["wait_ns"]) >= 500);
}

#[test]
fn the_budget_gives_status_3_unless_the_command_failed() {
    let machine = machine();
    for (line, status) in [
        ("--budget 100ms sleep 0.3", 3),
        ("--budget 2m sleep 0.3", 0),
        ("--budget 2m --until-line never true", 3),
        ("--budget 0.001ms false", 1),
        ("--budget 100ms timeout 0.3 sleep 600", 3),
        ("--budget 100ms timeout -s KILL 0.3 sleep 600", 3),
        ("--budget 100ms timeout --preserve-status 0.3 sleep 600", 3),
        ("--budget 2m --until-line never timeout 0.3 sleep 600", 3),
        ("--budget 2m timeout 0.3 sleep 600", 124),
        ("--budget soon true", 2),
        ("--until-line ( true", 2),
        ("--until-line a --until-port 80 true", 2),
    ] {
        let words: Vec<&str> = ["explain"].into_iter().chain(line.split(' ')).collect();
        machine.agent(&words).ended(status);
    }
}
