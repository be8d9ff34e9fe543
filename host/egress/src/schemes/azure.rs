//! Azure: a bearer token from Entra ID, for a client secret, a federated token or a managed identity.

use std::sync::Arc;

use cloudplug_model::Outcome;
use http::Method;
use url::Url;

use super::issuer::below;
use super::keyring::CredentialKeys;
use super::oauth2::token_in;
use super::{Signing, UsedCredentials};
use crate::policy::is_loopback;
use crate::wire::Outgoing;

const PUBLIC_AUTHORITY: &str = "https://login.microsoftonline.com";
const PUBLIC_SCOPE: &str = "https://management.azure.com/.default";
/// The Resource Manager, authority and scope of each cloud that is not the public one.
const SOVEREIGN: [(&str, &str, &str); 2] = [
    (
        "management.usgovcloudapi.net",
        "https://login.microsoftonline.us",
        "https://management.core.usgovcloudapi.net/.default",
    ),
    (
        "management.chinacloudapi.cn",
        "https://login.chinacloudapi.cn",
        "https://management.chinacloudapi.cn/.default",
    ),
];
const ASSERTION_TYPE: &str = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";

pub(super) async fn sign(signing: &Signing<'_>, request: &mut Outgoing) -> Outcome<UsedCredentials> {
    let scopes = &signing.credential.scopes;
    let scope = if scopes.is_empty() { defaults(&request.url).1 } else { scopes.join(" ") };
    let (keys, used) = if signing.credential.workload_identity {
        with_federated_token(signing, &scope).await?
    } else if signing.credential.machine_role {
        with_managed_identity(signing, &scope).await?
    } else {
        with_client_secret(signing, &scope).await?
    };
    request.set_bearer(&keys.token)?;
    Ok(used)
}

/// The authority and scope that go with an API. An unknown one gets a token that is good only for itself.
pub(super) fn defaults(api: &Url) -> (&'static str, String) {
    match SOVEREIGN.into_iter().find(|(manager, ..)| api.domain() == Some(manager)) {
        Some((_, authority, scope)) => (authority, scope.to_owned()),
        None if is_loopback(api) => (PUBLIC_AUTHORITY, PUBLIC_SCOPE.to_owned()),
        None => (PUBLIC_AUTHORITY, format!("{}/.default", api.origin().ascii_serialization())),
    }
}

async fn with_client_secret(
    signing: &Signing<'_>,
    scope: &str,
) -> Outcome<(Arc<CredentialKeys>, UsedCredentials)> {
    let secret = signing.secret()?;
    let url = token_url(signing, secret.required("tenantId")?)?;
    let (id, password) = (secret.required("clientId")?, secret.required("clientSecret")?);
    let fetch = async {
        let asking = grant(&url, id, scope, &[("client_secret", password)]);
        token_in(&signing.ask(asking, &[password]).await?)
    };
    let (keys, mut used) = signing.cached(&[url.as_str(), scope, id, password], fetch).await?;
    // Not the client's id: it is no secret, and the tags of a pool that is written back may hold it.
    used.secrets.push(password.to_owned());
    Ok((keys, used))
}

async fn with_federated_token(
    signing: &Signing<'_>,
    scope: &str,
) -> Outcome<(Arc<CredentialKeys>, UsedCredentials)> {
    let id = signing.variable("AZURE_CLIENT_ID")?;
    let url = token_url(signing, &signing.variable("AZURE_TENANT_ID")?)?;
    let fetch = async {
        let assertion = signing.projected_token("AZURE_FEDERATED_TOKEN_FILE").await?;
        let fields = [("client_assertion_type", ASSERTION_TYPE), ("client_assertion", &assertion)];
        token_in(&signing.ask(grant(&url, &id, scope, &fields), &[&assertion]).await?)
    };
    signing.cached(&[scope], fetch).await
}

async fn with_managed_identity(
    signing: &Signing<'_>,
    scope: &str,
) -> Outcome<(Arc<CredentialKeys>, UsedCredentials)> {
    let fetch = async {
        let mut url = signing.metadata_url("http://169.254.169.254", "/metadata/identity/oauth2/token")?;
        // Picks one of several user-assigned identities.
        let id = signing.optional_variable("AZURE_CLIENT_ID");
        url.query_pairs_mut()
            .append_pair("api-version", "2018-02-01")
            .append_pair("resource", scope.trim_end_matches("/.default"))
            .extend_pairs(id.map(|id| ("client_id", id)));
        let mut asking = Outgoing::new(Method::GET, &url);
        asking.set("metadata", "true")?;
        token_in(&signing.ask(asking, &[]).await?)
    };
    signing.cached(&[scope], fetch).await
}

fn token_url(signing: &Signing<'_>, tenant: &str) -> Outcome<Url> {
    let authority = signing.optional_variable("AZURE_AUTHORITY_HOST");
    let (usual, _) = defaults(&signing.permit.rule.target.url);
    let url = signing.token_url(Some(authority.as_deref().unwrap_or(usual)))?;
    let is_complete = signing.credential.token_url.is_some();
    Ok(if is_complete { url } else { below(&url, &[tenant, "oauth2", "v2.0", "token"]) })
}

fn grant(url: &Url, id: &str, scope: &str, evidence: &[(&str, &str)]) -> Outgoing {
    let common = [("grant_type", "client_credentials"), ("client_id", id), ("scope", scope)];
    Outgoing::form(url, &[&common, evidence].concat())
}
