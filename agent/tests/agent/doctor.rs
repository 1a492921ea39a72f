//! `doctor` and `hold`. The scripted savings are large, so that a loaded test machine cannot blur
//! them. How noise is judged is tested on fixed numbers, in the report crate.

use std::process::Stdio;

use firstcall_diagnosis::{Status, Verdict, diagnose};
use firstcall_fake_driver::{Action, Gpu, When};
use firstcall_report::catalogue::INIT;
use firstcall_report::{Change, Profile, Report, stats};

use crate::support::{Machine, RunResult, wait_until};
use crate::{MS, faults, found, ms};

fn set(name: &str, value: &str) -> When {
    When::Env(name.into(), Some(value.into()))
}

#[track_caller]
fn assert_proven(report: &Report, cause: &str) {
    assert_eq!(
        found(report, cause).map(|finding| finding.status),
        Some(Status::Proven),
        "{cause}"
    );
}

#[test]
fn it_finds_a_saving_on_a_healthy_machine_and_leaves_the_queues_alone() {
    let mut machine = Machine::new();
    let default_queues = When::Env("CUDA_DEVICE_MAX_CONNECTIONS".into(), None);
    machine
        .script
        .when(When::Unheld, "cuInit", Action::Sleep(250 * MS))
        .when(
            default_queues,
            "cuDevicePrimaryCtxRetain",
            Action::Sleep(100 * MS),
        );
    let (ran, report) = machine.measure(&["doctor"]);
    assert_eq!(
        (report.profile, diagnose(&report).verdict),
        (Some(Profile::Doctor), Verdict::Healthy)
    );
    assert_proven(&report, "no-holder");
    ran.ended(0).says("99% interval").says("firstcall hold &");
    assert!(!ran.text().contains("CUDA_DEVICE_MAX_CONNECTIONS"));
}

#[test]
fn it_tries_together_what_helped_alone() {
    let mut machine = Machine::new();
    let many_queues = set("CUDA_DEVICE_MAX_CONNECTIONS", "32");
    machine
        .env("CUDA_DEVICE_MAX_CONNECTIONS", "32")
        .script
        .when(When::Unheld, "cuInit", Action::Sleep(250 * MS))
        .when(
            many_queues,
            "cuDevicePrimaryCtxRetain",
            Action::Sleep(250 * MS),
        );
    let (ran, report) = machine.measure(&["doctor"]);
    let together = report.experiments.last().unwrap();
    assert!(together.changes.len() == 2 && together.changes[0] == Change::Holder);
    assert_eq!(
        together.baseline.samples_ns.len(),
        together.changed.samples_ns.len()
    );
    assert!(stats::median(&together.baseline.samples_ns) >= ms(500));
    ran.says("Lines to paste unset CUDA_DEVICE_MAX_CONNECTIONS")
        .says("firstcall hold & With all of them together");
}

#[test]
fn it_rules_out_persistence_where_a_holder_saves_nothing() {
    let mut machine = Machine::new();
    machine.script.on("cuInit", Action::Sleep(1_400 * MS)).gpus[0].persistence = false;
    let (ran, report) = machine
        .env("CUDA_DEVICE_MAX_CONNECTIONS", "1")
        .measure(&["doctor"]);
    ran.ended(0)
        .says("Ruled out - \"The driver is not kept loaded");
    assert_eq!(
        (faults(&report), diagnose(&report).remedy),
        (vec!["unexplained-delay"], None)
    );
    assert_eq!(found(&report, "no-holder"), None);
}

#[test]
fn it_proves_each_planted_setting() {
    for (cause, name, value, function) in [
        (
            "work-queues",
            "CUDA_DEVICE_MAX_CONNECTIONS",
            "32",
            "cuDevicePrimaryCtxRetain",
        ),
        (
            "eager-loading",
            "CUDA_MODULE_LOADING",
            "EAGER",
            "cublasCreate",
        ),
        ("jit-cache", "CUDA_CACHE_DISABLE", "1", "jit"),
        ("slowing-setting", "LD_PRELOAD", "libm.so.6", "cuInit"),
    ] {
        let mut machine = Machine::with_libraries();
        machine
            .env(name, value)
            .script
            .when(set(name, value), function, Action::Sleep(200 * MS));
        let (ran, report) = machine.measure(&["doctor"]);
        ran.ended(0).says("Lines to paste");
        assert_proven(&report, cause);
        assert_eq!(faults(&report), [cause]);
    }
}

#[test]
fn it_hides_the_other_gpus() {
    let mut machine = Machine::new();
    machine.script.gpus.push(Gpu {
        uuid: "b".repeat(32),
        ..Gpu::default()
    });
    machine
        .script
        .when(When::SeveralVisible, "cuInit", Action::Sleep(200 * MS));
    let (ran, report) = machine
        .env("CUDA_DEVICE_MAX_CONNECTIONS", "1")
        .measure(&["doctor", "--device", "1"]);
    assert_proven(&report, "many-gpus");
    ran.says("export CUDA_VISIBLE_DEVICES=1");
}

