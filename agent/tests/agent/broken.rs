//! Whatever CUDA does, there is a saved report that says what and where.

use std::fs;
use std::path::Path;
use std::process::Stdio;

use firstcall_fake_driver::{Action, When};
use firstcall_report::catalogue::*;
use firstcall_report::{Failure, LibcudaKind, NvmlState, Outcome, Report};

use crate::faults;
use crate::support::{Machine, RunResult, wait_until};

fn failure(report: &Report, outcome: Outcome) -> Failure {
    let series = report.main_series(&FIRST_CALL).unwrap();
    assert_eq!((series.outcome, series.samples_ns.len()), (outcome, 0));
    assert!(
        report
            .measurements
            .iter()
            .all(|s| s.samples_ns.iter().all(|sample| sample.0 > 0))
    );
    series.failure.clone().unwrap()
}

fn is_running(process: u32) -> bool {
    let status = fs::read_to_string(Path::new("/proc").join(process.to_string()).join("stat"));
    status.is_ok_and(|status| !status.contains(") Z "))
}

#[test]
fn an_error_in_any_phase_names_that_phase_and_its_code() {
    for (function, phase) in [
        ("cuInit", &INIT),
        ("cuDeviceGetCount", &QUERY),
        ("cuDevicePrimaryCtxRetain", &CONTEXT),
        ("cuMemAlloc", &FIRST_ALLOC),
        ("cuModuleLoadData", &MODULE_LOAD),
        ("cuLaunchKernel", &FIRST_LAUNCH),
    ] {
        let mut machine = Machine::new();
        machine.script.on(function, Action::Fail(4242));
        let (ran, report) = machine.measure(&[]);
        ran.ended(1).says("error 4242 (not known to this version");
        let failure = failure(&report, Outcome::Failed);
        assert_eq!(
            (failure.phase.as_str(), failure.cuda_error),
            (phase.id, Some(4242))
        );
        assert_eq!(report.main_series(phase).unwrap().outcome, Outcome::Failed);
        assert_eq!(
            report.main_series(&ROUND_TRIP).unwrap().outcome,
            Outcome::Skipped
        );
        assert!(report.median(&LOAD).is_some() && report.gpu.is_some());
        assert_eq!(faults(&report), ["other-error"]);
    }
}

#[test]
fn a_hang_is_cut_off_and_its_process_killed() {
    let mut machine = Machine::new();
    machine.script.on("cuDevicePrimaryCtxRetain", Action::Hang);
    let (ran, report) = machine.measure(&["--timeout", "3"]);
    ran.ended(1).says("no answer within 3 s");
    assert_eq!(failure(&report, Outcome::TimedOut).phase, "context");
    assert_eq!(faults(&report), ["hang-or-crash"]);
    assert!(
        machine
            .calls()
            .iter()
            .all(|(_, process)| !is_running(*process))
    );
}

#[test]
fn a_crash_names_its_signal() {
    let mut machine = Machine::new();
    machine.script.on("cuInit", Action::Crash);
    let (ran, report) = machine.measure(&[]);
    ran.ended(1).says("SIGABRT");
    let failure = failure(&report, Outcome::Crashed);
    assert_eq!((failure.phase.as_str(), failure.signal), ("init", Some(6)));
    assert_eq!(faults(&report), ["hang-or-crash"]);
}

#[test]
fn a_later_failure_keeps_the_samples_before_it() {
    let mut machine = Machine::new();
    machine
        .script
        .when(When::AfterStarts(2), "cuInit", Action::Crash);
    let (ran, report) = machine.measure(&[]);
    ran.ended(0).says("A later attempt failed");
    let mut sound = report.clone();
    sound
        .measurements
        .iter_mut()
        .for_each(|series| series.failure = None);
    assert_eq!(
        firstcall::compare::pair::reports(&sound, &report).broke[0],
        FIRST_CALL.name
    );
    assert_eq!(report.main_series(&FIRST_CALL).unwrap().samples_ns.len(), 2);
    assert_eq!(faults(&report), ["hang-or-crash"]);
}

