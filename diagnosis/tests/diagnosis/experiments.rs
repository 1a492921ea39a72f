//! What counts as proof, on constructed figures.

use firstcall_diagnosis::experiments::{Effect, summary};
use firstcall_diagnosis::{Impact, Status, causes, diagnose};
use firstcall_report::{Change, Experiment, Failure, JitCache, Nanos, Report};

use super::scenario::{experiment as tried, healthy};
use crate::samples::minimal;

#[test]
fn a_saving_is_claimed_only_beyond_noise() {
    let effect = |baseline, changed| Effect::of(&tried(Change::Holder, baseline, changed));
    // The differences are 90, 100 and 110 ms, and t is 9.925 at 99% with two degrees of freedom.
    let Effect::Saves { saving, low, high } = effect(&[220, 230, 240], &[130, 130, 130]) else {
        panic!("no saving");
    };
    assert_eq!(
        [saving, low, high].map(|time| time.to_string()),
        ["100 ms", "42.7 ms", "157 ms"]
    );
    assert_eq!(effect(&[220, 400, 150], &[130, 130, 200]), Effect::Unclear);
    assert_eq!(effect(&[220, 221], &[130, 131]), Effect::Unclear);
    assert_eq!(
        effect(&[220, 221, 222, 220], &[218, 219, 220, 218]),
        Effect::Negligible
    );
}

#[test]
fn a_slowdown_is_called_a_slowdown() {
    let words = summary(&tried(Change::Holder, &[220; 4], &[1_500; 4]));
    assert!(words.contains("a slowdown of 1.28 s"), "{words}");
}

#[test]
fn findings_are_ranked_by_time_and_the_holder_is_started_last() {
    const QUEUES: &str = "CUDA_DEVICE_MAX_CONNECTIONS";
    let diagnosis = healthy()
        .env(QUEUES, "32")
        .tried(Change::Holder, &[220; 4], &[190; 4])
        .tried(Change::unset(QUEUES), &[220; 4], &[150; 4])
        .diagnosis();
    let findings = diagnosis.findings.iter();
    let ranked: Vec<_> = findings.map(|f| (f.cause.id, f.impact)).collect();
    let time = |millis| Impact::Time(Nanos::from_millis(millis));
    assert_eq!(ranked, [("work-queues", time(70)), ("no-holder", time(30))]);
    assert_eq!(
        diagnosis.remedy.unwrap().lines,
        ["unset CUDA_DEVICE_MAX_CONNECTIONS", "firstcall hold &"]
    );
}

/// The first release's doctor tried them, and its reports are still shown.
#[test]
fn fewer_queues_than_the_default_are_never_offered_for_a_machine() {
    let fewer = Change::set("CUDA_DEVICE_MAX_CONNECTIONS", "1");
    let diagnosis = healthy().tried(fewer, &[220; 4], &[150; 4]).diagnosis();
    assert_eq!((diagnosis.findings, diagnosis.remedy), (vec![], None));
}

#[test]
fn an_untrusted_report_cannot_put_a_command_into_the_lines_to_paste() {
    for change in [
        Change::set("CUDA_DEVICE_MAX_CONNECTIONS", "1; rm x"),
        Change::set("PATH", "1"),
        Change::Unset {
            name: "$(x)".into(),
        },
    ] {
        let experiments = vec![tried(change, &[220; 4], &[100; 4])];
        let diagnosis = diagnose(&Report {
            experiments,
            ..minimal()
        });
        assert!(
            diagnosis.remedy.is_none() && diagnosis.findings.iter().all(|f| f.fix.lines.is_empty())
        );
    }
}

#[test]
fn every_cause_has_an_id_of_its_own() {
    for cause in causes::all() {
        assert_eq!(causes::find(cause.id), Some(cause));
        assert!(
            cause
                .id
                .bytes()
                .all(|byte| byte.is_ascii_lowercase() || byte == b'-')
        );
    }
}

fn failing(mut experiment: Experiment, baseline: bool, changed: bool) -> Experiment {
    experiment.baseline.failure = baseline.then(Failure::default);
    experiment.changed.failure = changed.then(Failure::default);
    experiment
}

#[test]
fn one_failure_without_the_change_proves_no_fix() {
    let effect = |changed| Effect::of(&failing(tried(Change::Holder, &[], changed), true, false));
    assert_eq!(effect(&[200]), Effect::Unclear);
    assert_eq!(effect(&[200, 200]), Effect::Fixes);
}

#[test]
fn a_run_that_failed_clears_no_cause_of_slowness() {
    const LOADING: &str = "CUDA_MODULE_LOADING";
    for (baseline_fails, lines) in [(true, 1), (false, 0)] {
        let mut report = minimal();
        report.conditions.settings = Some([(LOADING.into(), "EAGER".into())].into());
        let experiment = tried(Change::set(LOADING, "LAZY"), &[], &[]);
        report.experiments = vec![failing(experiment, baseline_fails, true)];
        let finding = &diagnose(&report).findings[0];
        assert_eq!(
            (finding.cause.id, finding.status, finding.fix.lines.len()),
            ("eager-loading", Status::Suspected, lines)
        );
    }
}

#[test]
fn the_line_for_a_full_cache_fixes_the_fault_that_is_named() {
    let lines = |limit_mib, writable, disabled: &str| {
        let mut report = minimal();
        report.conditions.settings = Some([("CUDA_CACHE_DISABLE".into(), disabled.into())].into());
        report.system.jit_cache = Some(JitCache {
            writable: Some(writable),
            size_mib: Some(limit_mib),
            limit_mib: Some(limit_mib),
            ..JitCache::default()
        });
        diagnose(&report).findings[0].fix.lines.join("\n")
    };
    assert_eq!(
        lines(1_024, true, "0"),
        "export CUDA_CACHE_MAXSIZE=4294967296"
    );
    assert_eq!(lines(1_024, true, "1"), "unset CUDA_CACHE_DISABLE");
    assert!(lines(1_024, false, "0").contains("export CUDA_CACHE_PATH="));
    assert_eq!(lines(4_096, true, "0"), "");
}
