//! The flattened JSON serialisation of a JWS (RFC 7515, section 7.2.2).

use data_encoding::BASE64URL_NOPAD;
use serde_json::Value;

use super::{Error, PublicKey, SecretKey, saved};
use crate::text::excerpt;

/// A JWS whose signature matches the key in its header. Decoding is strict, so encoding the parts
/// again gives exactly the text that was signed.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Envelope {
    pub(super) protected: Vec<u8>,
    pub(super) payload: Vec<u8>,
    pub(super) signature: [u8; 64],
    pub(super) key: PublicKey,
}

impl Envelope {
    pub(super) fn seal(typ: &str, payload: Vec<u8>, key: &SecretKey) -> Self {
        let protected = header(typ, key.public());
        Self {
            signature: key.sign(signing_input(&protected, &payload).as_bytes()),
            key: key.public(),
            protected,
            payload,
        }
    }

    pub(super) fn open(file: &[u8], typ: &'static str) -> Result<Self, Error> {
        let json = saved::saved_json(file)?;
        if saved::is_unsigned(&json) {
            return Err(Error::Unsigned);
        }
        if json.get("kty").and(json.get("d")).is_some() {
            return Err(Error::SecretKey);
        }
        let protected = member(&json, "protected")?;
        // The header is checked first, so that an unsecured JWS is refused for its `alg` and not
        // for its missing signature.
        let key = key_in(&protected, typ)?;
        let (payload, signature) = (member(&json, "payload")?, member(&json, "signature")?);
        let signature = signature.try_into().map_err(|_| Error::Signature)?;
        key.verify(signing_input(&protected, &payload).as_bytes(), &signature)?;
        Ok(Self {
            protected,
            payload,
            signature,
            key,
        })
    }

    pub(super) fn to_json(&self) -> String {
        let [protected, payload, signature] = [&self.protected, &self.payload, &self.signature[..]]
            .map(|part| BASE64URL_NOPAD.encode(part));
        format!(r#"{{"protected":"{protected}","payload":"{payload}","signature":"{signature}"}}"#)
    }
}

pub(super) fn header(typ: &str, key: PublicKey) -> Vec<u8> {
    format!(r#"{{"alg":"EdDSA","typ":"{typ}","jwk":{}}}"#, key.to_jwk()).into_bytes()
}

pub(super) fn signing_input(protected: &[u8], payload: &[u8]) -> String {
    let mut input = BASE64URL_NOPAD.encode(protected);
    input.push('.');
    BASE64URL_NOPAD.encode_append(payload, &mut input);
    input
}

fn member(json: &Value, name: &str) -> Result<Vec<u8>, Error> {
    let malformed = |what: &str| Error::Envelope(format!("\"{name}\" is {what}"));
    let text = json[name].as_str();
    let text = text.ok_or_else(|| malformed("missing or not a string"))?;
    let decode = |text: &str| BASE64URL_NOPAD.decode(text.as_bytes());
    decode(text)
        .or_else(|_| decode(&text.replace(char::is_whitespace, "")))
        .map_err(|_| malformed("not unpadded base64url, so the file was edited or damaged"))
}

/// Checks the protected header and gives its key.
pub(super) fn key_in(protected: &[u8], typ: &'static str) -> Result<PublicKey, Error> {
    let header: Value = serde_json::from_slice(protected).map_err(|_| {
        Error::Envelope(
            "the protected header is not JSON, so the file was edited or damaged".into(),
        )
    })?;
    let shown = |name: &str| match &header[name] {
        Value::Null => "missing".to_owned(),
        value => excerpt(&value.to_string(), 60),
    };
    // RFC 9864 names the same signature Ed25519. We write EdDSA, which every JOSE library reads.
    if header["alg"] != "EdDSA" && header["alg"] != "Ed25519" {
        return Err(Error::Algorithm(shown("alg")));
    }
    if header["typ"] != typ {
        let (found, expected) = (shown("typ"), typ);
        return Err(Error::Type { found, expected });
    }
    if header.get("crit").is_some() {
        return Err(Error::Envelope("no \"crit\" extension is supported".into()));
    }
    if header["jwk"].get("d").is_some() {
        return Err(Error::Key("the header holds its private part d"));
    }
    PublicKey::from_jwk(&header["jwk"])
}
