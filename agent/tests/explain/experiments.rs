//! `--experiments`. Whether a saving stands out from noise depends on the load of the machine that
//! runs these, so the rules' own tests hold the verdicts.

use firstcall_fake_driver::{Action, When};
use serde_json::json;

use super::*;

#[test]
fn the_command_runs_once_unless_asked_and_prints_once() {
    let machine = machine();
    let script = format!("echo out; {START}");
    explain_words(&machine, &["sh", "-c", &script]);
    assert_eq!(machine.calls().len(), 2);
    let (ran, _) = explain_words(&machine, &["--experiments", "sh", "-c", &script]);
    // Each run makes two logged calls. No cache is filled, so none is tried a second time.
    assert_eq!(machine.calls().len(), 2 * (1 + 3));
    assert_eq!(ran.ended(0).stdout, "out\n");
    ran.says("usually in three more runs")
        .says("run 2, on empty caches")
        .says("run 3 took");
}

#[test]
fn eager_loading_is_tried_against_lazy_in_pairs() {
    let mut machine = machine();
    let eager = When::Env("CUDA_MODULE_LOADING".into(), Some("EAGER".into()));
    machine
        .script
        .when(eager, "cuLibraryLoadData", Action::Sleep(200_000));
    machine.env("CUDA_MODULE_LOADING", "EAGER");
    let (_, summary) = explain(
        &machine,
        &format!("--experiments --until-first-kernel {START}"),
    );
    let tried = &summary["experiments"][0];
    assert_eq!(tried["changes"][0]["value"], "LAZY");
    assert_eq!(tried["metric"], "first_call_to_first_kernel");
    let baseline = items(&tried["baseline"]["samples_ns"]);
    assert!(baseline.len() >= 3 && baseline.iter().all(|time| millis(time) >= 200));
    assert_eq!(items(&tried["changed"]["samples_ns"]).len(), baseline.len());
    let evidence = finding(&summary, "eager-loading")["evidence"]
        .as_str()
        .unwrap();
    assert!(evidence.contains(tried["account"].as_str().unwrap()));
}

#[test]
fn jit_behind_a_warm_cache_is_found_without_touching_that_cache() {
    let mut machine = machine();
    machine.script.on("jit", Action::Sleep(900_000));
    let line = "./program init retain ptx launch";
    explain(&machine, line);
    let cache = || {
        let files = machine
            .path("home/.nv/ComputeCache/a/b")
            .read_dir()
            .unwrap()
            .flatten();
        files
            .map(|file| (file.path(), file.metadata().unwrap().modified().unwrap()))
            .collect::<Vec<_>>()
    };
    let before = cache();
    let (_, summary) = explain(&machine, &format!("--experiments {line}"));
    assert_eq!(finding(&summary, "application-jit")["status"], "proven");
    assert!(millis(&summary["block"]["first_start_jit_ns"]) >= 700);
    assert_eq!(summary["block"]["settings"], json!(["CUDA_CACHE_PATH"]));
    assert_eq!(cache(), before);

    let (_, summary) = explain(&machine, &format!("--experiments {START}"));
    assert!(finding(&summary, "application-jit").is_null());
}

#[test]
fn a_setting_that_the_command_overrides_is_not_judged() {
    let line = format!("--experiments env CUDA_MODULE_LOADING=EAGER CUDA_CACHE_DISABLE=1 {START}");
    let (_, summary) = explain(&machine(), &line);
    let notes = summary["notes"].to_string();
    assert!(notes.contains("LAZY could not be tried"));
    assert!(!summary["experiments"].to_string().contains("LAZY"));
    assert!(finding(&summary, "jit-cache")["fix_helped"].is_null());
}

#[test]
fn a_command_that_cannot_be_repeated_ends_them_and_keeps_its_status() {
    let script = format!("mkdir once && {START}");
    let (ran, summary) = explain_words(&machine(), &["--experiments", "sh", "-c", &script]);
    ran.ended(0);
    assert!(
        summary["notes"]
            .to_string()
            .contains("ended otherwise than the first time")
    );
}

#[test]
fn a_program_that_cannot_be_traced_is_timed_as_a_whole() {
    let machine = machine();
    let source = r#"
        #include <stdio.h>
        #include <stdlib.h>
        #include <unistd.h>
        int main() {
            char *folder = getenv("CUDA_CACHE_PATH");
            if (!folder || chdir(folder)) return sleep(1);
            if (access("code", F_OK)) sleep(1), fputs("code", fopen("code", "w"));
        }"#;
    build(&machine, "static", source, &["-static"]);
    let (_, summary) = explain(&machine, "--experiments ./static");
    assert_eq!(summary["block"]["proven"], true, "{summary:#}");
    assert_eq!(summary["block"]["settings"], json!(["CUDA_CACHE_PATH"]));
}

#[test]
fn a_run_in_which_cuda_did_not_start_has_failed_whatever_its_status() {
    let mut machine = machine();
    machine.env("CUDA_VISIBLE_DEVICES", "");
    let script = "./program init; true";
    let (ran, summary) = explain_words(&machine, &["--experiments", "sh", "-c", script]);
    ran.ended(0);
    let tried = &summary["experiments"][0];
    assert_eq!(tried["baseline"]["failure"]["cuda_error"], 100);
    assert_eq!(items(&tried["changed"]["samples_ns"]).len(), 2);
    assert_eq!(finding(&summary, "no-gpu")["status"], "proven");
    assert!(summary["block"].is_null());
}

#[test]
fn a_change_that_makes_the_program_give_up_its_kernel_is_no_saving() {
    let mut machine = machine();
    let lazy = When::Env("CUDA_MODULE_LOADING".into(), Some("LAZY".into()));
    machine.script.when(lazy, "cuLaunchKernel", Action::Fail(1));
    machine.env("CUDA_MODULE_LOADING", "EAGER");
    let script = format!("{START}; true");
    let (_, summary) = explain_words(&machine, &["--experiments", "sh", "-c", &script]);
    assert_eq!(
        summary["experiments"][0]["account"],
        "With CUDA_MODULE_LOADING=LAZY, the command fails."
    );
}

#[test]
fn the_drivers_own_library_is_tried_in_place_of_a_stub() {
    let mut machine = machine();
    let folders = [machine.path("stubs"), machine.path("lib")];
    let path = std::env::join_paths(folders)
        .unwrap()
        .into_string()
        .unwrap();
    let stub_first = When::Env("LD_LIBRARY_PATH".into(), Some(path.clone()));
    machine.script.when(stub_first, "cuInit", Action::Fail(34));
    machine
        .install("stubs/libcuda.so.1")
        .install("lib/libcuda.so.580.178.04")
        .env("LD_LIBRARY_PATH", path);
    let script = "./program init; true";
    let (_, summary) = explain_words(&machine, &["--experiments", "sh", "-c", script]);
    let tried = &summary["experiments"][0];
    assert_eq!(tried["changes"][0]["kind"], "driver_libcuda");
    assert_eq!(tried["baseline"]["failure"]["cuda_error"], 34);
    assert_eq!(items(&tried["changed"]["samples_ns"]).len(), 2);
}
