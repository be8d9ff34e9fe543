//! For a cloud that fits no other scheme: the plugin reads the Secret and signs for itself.

use cloudplug_model::Outcome;

use super::{Signing, UsedCredentials};

/// Adds nothing, but reports a missing Secret better than the cloud's refusal would.
pub(super) fn sign(signing: &Signing<'_>) -> Outcome<UsedCredentials> {
    signing.secret().map(|_| UsedCredentials::default())
}