#[test]
fn one_probes_failure_does_not_stop_the_others() {
    let mut machine = Machine::with_libraries();
    machine.script.gpus[0].fit(16_000);
    machine
        .script
        .on("cuMemAllocHost", Action::Crash)
        .on("cuCtxCreate", Action::Fail(2));
    machine.script.on("result_of_scal", Action::Fail(1));
    let (ran, report) = machine.measure(&["--quick", "--only", "bandwidth,lu,stall,jit"]);
    ran.ended(0).says("the factorisation is wrong");
    let outcomes =
        [&BANDWIDTH_TO_HOST, &LU, &STALL, &JIT].map(|m| report.main_series(m).unwrap().outcome);
    assert_eq!(
        outcomes,
        [
            Outcome::Crashed,
            Outcome::Failed,
            Outcome::Failed,
            Outcome::Measured
        ]
    );
}

#[test]
fn a_wrong_kernel_result_is_a_failure_and_fails_a_comparison() {
    let mut machine = Machine::new();
    machine.script.on("cuInit", Action::Sleep(50_000));
    let (_, mut good) = machine.measure(&["--quick"]);
    good.measurements.truncate(1);
    let key = firstcall_report::SecretKey::from_seed([1; 32]);
    fs::write(
        machine.path("good.json"),
        firstcall_report::SignedReport::sign(&good, &key)
            .unwrap()
            .to_json(),
    )
    .unwrap();
    machine.script.on("result", Action::Fail(1));
    let (ran, report) = machine.measure(&[]);
    ran.ended(1).says("wrong result");
    assert_eq!(failure(&report, Outcome::Failed).phase, "first_launch");
    machine
        .agent(&["compare", "good.json", "report.json"])
        .ended(1)
        .says("the first launch fails")
        .says("CUDA does not start in B.");
}

#[test]
fn a_comparison_fails_for_as_long_as_cuda_does_not_start() {
    let mut machine = Machine::new();
    machine.agent(&["--quick", "-o", "works.json"]).ended(0);
    machine.script.on("cuInit", Action::Fail(100));
    machine.agent(&["--quick", "-o", "broken.json"]).ended(1);
    machine
        .agent(&["compare", "broken.json", "broken.json"])
        .ended(1)
        .says("CUDA starts in neither");
    machine
        .agent(&["compare", "broken.json", "works.json"])
        .says("CUDA starts in B, but did not in A");
}

#[test]
fn no_driver_and_no_gpu_are_told_apart() {
    let mut machine = Machine::new();
    machine.script.gpus.clear();
    let (ran, report) = machine.measure(&[]);
    ran.ended(1)
        .says("cuInit gives error 100, and the cause is unknown");
    assert_eq!(
        (failure(&report, Outcome::Failed).cuda_error, report.gpu),
        (Some(100), None)
    );

    // A file that is no library stops the loader's search, so a real driver cannot be found either.
    fs::write(machine.path("lib/libcuda.so.1"), "").unwrap();
    fs::write(machine.path("lib/libnvidia-ml.so.1"), "").unwrap();
    machine.file("proc/driver/nvidia/version", "");
    let (ran, report) = machine.measure(&[]);
    ran.ended(1).says("no NVIDIA driver is installed");
    assert_eq!(
        (
            failure(&report, Outcome::Failed).phase.as_str(),
            report.driver
        ),
        ("load", None)
    );
}

#[test]
fn a_stub_is_named_only_where_programs_would_load_it() {
    let mut machine = Machine::new();
    fs::write(machine.path("lib/libcuda.so"), "only for the linker").unwrap();
    machine.agent(&["--quick"]).ended(0);
    machine.script.on("cuInit", Action::Fail(34));
    let (ran, report) = machine.measure(&[]);
    ran.ended(1).says("the toolkit's stub");
    assert_eq!(faults(&report), ["wrong-libcuda"]);
    assert_eq!(report.system.libcuda.unwrap().kind, LibcudaKind::Stub);
}