#[test]
fn it_starts_a_broken_cuda_with_the_right_library() {
    let mut machine = Machine::new();
    std::fs::create_dir(machine.path("stubs")).unwrap();
    std::fs::write(
        machine.path("stub.c"),
        "int cuInit(unsigned flags) { return 34; }",
    )
    .unwrap();
    let compile = ["-shared", "-fPIC", "-o", "stubs/libcuda.so.1", "stub.c"];
    assert!(
        machine
            .program("cc")
            .args(compile)
            .status()
            .unwrap()
            .success()
    );
    std::fs::rename(
        machine.path("lib/libcuda.so.1"),
        machine.path("lib/libcuda.so.580.178.04"),
    )
    .unwrap();
    std::os::unix::fs::symlink("libcuda.so.580.178.04", machine.path("lib/libcuda.so.1")).unwrap();
    let folders = format!(
        "{}:{}",
        machine.path("stubs").display(),
        machine.path("lib").display()
    );
    let (ran, report) = machine.env("LD_LIBRARY_PATH", folders).measure(&["doctor"]);
    ran.ended(1)
        .says("With the driver's own libcuda")
        .says("where it failed before");

    // The line that it gives must really fix the machine.
    let line = ran
        .stdout
        .lines()
        .find(|line| line.contains("export LD_LIBRARY_PATH"))
        .unwrap();
    assert!(
        !format!("{report:?}").contains("/tmp"),
        "the report has no path"
    );
    let fixed = format!("{line}; {} --quick", env!("CARGO_BIN_EXE_firstcall"));
    RunResult::from(machine.program("sh").args(["-c", &fixed]).output().unwrap()).ended(0);
}

#[test]
fn it_unhides_gpus_unless_a_scheduler_hid_them() {
    let mut machine = Machine::new();
    let (ran, _) = machine.env("CUDA_VISIBLE_DEVICES", "").measure(&["doctor"]);
    ran.ended(1)
        .says("Lines to paste unset CUDA_VISIBLE_DEVICES");
    assert_eq!(
        machine
            .env("SLURM_JOB_ID", "7")
            .measure(&["doctor"])
            .1
            .experiments,
        []
    );
}

#[test]
fn hold_speeds_other_programs_up_until_it_is_stopped() {
    let mut machine = Machine::new();
    machine
        .script
        .when(When::Unheld, "cuInit", Action::Sleep(400 * MS));
    let output = std::fs::File::create(machine.path("hold.txt")).unwrap();
    let mut hold = machine
        .command(&["hold"])
        .stdout(output)
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_until("it holds", || {
        std::fs::read_to_string(machine.path("hold.txt"))
            .unwrap()
            .contains("Holding")
    });
    assert_eq!(machine.calls().len(), 1, "it creates no context");
    let held = machine.measure(&["--quick"]).1.median(&INIT);
    machine
        .program("sh")
        .args(["-c", &format!("kill {}", hold.id())])
        .status()
        .unwrap();
    assert!(hold.wait().unwrap().success());
    let after = machine.measure(&["--quick"]).1.median(&INIT);
    assert!(after >= ms(400) && held < after);

    machine.script.on("cuInit", Action::Fail(100));
    machine.agent(&["hold"]).ended(1).says("error 100");
}

#[test]
fn a_failure_that_passes_by_itself_blames_no_setting() {
    let mut machine = Machine::new();
    machine
        .script
        .when(When::BeforeStarts(2), "cuInit", Action::Fail(999));
    let (ran, report) = machine
        .env("CUDA_LAUNCH_BLOCKING", "1")
        .measure(&["doctor"]);
    ran.says("may be chance");
    assert_eq!(faults(&report), ["other-error"]);
    assert_eq!(diagnose(&report).remedy, None);
}

#[test]
fn a_setting_is_ruled_out_if_cuda_fails_without_it_too() {
    let mut machine = Machine::new();
    machine.script.on("cuInit", Action::Fail(999));
    let (ran, report) = machine
        .env("CUDA_LAUNCH_BLOCKING", "1")
        .measure(&["doctor"]);
    ran.says("it still fails");
    assert_eq!(found(&report, "slowing-setting"), None);
}

#[test]
fn it_passes_over_a_cublas_that_does_not_start() {
    let mut machine = Machine::new();
    machine
        .install("a/libcublas.so.13")
        .install("b/libcublas.so.12");
    std::fs::write(machine.path("a/libcublas.so.13"), "no library").unwrap();
    let eager = set("CUDA_MODULE_LOADING", "EAGER");
    machine
        .script
        .when(eager, "cublasCreate", Action::Sleep(200 * MS));
    machine.env("CUDA_MODULE_LOADING", "EAGER");
    let (_, report) = machine.measure(&["doctor", "--cuda-libs", "a", "--cuda-libs", "b"]);
    assert_proven(&report, "eager-loading");
}

#[test]
fn with_json_it_tells_its_findings_and_what_it_left_out_on_standard_error() {
    let mut machine = Machine::new();
    machine.env("CUDA_MODULE_LOADING", "EAGER");
    let (ran, _) = machine.measure(&["doctor", "--json"]);
    ran.says("Modules load eagerly (suspected")
        .says("--cuda-libs): CUDA_MODULE_LOADING=LAZY.");
    assert_eq!(
        ran.stdout.trim().as_bytes(),
        machine.saved("report.json").payload()
    );
}
