//! Driver versions: their sortable form must order as they do.
#![no_main]

#[allow(dead_code, unused_imports)]
#[path = "../../server/src/identity/grouping/mod.rs"]
mod grouping;

use grouping::DriverVersion;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (a, b) = text.split_once('\n').unwrap_or((text, text));
    if let (Some(a), Some(b)) = (DriverVersion::parse(a), DriverVersion::parse(b)) {
        assert_eq!(a.cmp(&b), a.sortable().cmp(&b.sortable()));
    }
});
