use std::fmt;
use std::str::FromStr;

use data_encoding::BASE32_NOPAD;
use serde_with::{DeserializeFromStr, SerializeDisplay};
use sha2::{Digest, Sha256};

/// The first 120 bits of the SHA-256 of the JWS signing input, shown as 24 characters of lower-case
/// base32, which no forum's markup reacts to.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, SerializeDisplay, DeserializeFromStr,
)]
pub struct ReportId([u8; 15]);

impl ReportId {
    pub(super) fn of(signing_input: &str) -> Self {
        let digest = Sha256::digest(signing_input);
        Self(std::array::from_fn(|index| digest[index]))
    }

    pub fn from_bytes(bytes: [u8; 15]) -> Self {
        Self(bytes)
    }

    pub fn as_bytes(&self) -> &[u8; 15] {
        &self.0
    }
}

impl fmt::Display for ReportId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&to_base32(&self.0))
    }
}

impl FromStr for ReportId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let id = from_base32(text).map(Self);
        id.ok_or("a report id is 24 letters and digits")
    }
}

pub(super) fn to_base32(bytes: &[u8]) -> String {
    BASE32_NOPAD.encode(bytes).to_ascii_lowercase()
}

pub(super) fn from_base32<const N: usize>(text: &str) -> Option<[u8; N]> {
    let bytes = BASE32_NOPAD.decode(text.to_ascii_uppercase().as_bytes());
    bytes.ok()?.try_into().ok()
}
