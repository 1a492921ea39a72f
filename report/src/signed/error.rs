use crate::{FORMAT, limits};

/// Why a signed file was refused. Messages hold only printable text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the file is larger than the limit of {} bytes", limits::FILE_BYTES)]
    TooLarge,
    #[error("the file is empty")]
    Empty,
    #[error("the file is truncated: it ends in the middle of the report. Copy it again, whole")]
    Truncated,
    #[error("the file is not JSON: {0}")]
    NotJson(String),
    #[error(
        "this is the unsigned payload that --json prints. Use the signed file that firstcall \
         saved, or choose its name with --output (for explain, --report)"
    )]
    Unsigned,
    #[error(
        "this is your secret key, not a report. Keep it to yourself: whoever has it can sign and delete reports as you"
    )]
    SecretKey,
    #[error("the file is not a flattened JSON Web Signature: {0}")]
    Envelope(String),
    #[error(
        "the signature algorithm is {0}, but only Ed25519, or EdDSA with an Ed25519 key, is accepted"
    )]
    Algorithm(String),
    #[error("the signed type is {found}, but {expected} is needed here")]
    Type {
        found: String,
        expected: &'static str,
    },
    #[error("the key is unusable: {0}")]
    Key(&'static str),
    #[error("the signature does not match: the file was edited or damaged after it was signed")]
    Signature,
    #[error("the report has format {0}, but this version of firstcall reads format {FORMAT}")]
    Format(u64),
    #[error("the payload is invalid: {0}")]
    Payload(String),
    #[error("the report is over the limit of {limit} {what}")]
    Limit { what: &'static str, limit: u64 },
}

impl Error {
    /// The stable `code` of the API's problem document.
    pub fn code(&self) -> &'static str {
        match self {
            Self::TooLarge => "too_large",
            Self::Empty => "empty",
            Self::Truncated => "truncated",
            Self::NotJson(_) => "malformed_json",
            Self::Unsigned => "unsigned",
            Self::Envelope(_) | Self::SecretKey => "malformed_envelope",
            Self::Algorithm(_) => "unsupported_algorithm",
            Self::Type { .. } => "wrong_type",
            Self::Key(_) => "bad_key",
            Self::Signature => "bad_signature",
            Self::Format(_) => "unsupported_format",
            Self::Payload(_) => "invalid_payload",
            Self::Limit { .. } => "over_limit",
        }
    }
}
