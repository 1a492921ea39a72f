//! Many machines compared, on generated racks.

use std::collections::BTreeSet;

use firstcall::compare::fleet::{self, Fleet, Node, NodeVerdict, RankedNode};
use firstcall_report::catalogue::{FIRST_CALL, LU};
use firstcall_report::{Failure, Measurement, Nanos, Outcome, Report};

use crate::rack::{generate, slow_down};

/// With the spread between runs that real machines showed.
fn rack(count: usize) -> Vec<Report> {
    generate(count, 0.03, 1)
}

/// The nodes are named n0, n1 and so on.
fn compare(reports: &[Report]) -> Fleet {
    let node = |(at, report)| Node::new(format!("n{at}"), report);
    fleet::compare(&Vec::from_iter(reports.iter().enumerate().map(node)))
}

fn outliers(fleet: &Fleet) -> Vec<&str> {
    let outliers = fleet.rows().filter(|row| row.outlier);
    let mut names: Vec<&str> = outliers.map(|row| row.name.as_str()).collect();
    names.sort_unstable();
    names
}

fn row<'a>(fleet: &'a Fleet, name: &str) -> &'a RankedNode {
    fleet.rows().find(|row| row.name == name).unwrap()
}

fn differences(row: &RankedNode) -> Vec<String> {
    row.differences.iter().map(ToString::to_string).collect()
}

fn fail_to_start(report: &mut Report) {
    let mut series = Measurement::unmeasured(&FIRST_CALL, Outcome::Failed, "cuInit failed");
    series.failure = Some(Failure {
        phase: "init".into(),
        cuda_error: Some(803),
        signal: None,
    });
    (report.gpu, report.measurements) = (None, vec![series]);
}

#[test]
fn ordinary_noise_seldom_makes_an_outlier() {
    for (size, racks) in [(3, 50), (8, 50), (64, 10)] {
        let alarms = |spread| {
            let fleets = (0..racks).map(|seed| compare(&generate(size, spread, seed)));
            fleets.filter(|fleet| !outliers(fleet).is_empty()).count()
        };
        assert_eq!(alarms(0.03), 0, "{size} nodes");
        assert!(alarms(0.07) <= 1, "{size} nodes");
    }
}

#[test]
fn a_small_rack_of_unlike_healthy_nodes_gets_doubts_and_hardly_an_alarm() {
    for size in [3, 4, 8] {
        let fleets = Vec::from_iter((0..100).map(|seed| compare(&generate(size, 0.12, seed))));
        let with = |verdict| {
            let has = |fleet: &&Fleet| fleet.rows().any(|row| row.verdict == verdict);
            fleets.iter().filter(has).count()
        };
        assert!(with(NodeVerdict::Slower) < 2, "{size} nodes");
        assert!(with(NodeVerdict::Unknown) > 10, "{size} nodes");
    }
}

#[test]
fn a_node_that_is_slow_in_everything_does_not_hide_itself() {
    for size in [3, 4, 8] {
        let mut reports = rack(size);
        let metrics = reports[0]
            .measurements
            .iter()
            .map(|series| series.metric.clone());
        for metric in BTreeSet::from_iter(metrics) {
            for report in &mut reports[..size / 2] {
                slow_down(report, &metric, 2.0);
            }
        }
        assert_eq!(outliers(&compare(&reports)).len(), size / 2);
    }
}

#[test]
fn one_slow_node_is_found_and_ranked_last_in_a_rack_of_any_size() {
    for size in [3, 4, 8, 1000] {
        let mut reports = rack(size);
        slow_down(&mut reports[1], "first_call", 1.7);
        reports[1].conditions.persistence = Some(false);
        let fleet = compare(&reports);
        assert_eq!(outliers(&fleet), ["n1"]);
        let slow = fleet.rows().last().unwrap();
        assert_eq!((slow.verdict, slow.rank), (NodeVerdict::Slower, Some(size)));
        assert!((1.5..1.9).contains(&slow.ratio.unwrap()));
        assert_eq!(differences(slow), ["Persistence mode: off (others: on)"]);
    }
}

