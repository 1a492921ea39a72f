//! Other work on the CPUs or the GPU, at any time in a run.

use firstcall_fake_driver::Action;
use firstcall_report::validity::{Starvation, starvation};

use crate::support::{Machine, RunResult};
use crate::{MS, faults};

/// Runs the agent on one CPU, which two busy loops share from when the shell command `until` succeeds.
fn beside_busy_loops(machine: &mut Machine, until: &str, args: &str) -> RunResult {
    machine.file("proc/self/schedstat", "1000000 0 1\n");
    let script = format!(
        r#"taskset -pc "$(cut -d' ' -f39 /proc/$$/stat)" $$
        for n in 1 2; do
            timeout 60 sh -c 'until {until}; do sleep 0.05; done
                ln -sf /proc/self/schedstat root/proc/self/schedstat
                while :; do :; done' &
            loops="$loops $!"
        done
        "$0" {args} --output report.json; kill $loops"#
    );
    let mut shell = machine.program("sh");
    shell.args(["-c", &script, env!("CARGO_BIN_EXE_firstcall")]);
    shell.output().unwrap().into()
}

#[test]
fn a_start_that_waits_for_a_cpu_does_not_count() {
    let mut machine = Machine::new();
    machine.script.on("cuInit", Action::Spin(200 * MS));
    beside_busy_loops(&mut machine, "true", "--quick")
        .says("This run does not count")
        .says("the CPUs were so busy that it waited");
}

#[test]
fn a_load_that_begins_after_the_start_ups_spoils_the_run_and_its_comparison() {
    let mut machine = Machine::new();
    machine.script.on("cuCtxSynchronize", Action::Spin(100));
    // The fourth process to start CUDA is the first after the three start-ups.
    let until = r#"[ "$(grep -sc cuInit calls)" -ge 4 ]"#;
    beside_busy_loops(&mut machine, until, "--quick")
        .says("This run does not count")
        .says("the probes had to wait for one");
    let loaded = machine.saved("report.json");
    assert!(matches!(
        starvation(loaded.report()),
        Some(Starvation::Waited(_))
    ));

    // Fixed counters keep the quiet run quiet, whatever else this machine is doing.
    std::fs::remove_file(machine.path("root/proc/self/schedstat")).unwrap();
    machine.file("proc/self/schedstat", "100000000 1000000 1\n");
    (machine.agent(&["--quick", "-o", "quiet.json"]).ended(0)).says("Nothing is wrong");
    let ran = machine.agent(&["compare", "quiet.json", "report.json"]);
    ran.ended(1)
        .says("CPUs busy: no -> yes")
        .says("Run B does not count. The CPUs were too busy");
    assert!(!ran.stdout.contains("slower") && !ran.stdout.contains("same"));
}

#[test]
fn a_job_that_wakes_during_the_run_spoils_it() {
    for args in [&["--only", "latency"][..], &["--quick"], &["doctor"]] {
        let mut machine = Machine::new();
        let gpu = &mut machine.script.gpus[0];
        // Its process is there from the start, as a notebook's is.
        (gpu.processes, gpu.utilization, gpu.idle_until_starts) = (1, 97, 2);
        let (ran, report) = machine.measure(args);
        ran.says("This run does not count");
        assert_eq!(faults(&report), ["busy-gpu"]);
    }
}

#[test]
fn a_quick_run_knows_an_unlisted_job_from_its_own_load_by_the_memory() {
    for (job_mib, expected) in [(500, &["busy-gpu"][..]), (0, &[])] {
        let mut machine = Machine::new();
        let gpu = &mut machine.script.gpus[0];
        gpu.utilization = 97;
        gpu.idle_until_starts = 2;
        gpu.job_mib = job_mib;
        let (_, report) = machine.measure(&["--quick"]);
        assert_eq!(faults(&report), expected);
    }
}

#[test]
fn with_json_a_run_that_does_not_count_still_says_so() {
    let mut machine = Machine::new();
    (
        machine.script.gpus[0].processes,
        machine.script.gpus[0].utilization,
    ) = (1, 97);
    let ran = machine.agent(&["--quick", "--force", "--json"]);
    assert!(ran.ended(0).stderr.contains("This run does not count"));
}
