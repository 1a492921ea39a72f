//! Payloads that a later version writes, or that an earlier one accepted.

use std::collections::BTreeMap;

use data_encoding::BASE64URL_NOPAD;
use ed25519_dalek::{Signer, SigningKey};
use firstcall_diagnosis::{Verdict, diagnose};
use firstcall_report::catalogue::FIRST_CALL;
use firstcall_report::environment::Version;
use firstcall_report::{Error, Report, SignedReport};
use serde_json::{Value, json};

use crate::samples::recorded;
use crate::samples::{MINIMAL, edited, minimal, signed};

/// Signs without reading, as a version with other rules would.
fn file_of(payload: &Value) -> Vec<u8> {
    let [protected, payload] = [signed().protected(), payload.to_string().as_bytes()]
        .map(|part| BASE64URL_NOPAD.encode(part));
    let input = format!("{protected}.{payload}");
    let signature = SigningKey::from_bytes(&[7; 32]).sign(input.as_bytes());
    let signature = BASE64URL_NOPAD.encode(&signature.to_bytes());
    let file = json!({"protected": protected, "payload": payload, "signature": signature});
    file.to_string().into_bytes()
}

fn stored(payload: &[u8]) -> Report {
    let signed = SignedReport::from_stored(signed().protected().into(), payload.into(), [0; 64]);
    let signed = signed.unwrap();
    assert_eq!(signed.payload(), payload);
    signed.report().clone()
}

/// Each field that a recorded report has: a payload with it, and its JSON pointer there.
fn every_field() -> Vec<(Value, String)> {
    fn pointers(value: &Value, at: String, found: &mut Vec<String>) {
        for (name, member) in value.as_object().into_iter().flatten() {
            pointers(member, format!("{at}/{name}"), found);
        }
        if let Some(first) = value.get(0) {
            pointers(first, format!("{at}/0"), found);
        }
        found.push(at);
    }
    let mut fields = BTreeMap::new();
    for signed in recorded() {
        let payload: Value = serde_json::from_slice(signed.payload()).unwrap();
        let mut found = Vec::new();
        pointers(&payload, String::new(), &mut found);
        for pointer in found {
            fields.entry(pointer).or_insert_with(|| payload.clone());
        }
    }
    assert!(fields.contains_key("/run/trace/processes/0/calls/0/step"));
    let fields = fields.into_iter();
    fields
        .map(|(pointer, payload)| (payload, pointer))
        .collect()
}

#[test]
fn any_word_may_be_one_that_this_version_does_not_know() {
    for (mut payload, pointer) in every_field() {
        let field = payload.pointer_mut(&pointer).unwrap();
        if field.is_string() && pointer != "/measured_at" {
            // A package's or a library's version is no word: it holds only numbers.
            let is_version = field.as_str().unwrap().parse::<Version>().is_ok()
                && (pointer.starts_with("/environment/") || pointer.starts_with("/libraries/"));
            *field = "later".into();
            let read = Report::from_json(payload.to_string().as_bytes());
            if is_version {
                let refusal = read.unwrap_err().to_string();
                assert!(refusal.contains("a version must be"), "{pointer}");
                continue;
            }
            let report = read.expect(&pointer);
            assert_eq!(
                report.unread.is_some(),
                pointer == "/run/ending/kind",
                "{pointer}"
            );
            diagnose(&report);
        }
    }
}

#[test]
fn only_the_entries_with_an_unknown_value_are_left_out() {
    let with_outcomes = |outcome: fn(u32) -> String| {
        edited(|payload| {
            let series = |n| json!({"metric": "lu", "revision": 1, "params": {"n": n}, "outcome": outcome(n)});
            let all = payload["measurements"].as_array_mut().unwrap();
            all.splice(..0, (0..200).map(series));
        })
    };
    assert_eq!(with_outcomes(|n| format!("later{}", n % 16)), Ok(minimal()));
    let refused = with_outcomes(|n| format!("later{n}")).unwrap_err();
    assert!(refused.to_string().contains("16 different unknown values"));
}

#[test]
fn a_stored_report_opens_whatever_any_field_holds() {
    for (mut payload, pointer) in every_field() {
        *payload.pointer_mut(&pointer).unwrap() = json!([[-1]]);
        let payload = payload.to_string();
        let report = stored(payload.as_bytes());
        let refusal = Report::from_json(payload.as_bytes()).err();
        assert_eq!(
            report.unread,
            refusal.map(|error| error.to_string()),
            "{pointer}"
        );
        diagnose(&report);
    }
}

#[test]
fn what_the_first_release_accepted_keeps_its_timings_and_gets_no_verdict() {
    let wait = json!({"ns": 1, "until": "exit", "account": [], "timeline": []});
    for (object, name, value) in [
        ("", "run", json!(1)),
        (
            "",
            "run",
            json!({"ending": {"kind": "stopped"}, "wall_ns": 1, "wait": wait}),
        ),
        ("/host", "jetson", json!({"model": 1})),
        ("/measurements/0", "cpu_wait_ns", json!("none")),
    ] {
        let mut payload: Value = serde_json::from_str(MINIMAL).unwrap();
        payload.pointer_mut(object).unwrap()[name] = value;
        let file = file_of(&payload);
        assert!(matches!(SignedReport::read(&file), Err(Error::Payload(_))));
        let signed = SignedReport::read_saved(&file).unwrap();
        let report = signed.report();
        assert!(report.unread.as_ref().unwrap().contains(name));
        assert_eq!(report.median(&FIRST_CALL), minimal().median(&FIRST_CALL));
        assert_eq!(diagnose(report).verdict, Verdict::Unknown);
    }
}

#[test]
fn a_saved_file_opens_with_any_number_of_faults_if_it_is_a_report_at_all() {
    let mut payload: Value = serde_json::from_str(MINIMAL).unwrap();
    let series = |n| json!({"metric": "m", "revision": n, "outcome": "measured", "cpu_wait_ns": 1});
    payload["measurements"] = (0..200).map(series).collect();
    let signed = SignedReport::read_saved(&file_of(&payload)).unwrap();
    assert_eq!(signed.report().measured_at, minimal().measured_at);
    for other in [json!({}), json!([]), json!({"format": 2})] {
        assert!(SignedReport::read_saved(&file_of(&other)).is_err());
    }
}