#[test]
fn a_missing_symbol_is_named() {
    let machine = Machine::new();
    let file = machine.path("lib/libcuda.so.1");
    let mut library = fs::read(&file).unwrap();
    let name = b"cuModuleLoadData\0";
    while let Some(at) = library.windows(name.len()).position(|bytes| bytes == name) {
        library[at] = b'x';
    }
    fs::write(file, library).unwrap();
    let (ran, report) = machine.measure(&[]);
    ran.ended(1).says("has no function cuModuleLoadData");
    assert_eq!(failure(&report, Outcome::Failed).phase, "module_load");
}

#[test]
fn without_nvml_its_facts_are_unknown() {
    let mut machine = Machine::new();
    machine.file(
        "proc/driver/nvidia/version",
        "NVRM version: NVIDIA UNIX x86_64 Kernel Module  520.56.06  Thu",
    );
    machine
        .script
        .on("nvmlInit", Action::Crash)
        .on("cuInit", Action::Print("a chatty driver".into()));
    assert_eq!(
        machine.measure(&["--quick", "--force"]).1.system.nvml,
        Some(NvmlState::Failed)
    );
    fs::write(machine.path("lib/libnvidia-ml.so.1"), "").unwrap();
    let (ran, report) = machine.measure(&["--quick", "--force"]);
    ran.ended(0);
    assert_eq!(report.system.nvml, Some(NvmlState::Missing));
    assert_eq!(
        (report.conditions.persistence, report.conditions.busy),
        (None, None)
    );
    assert_eq!(report.driver.unwrap().version, "520.56.06");
    assert_eq!(report.gpu.unwrap().memory_mib, Some(16_384));
}

#[test]
fn no_child_outlives_the_agent() {
    for signal in ["-INT", "-TERM", "-KILL"] {
        let mut machine = Machine::new();
        machine.script.on("cuInit", Action::Hang);
        let agent = machine
            .command(&[])
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        wait_until("the child hangs", || {
            machine.calls().iter().any(|call| call.0 == "cuInit")
        });
        machine
            .program("sh")
            .args(["-c", &format!("kill {signal} {}", agent.id())])
            .status()
            .unwrap();
        let ran = RunResult::from(agent.wait_with_output().unwrap());
        wait_until("the child is gone", || {
            machine.calls().iter().all(|call| !is_running(call.1))
        });
        if signal != "-KILL" {
            ran.ended(130).says("Interrupted");
            assert_eq!(fs::read_dir(machine.path("tmp")).unwrap().count(), 0);
        }
    }
}

#[test]
fn a_suspended_agent_does_not_take_the_pause_for_a_hang() {
    let mut machine = Machine::new();
    machine.script.on("cuInit", Action::Sleep(300_000));
    let mut command = machine.command(&["--quick", "--timeout", "3"]);
    let agent = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    wait_until("a child starts", || {
        machine.calls().iter().any(|call| call.0 == "cuInit")
    });
    let pause = format!("kill -STOP {0}; sleep 4; kill -CONT {0}", agent.id());
    machine.program("sh").args(["-c", &pause]).status().unwrap();
    assert!(
        !RunResult::from(agent.wait_with_output().unwrap())
            .ended(0)
            .text()
            .contains("timed out")
    );
}

#[test]
fn a_hang_ends_its_probe() {
    let outcomes = |machine: &Machine, probe: &str, metric: &str| -> Vec<Outcome> {
        let (_, report) = machine.measure(&["--quick", "--only", probe, "--timeout", "2"]);
        let series = report.measurements.iter().filter(|s| s.metric == metric);
        series.map(|series| series.outcome).collect()
    };
    let mut machine = Machine::with_libraries();
    machine
        .install("lib/libcudart.so.12")
        .script
        .on("cudaFree", Action::Hang);
    assert_eq!(
        outcomes(&machine, "runtime", "runtime_init"),
        [Outcome::TimedOut]
    );

    let mut machine = Machine::new();
    machine
        .script
        .when(When::AfterStarts(3), "cuInit", Action::Hang);
    assert_eq!(
        outcomes(&machine, "parallel", "parallel_start"),
        [Outcome::TimedOut, Outcome::Skipped, Outcome::Skipped]
    );
}
