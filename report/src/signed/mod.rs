//! Signed reports. A signature shows that two reports share a key, not that they are true.

mod deletion;
mod envelope;
mod error;
mod id;
mod key;
mod saved;

pub use deletion::{DeleteToken, Deletion};
pub use error::Error;
pub use id::ReportId;
pub use key::{PublicKey, SecretKey};
pub use saved::saved_json;

use crate::Report;
use envelope::Envelope;

const TYP: &str = "firstcall-report+json";

/// A report with the exact bytes that were signed.
#[derive(Clone, Debug, PartialEq)]
pub struct SignedReport {
    envelope: Envelope,
    id: ReportId,
    report: Report,
}

impl SignedReport {
    /// Fails where a server would refuse the report.
    pub fn sign(report: &Report, key: &SecretKey) -> Result<Self, Error> {
        let payload = serde_json::to_vec(report).map_err(|e| Error::Payload(e.to_string()))?;
        Self::sign_payload(payload, key)
    }

    /// Signs a payload that is JSON already.
    pub fn sign_payload(payload: Vec<u8>, key: &SecretKey) -> Result<Self, Error> {
        Self::parse(Envelope::seal(TYP, payload, key), Report::from_json)
    }

    /// Checks the signature of a file, however it was saved or pasted, and then reads its payload.
    pub fn read(file: &[u8]) -> Result<Self, Error> {
        Self::parse(Envelope::open(file, TYP)?, Report::from_json)
    }

    /// Like [`read`](Self::read), for a file that an earlier version may have saved or exported.
    /// Parts of the payload that this one refuses are left out, and [`Report::unread`] says why.
    pub fn read_saved(file: &[u8]) -> Result<Self, Error> {
        Self::parse(Envelope::open(file, TYP)?, Report::salvage)
    }

    /// Puts together what [`protected`](Self::protected), [`payload`](Self::payload) and
    /// [`signature`](Self::signature) gave, without checking the signature again. For a store that
    /// keeps the parts decoded, as they compress far better than base64 does. No payload is refused.
    pub fn from_stored(
        protected: Vec<u8>,
        payload: Vec<u8>,
        signature: [u8; 64],
    ) -> Result<Self, Error> {
        let envelope = Envelope {
            key: envelope::key_in(&protected, TYP)?,
            protected,
            payload,
            signature,
        };
        Self::parse(envelope, |payload| {
            Ok(Report::salvage(payload).unwrap_or_else(|error| Report::unreadable(&error)))
        })
    }

    fn parse(envelope: Envelope, read: fn(&[u8]) -> Result<Report, Error>) -> Result<Self, Error> {
        let input = envelope::signing_input(&envelope.protected, &envelope.payload);
        Ok(Self {
            id: ReportId::of(&input),
            report: read(&envelope.payload)?,
            envelope,
        })
    }

    pub fn id(&self) -> ReportId {
        self.id
    }

    pub fn key(&self) -> PublicKey {
        self.envelope.key
    }

    pub fn report(&self) -> &Report {
        &self.report
    }

    pub fn protected(&self) -> &[u8] {
        &self.envelope.protected
    }

    /// The payload as it was signed, unknown fields included.
    pub fn payload(&self) -> &[u8] {
        &self.envelope.payload
    }

    pub fn signature(&self) -> &[u8; 64] {
        &self.envelope.signature
    }

    /// The signed file, on one line.
    pub fn to_json(&self) -> String {
        self.envelope.to_json()
    }
}
