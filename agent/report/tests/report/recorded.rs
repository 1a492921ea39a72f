//! The reports from real GPUs. Every later version must read them whole.

use firstcall_report::compare::{self, Conclusion};
use firstcall_report::{Outcome, Profile, Report, SignedReport, catalogue, diagnosis};

pub(crate) fn recorded() -> Vec<SignedReport> {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/recorded")).unwrap();
    let files = folder
        .map(|entry| entry.unwrap().path())
        .filter(|file| file.extension().unwrap() == "json");
    files
        .map(|file| SignedReport::read(&std::fs::read(file).unwrap()).unwrap())
        .collect()
}

#[test]
fn nothing_in_them_is_lost_in_reading() {
    for signed in recorded() {
        let written: serde_json::Value = serde_json::from_slice(signed.payload()).unwrap();
        assert_eq!(serde_json::to_value(signed.report()).unwrap(), written);
        assert!(!signed.report().synthetic);
    }
}

#[test]
fn both_cards_have_a_healthy_run_with_every_metric() {
    for card in ["H100", "H200"] {
        let all = recorded();
        let mut reports = all.iter().map(SignedReport::report);
        let full = reports.find(|r| {
            r.profile == Some(Profile::Full) && r.gpu.as_ref().unwrap().name.contains(card)
        });
        let full = full.unwrap();
        assert!(
            catalogue::ALL
                .iter()
                .all(|metric| full.median(metric) > Some(metric.floor))
        );
        assert!(
            full.measurements
                .iter()
                .all(|series| series.outcome == Outcome::Measured)
        );
        assert_eq!(
            diagnosis::diagnose(full).verdict,
            diagnosis::Verdict::Healthy
        );
    }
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
            let rows = compare::reports(a.report(), b.report()).rows;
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
