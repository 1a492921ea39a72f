//! The reports from real GPUs. Every later version must read them whole.

use firstcall_report::{Outcome, Profile, SignedReport, catalogue};

use crate::samples::recorded;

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
    }
}
