//! A seeded property test of all that works on a report.

use firstcall::compare::pair;
use firstcall_diagnosis::diagnose;
use firstcall_diagnosis::snippet::{Markup, snippet};
use firstcall_report::{Report, SignedReport, text};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::samples::minimal;

/// A run of the doctor on a real GPU, so that most fields are there to be spoilt.
fn rich_payload() -> Value {
    let file = include_bytes!("../../../report/recorded/h100-doctor.json");
    let mut payload: Value =
        serde_json::from_slice(SignedReport::read(file).unwrap().payload()).unwrap();
    for series in payload["measurements"].as_array_mut().unwrap() {
        series["samples_ns"].as_array_mut().unwrap().truncate(3);
    }
    payload
}

fn leaves<'a>(value: &'a mut Value, found: &mut Vec<&'a mut Value>) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| leaves(item, found)),
        Value::Object(members) => members
            .values_mut()
            .for_each(|member| leaves(member, found)),
        leaf => found.push(leaf),
    }
}

static RICH: std::sync::LazyLock<Value> = std::sync::LazyLock::new(rich_payload);

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn whatever_payload_is_accepted_can_be_judged_and_shown(
        edits in prop::collection::vec((any::<prop::sample::Index>(), "\\PC{0,8}[\0\u{1b}]?", 0usize..5), 1..6)
    ) {
        let mut payload = RICH.clone();
        let mut places = Vec::new();
        leaves(&mut payload, &mut places);
        for (at, words, size) in edits {
            let at = at.index(places.len());
            *places[at] = match &*places[at] {
                Value::Number(_) => json!([0, 1, u32::MAX.into(), (1 << 53) - 1, u64::MAX][size]),
                Value::Bool(flag) => json!(!flag),
                _ => json!(words),
            };
        }
        if let Ok(report) = Report::from_json(payload.to_string().as_bytes()) {
            let shown = snippet(&report, &diagnose(&report), None, Markup::Text).replace('\n', "");
            prop_assert!(!shown.contains(text::is_control));
            for row in pair::reports(&minimal(), &report).rows {
                prop_assert!(row.low.is_finite() && row.high.is_finite() && row.low <= row.high);
            }
        }
    }
}
