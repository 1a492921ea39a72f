//! In a PID namespace, where ids from outside read as 0 and `/proc` may count another way.

use super::*;

/// With a `/proc` of its own, and with that of the machine.
const PROCS: [&[&str]; 2] = [&["--mount-proc"], &[]];

/// Runs `script` as the first process of a new namespace. The agent is its `$0`.
fn contained(machine: &Machine, proc: &[&str], script: &str) -> RunResult {
    machine.unshared(&[&["--pid", "--fork"], proc].concat(), script)
}

#[test]
fn a_signal_is_passed_on_when_the_session_began_outside() {
    let script = r#"
        "$0" explain sh -c 'trap "exit 42" TERM; :>ready; while :; do sleep 0.01; done' &
        until [ -e ready ]; do sleep 0.01; done
        kill -TERM $!; wait $!"#;
    for proc in PROCS {
        contained(&Machine::new(), proc, script).ended(42);
    }
}

#[test]
fn until_first_kernel_ends_the_commands_processes_and_no_other() {
    let script = format!(
        r#"
        sh -c 'sleep 600 >/dev/null 2>&1 & echo $! >bystander'
        "$0" explain --until-first-kernel sh -c 'setsid sleep 600 & echo $! >orphan; {START} mark'
        for name in bystander orphan; do
            kill -0 "$(cat $name)" 2>/dev/null && echo "$name runs" || echo "$name is gone"
        done"#
    );
    for proc in PROCS {
        let machine = machine();
        let ran = contained(&machine, proc, &script);
        assert_eq!(ran.ended(0).stdout, "bystander runs\norphan is gone\n");
    }
}
