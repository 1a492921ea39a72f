//! Two runs compared, on constructed figures.

use firstcall::compare::pair::{self, Conclusion};
use firstcall_report::catalogue::{LU, Metric, ROUND_TRIP, RUNTIME_INIT, STALL};
use firstcall_report::{Measurement, Nanos, Outcome, Report};

use crate::samples::{minimal, recorded};

fn run(metric: &Metric, samples: &[u64], scale: f64) -> Report {
    let samples = samples
        .iter()
        .map(|sample| Nanos::from_f64(*sample as f64 * scale))
        .collect();
    Report {
        measurements: vec![Measurement::measured(metric, samples)],
        ..minimal()
    }
}

fn verdict(metric: &Metric, samples: &[u64], ratio: f64) -> Conclusion {
    let comparison = pair::reports(&run(metric, samples, 1.0), &run(metric, samples, ratio));
    let row = &comparison.rows[0];
    assert!(row.low < row.ratio && row.ratio < row.high && (row.ratio / ratio - 1.0).abs() < 1e-3);
    row.verdict
}

#[test]
fn many_steady_samples_do_not_turn_drift_into_a_regression() {
    assert_eq!(
        verdict(&ROUND_TRIP, &[9_000; 5_000], 1.05),
        Conclusion::Same
    );
    assert_eq!(
        verdict(&ROUND_TRIP, &[9_000; 5_000], 1.2),
        Conclusion::Unknown
    );
}

/// The smaller of the two regressions in the cuBLAS thread: 2,481 to 3,169 ms.
#[test]
fn a_28_percent_change_is_called_either_way() {
    let samples = [2_470_000_000, 2_481_000_000, 2_500_000_000];
    assert_eq!(verdict(&LU, &samples, 1.277), Conclusion::Slower);
    assert_eq!(verdict(&LU, &samples, 1.0 / 1.277), Conclusion::Faster);
}

#[test]
fn one_sample_a_wide_spread_or_a_rare_event_cannot_tell() {
    assert_eq!(verdict(&LU, &[100_000_000], 2.0), Conclusion::Unknown);
    assert_eq!(
        verdict(&LU, &[50_000_000, 100_000_000, 200_000_000], 2.0),
        Conclusion::Unknown
    );
    assert_eq!(verdict(&STALL, &[1_500_000; 3], 3.0), Conclusion::Unknown);
    assert_eq!(verdict(&STALL, &[1_500_000; 3], 150.0), Conclusion::Slower);
}

#[test]
fn other_revisions_and_parameters_are_never_paired() {
    let a = run(&LU, &[1_000; 3], 1.0);
    let (mut revised, mut sized) = (a.clone(), a.clone());
    revised.measurements[0].revision += 1;
    sized.measurements[0] = sized.measurements[0].clone().with("n", 100);
    for b in [revised, sized] {
        let comparison = pair::reports(&a, &b);
        assert!(
            comparison.rows.is_empty()
                && comparison.broke.is_empty()
                && !comparison.unpaired.is_empty()
        );
    }
}

#[test]
fn a_breakage_is_judged_series_by_series() {
    let works = |metric| Measurement::measured(metric, vec![Nanos(1_000); 3]);
    let fails = |metric| Measurement::unmeasured(metric, Outcome::Failed, "error");
    let broke = |a, b| {
        let [a, b] = [a, b].map(|measurements| Report {
            measurements,
            ..minimal()
        });
        !pair::reports(&a, &b).broke.is_empty()
    };
    // A runtime that did not start has told only its major version.
    let runtimes = |versions: &[&str]| -> Vec<Measurement> {
        let series = |version: &&str| match version.contains('.') {
            true => works(&RUNTIME_INIT).with("runtime", *version),
            false => fails(&RUNTIME_INIT).with("runtime", *version),
        };
        versions.iter().map(series).collect()
    };
    for (a, b, expected) in [
        (&["12.4"][..], &["12.4", "11"][..], false),
        (&["12.4"], &["12.4", "12"], false),
        (&["12.4", "12"], &["12.6", "12"], false),
        (&["12.4"], &["11"], false),
        (&["12.4", "11"], &["12", "11"], true),
        (&["12.1", "12.4"], &["12.1", "12"], true),
    ] {
        assert_eq!(broke(runtimes(a), runtimes(b)), expected, "{a:?} {b:?}");
    }
    let small = works(&LU).with("n", 100);
    assert!(broke(vec![small.clone()], vec![fails(&LU)]));
    assert!(!broke(
        vec![small.clone()],
        vec![small, fails(&LU).with("n", 2_000)]
    ));
}

#[test]
fn runs_of_one_unchanged_machine_are_not_called_different() {
    let all = recorded();
    let mut pairs = 0;
    for (a, b) in all.iter().flat_map(|a| all.iter().map(move |b| (a, b))) {
        let plain = |report: &Report| {
            report
                .conditions
                .settings
                .as_ref()
                .is_some_and(|set| set.is_empty())
        };
        if a.key() == b.key() && a.id() != b.id() && plain(a.report()) && plain(b.report()) {
            let rows = pair::reports(a.report(), b.report()).rows;
            assert_eq!(
                rows.iter()
                    .find(|row| row.verdict == Conclusion::Slower)
                    .map(|row| &row.label),
                None
            );
            pairs += 1;
        }
    }
    assert!(pairs >= 10);
}
