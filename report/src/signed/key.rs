//! Ed25519 keys and their JSON Web Key form (RFC 8037).

use std::fmt;
use std::str::FromStr;

use data_encoding::BASE64URL_NOPAD;
use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use serde_json::Value;

use super::Error;

/// A contributor. Displays as the JWK's `x`, which is safe in a URL.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PublicKey([u8; 32]);

/// Signs reports and deletions.
pub struct SecretKey(SigningKey);

impl PublicKey {
    pub fn from_bytes(bytes: [u8; 32]) -> Self {
        Self(bytes)
    }

    pub fn as_bytes(&self) -> &[u8; 32] {
        &self.0
    }

    pub(super) fn from_jwk(jwk: &Value) -> Result<Self, Error> {
        if jwk["kty"] != "OKP" || jwk["crv"] != "Ed25519" {
            return Err(Error::Key("it is not a JWK of kty OKP and crv Ed25519"));
        }
        jwk["x"].as_str().unwrap_or_default().parse()
    }

    pub(super) fn to_jwk(self) -> String {
        format!(r#"{{"kty":"OKP","crv":"Ed25519","x":"{self}"}}"#)
    }

    /// Strict verification: it refuses the weak keys for which anyone can sign.
    pub(super) fn verify(&self, message: &[u8], signature: &[u8; 64]) -> Result<(), Error> {
        VerifyingKey::from_bytes(&self.0)
            .map_err(|_| Error::Key("x is not a point on the curve"))?
            .verify_strict(message, &Signature::from_bytes(signature))
            .map_err(|_| Error::Signature)
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&BASE64URL_NOPAD.encode(&self.0))
    }
}

impl FromStr for PublicKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let bytes = decode_array(text).ok_or(Error::Key("x is not 32 bytes in base64url"))?;
        Ok(Self(bytes))
    }
}

impl SecretKey {
    /// `seed` must come from the operating system's random source.
    pub fn from_seed(seed: [u8; 32]) -> Self {
        Self(SigningKey::from_bytes(&seed))
    }

    /// Reads a private JWK, however the file was saved or pasted.
    pub fn from_jwk(file: &[u8]) -> Result<Self, Error> {
        let jwk = super::saved_json(file).map_err(|_| Error::Key("it is not a JSON Web Key"))?;
        let public = PublicKey::from_jwk(&jwk)?;
        let seed = jwk["d"].as_str().and_then(decode_array);
        let key = Self::from_seed(seed.ok_or(Error::Key("its private part d is missing or cut"))?);
        if key.public() != public {
            return Err(Error::Key("its parts x and d do not belong together"));
        }
        Ok(key)
    }

    /// The private JWK, on one line.
    pub fn to_jwk(&self) -> String {
        let (x, d) = (self.public(), BASE64URL_NOPAD.encode(self.0.as_bytes()));
        format!(r#"{{"kty":"OKP","crv":"Ed25519","x":"{x}","d":"{d}"}}"#)
    }

    pub fn public(&self) -> PublicKey {
        PublicKey(self.0.verifying_key().to_bytes())
    }

    pub(super) fn sign(&self, message: &[u8]) -> [u8; 64] {
        self.0.sign(message).to_bytes()
    }
}

fn decode_array<const N: usize>(text: &str) -> Option<[u8; N]> {
    let bytes = BASE64URL_NOPAD.decode(text.as_bytes()).ok()?;
    bytes.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// RFC 8037, appendices A.1, A.4 and A.5.
    #[test]
    fn signs_and_verifies_the_rfc_8037_vector() {
        let key = SecretKey::from_jwk(
            br#"{"kty":"OKP","crv":"Ed25519",
            "d":"nWGxne_9WmC6hEr0kuwsxERJxWl7MmkZcDusAxyuf2A",
            "x":"11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo"}"#,
        )
        .unwrap();
        let input = super::super::envelope::signing_input(
            br#"{"alg":"EdDSA"}"#,
            b"Example of Ed25519 signing",
        );
        assert_eq!(
            input,
            "eyJhbGciOiJFZERTQSJ9.RXhhbXBsZSBvZiBFZDI1NTE5IHNpZ25pbmc"
        );
        let signature = key.sign(input.as_bytes());
        assert_eq!(
            BASE64URL_NOPAD.encode(&signature),
            "hgyY0il_MGCjP0JzlnLWG1PPOt7-09PGcvMg3AIbQR6dWbhijcNR4ki4iylGjg5BhVsPt9g7sVvpAr_MuM0KAg"
        );
        assert_eq!(key.public().verify(input.as_bytes(), &signature), Ok(()));
    }

    #[test]
    fn the_identity_point_signs_nothing() {
        let mut identity = [0; 32];
        identity[0] = 1;
        let mut signature = [0; 64];
        signature[0] = 1;
        let verdict = PublicKey(identity).verify(b"anything", &signature);
        assert_eq!(verdict, Err(Error::Signature));
    }
}
