//! Each signal reaches the command once, wherever it was sent, and the terminal works as usual.

use super::python::PYTHON;
use super::*;

/// Prints the number of each signal, and echoes each line of input. Real-time signals are queued
/// and never merged, so with them a second delivery always shows.
const COUNTER: &str = r#"
    #include <signal.h>
    #include <stdio.h>
    #include <unistd.h>
    static void say(int number) { dprintf(1, "signal %d\n", number); }
    int main(int count, char **words) {
        if (count > 1) setpgid(0, 0);
        int numbers[] = {SIGINT, SIGTERM, SIGUSR1, SIGXCPU, 40, 41};
        struct sigaction action = {.sa_handler = say, .sa_flags = SA_RESTART};
        sigfillset(&action.sa_mask);
        for (int n = 0; n < 6; n++) sigaction(numbers[n], &action, 0);
        dprintf(1, "ready\n");
        for (char line[80]; fgets(line, sizeof line, stdin);) dprintf(1, "read %s", line);
    }"#;

/// Starts the counter under the agent. `once(number)` checks that exactly one signal has come: the
/// agent forwards signals in order, so any copy would come before the signal 41 that it sends.
const SENDER: &str = r#"
import os, signal, subprocess, sys
signal.alarm(120)
agent = subprocess.Popen([sys.argv[1], 'explain', './counter', *sys.argv[2:]], text=True,
                         stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)
def expect(line):
    got = agent.stdout.readline()
    assert got == line + '\n', (got, line)
def once(number):
    expect(f'signal {int(number)}')
    agent.send_signal(41)
    expect('signal 41')
def session():
    for pid in map(int, filter(str.isdigit, os.listdir('/proc'))):
        try:
            if os.getsid(pid) == agent.pid: yield pid
        except OSError: pass
expect('ready')
"#;

/// The counter's arguments: it stays in the agent's process group, or makes its own.
const GROUPS: [&[&str]; 2] = [&[], &["own-group"]];

fn drive(script: &str, words: &[&str]) {
    let machine = Machine::new();
    build(&machine, "counter", COUNTER, &[]);
    let mut python = machine.program(&*PYTHON);
    python.args(["-c", script, env!("CARGO_BIN_EXE_firstcall")]);
    RunResult::from(python.args(words).output().unwrap()).ended(0);
}

#[test]
fn a_signal_to_the_group_or_to_the_agent_arrives_once() {
    let script = "
for number in [signal.SIGTERM, signal.SIGUSR1, signal.SIGXCPU, 40] * 5:
    for send in os.killpg, os.kill:
        send(agent.pid, number)
        once(number)";
    for words in GROUPS {
        drive(&[SENDER, script].concat(), words);
    }
}

/// As Slurm and systemd send it, and as `pkill` and `pidof` choose by name.
#[test]
fn a_signal_to_each_matching_process_arrives_once() {
    let script = "
def names(pid): return open(f'/proc/{pid}/cmdline').read() + os.path.basename(os.readlink(f'/proc/{pid}/exe'))
for word in '', 'counter', 'firstcall':
    for pid in sorted(session(), key=lambda pid: pid == agent.pid):
        if word in names(pid): os.kill(pid, 40)
    once(40)";
    for words in GROUPS {
        drive(&[SENDER, script].concat(), words);
    }
}

#[test]
fn a_shell_on_a_terminal_can_interrupt_suspend_and_resume_the_command() {
    let script = r#"
import os, pty, signal, subprocess, sys
signal.alarm(120)
shell, terminal = pty.fork()
if not shell: os.execvp('bash', ['bash', '--norc', '--noediting', '-i'])
seen = ''
def answer(keys, words):
    global seen
    os.write(terminal, keys.encode())
    start = len(seen)
    while words not in seen[start:]: seen += os.read(terminal, 4096).decode()
answer(f"'{sys.argv[1]}' explain ./counter\n", 'ready')
answer('one\n', 'read one')
answer('\x03', 'signal 2')
job = os.tcgetpgrp(terminal)
answer('\x1a', 'Stopped')
# Until the counter has stopped too, it could read what is meant for the shell.
while subprocess.call(f'pgrep -g {job} -r T -x counter'.split()): pass
answer('fg\n', './counter')
answer('two\n', 'read two')
answer('\x04', 'ended with status 0')
assert seen.count('signal 2') == 1, seen
"#;
    drive(script, &[]);
}
