//! Cosign signatures made with a key. Transparency logs and certificates play no part.

mod keys;
mod signature;
#[cfg(test)]
mod tests;

use cloudplug_model::text::{CODE_BYTES, printable};
use serde::{Deserialize, Serialize};

pub use self::keys::{KeyError, Keys};
pub(crate) use self::signature::{SIGN_PREDICATE, Signature};
use crate::SupplyError;

/// How the names of files and keys that hold a signature end.
pub const SIGNATURE_ENDINGS: [&str; 3] = [".sig", ".sigstore.json", ".bundle"];
/// A bundle with a transparency log's proof has about 5 KiB.
pub const MAX_SIGNATURE_BYTES: usize = 64 << 10;

/// All that it takes to check a plugin's signatures again.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proof {
    /// An image's signatures name its manifest, which names the plugin.
    pub(crate) manifest: Option<String>,
    pub(crate) signatures: Vec<Signature>,
}

impl Proof {
    /// Takes what `cosign sign-blob` wrote, in any of its formats. `name` is for the error.
    pub fn add(&mut self, name: &str, file: &[u8]) -> Result<(), SupplyError> {
        let signature = Signature::of_file(file).filter(|_| file.len() <= MAX_SIGNATURE_BYTES);
        self.signatures
            .push(signature.ok_or_else(|| SupplyError::NotASignature(printable(name, CODE_BYTES)))?);
        Ok(())
    }

    /// Whether a bundle says that it is for other bytes than these, which takes no key to see.
    pub fn is_for_another_file(file: &[u8], candidates: &[&[u8]]) -> bool {
        Signature::stated_digest(file).is_some_and(|(algorithm, stated)| {
            candidates.iter().all(|bytes| ring::digest::digest(algorithm, bytes).as_ref() != stated)
        })
    }

    /// Those that cover the file itself, as `cosign sign-blob` prints them.
    pub fn file_signatures(&self) -> Vec<String> {
        self.signatures.iter().filter_map(Signature::as_file).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.signatures.is_empty()
    }
}
