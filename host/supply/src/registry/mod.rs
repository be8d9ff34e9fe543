//! One repository of an OCI registry, in the layout that the CNCF's TAG Runtime gives Wasm artifacts.
//!
//! This client is our own because registries are untrusted. The `oci-client` crate (0.18), on which `oci-wasm` is
//! built, reads manifests, tokens and errors without a size limit. It sends the login to any token service that the
//! registry names, even over plain HTTP. It has no redirect policy, and cannot use identity tokens.

mod challenge;
mod login;
mod manifest;
mod pull;
mod push;
mod reference;
mod session;
mod signatures;
mod wire;

pub use self::login::Login;
pub(crate) use self::manifest::OciManifest;
pub use self::push::Interfaces;
pub use self::reference::Reference;
use self::session::Session;
use crate::SupplyError;

/// For one pull or one push. No call waits for ever.
pub struct Registry {
    reference: Reference,
    session: Session,
}

impl Registry {
    /// `ca_bundle` is PEM, and is trusted as well as the system's authorities.
    pub async fn open(
        reference: Reference,
        login: Option<Login>,
        ca_bundle: Option<&[u8]>,
    ) -> Result<Self, SupplyError> {
        Ok(Self { session: Session::open(&reference, login, ca_bundle).await?, reference })
    }
}