#[test]
fn a_slower_driver_is_found_on_half_of_a_rack_or_more() {
    for (size, updated) in [(4, 2), (8, 4), (8, 6), (64, 32), (64, 48)] {
        let mut reports = rack(size);
        for report in &mut reports[..updated] {
            report.driver.as_mut().unwrap().version = "590.44.01".into();
        }
        let equally_fast = compare(&reports);
        assert!(outliers(&equally_fast).is_empty());
        let fact = &equally_fast.groups[0].varying_facts[0];
        assert_eq!(fact.what, "Driver");
        let new = fact.variants.iter().find(|one| one.value == "590.44.01");
        assert_eq!(new.unwrap().nodes.len(), updated);

        for report in &mut reports[..updated] {
            slow_down(report, "first_call", 1.7);
        }
        let fleet = compare(&reports);
        assert_eq!(outliers(&fleet).len(), updated);
        let expected = ["Driver: 590.44.01 (others: 580.178.04)"];
        assert_eq!(differences(row(&fleet, "n0")), expected);
    }
}

#[test]
fn two_drivers_that_are_each_slower_in_something_are_both_named() {
    let mut reports = rack(8);
    for (at, report) in reports.iter_mut().enumerate() {
        let (version, metric) = [("570.1", "round_trip"), ("590.1", "first_call")][at % 2];
        report.driver.as_mut().unwrap().version = version.into();
        slow_down(report, metric, 2.0);
    }
    let fleet = compare(&reports);
    let named = |name| differences(row(&fleet, name));
    assert_eq!(named("n0"), ["Driver: 570.1 (others: 590.1)"]);
    assert_eq!(named("n1"), ["Driver: 590.1 (others: 570.1)"]);
}

#[test]
fn a_fact_that_many_typical_nodes_share_sets_no_node_apart() {
    let mut reports = rack(8);
    for report in &mut reports[..4] {
        report.host.kernel = Some("6.1.0".into());
    }
    slow_down(&mut reports[0], "first_call", 2.0);
    reports[0].host.cpu_count = Some(4);
    let expected = ["Processor threads: 4 (others: 16)"];
    assert_eq!(differences(row(&compare(&reports), "n0")), expected);
}

#[test]
fn any_series_can_make_an_outlier_but_a_short_step_must_lose_milliseconds() {
    let mut reports = rack(8);
    slow_down(&mut reports[0], "bandwidth_to_host", 2.0);
    slow_down(&mut reports[1], "query", 20.0);
    for (metric, factor) in [("load", 200.0), ("first_call", 2.5), ("init", 2.0)] {
        slow_down(&mut reports[2], metric, factor);
    }
    let fleet = compare(&reports);
    assert_eq!(outliers(&fleet), ["n0", "n2"]);
    let slow = row(&fleet, "n2").slow_series.iter();
    let metrics: Vec<&str> = slow.map(|series| series.metric).collect();
    assert_eq!(metrics, ["first_call", "load", "init"]);
}

#[test]
fn a_few_fast_nodes_do_not_make_the_others_outliers() {
    let mut reports = rack(8);
    for report in &mut reports[..3] {
        slow_down(report, "first_call", 0.5);
        report.conditions.held = Some(true);
    }
    slow_down(&mut reports[3], "first_call", 0.25);
    let fleet = compare(&reports);
    assert!(outliers(&fleet).is_empty());
    assert_eq!(row(&fleet, "n3").verdict, NodeVerdict::Faster);
    let expected = ["GPU already held: yes (others: no)"];
    assert_eq!(differences(row(&fleet, "n0")), expected);
}

#[test]
fn cards_are_compared_only_with_their_like_and_a_failed_node_joins_its_own() {
    let mut reports = rack(8);
    for report in &mut reports[3..6] {
        let gpu = report.gpu.as_mut().unwrap();
        (gpu.name, gpu.pci_device_id) = ("Tesla T4".into(), Some("1eb8".into()));
        slow_down(report, "first_call", 3.0);
    }
    fail_to_start(&mut reports[6]);
    fail_to_start(&mut reports[7]);
    reports[7].system.pci_gpus = Some(Vec::new());
    let fleet = compare(&reports);
    let groups = fleet.groups.iter();
    let sizes = Vec::from_iter(groups.map(|group| (group.card.as_str(), group.nodes.len())));
    let h100 = "NVIDIA H100 80GB HBM3";
    assert_eq!(sizes, [(h100, 4), ("Tesla T4", 3), ("Unidentified GPU", 1)]);
    assert_eq!(outliers(&fleet), ["n6", "n7"]);
    let failed = row(&fleet, "n6");
    assert_eq!((failed.verdict, failed.rank), (NodeVerdict::Failed, None));
    assert!(failed.reasons[0].starts_with("CUDA does not start"));
}

