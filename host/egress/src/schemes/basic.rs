//! HTTP Basic authentication.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use cloudplug_model::Outcome;
use http::header::AUTHORIZATION;

use super::keyring::missing;
use super::{Signing, UsedCredentials};
use crate::wire::Outgoing;

pub(super) fn sign(signing: &Signing<'_>, request: &mut Outgoing) -> Outcome<UsedCredentials> {
    let secret = signing.secret()?;
    let (username, password) = (secret.required("username")?, secret.required("password")?);
    if username.contains(':') {
        let name = secret.name;
        return Err(missing(format!(
            "`username` in the Secret `{name}` has a colon; put what follows it in `password`"
        )));
    }
    let encoded = authorize(request, username, password)?;
    // Not the user name: it is often part of the names and paths in an answer.
    Ok(UsedCredentials::of([password, &encoded]))
}

/// Returns the base64 text, without the padding that an echo may lack.
pub(super) fn authorize(request: &mut Outgoing, username: &str, password: &str) -> Outcome<String> {
    let encoded = BASE64_STANDARD.encode(format!("{username}:{password}"));
    request.set(AUTHORIZATION, &format!("Basic {encoded}"))?;
    Ok(encoded.trim_end_matches('=').to_owned())
}
