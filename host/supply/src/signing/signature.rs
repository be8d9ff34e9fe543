//! Reads what cosign writes, and says what each signature covers.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ring::digest::{Algorithm, SHA256, SHA384};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::trimmed;

/// Tells `cosign sign` from `cosign attest`, which says something about an image without approving it.
pub(crate) const SIGN_PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";
const STATEMENT_TYPE: &str = "application/vnd.in-toto+json";
/// From ECDSA P-256 to RSA 8192.
const LENGTHS: std::ops::RangeInclusive<usize> = 64..=1024;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Signature {
    base64: String,
    covers: Covers,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Covers {
    File,
    /// Cosign 2's "simple signing" JSON, which names a manifest.
    Claim(String),
    /// Cosign 3's in-toto statement, which names a manifest and is signed inside a DSSE envelope.
    Statement(String),
}

impl Signature {
    /// From a Sigstore bundle, cosign 2's own bundle, or bare base64.
    pub fn of_file(file: &[u8]) -> Option<Self> {
        let text = str::from_utf8(trimmed(file)).ok()?;
        let Ok(bundle) = serde_json::from_str::<Value>(text) else { return Self::new(text, Covers::File) };
        let base64 = bundle["messageSignature"]["signature"].as_str().or(bundle["base64Signature"].as_str());
        Self::new(base64?, Covers::File)
    }

    /// The digest that a Sigstore bundle states, unsigned.
    pub fn stated_digest(file: &[u8]) -> Option<(&'static Algorithm, Vec<u8>)> {
        let bundle: Value = serde_json::from_slice(trimmed(file)).ok()?;
        let stated = &bundle["messageSignature"]["messageDigest"];
        let algorithm = match stated["algorithm"].as_str()? {
            "SHA2_256" => &SHA256,
            "SHA2_384" => &SHA384,
            _ => return None,
        };
        Some((algorithm, BASE64_STANDARD.decode(stated["digest"].as_str()?).ok()?))
    }

    pub fn of_claim(claim: Vec<u8>, base64: &str) -> Option<Self> {
        Self::new(base64, Covers::Claim(String::from_utf8(claim).ok()?))
    }

    /// From the Sigstore bundle of an image, which has exactly one signature.
    pub fn of_statement(bundle: &[u8]) -> Option<Self> {
        let envelope = &serde_json::from_slice::<Value>(bundle).ok()?["dsseEnvelope"];
        let statement =
            String::from_utf8(BASE64_STANDARD.decode(envelope["payload"].as_str()?).ok()?).ok()?;
        Self::new(envelope["signatures"][0]["sig"].as_str()?, Covers::Statement(statement))
    }

    fn new(base64: &str, covers: Covers) -> Option<Self> {
        let signature = Self { base64: base64.split_ascii_whitespace().collect(), covers };
        LENGTHS.contains(&signature.bytes().len()).then_some(signature)
    }

    pub fn as_file(&self) -> Option<String> {
        (self.covers == Covers::File).then(|| self.base64.clone())
    }

    pub fn bytes(&self) -> Vec<u8> {
        BASE64_STANDARD.decode(&self.base64).unwrap_or_default()
    }

    /// The text that was signed, provided that it approves the manifest with this hex digest.
    pub fn approval_of(&self, sha256: &str) -> Option<String> {
        match &self.covers {
            Covers::File => None,
            Covers::Claim(text) => {
                let critical = &serde_json::from_str::<Value>(text).ok()?["critical"];
                let approves = critical["type"] == "cosign container image signature"
                    && critical["image"]["docker-manifest-digest"] == format!("sha256:{sha256}");
                approves.then(|| text.clone())
            }
            Covers::Statement(text) => {
                let statement: Value = serde_json::from_str(text).ok()?;
                let approves = statement["predicateType"] == SIGN_PREDICATE
                    && statement["subject"].as_array()?.iter().any(|it| it["digest"]["sha256"] == sha256);
                approves.then(|| {
                    format!("DSSEv1 {} {STATEMENT_TYPE} {} {text}", STATEMENT_TYPE.len(), text.len())
                })
            }
        }
    }
}