#[test]
fn a_rack_on_which_cuda_does_not_start_does_not_pass() {
    let mut reports = rack(3);
    reports.iter_mut().for_each(fail_to_start);
    assert_eq!(outliers(&compare(&reports)).len(), 3);
}

#[test]
fn a_failed_probe_makes_an_outlier_unless_it_worked_on_no_node() {
    let crash = |report: &mut Report| {
        report.measurements.retain(|series| series.metric != LU.id);
        (report.measurements).push(Measurement::unmeasured(&LU, Outcome::Crashed, "signal"));
    };
    let mut reports = rack(3);
    crash(&mut reports[0]);
    let expected = ["\"LU factorisation\" crashed."];
    assert_eq!(row(&compare(&reports), "n0").reasons, expected);
    reports.iter_mut().for_each(crash);
    let fleet = compare(&reports);
    assert!(outliers(&fleet).is_empty());
    assert_eq!(fleet.groups[0].common_failures, expected);
    for untried in &mut reports[1..] {
        untried.measurements.retain(|series| series.metric != LU.id);
    }
    assert_eq!(outliers(&compare(&reports)), ["n0"]);
}

#[test]
fn two_comparable_nodes_do_not_make_the_slower_one_typical() {
    let mut reports = rack(3);
    reports[0].conditions.held = Some(true);
    slow_down(&mut reports[2], "first_call", 5.0);
    assert!(!compare(&reports).is_conclusive());
}

#[test]
fn a_sign_of_trouble_on_one_node_is_listed_after_the_common_value() {
    let mut reports = rack(4);
    reports[0].gpu.as_mut().unwrap().ecc_errors = Some(4);
    let fleet = compare(&reports);
    let facts = &fleet.groups[0].varying_facts;
    let errors = facts.iter().find(|fact| fact.what.contains("ECC")).unwrap();
    let variants = errors
        .variants
        .iter()
        .map(|one| (one.value.as_str(), one.nodes.len()));
    assert_eq!(Vec::from_iter(variants), [("not reported", 3), ("4", 1)]);
}

#[test]
fn a_node_with_7_of_8_gpus_is_an_outlier_even_beside_one_other() {
    for size in [2, 8] {
        let mut reports = rack(size);
        for (at, report) in reports.iter_mut().enumerate() {
            report.conditions.gpu_count = Some(if at == 1 { 7 } else { 8 });
        }
        let fleet = compare(&reports);
        assert_eq!(outliers(&fleet), ["n1"]);
        let short = row(&fleet, "n1");
        assert_eq!(short.verdict, NodeVerdict::MissingGpu);
        assert_eq!(
            short.reasons[0],
            "The driver offers 7 GPUs, where 8 is usual."
        );
    }
}

#[test]
fn a_busy_starved_or_erratic_run_is_no_outlier_and_says_why() {
    let mut reports = rack(6);
    for report in &mut reports[..2] {
        slow_down(report, "first_call", 4.0);
    }
    reports[0].conditions.busy = Some(true);
    reports[1].measurements[0].cpu_wait_ns = vec![Nanos::from_millis(600); 10];
    reports[2].measurements[0].samples_ns = [230, 460, 900].map(Nanos::from_millis).into();
    let fleet = compare(&reports);
    for (name, verdict, words) in [
        ("n0", NodeVerdict::NotCounted, "another job"),
        ("n1", NodeVerdict::NotCounted, "CPUs were too busy"),
        ("n2", NodeVerdict::Unknown, "vary too widely"),
    ] {
        assert_eq!(row(&fleet, name).verdict, verdict);
        assert!(row(&fleet, name).reasons[0].contains(words));
    }
    let expected = "No outlier among 3 nodes. 3 nodes could not be judged.";
    assert_eq!(fleet.sentence, expected);
}

#[test]
fn two_runs_that_count_are_too_few_to_tell() {
    let mut reports = rack(3);
    slow_down(&mut reports[0], "first_call", 5.0);
    reports[2].conditions.busy = Some(true);
    let fleet = compare(&reports);
    assert!(!fleet.is_conclusive() && outliers(&fleet).is_empty());
    assert!(fleet.sentence.starts_with("Too few to tell"));
}
