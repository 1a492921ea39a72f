//! Stalls between the threads of one program.

use firstcall_fake_driver::Action;

use super::python::{explain_script, machine_with};
use super::*;

const OBSTACLES: [&str; 3] = ["cuMemHostAlloc", "cuModuleLoadData", "cuMemFree"];
const COMMAND: &str = "./stalls cuMemHostAlloc cuModuleLoadData cuMemFree_v2";

fn machine_where_they(act: Action) -> Machine {
    let mut machine = Machine::new();
    build(&machine, "stalls", include_str!("stalls.c"), &[]);
    for obstacle in OBSTACLES {
        machine.script.on(obstacle, act.clone());
    }
    machine
}

#[test]
fn each_stall_is_named_with_the_call_that_overlapped_it() {
    let (_, summary) = explain(&machine_where_they(Action::Freeze(600_000)), COMMAND);
    for obstacle in OBSTACLES {
        let stall = items(&summary["stalls"])
            .iter()
            .find(|stall| stall["behind"] == obstacle);
        let stall = stall.unwrap_or_else(|| panic!("no {obstacle} in {summary:#}"));
        assert_eq!(stall["function"], "cuCtxSynchronize");
        assert_eq!(stall["other_process"], false);
        assert!(millis(&stall["ns"]) >= 400, "{stall}");
    }
    assert_eq!(summary["findings"][0]["cause"]["id"], "program-stall");
    assert!(
        row(&summary, "memory", "cuMemHostAlloc") >= 400,
        "the wait goes through the obstacle"
    );
}

#[test]
fn a_stall_behind_another_process_says_so() {
    let mut machine = machine_with(
        "import subprocess\n\
         start()\n\
         if sys.argv[1:]: cuda.cuMemHostAlloc(handle, 8, 0), sys.exit()\n\
         for _ in range(50): cuda.cuCtxSynchronize(), time.sleep(0.01)\n\
         other = subprocess.Popen([sys.executable, 'main.py', 'pin'])\n\
         while other.poll() is None: cuda.cuCtxSynchronize(), time.sleep(0.01)\n",
    );
    machine
        .script
        .on("cuMemHostAlloc", Action::Freeze(1_000_000));
    let summary = explain_script(&machine, "");
    let stall = &summary["stalls"][0];
    assert_eq!(
        (
            &stall["function"],
            &stall["behind"],
            &stall["other_process"]
        ),
        (
            &"cuCtxSynchronize".into(),
            &"cuMemHostAlloc".into(),
            &true.into()
        ),
        "{summary:#}"
    );
    assert!(millis(&stall["ns"]) >= 750, "{stall}");
    assert_eq!(stall["total_ns"], stall["ns"]);
}

#[test]
fn slow_calls_that_hold_nothing_up_and_long_kernels_are_no_stalls() {
    let mut machine = machine_where_they(Action::Sleep(300_000));
    machine
        .script
        .on("cuCtxSynchronize", Action::Sleep(200_000));
    let (_, summary) = explain(&machine, COMMAND);
    assert_eq!(summary["stalls"], serde_json::json!([]));
    assert!(row(&summary, "gpu", "cuCtxSynchronize") >= 1_000);
    assert_eq!(finding(&summary, "gpu-work")["optional"], true);
}
