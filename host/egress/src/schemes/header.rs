//! A fixed value in a header, such as an API token.

use cloudplug_model::Outcome;
use http::HeaderName;
use http::header::AUTHORIZATION;

use super::{Signing, UsedCredentials};
use crate::wire::Outgoing;

pub(super) fn sign(signing: &Signing<'_>, request: &mut Outgoing) -> Outcome<UsedCredentials> {
    let secret = signing.secret()?;
    let value = secret.required("value")?;
    let name = signing.credential.header.as_ref().and_then(|name| HeaderName::try_from(name).ok());
    let prefix = signing.credential.prefix.as_deref().unwrap_or_default();
    request.set(name.unwrap_or(AUTHORIZATION), &format!("{prefix}{value}"))?;

    // If the Secret holds `Bearer abc`, the cloud may echo just `abc`.
    let token = value.split_once(' ').map(|(_, token)| token);
    Ok(UsedCredentials::of([value].into_iter().chain(token)))
}
