//! The end of the wait: a line, a port, Ctrl-C, and the budget.

use std::net::TcpListener;

use super::python::{explain_script, machine_with};
use super::*;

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
        ("--budget soon true", 2),
        ("--until-line ( true", 2),
        ("--until-line a --until-port 80 true", 2),
    ] {
        let words: Vec<&str> = ["explain"].into_iter().chain(line.split(' ')).collect();
        machine.agent(&words).ended(status);
    }
}
