//! Tencent Cloud: TC3-HMAC-SHA256, with a secret key or with temporary keys from STS or the machine.

use std::sync::Arc;
use std::time::Duration;

use cloudplug_model::{Outcome, WriteOutcome};
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderMap, Method};
use jiff::Timestamp;
use serde_json::json;

use super::crypto::{hmac_sha256, sha256_hex};
use super::document::error_code;
use super::issuer::IssuerReply;
use super::keyring::CredentialKeys;
use super::{ResponseClass, SERVICE_HEADER, Signing, UsedCredentials};
use crate::policy::{denied, without_query};
use crate::wire::{Outgoing, RawResponse};

pub(super) const DOMAIN: &str = ".tencentcloudapi.com";
const ALGORITHM: &str = "TC3-HMAC-SHA256";
const SIGNED_HEADERS: &str = "content-type;host";
const ERROR_CODE: &str = "/Response/Error/Code";
/// These stand for a 5xx.
const SERVER_ERRORS: [&str; 3] = ["InternalError", "InternalServerError", "ServiceUnavailable"];
/// The subcodes under which TKE and Auto Scaling report a refusal as an `InternalError`.
const INTERNAL_REFUSALS: [&str; 7] = [
    "CamNoAuth",
    "ClusterNotFound",
    "CvmCommon",
    "InsufficientBalance",
    "Param",
    "QuotaMaxNodLimit",
    "TradeInsufficientBalance",
];

pub(super) async fn sign(signing: &Signing<'_>, request: &mut Outgoing) -> Outcome<UsedCredentials> {
    let service = take_service(request)?;
    let (keys, used) = if signing.credential.workload_identity {
        signing.cached(&[], assume_role(signing)).await?
    } else if signing.credential.machine_role {
        signing.cached(&[], machine_role(signing)).await?
    } else {
        let secret = signing.secret()?;
        let keys = CredentialKeys {
            id: secret.required("secretId")?.to_owned(),
            secret: secret.required("secretKey")?.to_owned(),
            token: secret.optional("token").unwrap_or_default().to_owned(),
        };
        let used = keys.used();
        (Arc::new(keys), used)
    };
    let signature = add_signature(request, &keys, &service, Timestamp::now())?;
    Ok(UsedCredentials { signature: Some(signature), ..used })
}

/// Errors come inside HTTP 200.
pub(super) fn classify(answer: &RawResponse) -> ResponseClass {
    match error_code(&answer.body, &[ERROR_CODE]).as_deref() {
        Some("AuthFailure.TokenFailure" | "AuthFailure.SecretIdNotFound") => ResponseClass::Stale,
        Some(code) if code.starts_with("RequestLimitExceeded") => ResponseClass::Throttled,
        _ => ResponseClass::Other,
    }
}

pub(super) fn write_outcome(body: &[u8]) -> WriteOutcome {
    let Some(code) = error_code(body, &[ERROR_CODE]) else { return WriteOutcome::Accepted };
    let (class, subcode) = code.split_once('.').unwrap_or((&code, ""));
    if SERVER_ERRORS.contains(&class) && !INTERNAL_REFUSALS.contains(&subcode) {
        return WriteOutcome::Unknown;
    }
    WriteOutcome::Refused
}

pub(super) fn take_service(request: &mut Outgoing) -> Outcome<String> {
    let stated = request.take(SERVICE_HEADER);
    let domain = request.url.domain().and_then(|name| name.trim_end_matches('.').strip_suffix(DOMAIN));
    let is_name = |name: &str| {
        (1..=32).contains(&name.len()) && name.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9'))
    };
    let url = without_query(&request.url);
    match (domain.and_then(|name| name.split('.').next()), stated) {
        (Some(hosted), Some(stated)) if hosted != stated => Err(denied(format!(
            "{url} is the service `{hosted}`, but the header `{SERVICE_HEADER}` names another"
        ))),
        (Some(hosted), _) => Ok(hosted.to_owned()),
        (None, Some(stated)) if is_name(&stated) => Ok(stated),
        (None, _) => Err(denied(format!(
            "a request to {url} needs the header `{SERVICE_HEADER}`, with a name such as `cvm`"
        ))),
    }
}

