//! Sample reports, for the tests of this crate and of those above it.
#![allow(dead_code)]

use firstcall_report::{Report, SecretKey, SignedReport};
use serde_json::Value;

/// The smallest payload that counts in comparisons.
pub(crate) const MINIMAL: &str = include_str!("../minimal.json");

pub(crate) fn key() -> SecretKey {
    SecretKey::from_seed([7; 32])
}

pub(crate) fn minimal() -> Report {
    Report::from_json(MINIMAL.as_bytes()).unwrap()
}

pub(crate) fn signed() -> SignedReport {
    SignedReport::sign_payload(MINIMAL.into(), &key()).unwrap()
}

/// The minimal payload after `edit`.
pub(crate) fn edited(edit: impl FnOnce(&mut Value)) -> Result<Report, firstcall_report::Error> {
    let mut payload: Value = serde_json::from_str(MINIMAL).unwrap();
    edit(&mut payload);
    Report::from_json(payload.to_string().as_bytes())
}

/// The reports from real GPUs.
pub(crate) fn recorded() -> Vec<SignedReport> {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../report/recorded");
    let files = std::fs::read_dir(folder).unwrap();
    let contents = files.map(|file| std::fs::read(file.unwrap().path()).unwrap());
    contents
        .map(|bytes| SignedReport::read(&bytes).unwrap())
        .collect()
}
