//! OAuth2's client credentials grant (RFC 6749, section 4.4).

use std::time::Duration;

use cloudplug_model::Outcome;
use url::{Url, form_urlencoded};

use super::issuer::IssuerReply;
use super::keyring::CredentialKeys;
use super::{Signing, UsedCredentials, basic};
use crate::wire::Outgoing;

pub(super) const KEYS: [&str; 2] = ["clientId", "clientSecret"];
/// For a token that comes without `expires_in`.
const ASSUMED_LIFETIME: Duration = Duration::from_secs(1200);

pub(super) async fn sign(signing: &Signing<'_>, request: &mut Outgoing) -> Outcome<UsedCredentials> {
    let secret = signing.secret()?;
    let (id, password) = (secret.required("clientId")?, secret.required("clientSecret")?);
    let url = signing.token_url(None)?;
    authorize(signing, request, &url, [id, password], &signing.credential.scopes.join(" ")).await
}

pub(super) async fn authorize(
    signing: &Signing<'_>,
    request: &mut Outgoing,
    url: &Url,
    [id, password]: [&str; 2],
    scope: &str,
) -> Outcome<UsedCredentials> {
    let fetch = async {
        let mut fields = vec![("grant_type", "client_credentials")];
        fields.extend((!scope.is_empty()).then_some(("scope", scope)));
        let mut asking = Outgoing::form(url, &fields);
        // Section 2.3.1 has both parts form-encoded before they are joined.
        let encode = |part: &str| form_urlencoded::byte_serialize(part.as_bytes()).collect::<String>();
        let encoded = basic::authorize(&mut asking, &encode(id), &encode(password))?;
        token_in(&signing.ask(asking, &[password, &encoded]).await?)
    };
    let (keys, mut used) = signing.cached(&[url.as_str(), id, password], fetch).await?;
    request.set_bearer(&keys.token)?;
    // Not the client's id: it is no secret, and may be a word that names and labels have too.
    used.secrets.push(password.to_owned());
    Ok(used)
}

pub(super) fn token_in(reply: &IssuerReply) -> Outcome<(CredentialKeys, Duration)> {
    let seconds = reply.number("/expires_in").and_then(|seconds| u64::try_from(seconds).ok());
    Ok((
        CredentialKeys::token(reply.text("/access_token")?),
        seconds.map_or(ASSUMED_LIFETIME, Duration::from_secs),
    ))
}