pub(super) fn add_signature(
    request: &mut Outgoing,
    keys: &CredentialKeys,
    service: &str,
    now: Timestamp,
) -> Outcome<String> {
    // `X-TC-Content-SHA256` would let the body go unsigned.
    request.remove_headers(|name| ["x-tc-token", "x-tc-timestamp", "x-tc-content-sha256"].contains(&name));
    let usual =
        if request.method == Method::GET { "application/x-www-form-urlencoded" } else { "application/json" };
    let stated = request.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let content_type = stated.unwrap_or(usual).to_ascii_lowercase();

    let headers = format!("content-type:{content_type}\nhost:{}\n", request.host());
    let (path, query) = (request.url.path(), request.url.query().unwrap_or_default());
    let canonical =
        [request.method.as_str(), path, query, &headers, SIGNED_HEADERS, &sha256_hex(&request.body)]
            .join("\n");
    let (day, seconds) = (now.strftime("%Y-%m-%d").to_string(), now.as_second().to_string());
    let scope = format!("{day}/{service}/tc3_request");
    let key =
        hmac_sha256(hmac_sha256(hmac_sha256(format!("TC3{}", keys.secret), &day), service), "tc3_request");
    let signature =
        hex::encode(hmac_sha256(key, &[ALGORITHM, &seconds, &scope, &sha256_hex(canonical)].join("\n")));

    request.set(CONTENT_TYPE, &content_type)?;
    request.set("x-tc-timestamp", &seconds)?;
    if !keys.token.is_empty() {
        request.set("x-tc-token", &keys.token)?;
    }
    let id = &keys.id;
    let value =
        format!("{ALGORITHM} Credential={id}/{scope}, SignedHeaders={SIGNED_HEADERS}, Signature={signature}");
    request.set(AUTHORIZATION, &value)?;
    Ok(signature)
}

async fn assume_role(signing: &Signing<'_>) -> Outcome<(CredentialKeys, Duration)> {
    let token = signing.projected_token("TKE_WEB_IDENTITY_TOKEN_FILE").await?;
    let body = json!({
        "ProviderId": signing.variable("TKE_PROVIDER_ID")?,
        "RoleArn": signing.variable("TKE_ROLE_ARN")?,
        "RoleSessionName": "cloudplug",
        "WebIdentityToken": token,
    });
    let mut asking = Outgoing::json(&signing.token_url(Some("https://sts.tencentcloudapi.com/"))?, &body);
    asking.set(AUTHORIZATION, "SKIP")?;
    asking.set("x-tc-action", "AssumeRoleWithWebIdentity")?;
    asking.set("x-tc-version", "2018-08-13")?;
    asking.set("x-tc-region", &signing.variable("TKE_REGION")?)?;
    asking.set("x-tc-timestamp", &Timestamp::now().as_second().to_string())?;
    let reply = signing.ask(asking, &[&token]).await?;
    Ok((keys_in(&reply, "/Response/Credentials")?, reply.lifetime_until("/Response/ExpiredTime")?))
}

async fn machine_role(signing: &Signing<'_>) -> Outcome<(CredentialKeys, Duration)> {
    let list = signing
        .metadata_url("http://metadata.tencentyun.com", "/latest/meta-data/cam/security-credentials/")?;
    let reply = signing.ask_for_role(&list, &HeaderMap::new(), &[]).await?;
    Ok((keys_in(&reply, "")?, reply.lifetime_until("/ExpiredTime")?))
}

fn keys_in(reply: &IssuerReply, object: &str) -> Outcome<CredentialKeys> {
    let field = |name: &str| reply.text(&format!("{object}/{name}"));
    Ok(CredentialKeys { id: field("TmpSecretId")?, secret: field("TmpSecretKey")?, token: field("Token")? })
}
