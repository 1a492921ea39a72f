//! Payloads, and all that is derived from one that is accepted.
#![no_main]

#[allow(dead_code)]
#[path = "../../agent/src/compare/pair.rs"]
mod compare;
#[allow(dead_code, unused_imports)]
#[path = "../../server/src/identity/grouping/mod.rs"]
mod grouping;

use firstcall_diagnosis::diagnose;
use firstcall_diagnosis::snippet::{Markup, snippet};
use firstcall_report::text::is_control;

use firstcall_report::Report;

libfuzzer_sys::fuzz_target!(|payload: &[u8]| {
    match Report::from_json(payload) {
        Ok(report) => {
            grouping::Grouping::of(&report);
            let shown = snippet(&report, &diagnose(&report), None, Markup::Markdown);
            assert!(!shown.contains(|c| c != '\n' && is_control(c)));
            for row in compare::reports(&report, &report).rows {
                assert!(row.low <= 1.0 && (1.0..f64::INFINITY).contains(&row.high));
            }
        }
        Err(error) => assert!(!error.to_string().contains(is_control)),
    }
});
