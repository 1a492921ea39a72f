//! The five threads on NVIDIA's developer forum that firstcall began with. The fake driver plays
//! each, scaled down where it was long.

use firstcall_diagnosis::{Verdict, diagnose};
use firstcall_fake_driver::Action;
use firstcall_report::catalogue::*;
use firstcall_report::{Outcome, stats};

use crate::support::Machine;
use crate::{MS, faults, found, ms};

/// 1.43 s to start a GTX 580, which keeping the driver loaded did not change.
#[test]
fn a_slow_context_is_located_and_its_cause_left_unknown() {
    let mut machine = Machine::with_libraries();
    machine
        .script
        .on("cuDevicePrimaryCtxRetain", Action::Sleep(900 * MS))
        .on("cudaFree", Action::Sleep(900 * MS));
    machine.script.gpus[0].persistence = false;
    let (ran, report) = machine.measure(&["--quick", "--only", "runtime"]);
    assert!(report.median(&CONTEXT) >= ms(900) && report.median(&RUNTIME_INIT) >= ms(900));
    assert_eq!(faults(&report), ["unexplained-delay"]);
    ran.ended(0)
        .says("goes into creating a context, and the cause is unknown")
        .says("sets driver 580.178.04 against others");
}

/// 13.37 s at full CPU and then 3 µs, with nouveau loaded and a second card only in lspci.
#[test]
fn thirteen_seconds_names_nouveau_and_the_missing_card() {
    let mut machine = Machine::new();
    machine.script.on("cuInit", Action::Spin(2_100 * MS)).gpus[0].persistence = false;
    machine
        .file("proc/modules", "nouveau 1 0 - Live\nnvidia 1 0 - Live\n")
        .pci_card(2, Some("nouveau"));
    let (ran, report) = machine.measure(&["--quick", "--only", "bandwidth"]);
    assert!(
        report.median(&INIT) >= ms(2_100) && report.median(&SECOND_LAUNCH) < report.median(&INIT)
    );
    let cpu = |metric| stats::median(&report.main_series(metric).unwrap().cpu_ns);
    assert!(cpu(&INIT) > cpu(&CONTEXT) && cpu(&INIT) >= ms(50));
    assert_eq!(faults(&report), ["nouveau", "missing-card"]);
    ran.ended(0)
        .says("so each probe takes fewer samples")
        .says("Each uses")
        .says("The PCI bus has 2 cards");
    machine
        .agent(&["show", "--format", "text", "report.json"])
        .ended(0)
        .says("First call, CPU time");
    assert!(!ran.text().contains("persistenced") && !ran.text().contains("firstcall hold"));
}

/// Creating a context froze other work for 200 to 250 ms, and a sleep in its place did not.
#[test]
fn a_stall_shows_against_its_control() {
    let mut machine = Machine::new();
    machine
        .script
        .on("cuCtxCreate", Action::Freeze(250 * MS))
        .on("cuCtxSynchronize", Action::Sleep(50));
    let (ran, report) = machine.measure(&["--only", "stall"]);
    for metric in [&STALL, &STALL_SAME_PROCESS] {
        assert!(
            report.median(metric) >= ms(200)
                && report.median(&STALL_CONTROL) < report.median(metric)
        );
        assert!(stats::median(&report.main_series(metric).unwrap().lost_ns) >= ms(150));
    }
    assert_eq!(faults(&report), ["context-stall"]);
    ran.ended(0)
        .says("in another process")
        .says("on another thread");
}

#[test]
fn a_slow_context_that_freezes_nothing_is_no_stall() {
    let mut machine = Machine::new();
    machine
        .script
        .on("cuCtxCreate", Action::Sleep(250 * MS))
        .on("cuCtxSynchronize", Action::Sleep(50));
    let (_, report) = machine.measure(&["--only", "stall"]);
    assert!(report.median(&STALL).is_some() && found(&report, "context-stall").is_none());
}

/// A new driver made each synchronous call slower, and with it an LU through cuBLAS.
#[test]
fn a_driver_regression_shows_in_the_pivot_calls() {
    let mut machine = Machine::with_libraries();
    machine.script.gpus[0].fit(5);
    machine.script.driver_version = "197.47".into();
    machine.agent(&["--only", "lu", "-o", "old.json"]).ended(0);
    machine.script.driver_version = "258.96".into();
    machine
        .script
        .on("cublasIdamax", Action::Sleep(MS))
        .on("cublasGetVector", Action::Sleep(MS / 2));
    let (_, report) = machine.measure(&["--only", "lu"]);
    let at_500 = |metric| {
        report
            .series(metric)
            .find(|series| series.params.key() == "n=500")
            .unwrap()
            .median()
    };
    assert!(
        at_500(&LU_PIVOT_SEARCH) >= ms(499)
            && at_500(&LU_PIVOT_COPY) >= ms(249)
            && at_500(&LU) >= ms(748)
    );
    assert_eq!(report.main_series(&LU).unwrap().outcome, Outcome::Skipped);

    machine
        .agent(&["compare", "old.json", "report.json"])
        .ended(3)
        .says("Driver: 197.47 -> 258.96");
    let json = machine
        .agent(&["compare", "old.json", "report.json", "--json"])
        .stdout;
    let json: serde_json::Value = serde_json::from_str(&json).unwrap();
    let rows = json["rows"].as_array().unwrap().iter();
    let lu: Vec<_> = rows
        .filter(|row| row["metric"].as_str().unwrap().starts_with("lu"))
        .collect();
    assert_eq!(lu.len(), 6);
    assert!(
        lu.iter()
            .all(|row| row["verdict"] == "slower" && row["low"].as_f64() > Some(1.0))
    );
    machine
        .agent(&["compare", "old.json", "old.json"])
        .ended(0)
        .says("No difference beyond noise");
}

/// 88.8 ms for the first call, and 0.55 ms for later ones.
#[test]
fn a_normal_start_is_called_normal() {
    let mut machine = Machine::new();
    machine
        .script
        .on("cuInit", Action::Sleep(40 * MS))
        .on("cuDevicePrimaryCtxRetain", Action::Sleep(48 * MS));
    machine.script.on("cuMemcpyDtoH", Action::Sleep(550));
    let (ran, report) = machine.measure(&["--quick", "--only", "idle"]);
    assert!(report.median(&FIRST_CALL) >= ms(88) && report.median(&FIRST_CALL_IDLE) >= ms(88));
    assert_eq!(
        (diagnose(&report).verdict, diagnose(&report).findings),
        (Verdict::Healthy, vec![])
    );
    ran.ended(0)
        .says("Nothing is wrong")
        .says("To keep it out of a timing");
}
