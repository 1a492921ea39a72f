//! The report crate, through its public items.

mod comparing;
mod diagnosis;
mod fleet;
mod format;
mod pasted_errors;
mod properties;
mod rack;
mod recorded;
mod snippets;
mod tolerance;

use firstcall_report::{Report, SecretKey, SignedReport};
use serde_json::Value;

/// The smallest payload that counts in comparisons.
const MINIMAL: &str = include_str!("../minimal.json");

fn key() -> SecretKey {
    SecretKey::from_seed([7; 32])
}

fn minimal() -> Report {
    Report::from_json(MINIMAL.as_bytes()).unwrap()
}

fn signed() -> SignedReport {
    SignedReport::sign_payload(MINIMAL.into(), &key()).unwrap()
}

/// The minimal payload after `edit`.
fn edited(edit: impl FnOnce(&mut Value)) -> Result<Report, firstcall_report::Error> {
    let mut payload: Value = serde_json::from_str(MINIMAL).unwrap();
    edit(&mut payload);
    Report::from_json(payload.to_string().as_bytes())
}
