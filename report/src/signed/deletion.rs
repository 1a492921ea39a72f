//! A key's request to delete one of its reports.

use std::fmt;
use std::str::FromStr;

use serde::Deserialize;

use super::envelope::{self, Envelope};
use super::id::{from_base32, to_base32};
use super::{Error, PublicKey, ReportId, SecretKey};
use crate::text::excerpt;

const TYP: &str = "firstcall-delete+json";

/// A deletion whose signature matches its key. Whether that key signed the report is the server's
/// to check.
#[derive(Clone, Debug)]
pub struct Deletion {
    envelope: Envelope,
    report: ReportId,
}

/// The signature of the deletion that [`Deletion::sign`] writes. Whoever has a link with it can
/// delete that one report without the key. Only the key's owner can create it, so uploading someone
/// else's report gives no right to delete it, and the server stores no secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeleteToken([u8; 64]);

impl Deletion {
    pub fn sign(report: ReportId, key: &SecretKey) -> Self {
        let envelope = Envelope::seal(TYP, payload(report), key);
        Self { envelope, report }
    }

    pub fn read(file: &[u8]) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Payload {
            report: ReportId,
        }
        let envelope = Envelope::open(file, TYP)?;
        let Payload { report } = serde_json::from_slice(&envelope.payload)
            .map_err(|error| Error::Payload(excerpt(&error.to_string(), 300)))?;
        Ok(Self { envelope, report })
    }

    pub fn report(&self) -> ReportId {
        self.report
    }

    pub fn key(&self) -> PublicKey {
        self.envelope.key
    }

    pub fn to_json(&self) -> String {
        self.envelope.to_json()
    }
}

impl DeleteToken {
    pub fn new(report: ReportId, key: &SecretKey) -> Self {
        Self(Deletion::sign(report, key).envelope.signature)
    }

    /// Whether `key` made this token for `report`.
    pub fn authorises(&self, report: ReportId, key: PublicKey) -> bool {
        let input = envelope::signing_input(&envelope::header(TYP, key), &payload(report));
        key.verify(input.as_bytes(), &self.0).is_ok()
    }
}

impl fmt::Display for DeleteToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&to_base32(&self.0))
    }
}

impl FromStr for DeleteToken {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let bytes = from_base32(text);
        bytes.map(Self).ok_or("the delete link is cut or damaged")
    }
}

fn payload(report: ReportId) -> Vec<u8> {
    format!(r#"{{"report":"{report}"}}"#).into_bytes()
}
