//! Google Cloud: a bearer token, for a service account's key, a federated token or the machine's service account.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use cloudplug_model::Outcome;
use http::{Method, StatusCode};
use jiff::Timestamp;
use ring::rand::SystemRandom;
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::pki_types::pem::PemObject;
use serde::Deserialize;
use serde_json::json;

use super::document::{self, error_code, text_at};
use super::issuer::issuer_url;
use super::keyring::{CredentialKeys, missing, read_projected};
use super::oauth2::token_in;
use super::{ResponseClass, Signing, UsedCredentials};
use crate::wire::{Outgoing, RawResponse};

pub(super) const KEY_FILE: &str = "credentials.json";
const FEDERATION_FILE: &str = "GOOGLE_APPLICATION_CREDENTIALS";
const DEFAULT_SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
/// Enough to ask for a service account's token.
const IAM_SCOPE: &str = "https://www.googleapis.com/auth/iam";
/// Also the audience of an assertion, wherever it is sent.
const TOKEN_URL: &str = "https://oauth2.googleapis.com/token";

/// The file of `gcloud iam service-accounts keys create`.
#[derive(Deserialize)]
struct ServiceAccountKey {
    client_email: String,
    private_key: String,
    private_key_id: Option<String>,
    token_uri: Option<String>,
}

/// The file of `gcloud iam workload-identity-pools create-cred-config --credential-source-file`.
#[derive(Deserialize)]
struct Federation {
    audience: String,
    subject_token_type: String,
    token_url: String,
    credential_source: TokenFile,
    service_account_impersonation_url: Option<String>,
}

#[derive(Deserialize)]
struct TokenFile {
    file: String,
    #[serde(default)]
    format: TokenFormat,
}

#[derive(Default, Deserialize)]
struct TokenFormat {
    /// Set if the file is JSON.
    subject_token_field_name: Option<String>,
}

pub(super) async fn sign(signing: &Signing<'_>, request: &mut Outgoing) -> Outcome<UsedCredentials> {
    let scopes = Vec::from_iter(signing.credential.scopes.iter().map(String::as_str));
    let scopes = if scopes.is_empty() { vec![DEFAULT_SCOPE] } else { scopes };
    let (keys, used) = if signing.credential.workload_identity {
        signing.cached(&[], federate(signing, &scopes)).await?
    } else if signing.credential.machine_role {
        signing.cached(&[], machine_role(signing)).await?
    } else {
        let secret = signing.secret()?;
        let file = secret.required(KEY_FILE)?;
        signing.cached(&[file], assert_key(signing, secret.name, file, &scopes)).await?
    };
    request.set_bearer(&keys.token)?;
    Ok(used)
}

/// Compute Engine throttles with a 403.
pub(super) fn classify(answer: &RawResponse) -> ResponseClass {
    let is_throttle = answer.status == StatusCode::FORBIDDEN
        && error_code(&answer.body, &["/error/errors/0/reason"])
            .is_some_and(|reason| ["rateLimitExceeded", "userRateLimitExceeded"].contains(&&*reason));
    if is_throttle { ResponseClass::Throttled } else { ResponseClass::Other }
}

async fn assert_key(
    signing: &Signing<'_>,
    secret: &str,
    file: &str,
    scopes: &[&str],
) -> Outcome<(CredentialKeys, Duration)> {
    // The parser's own message could quote the key.
    let unusable = || {
        missing(format!(
            "`{KEY_FILE}` in the Secret `{secret}` is not a service account's key. Store the whole file of \
             `gcloud iam service-accounts keys create`, with client_email and private_key"
        ))
    };
    let key: ServiceAccountKey = serde_json::from_str(file).map_err(|_| unusable())?;
    let assertion = assertion(&key, &scopes.join(" ")).ok_or_else(unusable)?;
    let url = signing.token_url(Some(key.token_uri.as_deref().unwrap_or(TOKEN_URL)))?;
    let fields = [("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"), ("assertion", &assertion)];
    token_in(&signing.ask(Outgoing::form(&url, &fields), &[&assertion]).await?)
}

