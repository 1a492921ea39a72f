//! The whole diagnosis of every example, public case and recorded report. After a change that is
//! meant, run the tests with `INSTA_UPDATE=always` and read the difference.

use std::fmt::Write;

use firstcall_diagnosis::{Diagnosis, Verdict, causes, diagnose};
use firstcall_report::{Profile, Report};

use super::examples;

/// What the agent reported on the fake driver for each of `agent/tests/cases`, whose live runs take
/// a different time each run. Each line has a name and a payload.
const PUBLIC_CASES: &str = include_str!("public_cases.ndjson");

fn described(name: &str, diagnosis: &Diagnosis) -> String {
    let mut out = format!("# {name}\n{:?}, {}\n", diagnosis.verdict, diagnosis.title);
    let mut add = |label: &str, text: &str| {
        if !text.is_empty() {
            writeln!(out, "{label}{text}").unwrap();
        }
    };
    add("", &diagnosis.sentence);
    add("advice: ", diagnosis.advice.unwrap_or_default());
    for finding in &diagnosis.findings {
        let (id, status) = (finding.cause.id, finding.status_label());
        add("- ", &format!("{id} ({status})"));
        add("  evidence: ", &finding.evidence);
        add("  fix: ", &finding.fix.text);
        add("  lines: ", &finding.fix.lines.join("\n         "));
        add("  guide: ", finding.fix.guide.map_or("", |guide| guide.url));
        add("  price: ", &finding.caveats());
    }
    if let Some(remedy) = &diagnosis.remedy {
        add("remedy: ", &remedy.lines.join("\n        "));
        add("effect: ", &remedy.effect);
    }
    out + "\n"
}

#[test]
fn of_each_example() {
    let examples = examples::all();
    for cause in causes::all() {
        let mut out = String::new();
        for example in examples.iter().filter(|example| example.cause == cause.id) {
            out += &described("found", &example.found.diagnosis());
            out += &described("near miss", &example.near_miss.diagnosis());
        }
        insta::with_settings!({prepend_module_to_snapshot => false}, {
            insta::assert_snapshot!(cause.id, out);
        });
    }
}

#[test]
fn of_each_public_case() {
    let mut out = String::new();
    for line in PUBLIC_CASES.lines() {
        let (name, payload): (String, serde_json::Value) = serde_json::from_str(line).unwrap();
        let report = Report::from_json(payload.to_string().as_bytes()).unwrap();
        out += &described(&name, &diagnose(&report));
    }
    insta::with_settings!({prepend_module_to_snapshot => false}, {
        insta::assert_snapshot!("public_cases", out);
    });
}

#[test]
fn of_each_recorded_report() {
    let mut reports = crate::samples::recorded();
    reports.sort_by_key(|signed| signed.report().measured_at);
    let mut out = String::new();
    for signed in reports {
        let diagnosis = diagnose(signed.report());
        if signed.report().profile == Some(Profile::Full) {
            assert_eq!(diagnosis.verdict, Verdict::Healthy);
        }
        out += &described(&signed.id().to_string(), &diagnosis);
    }
    insta::with_settings!({prepend_module_to_snapshot => false}, {
        insta::assert_snapshot!("recorded_reports", out);
    });
}