/// A JSON web token, signed with RS256.
fn assertion(key: &ServiceAccountKey, scope: &str) -> Option<String> {
    let now = Timestamp::now().as_second();
    let header =
        json!({"alg": "RS256", "typ": "JWT", "kid": key.private_key_id.as_deref().unwrap_or_default()});
    let claims =
        json!({"iss": key.client_email, "aud": TOKEN_URL, "scope": scope, "iat": now, "exp": now + 3600});
    let message = [header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");

    let der = PrivatePkcs8KeyDer::from_pem_slice(key.private_key.as_bytes()).ok()?;
    let pair = RsaKeyPair::from_pkcs8(der.secret_pkcs8_der()).ok()?;
    let mut signature = vec![0; pair.public().modulus_len()];
    pair.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), message.as_bytes(), &mut signature).ok()?;
    Some(format!("{message}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
}

/// Exchanges the pod's token (RFC 8693), and then, if the file says so, the result for a service account's.
async fn federate(signing: &Signing<'_>, scopes: &[&str]) -> Outcome<(CredentialKeys, Duration)> {
    let federation = read_federation(signing).await?;
    let subject = subject_token(&federation.credential_source).await?;
    let impersonation = federation.service_account_impersonation_url.as_deref();
    let scope = if impersonation.is_some() { IAM_SCOPE.to_owned() } else { scopes.join(" ") };
    let fields = [
        ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
        ("audience", &federation.audience),
        ("scope", &scope),
        ("requested_token_type", "urn:ietf:params:oauth:token-type:access_token"),
        ("subject_token", &subject),
        ("subject_token_type", &federation.subject_token_type),
    ];
    let url = signing.token_url(Some(&federation.token_url))?;
    let (federated, lifetime) = token_in(&signing.ask(Outgoing::form(&url, &fields), &[&subject]).await?)?;
    let Some(url) = impersonation else { return Ok((federated, lifetime)) };

    let mut asking = Outgoing::json(&issuer_url(url)?, &json!({"scope": scopes, "lifetime": "3600s"}));
    asking.set_bearer(&federated.token)?;
    let reply = signing.ask(asking, &[&federated.token]).await?;
    Ok((CredentialKeys::token(reply.text("/accessToken")?), reply.lifetime_until("/expireTime")?))
}

async fn read_federation(signing: &Signing<'_>) -> Outcome<Federation> {
    let path = signing.optional_variable(FEDERATION_FILE).ok_or_else(|| {
        missing(format!(
            "workloadIdentity needs {FEDERATION_FILE} in the host's environment. \
             On GKE, where the metadata server gives a pod its identity, use `machineRole: true` instead"
        ))
    })?;
    serde_json::from_str(&read_projected(FEDERATION_FILE, &path).await?).map_err(|_| {
        missing(format!(
            "{FEDERATION_FILE} names {path}, which does not federate a token file. Make it with \
             `gcloud iam workload-identity-pools create-cred-config --credential-source-file`"
        ))
    })
}

async fn subject_token(TokenFile { file, format }: &TokenFile) -> Outcome<String> {
    let text = read_projected("credential_source", file).await?;
    let Some(field) = &format.subject_token_field_name else { return Ok(text) };
    text_at(&document::parse(text.as_bytes())[field], &[""]).ok_or_else(|| {
        missing(format!("{file} has no field `{field}`. Check the format of credential_source"))
    })
}

async fn machine_role(signing: &Signing<'_>) -> Outcome<(CredentialKeys, Duration)> {
    let path = "/computeMetadata/v1/instance/service-accounts/default/token";
    let mut url = signing.metadata_url("http://metadata.google.internal", path)?;
    if !signing.credential.scopes.is_empty() {
        url.query_pairs_mut().append_pair("scopes", &signing.credential.scopes.join(","));
    }
    let mut asking = Outgoing::new(Method::GET, &url);
    asking.set("metadata-flavor", "Google")?;
    token_in(&signing.ask(asking, &[]).await?)
}
